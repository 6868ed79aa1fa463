// SPDX-License-Identifier: GPL-2.0
/*
 * The stage that holds each sample back until its deferred dump is there.
 *
 * A sample belongs with the dump of its thread that has the same key. The dump
 * may come first, so each thread's latest one is kept. While a sample waits,
 * its thread's later samples wait behind it, so each thread's order is kept.
 *
 * A sample whose dump can no longer come is delivered with the two registers
 * in its key, and marked as having lost the rest.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>
#include <linux/list.h>
#include <linux/sizes.h>
#include <perf/event.h>

#include "internal.h"
#include "util/debug.h"
#include "util/evsel.h"
#include "util/hashmap-int.h"
#include "util/held-sample.h"
#include "util/salvage.h"
#include "util/sample-pipeline.h"

/* Beyond this, dumps that are kept only for samples that may yet come are freed. */
#define KEPT_SIZE	SZ_256M

struct join_thread {
	struct list_head	node;
	struct list_head	held;
	struct ustack_dump	dump;
	enum { DUMP_NONE, DUMP_OPEN, DUMP_FINISHED } state;
	u32			tid;
};

struct ustack_join {
	struct sample_stage	stage;
	struct ustack_mirrors	mirrors;
	struct hashmap		by_tid;
	/* In the order they were first seen, so that a flush does not depend on hashes. */
	struct list_head	threads;
	size_t			dumps_size;
	bool			warned;
};

static bool same_key(const struct perf_stack_key *a, const struct perf_stack_key *b)
{
	return !memcmp(a, b, sizeof(*a));
}

static struct join_thread *find_thread(struct ustack_join *join, u32 tid)
{
	struct join_thread *thread;

	return hashmap__find(&join->by_tid, (long)tid, &thread) ? thread : NULL;
}

static struct join_thread *findnew_thread(struct ustack_join *join, u32 tid)
{
	struct join_thread *thread = find_thread(join, tid);

	if (thread)
		return thread;

	thread = calloc(1, sizeof(*thread));
	if (!thread || hashmap__add(&join->by_tid, (long)tid, thread)) {
		free(thread);
		return NULL;
	}
	thread->tid = tid;
	INIT_LIST_HEAD(&thread->held);
	list_add_tail(&thread->node, &join->threads);
	return thread;
}

static void delete_thread(struct ustack_join *join, struct join_thread *thread)
{
	held_samples__delete(&thread->held);
	hashmap__delete(&join->by_tid, (long)thread->tid, NULL, NULL);
	list_del(&thread->node);
	join->dumps_size -= thread->dump.max_size;
	ustack_dump__exit(&thread->dump);
	free(thread);
}

static const struct perf_stack_key *sample_key(const struct perf_sample *sample)
{
	return sample->user_stack.is_key ? (const void *)sample->user_stack.data : NULL;
}

static bool has_dump(const struct join_thread *thread, const struct perf_stack_key *key)
{
	return thread->state == DUMP_FINISHED && same_key(&thread->dump.key, key);
}

static int deliver_oldest(struct ustack_join *join, struct join_thread *thread)
{
	struct held_sample *held = list_first_entry(&thread->held, struct held_sample, node);
	const struct perf_stack_key *key = sample_key(&held->sample);
	struct ustack_dump lost;
	int err = 0;

	if (key && has_dump(thread, key)) {
		err = ustack_dump__attach(&thread->dump, &held->sample);
	} else if (key) {
		lost = (struct ustack_dump){ .key = *key, .flags = PERF_STACK_LOST };
		err = ustack_dump__attach(&lost, &held->sample);
	}
	return err ?: held_sample__pass(held, &join->stage);
}

/* Deliver the samples of the thread's dump. Those before them have missed their own. */
static int finish_dump(struct ustack_join *join, struct join_thread *thread)
{
	size_t nr_due = 0, nr_seen = 0;
	struct held_sample *held;
	int err = 0;

	if (thread->state != DUMP_OPEN)
		return 0;

	ustack_dump__finish(&thread->dump);
	thread->state = DUMP_FINISHED;

	list_for_each_entry(held, &thread->held, node) {
		const struct perf_stack_key *key = sample_key(&held->sample);

		if (key ? has_dump(thread, key) : nr_due == nr_seen)
			nr_due = nr_seen + 1;
		nr_seen++;
	}
	while (nr_due-- && !err)
		err = deliver_oldest(join, thread);
	return err;
}

static int end_thread(struct ustack_join *join, struct join_thread *thread)
{
	int err;

	if (!thread)
		return 0;

	err = finish_dump(join, thread);
	while (!err && !list_empty(&thread->held))
		err = deliver_oldest(join, thread);
	delete_thread(join, thread);
	return err;
}

static void free_idle_dumps(struct ustack_join *join, const struct join_thread *keep)
{
	struct join_thread *thread;

	list_for_each_entry(thread, &join->threads, node) {
		if (thread == keep || thread->state != DUMP_FINISHED)
			continue;
		join->dumps_size -= thread->dump.max_size;
		ustack_dump__exit(&thread->dump);
		thread->state = DUMP_NONE;
	}
}

