/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_HELD_SAMPLE_H
#define __PERF_HELD_SAMPLE_H

#include <linux/list.h>

#include "sample.h"

struct sample_stage;
union perf_event;

/* A parsed sample that outlasts the buffer that it was read from. */
struct held_sample {
	struct list_head	node;
	struct perf_sample	sample;
	struct machine		*machine;
	struct branch_stack	*own_branches;
	u64			event[];
};

struct held_sample *held_sample__new(const union perf_event *event,
				     const struct perf_sample *sample, struct machine *machine);
int held_sample__pass(struct held_sample *held, struct sample_stage *stage);
void held_sample__delete(struct held_sample *held);
void held_samples__delete(struct list_head *list);

#endif /* __PERF_HELD_SAMPLE_H */
