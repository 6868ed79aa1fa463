/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_OFFCPU_PATH_H
#define __PERF_OFFCPU_PATH_H

#include "timeline.h"

/**
 * struct path_link - a thread that is held up by the next one on the path
 * @parent: the thread that this one holds up in turn, or NULL
 * @thread: the thread
 * @frames: where it waits, or NULL if it has yet to be started
 */
struct path_link {
	const struct path_link		*parent;
	const struct timeline_thread	*thread;
	const struct callchain_frames	*frames;
};

/**
 * struct path_step - a stretch of time, and what it was spent on
 * @thread: the thread that held up all others then
 * @part: what it did; only its own part of the time
 * @link: the nearest of those others, or NULL
 * @estimated: the way there leads through a sample of short waits
 */
struct path_step {
	const struct timeline_thread	*thread;
	struct timeline_part		part;
	const struct path_link		*link;
	bool				estimated;
};

struct critical_path {
	const struct timeline_thread	*root;
	/* The latest first. */
	struct path_step		*steps;
	size_t				nr_steps, max_steps;
	struct hashmap			links;
};

/* path.c */
int critical_path__add_sample(struct timeline *timeline, const struct perf_sample *sample,
			      struct machine *machine);
int critical_path__init(struct critical_path *path, struct timeline *timeline, u64 coarsest);
int critical_path__walk(struct critical_path *path, struct timeline_thread *root, u64 start,
			u64 end);
void critical_path__exit(struct critical_path *path);

/* path-show.c */
int critical_path__fprintf(const struct critical_path *path, FILE *fp);
int path_step__frames(const struct path_step *step, struct callchain_frames *frames);

#endif /* __PERF_OFFCPU_PATH_H */
