// SPDX-License-Identifier: GPL-2.0
/* Keep a sample for later, with all that has been added to it since it was parsed. */
#include "held-sample.h"

#include <stdlib.h>
#include <string.h>
#include <linux/bitops.h>
#include <linux/string.h>

#include "branch.h"
#include "event.h"
#include "evsel.h"
#include "sample-pipeline.h"

/* Return: the place of @ptr in the copy of @event, or NULL if it is not in @event. */
static void *moved(struct held_sample *held, const union perf_event *event, const void *ptr)
{
	uintptr_t offset = (uintptr_t)ptr - (uintptr_t)event;

	return offset <= event->header.size ? (void *)held->event + offset : NULL;
}

static struct regs_dump *copy_regs(const struct regs_dump *regs)
{
	size_t size = regs && regs->regs ? hweight64(regs->mask) * sizeof(u64) : 0;
	struct regs_dump *copy = regs ? malloc(sizeof(*copy) + size) : NULL;

	if (copy) {
		*copy = *regs;
		copy->regs = regs->regs ? memcpy(copy + 1, regs->regs, size) : NULL;
	}
	return copy;
}

/* A stack dump that is not in @event is only lent to the sample, and is left behind. */
struct held_sample *held_sample__new(const union perf_event *event,
				     const struct perf_sample *sample, struct machine *machine)
{
	struct held_sample *held = malloc(sizeof(*held) + event->header.size);
	const struct branch_stack *branches = sample->branch_stack;
	const struct ip_callchain *chain = sample->callchain;
	struct perf_sample *copy;

	if (!held)
		return NULL;

	*held = (struct held_sample){ .sample = *sample, .machine = machine };
	INIT_LIST_HEAD(&held->node);
	memcpy(held->event, event, event->header.size);

	copy = &held->sample;
	copy->evsel = evsel__get(sample->evsel);
	copy->user_regs = copy_regs(sample->user_regs);
	copy->intr_regs = copy_regs(sample->intr_regs);
	copy->raw_data = moved(held, event, sample->raw_data);
	copy->callchain = moved(held, event, chain);
	copy->branch_stack = moved(held, event, branches);
	copy->branch_stack_cntr = moved(held, event, sample->branch_stack_cntr);
	copy->aux_sample.data = moved(held, event, sample->aux_sample.data);
	if (sample->evsel->core.attr.read_format & PERF_FORMAT_GROUP)
		copy->read.group.values = moved(held, event, sample->read.group.values);
	copy->user_stack.data = moved(held, event, sample->user_stack.data);
	if (!copy->user_stack.data || sample->user_stack.deferred)
		copy->user_stack = (struct stack_dump){};

	/* An earlier stage, or a decoder of AUX data, may have made these. */
	copy->merged_callchain = chain && !copy->callchain;
	if (copy->merged_callchain)
		copy->callchain = memdup(chain, sizeof(*chain) + chain->nr * sizeof(u64));
	if (branches && !copy->branch_stack) {
		held->own_branches = memdup(branches, sizeof(*branches) +
					    branches->nr * sizeof(struct branch_entry));
		copy->branch_stack = held->own_branches;
	}

	if ((chain && !copy->callchain) || (branches && !copy->branch_stack) ||
	    (sample->user_regs && !copy->user_regs) || (sample->intr_regs && !copy->intr_regs)) {
		held_sample__delete(held);
		return NULL;
	}
	return held;
}

/* Pass the sample to the stage after @stage, and delete it. */
int held_sample__pass(struct held_sample *held, struct sample_stage *stage)
{
	int err = sample_stage__pass(stage, (union perf_event *)held->event, &held->sample,
				     held->machine);

	held_sample__delete(held);
	return err;
}

void held_sample__delete(struct held_sample *held)
{
	list_del(&held->node);
	perf_sample__exit(&held->sample);
	free(held->own_branches);
	free(held);
}

void held_samples__delete(struct list_head *list)
{
	struct held_sample *held, *next;

	list_for_each_entry_safe(held, next, list, node)
		held_sample__delete(held);
}
