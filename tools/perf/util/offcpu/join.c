// SPDX-License-Identifier: GPL-2.0
/*
 * The stage that gives the sample of a wait its state and its waker.
 *
 * A waker's sample is written before the wait's, but an earlier stage may hold
 * it until its stack comes. So a lookout notes it ahead of all other stages,
 * and a wait whose waker has been seen, but has not arrived, is held until then.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>

#include "internal.h"
#include "util/event.h"
#include "util/evsel.h"
#include "util/hashmap.h"
#include "util/held-sample.h"
#include "util/machine.h"
#include "util/sample-pipeline.h"
#include "util/thread.h"

/* Wakers of tasks that were not recorded are never claimed. Keep this many. */
#define MAX_WAKES	65536

/* The waker has a comm once it has arrived. */
struct wake {
	struct list_head	node;
	u64			id;
	struct offcpu_waker	waker;
	struct held_sample	*held;
	struct callchain_frames	held_frames;
};

struct offcpu_join {
	struct sample_stage	stage;
	struct sample_stage	lookout;
	int			max_stack;
	struct hashmap		wakes;
	struct list_head	wakes_by_age;
};

/* Return: the wake id of a waker's sample, or 0. */
static u64 parse_waker(const union perf_event *event, const struct perf_sample *sample)
{
	u64 id = 0;

	if (event->header.type == PERF_RECORD_SAMPLE && sample->raw_size >= sizeof(id) &&
	    perf_event_attr__is_waker(&sample->evsel->core.attr))
		memcpy(&id, sample->raw_data, sizeof(id));
	return id;
}

static size_t hash_id(long id, void *ctx __maybe_unused)
{
	return *(u64 *)id;
}

static bool same_id(long a, long b, void *ctx __maybe_unused)
{
	return *(u64 *)a == *(u64 *)b;
}

static struct wake *find_wake(struct offcpu_join *join, u64 id)
{
	struct wake *wake;

	return hashmap__find(&join->wakes, &id, &wake) ? wake : NULL;
}

static void delete_wake(struct offcpu_join *join, struct wake *wake)
{
	if (wake->held)
		held_sample__delete(wake->held);
	hashmap__delete(&join->wakes, &wake->id, NULL, NULL);
	list_del(&wake->node);
	callchain_frames__exit(&wake->held_frames);
	callchain_frames__exit(&wake->waker.frames);
	free(wake->waker.comm);
	free(wake);
}

/* Pass on the wait that was held for a waker, if there is one, and forget both. */
static int release(struct offcpu_join *join, struct wake *wake)
{
	struct held_sample *held = wake->held;
	struct offcpu_wait wait;
	int err = 0;

	if (held && offcpu_wait__parse(&wait, &held->sample)) {
		wait.waker = wake->waker.comm ? &wake->waker : NULL;
		held->sample.wait = &wait;
		held->sample.frames = &wake->held_frames;
		wake->held = NULL;
		err = held_sample__pass(held, &join->stage);
	}
	delete_wake(join, wake);
	return err;
}

static int take_waker(struct offcpu_join *join, struct wake *wake, struct perf_sample *sample,
		      struct machine *machine)
{
	struct thread *thread = machine__findnew_thread(machine, sample->pid, sample->tid);
	struct offcpu_waker *waker = &wake->waker;

	waker->pid = sample->pid;
	waker->tid = sample->tid;
	waker->comm = thread ? strdup(thread__comm_str(thread) ?: "[unknown]") : NULL;
	thread__put(thread);
	if (!waker->comm ||
	    callchain_frames__resolve(&waker->frames, sample, machine, join->max_stack))
		return -ENOMEM;

	return wake->held ? release(join, wake) : 0;
}

/* The stack dump and the mappings may be gone by the time that the waker arrives. */
static int hold_wait(struct offcpu_join *join, struct wake *wake, union perf_event *event,
		     struct perf_sample *sample, struct machine *machine)
{
	wake->held = held_sample__new(event, sample, machine);
	if (!wake->held)
		return -ENOMEM;
	return callchain_frames__resolve(&wake->held_frames, sample, machine, join->max_stack);
}

