/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_OFFCPU_TIMELINE_H
#define __PERF_OFFCPU_TIMELINE_H

#include <linux/list.h>

#include "internal.h"
#include "util/hashmap.h"

struct perf_record_fork;

/**
 * struct timeline_part - a piece of a thread's time
 * @start: when it began
 * @end: when it ended
 * @frames: where the thread was; shared, and may be NULL
 * @what: what it did, for a label; NULL if it ran
 * @waker: the thread that ended it, or NULL
 * @exact: it is one wait, and not a sample that stands for its length
 * @by_exit: @waker ended it by exiting
 * @since: with @by_exit, from when the thread has done nothing but await exits
 * @by_itself: it is a sleep that an interrupt ended
 */
struct timeline_part {
	u64				start, end;
	const struct callchain_frames	*frames;
	const char			*what;
	struct timeline_thread		*waker;
	bool				exact;
	bool				by_exit;
	bool				by_itself;
	u64				since;
};

/**
 * struct timeline_thread - what a recording has of one thread
 * @node: in the timeline
 * @thread: the same, with a reference
 * @creator: the thread that started it, if that was recorded
 * @born: when it did, or 0
 * @died: when it exited, or 0
 * @first: the start of its earliest sample
 * @last: the end of its latest
 * @sampled: the time that its samples stand for
 * @on_cpu: how much of that it ran
 * @parts: if they are kept
 * @nr_parts: how many there are
 * @max_parts: and how many there is room for
 * @depth: 1 plus its place among the threads that a walk has come through, or 0
 */
struct timeline_thread {
	struct list_head	node;
	struct thread		*thread;
	struct timeline_thread	*creator;
	u64			born, died;
	u64			first, last;
	u64			sampled, on_cpu;
	struct timeline_part	*parts;
	size_t			nr_parts, max_parts;
	size_t			depth;
};

struct timeline {
	struct list_head	threads;
	struct hashmap		by_tid;
	struct hashmap		chains;
};

void timeline__init(struct timeline *timeline);
void timeline__exit(struct timeline *timeline);
struct timeline_thread *timeline__thread(struct timeline *timeline, struct machine *machine,
					 pid_t pid, pid_t tid);
int timeline__fork(struct timeline *timeline, struct machine *machine,
		   const struct perf_record_fork *fork);
int timeline__keep(struct timeline *timeline, struct timeline_thread *thread,
		   struct timeline_part part);

#endif /* __PERF_OFFCPU_TIMELINE_H */
