// SPDX-License-Identifier: GPL-2.0
/* Put a critical path into words, and each of its steps into a call chain. */
#include "path.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>
#include <linux/time64.h>
#include <linux/zalloc.h>

#include "util/maps.h"
#include "util/thread.h"

enum {
	/* A path may lead through any number of threads. The nearest to its end are shown. */
	MAX_LINKS	= 8,
	MAX_CAUSES	= 5,
};

/* The steps in which one program did the same; or of those, the ones in one function. */
struct cause {
	const char		*name, *what;
	u64			time;
	const char		*function;
	u64			function_time;
	bool			many_threads;
	/* The thread and the way that most of them came, if any has a majority, and its lead. */
	const struct timeline_thread *thread;
	const struct path_link	*link;
	u64			lead;
};

static const char *comm_of(const struct timeline_thread *thread)
{
	const char *comm = thread__comm_str(thread->thread);

	return comm && !strchr(comm, '\n') ? comm : "[unknown]";
}

/* Fill @links, the nearest first. Return: how many there are; one more if some are left out. */
static int nearest_links(const struct path_link *link, const struct path_link *links[MAX_LINKS])
{
	int nr = 0;

	for (; link && nr < MAX_LINKS; link = link->parent)
		links[nr++] = link;
	return nr + !!link;
}

/* Fill empty frames with those of each thread that waits, and then those of @step. */
int path_step__frames(const struct path_step *step, struct callchain_frames *frames)
{
	struct machine *machine = maps__machine(thread__maps(step->thread->thread));
	const struct path_link *links[MAX_LINKS];
	int nr = nearest_links(step->link, links), err = 0;

	if (nr > MAX_LINKS) {
		err = callchain_frames__add_label(frames, machine, "[more threads]");
		nr--;
	}
	while (nr-- && !err) {
		const struct path_link *link = links[nr];
		const char *how = link->frames ? "waits for" : "is started by";

		err = link->frames ? callchain_frames__append(frames, link->frames) : 0;
		err = err ?: callchain_frames__add_label(frames, machine, "[%s %s %s]",
							 comm_of(link->thread), how,
							 comm_of(nr ? links[nr - 1]->thread :
								      step->thread));
	}

	/* A cut is drawn at the root. */
	if (!step->link)
		frames->cut = step->part.frames->cut;
	else if (step->part.frames->cut && !err)
		err = callchain_frames__add_label(frames, machine, "<- %s",
						  callchain_cut__name(step->part.frames->cut));
	return err ?: callchain_frames__append(frames, step->part.frames);
}

static size_t hash_name(long name, void *ctx __maybe_unused)
{
	return str_hash((const char *)name);
}

static bool same_name(long a, long b, void *ctx __maybe_unused)
{
	return !strcmp((const char *)a, (const char *)b);
}

static __printf(2, 3) struct cause *findnew_cause(struct hashmap *causes, const char *fmt, ...)
{
	struct cause *cause;
	va_list args;
	char *name;
	int length;

	va_start(args, fmt);
	length = vasprintf(&name, fmt, args);
	va_end(args);
	if (length < 0)
		return NULL;

	if (hashmap__find(causes, name, &cause)) {
		free(name);
		return cause;
	}

	cause = zalloc(sizeof(*cause));
	if (!cause || hashmap__add(causes, name, cause)) {
		free(cause);
		free(name);
		return NULL;
	}
	cause->name = name;
	return cause;
}

static const char *what_of(const struct path_step *step)
{
	return step->part.what ?: "running";
}

static int add_step(struct hashmap *causes, const struct path_step *step)
{
	const struct timeline_part *part = &step->part;
	const char *function = part->frames->nr ? callchain_frames__function(part->frames) : NULL;
	u64 time = part->end - part->start;
	struct cause *cause, *within;

	cause = findnew_cause(causes, "%s: %s", comm_of(step->thread), what_of(step));
	within = cause ? findnew_cause(causes, "%s\n%s", cause->name, function ?: "") : NULL;
	if (!within)
		return -ENOMEM;

	within->function_time += time;
	if (within->function_time > cause->function_time) {
		cause->function = function;
		cause->function_time = within->function_time;
	}

	cause->what = what_of(step);
	cause->many_threads |= cause->time && cause->thread != step->thread;
	cause->time += time;
	if (cause->thread == step->thread && cause->link == step->link) {
		cause->lead += time;
	} else if (cause->lead >= time) {
		cause->lead -= time;
	} else {
		cause->thread = step->thread;
		cause->link = step->link;
		cause->lead = time - cause->lead;
	}
	return 0;
}