static int join_event(struct sample_stage *stage, union perf_event *event,
		      struct perf_sample *sample, struct machine *machine)
{
	struct offcpu_join *join = container_of(stage, struct offcpu_join, stage);
	struct wake *wake = find_wake(join, parse_waker(event, sample));
	struct offcpu_wait wait;
	int err;

	if (wake && !wake->waker.comm)
		return take_waker(join, wake, sample, machine);
	if (event->header.type != PERF_RECORD_SAMPLE || !offcpu_wait__parse(&wait, sample))
		return sample_stage__pass(stage, event, sample, machine);

	wake = find_wake(join, wait.raw.wake_id);
	if (wake && !wake->held) {
		if (!wake->waker.comm)
			return hold_wait(join, wake, event, sample, machine);
		wait.waker = &wake->waker;
	}

	sample->wait = &wait;
	err = sample_stage__pass(stage, event, sample, machine);
	sample->wait = NULL;
	/* One exit may end many waits. */
	if (wait.waker && wait.raw.waker != PERF_OFFCPU_WAKER_EXITING)
		delete_wake(join, wake);
	return err;
}

static int expect_waker(struct offcpu_join *join, u64 id)
{
	struct wake *wake = calloc(1, sizeof(*wake));

	if (!wake)
		return -ENOMEM;

	wake->id = id;
	if (hashmap__add(&join->wakes, &wake->id, wake)) {
		free(wake);
		return -ENOMEM;
	}
	list_add_tail(&wake->node, &join->wakes_by_age);

	if (hashmap__size(&join->wakes) <= MAX_WAKES)
		return 0;
	return release(join, list_first_entry(&join->wakes_by_age, struct wake, node));
}

static int lookout_event(struct sample_stage *stage, union perf_event *event,
			 struct perf_sample *sample, struct machine *machine)
{
	struct offcpu_join *join = container_of(stage, struct offcpu_join, lookout);
	u64 id = parse_waker(event, sample);
	struct wake *wake = id ? find_wake(join, id) : NULL;
	int err = 0;

	/* An exit's id comes round again with its thread's. */
	if (wake && wake->waker.comm) {
		delete_wake(join, wake);
		wake = NULL;
	}
	if (id && !wake)
		err = expect_waker(join, id);

	return err ?: sample_stage__pass(stage, event, sample, machine);
}

static int join_flush(struct sample_stage *stage)
{
	struct offcpu_join *join = container_of(stage, struct offcpu_join, stage);
	struct wake *wake, *next;
	int err = 0;

	list_for_each_entry_safe(wake, next, &join->wakes_by_age, node)
		err = err ?: release(join, wake);
	return err;
}

static void join_exit(struct sample_stage *stage)
{
	struct offcpu_join *join = container_of(stage, struct offcpu_join, stage);
	struct wake *wake, *next;

	list_for_each_entry_safe(wake, next, &join->wakes_by_age, node)
		delete_wake(join, wake);
	hashmap__clear(&join->wakes);
	free(join);
}

/* If wakers are wanted, @lookout is set to a stage that must come before all others. */
struct sample_stage *offcpu_join__new(const struct offcpu_view_opts *opts,
				      struct sample_stage **lookout)
{
	struct offcpu_join *join = malloc(sizeof(*join));

	if (!join)
		return NULL;

	*join = (struct offcpu_join){
		.stage		= { .event = join_event, .flush = join_flush, .exit = join_exit },
		.lookout	= { .event = lookout_event },
		.max_stack	= opts->max_stack,
	};
	hashmap__init(&join->wakes, hash_id, same_id, NULL);
	INIT_LIST_HEAD(&join->wakes_by_age);
	if (opts->wakers)
		*lookout = &join->lookout;
	return &join->stage;
}
