// SPDX-License-Identifier: GPL-2.0
/**
 * DOC: The critical path
 *
 * Walk back from the end of a thread. While it ran, or waited for a CPU, a
 * timeout or a device, the time is its own. Where another thread ended a wait,
 * go on with that one, back to the start of the wait. A new thread leads to its
 * creator. Time only moves back, so each instant is charged once.
 *
 * A wait that an exit ended was for all that the thread did, also before the
 * wait began: make waits anew each time that any of its jobs ends. So there the
 * walk stays with the waker for as long as the waiter did nothing but await exits.
 *
 * A wait that times out, or that a signal breaks, and is taken up again at once
 * in the same place, is for whoever ends it at last. A signal's interrupt cannot
 * be told from a device's, so only one such is passed over.
 *
 * Only long waits are known exactly. Between two of those, a thread's samples of
 * running and of short waits are laid end to end, each as long as the time that
 * it stands for.
 */
#include "path.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "util/evsel.h"
#include "util/sample.h"
#include "util/util.h"

/* By how many periods samples may lag behind the time, before some must be missing. */
#define SLACK_PERIODS	4
/* Between two waits, a thread has done nothing if it ran for under one part in this many. */
#define OWN_RATIO	8

static const struct callchain_frames nowhere;
static const char timer[] = "timer", queued[] = "waiting for a CPU";

static const char *blocked_on(const struct offcpu_wait *wait)
{
	if (wait->raw.state == PERF_OFFCPU_IOWAIT && wait->raw.waker != PERF_OFFCPU_WAKER_TASK)
		return "I/O";
	if (wait->raw.flags & PERF_OFFCPU_TIMED_OUT)
		return timer;
	if (wait->raw.waker == PERF_OFFCPU_WAKER_NONE)
		return "never woken";
	return wait->waker ? "short waits for each other" : offcpu_wait__ending(wait);
}

/* Keep a sample of a clock or a wait, which has its frames. Return: 0 or -ENOMEM. */
int critical_path__add_sample(struct timeline *timeline, const struct perf_sample *sample,
			      struct machine *machine)
{
	struct timeline_thread *thread = timeline__thread(timeline, machine, sample->pid,
							  sample->tid);
	u64 period = sample->evsel->core.attr.sample_period;
	const struct offcpu_wait *wait = sample->wait;
	u64 length = wait ? wait->raw.runnable : sample->period;
	struct timeline_part part = {
		.start	= sample->time - min(sample->time, length),
		.end	= sample->time,
		.frames	= sample->frames,
	};
	bool estimated;

	if (!thread)
		return -ENOMEM;
	if (!wait)
		return timeline__keep(timeline, thread, part);

	/* A part of just one period stands for many short ones. */
	estimated = wait->raw.flags & OFFCPU_ESTIMATED;
	part.what = queued;
	part.exact = !estimated && (length != period || wait->raw.blocked > period);
	if (length && timeline__keep(timeline, thread, part))
		return -ENOMEM;
	if (!wait->raw.blocked)
		return 0;

	part.end = part.start;
	part.start -= min_t(u64, part.start, wait->raw.blocked);
	part.what = blocked_on(wait);
	part.exact = !estimated && wait->raw.blocked != period;
	part.by_exit = wait->raw.waker == PERF_OFFCPU_WAKER_EXITING;
	part.by_itself = wait->raw.waker == PERF_OFFCPU_WAKER_INTERRUPT &&
			 wait->raw.state == PERF_OFFCPU_SLEEPING;

	/* io_uring calls any wait one for I/O. */
	if (wait->waker && (wait->raw.state != PERF_OFFCPU_IOWAIT ||
			    wait->raw.waker == PERF_OFFCPU_WAKER_TASK)) {
		part.waker = timeline__thread(timeline, machine, wait->waker->pid,
					      wait->waker->tid);
		if (!part.waker)
			return -ENOMEM;
	}
	return timeline__keep(timeline, thread, part);
}

static int compare_ends(const void *left, const void *right)
{
	const struct timeline_part *a = left, *b = right;

	return (a->end > b->end) - (a->end < b->end);
}

