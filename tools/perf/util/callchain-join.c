// SPDX-License-Identifier: GPL-2.0
/* The stage that holds samples until their PERF_RECORD_CALLCHAIN_DEFERRED has come. */
#include <errno.h>
#include <stdlib.h>
#include <linux/kernel.h>

#include "callchain.h"
#include "event.h"
#include "held-sample.h"
#include "sample-pipeline.h"

struct callchain_join {
	struct sample_stage	stage;
	struct list_head	held;
};

static int join_event(struct sample_stage *stage, union perf_event *event,
		      struct perf_sample *sample, struct machine *machine)
{
	struct callchain_join *join = container_of(stage, struct callchain_join, stage);
	struct held_sample *held, *next;
	int err = 0;

	if (event->header.type == PERF_RECORD_SAMPLE && sample->deferred_callchain) {
		held = held_sample__new(event, sample, machine);
		if (!held)
			return -ENOMEM;
		list_add_tail(&held->node, &join->held);
		return 0;
	}
	if (event->header.type != PERF_RECORD_CALLCHAIN_DEFERRED)
		return sample_stage__pass(stage, event, sample, machine);

	list_for_each_entry_safe(held, next, &join->held, node) {
		if (err || held->sample.tid != sample->tid)
			continue;

		if (held->sample.deferred_cookie == event->callchain_deferred.cookie)
			sample__merge_deferred_callchain(&held->sample, sample);
		else
			held->sample.deferred_callchain = false;
		err = held_sample__pass(held, stage);
	}
	return err;
}

static int join_flush(struct sample_stage *stage)
{
	struct callchain_join *join = container_of(stage, struct callchain_join, stage);
	struct held_sample *held, *next;
	int err = 0;

	list_for_each_entry_safe(held, next, &join->held, node)
		err = err ?: held_sample__pass(held, stage);
	return err;
}

static void join_exit(struct sample_stage *stage)
{
	struct callchain_join *join = container_of(stage, struct callchain_join, stage);

	held_samples__delete(&join->held);
	free(join);
}

struct sample_stage *callchain_join__new(void)
{
	struct callchain_join *join = malloc(sizeof(*join));

	if (!join)
		return NULL;

	join->stage = (struct sample_stage){
		.event = join_event, .flush = join_flush, .exit = join_exit,
	};
	INIT_LIST_HEAD(&join->held);
	return &join->stage;
}