/* How much of @cause's time has come the way that is shown. */
static u64 time_of_link(const struct critical_path *path, const struct cause *cause)
{
	u64 time = 0;

	for (size_t i = 0; i < path->nr_steps; i++) {
		const struct path_step *step = &path->steps[i];

		if (step->link == cause->link && !strcmp(what_of(step), cause->what) &&
		    !strcmp(comm_of(step->thread), comm_of(cause->thread)))
			time += step->part.end - step->part.start;
	}
	return time;
}

static void print_cause(const struct critical_path *path, const struct cause *cause, u64 total,
			FILE *fp)
{
	const struct path_link *links[MAX_LINKS];
	int nr = nearest_links(cause->link, links);

	fprintf(fp, "# %6.2f%% %9.3f s  %s", 100.0 * cause->time / total,
		(double)cause->time / NSEC_PER_SEC, cause->name);
	if (cause->function)
		fprintf(fp, ", %.0f%% of it in %s", 100.0 * cause->function_time / cause->time,
			cause->function);
	if (cause->thread)
		fprintf(fp, " (thread %d%s)", thread__tid(cause->thread->thread),
			cause->many_threads ? " and others" : "");
	fputc('\n', fp);

	for (int i = 0; i < min_t(int, nr, MAX_LINKS); i++) {
		fprintf(fp, "# %22s holds up %s %s%s (thread %d)", "", comm_of(links[i]->thread),
			links[i]->frames ? "in " : "from starting",
			links[i]->frames ? callchain_frames__function(links[i]->frames) : "",
			thread__tid(links[i]->thread->thread));
		if (!i)
			fprintf(fp, " for %.3f s", time_of_link(path, cause) / 1e9);
		fputc('\n', fp);
	}
	if (nr > MAX_LINKS)
		fprintf(fp, "# %22s and more\n", "");
}

/* Print the largest causes, as comments. Return: 0 or -ENOMEM. */
int critical_path__fprintf(const struct critical_path *path, FILE *fp)
{
	u64 total = 0, estimated = 0, shown = 0;
	struct hashmap_entry *entry;
	struct hashmap causes;
	size_t bucket;
	int err = 0;

	hashmap__init(&causes, hash_name, same_name, NULL);
	for (const struct path_step *step = path->steps;
	     step < path->steps + path->nr_steps && !err; step++) {
		total += step->part.end - step->part.start;
		estimated += step->estimated ? step->part.end - step->part.start : 0;
		err = add_step(&causes, step);
	}

	fprintf(fp, "# Critical path of %s, thread %d: %.3f s\n#\n", comm_of(path->root),
		thread__tid(path->root->thread), (double)total / NSEC_PER_SEC);
	for (int i = 0; i < MAX_CAUSES && total - shown > total / 200 && !err; i++) {
		struct cause *largest = NULL;

		hashmap__for_each_entry(&causes, entry, bucket) {
			if (!largest || ((struct cause *)entry->pvalue)->time > largest->time)
				largest = entry->pvalue;
		}
		print_cause(path, largest, total, fp);
		shown += largest->time;
		largest->time = 0;
	}
	if (total - shown > total / 10000)
		print_cause(path, &(struct cause){ .name = "all else", .time = total - shown },
			    total, fp);
	if (estimated)
		fprintf(fp, "#\n# %.2f%% is estimated from samples of short waits; --off-cpu-thresh=0 records them all.\n",
			100.0 * estimated / total);
	fprintf(fp, "#\n");

	hashmap__for_each_entry(&causes, entry, bucket) {
		free((void *)entry->pkey);
		free(entry->pvalue);
	}
	hashmap__clear(&causes);
	return err;
}