static void join_resumed_waits(struct timeline_thread *thread, u64 slack)
{
	const struct timeline_part *next = NULL;
	bool interrupted = false;
	u64 gap = slack;

	for (size_t i = thread->nr_parts; i--; ) {
		struct timeline_part *part = &thread->parts[i];

		/* It cannot wait again before it has had a CPU. */
		if (part->what == queued)
			gap += part->end - part->start;
		if (!part->exact || (!part->waker && !part->by_itself))
			continue;

		if (part->by_itself && next && next->frames == part->frames &&
		    next->start <= part->end + gap && (part->what == timer || !interrupted)) {
			part->waker = next->waker;
			part->by_exit = next->by_exit;
			interrupted |= part->what != timer;
		} else {
			interrupted = false;
		}
		next = part;
		gap = slack;
	}
}

static void join_waits_for_exits(struct timeline_thread *thread, u64 slack)
{
	const struct timeline_part *last = NULL;
	u64 own = 0;

	for (struct timeline_part *part = thread->parts; part < thread->parts + thread->nr_parts;
	     part++) {
		u64 length = part->end - part->start;

		part->since = part->start;
		if (!part->by_exit || !part->waker) {
			own += part->waker || part->what == queued ? 0 : length;
			continue;
		}
		if (last && own <= slack + (last->end - last->start + length) / OWN_RATIO)
			part->since = last->since;
		last = part;
		own = 0;
	}
}

/* A thread's parts as they are laid end to end. */
struct layout {
	struct timeline_part	*parts;
	size_t			nr;
	u64			at;
	u64			slack;
};

static void lay(struct layout *layout, struct timeline_part part, u64 end)
{
	if (end <= layout->at)
		return;

	part.start = layout->at;
	part.end = end;
	layout->parts[layout->nr++] = part;
	layout->at = end;
}

/* A clock goes on from one run to the next, so a short run is part of the next sample. */
static void fill(struct layout *layout, const struct timeline_part *next_run, u64 end)
{
	struct timeline_part gap = { .frames = &nowhere, .what = "not recorded" };

	if (end <= layout->at + layout->slack) {
		gap.what = "running, too briefly for a sample";
		gap = next_run ? *next_run : gap;
	}
	lay(layout, gap, end);
}

static int lay_out(struct timeline_thread *thread, u64 slack, u64 horizon)
{
	struct timeline_part *end = thread->parts + thread->nr_parts;
	struct timeline_part *exact = thread->parts, *run = thread->parts, *last_run = NULL;
	struct layout layout = { .slack = slack, .at = thread->born ?: thread->first };

	/* Each may have a gap before it. */
	layout.parts = calloc(2 * thread->nr_parts + 1, sizeof(*layout.parts));
	if (!layout.parts)
		return -ENOMEM;

	for (struct timeline_part *part = thread->parts; part < end; part++) {
		u64 until;

		while (exact < end && (exact < part || !exact->exact))
			exact++;
		while (run < end && (run < part || run->what))
			run++;
		last_run = run < end ? run : last_run;

		if (part->exact) {
			fill(&layout, last_run, part->start);
			lay(&layout, *part, part->end);
			continue;
		}
		if (part->start > layout.at + slack)
			fill(&layout, NULL, part->start);
		until = min(layout.at + part->end - part->start, part->end + slack);
		until = min(until, exact < end ? exact->start : thread->died ?: horizon);
		lay(&layout, *part, until);
	}
	fill(&layout, last_run, thread->died ?: horizon);

	free(thread->parts);
	thread->parts = layout.parts;
	thread->nr_parts = layout.nr;
	return 0;
}

static size_t hash_link(long key, void *ctx __maybe_unused)
{
	const struct path_link *link = (void *)key;

	return (size_t)link->parent * 31 + (size_t)link->thread * 7 + (size_t)link->frames;
}

static bool same_link(long a, long b, void *ctx __maybe_unused)
{
	return !memcmp((void *)a, (void *)b, sizeof(struct path_link));
}

/* Get ready to walk, once all samples are in. @coarsest is their longest period. */
int critical_path__init(struct critical_path *path, struct timeline *timeline, u64 coarsest)
{
	struct timeline_thread *thread;
	u64 horizon = 0;
	int err = 0;

	*path = (struct critical_path){};
	hashmap__init(&path->links, hash_link, same_link, NULL);

	list_for_each_entry(thread, &timeline->threads, node) {
		if (thread->nr_parts) {
			qsort(thread->parts, thread->nr_parts, sizeof(*thread->parts),
			      compare_ends);
			thread->first = thread->parts[0].start;
			thread->last = thread->parts[thread->nr_parts - 1].end;
		}
		join_resumed_waits(thread, coarsest);
		horizon = max(horizon, thread->died ?: thread->last);
	}
	list_for_each_entry(thread, &timeline->threads, node) {
		err = err ?: lay_out(thread, SLACK_PERIODS * coarsest, horizon);
		join_waits_for_exits(thread, SLACK_PERIODS * coarsest);
	}
	return err;
}