static int take_record(struct ustack_join *join, union perf_event *event,
		       const struct perf_sample *sample)
{
	const struct ustack_mirror *mirror = NULL;
	const struct perf_stack_chunk *chunk;
	struct ustack_record record;
	struct join_thread *thread;
	struct ustack_dump *dump;
	const char *damage;
	int err;

	/* Skipping it leaves gaps in the sequence and the index, which mark what it cost. */
	damage = ustack_record__parse(&record, event, evsel__id_hdr_size(sample->evsel));
	if (damage) {
		if (!join->warned)
			pr_warning("The stack record at %#" PRIx64 " is damaged: %s.\n",
				   sample->file_offset, damage);
		join->warned = true;
		salvage__note_damage();
		return 0;
	}

	if (record.delta) {
		mirror = ustack_mirrors__update(&join->mirrors, &record);
		if (!mirror)
			return -ENOMEM;
	}

	thread = findnew_thread(join, sample->tid);
	if (!thread)
		return -ENOMEM;

	chunk = record.chunk;
	dump = &thread->dump;
	if (thread->state != DUMP_NONE && same_key(&dump->key, &chunk->key) &&
	    (chunk->index || thread->state == DUMP_OPEN)) {
		/* A dump goes to each ring that can see the thread, so it may come twice. */
		if (thread->state == DUMP_FINISHED || chunk->index < dump->next_index)
			return 0;
	} else {
		err = finish_dump(join, thread);
		if (err)
			return err;
		ustack_dump__start(dump, &chunk->key);
		thread->state = DUMP_OPEN;
	}

	join->dumps_size -= dump->max_size;
	err = ustack_dump__add(dump, &record, mirror, sample->evsel->needs_swap);
	join->dumps_size += dump->max_size;
	if (join->dumps_size > KEPT_SIZE)
		free_idle_dumps(join, thread);

	return err ?: chunk->flags & PERF_STACK_LAST ? finish_dump(join, thread) : 0;
}

static int take_sample(struct ustack_join *join, union perf_event *event,
		       struct perf_sample *sample, struct machine *machine)
{
	const struct perf_stack_key *key = sample_key(sample);
	struct join_thread *thread;
	struct held_sample *held;
	int err = 0;

	thread = key ? findnew_thread(join, sample->tid) : find_thread(join, sample->tid);
	if (key && !thread)
		return -ENOMEM;

	if (!thread || (list_empty(&thread->held) && (!key || has_dump(thread, key)))) {
		if (key)
			err = ustack_dump__attach(&thread->dump, sample);
		return err ?: sample_stage__pass(&join->stage, event, sample, machine);
	}

	held = held_sample__new(event, sample, machine);
	if (!held)
		return -ENOMEM;
	list_add_tail(&held->node, &thread->held);

	/* It came after its dump, so those before it have missed theirs. */
	while (!err && key && has_dump(thread, key) && !list_empty(&thread->held))
		err = deliver_oldest(join, thread);
	return err;
}

static int join_event(struct sample_stage *stage, union perf_event *event,
		      struct perf_sample *sample, struct machine *machine)
{
	struct ustack_join *join = container_of(stage, struct ustack_join, stage);
	int err = 0;

	switch (event->header.type) {
	case PERF_RECORD_SAMPLE:
		return take_sample(join, event, sample, machine);
	case PERF_RECORD_STACK_DEFERRED:
		err = take_record(join, event, sample);
		break;
	/* The thread's mappings are about to go. */
	case PERF_RECORD_EXIT:
		err = end_thread(join, find_thread(join, event->fork.tid));
		break;
	case PERF_RECORD_COMM:
		if (event->header.misc & PERF_RECORD_MISC_COMM_EXEC)
			err = end_thread(join, find_thread(join, event->comm.tid));
		break;
	default:
		break;
	}
	return err ?: sample_stage__pass(stage, event, sample, machine);
}

static int join_flush(struct sample_stage *stage)
{
	struct ustack_join *join = container_of(stage, struct ustack_join, stage);
	struct join_thread *thread, *next;
	int err = 0;

	list_for_each_entry_safe(thread, next, &join->threads, node)
		err = err ?: end_thread(join, thread);
	return err;
}

static void join_exit(struct sample_stage *stage)
{
	struct ustack_join *join = container_of(stage, struct ustack_join, stage);
	struct join_thread *thread, *next;

	list_for_each_entry_safe(thread, next, &join->threads, node)
		delete_thread(join, thread);
	hashmap__clear(&join->by_tid);
	ustack_mirrors__exit(&join->mirrors);
	free(join);
}

struct sample_stage *ustack_join__new(void)
{
	struct ustack_join *join = calloc(1, sizeof(*join));

	if (!join)
		return NULL;

	join->stage = (struct sample_stage){
		.event = join_event, .flush = join_flush, .exit = join_exit,
	};
	ustack_mirrors__init(&join->mirrors);
	hashmap_int__init(&join->by_tid);
	INIT_LIST_HEAD(&join->threads);
	return &join->stage;
}
