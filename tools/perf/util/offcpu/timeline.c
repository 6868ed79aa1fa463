// SPDX-License-Identifier: GPL-2.0
/* Each thread's time, for views that can say nothing until they have seen all of a recording. */
#include "timeline.h"

#include <errno.h>
#include <stdlib.h>
#include <linux/hash.h>
#include <linux/string.h>
#include <linux/zalloc.h>

#include "util/event.h"
#include "util/hashmap-int.h"
#include "util/machine.h"
#include "util/map.h"
#include "util/thread.h"
#include "util/util.h"

static size_t hash_frames(long key, void *ctx __maybe_unused)
{
	const struct callchain_frames *frames = (void *)key;
	u64 hash = frames->nr;

	for (size_t i = 0; i < frames->nr; i++)
		hash = (hash ^ hash >> 29 ^ frames->at[i].ip) * GOLDEN_RATIO_64;
	return hash ^ hash >> 32;
}

static bool same_frames(long left, long right, void *ctx __maybe_unused)
{
	const struct callchain_frames *a = (void *)left, *b = (void *)right;
	bool same = a->nr == b->nr && a->cut == b->cut && a->self == b->self;

	for (size_t i = 0; same && i < a->nr; i++)
		same = a->at[i].ip == b->at[i].ip && a->at[i].sym == b->at[i].sym;
	return same;
}

void timeline__init(struct timeline *timeline)
{
	INIT_LIST_HEAD(&timeline->threads);
	hashmap_int__init(&timeline->by_tid);
	hashmap__init(&timeline->chains, hash_frames, same_frames, NULL);
}

void timeline__exit(struct timeline *timeline)
{
	struct timeline_thread *thread, *next;
	struct hashmap_entry *entry;
	size_t bucket;

	list_for_each_entry_safe(thread, next, &timeline->threads, node) {
		thread__put(thread->thread);
		free(thread->parts);
		free(thread);
	}
	hashmap__for_each_entry(&timeline->chains, entry, bucket) {
		callchain_frames__exit(entry->pvalue);
		free(entry->pvalue);
	}
	hashmap__clear(&timeline->chains);
	hashmap__clear(&timeline->by_tid);
}

/* Return: the thread that has this id now, or NULL if out of memory. */
struct timeline_thread *timeline__thread(struct timeline *timeline, struct machine *machine,
					 pid_t pid, pid_t tid)
{
	struct timeline_thread *thread;

	if (hashmap__find(&timeline->by_tid, (long)tid, &thread))
		return thread;

	thread = zalloc(sizeof(*thread));
	if (!thread)
		return NULL;

	list_add_tail(&thread->node, &timeline->threads);
	thread->first = UINT64_MAX;
	thread->thread = machine__findnew_thread(machine, pid, tid);
	if (!thread->thread || hashmap__add(&timeline->by_tid, (long)tid, thread))
		return NULL;
	return thread;
}

/* Call this once the machine knows of the new thread. Return: 0 or -ENOMEM. */
int timeline__fork(struct timeline *timeline, struct machine *machine,
		   const struct perf_record_fork *fork)
{
	struct timeline_thread *child;

	hashmap__delete(&timeline->by_tid, (long)(pid_t)fork->tid, NULL, NULL);
	child = timeline__thread(timeline, machine, fork->pid, fork->tid);
	if (!child)
		return -ENOMEM;

	child->born = fork->time;
	child->creator = timeline__thread(timeline, machine, fork->ppid, fork->ptid);
	return child->creator ? 0 : -ENOMEM;
}

static const struct callchain_frames *share(struct timeline *timeline,
					    const struct callchain_frames *frames)
{
	struct callchain_frames *copy;

	if (hashmap__find(&timeline->chains, frames, &copy))
		return copy;

	copy = zalloc(sizeof(*copy));
	if (!copy)
		return NULL;

	if (!callchain_frames__append(copy, frames)) {
		copy->cut = frames->cut;
		copy->self = frames->self;
		if (!hashmap__add(&timeline->chains, copy, copy))
			return copy;
	}
	callchain_frames__exit(copy);
	free(copy);
	return NULL;
}

/* Add a part to @thread, with a copy of its frames. Return: 0 or -ENOMEM. */
int timeline__keep(struct timeline *timeline, struct timeline_thread *thread,
		   struct timeline_part part)
{
	part.frames = share(timeline, part.frames);
	if (!part.frames ||
	    realloc_array_as_needed(thread->parts, thread->max_parts, thread->nr_parts, NULL))
		return -ENOMEM;

	thread->parts[thread->nr_parts++] = part;
	return 0;
}