void critical_path__exit(struct critical_path *path)
{
	struct hashmap_entry *entry;
	size_t bucket;

	hashmap__for_each_entry(&path->links, entry, bucket)
		free(entry->pvalue);
	hashmap__clear(&path->links);
	free(path->steps);
}

/* Return: the part of @thread that holds the instant before @time. */
static struct timeline_part part_before(const struct timeline_thread *thread, u64 time)
{
	struct timeline_part none = { .frames = &nowhere, .what = "not recorded" };
	size_t low = 0, high = thread->nr_parts;

	while (low < high) {
		size_t mid = low + (high - low) / 2;

		if (thread->parts[mid].start < time)
			low = mid + 1;
		else
			high = mid;
	}
	if (low && thread->parts[low - 1].end >= time)
		return thread->parts[low - 1];

	none.start = low ? thread->parts[low - 1].end : thread->born < time ? thread->born : 0;
	if (thread->died && time > thread->died)
		none.what = "exiting";
	if (time <= thread->born) {
		none.waker = thread->creator;
		none.frames = NULL;
		none.exact = true;
	}
	return none;
}

/* A thread that the walk has come to, and is to stay with back to @start. */
struct visit {
	struct timeline_thread	*thread;
	const struct path_link	*link;
	u64			start;
	/* When the walk last went on from here. */
	u64			left;
	bool			estimated;
};

struct walk {
	struct critical_path	*path;
	struct visit		*visits;
	size_t			depth, max_depth;
};

static void leave(struct walk *walk, size_t depth)
{
	while (walk->depth > depth)
		walk->visits[--walk->depth].thread->depth = 0;
}

static int enter(struct walk *walk, struct visit visit)
{
	if (realloc_array_as_needed(walk->visits, walk->max_depth, walk->depth, NULL))
		return -ENOMEM;

	walk->visits[walk->depth++] = visit;
	visit.thread->depth = walk->depth;
	return 0;
}

static int follow(struct walk *walk, const struct visit *from, const struct timeline_part *part)
{
	struct path_link key = { from->link, from->thread, part->frames }, *link;

	if (!hashmap__find(&walk->path->links, &key, &link)) {
		link = memdup(&key, sizeof(key));
		if (!link || hashmap__add(&walk->path->links, link, link)) {
			free(link);
			return -ENOMEM;
		}
	}
	return enter(walk, (struct visit){
		.thread		= part->waker,
		.link		= link,
		.start		= max(from->start, part->by_exit ? part->since : part->start),
		.estimated	= from->estimated || !part->exact,
	});
}

static int charge(struct critical_path *path, const struct visit *visit, struct timeline_part part,
		  u64 *time)
{
	if (realloc_array_as_needed(path->steps, path->max_steps, path->nr_steps, NULL))
		return -ENOMEM;

	part.start = max(part.start, visit->start);
	part.end = *time;
	part.frames = part.frames ?: &nowhere;
	path->steps[path->nr_steps++] = (struct path_step){
		visit->thread, part, visit->link, visit->estimated,
	};
	*time = part.start;
	return 0;
}

/* Add the steps of @root from @end back to @start. Return: 0 or -ENOMEM. */
int critical_path__walk(struct critical_path *path, struct timeline_thread *root, u64 start,
			u64 end)
{
	struct walk walk = { .path = path };
	int err = enter(&walk, (struct visit){ .thread = root, .start = start });

	path->root = root;
	while (walk.depth && !err) {
		struct visit *visit = &walk.visits[walk.depth - 1];
		struct timeline_part part;

		if (end <= visit->start) {
			leave(&walk, walk.depth - 1);
			continue;
		}

		/* By estimated times, two threads may each seem to wait for the other. */
		part = part_before(visit->thread, end);
		if (!part.waker ||
		    (part.waker->depth && walk.visits[part.waker->depth - 1].left == end)) {
			err = charge(path, visit, part, &end);
			continue;
		}

		visit->left = end;
		if (part.waker->depth)
			leave(&walk, part.waker->depth);
		else
			err = follow(&walk, visit, &part);
	}
	leave(&walk, 0);
	free(walk.visits);
	return err;
}
