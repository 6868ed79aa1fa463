// SPDX-License-Identifier: GPL-2.0
/* The stage that replaces a sample's user registers and stack with the chain that they give. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>

#include "callchain.h"
#include "debug.h"
#include "event.h"
#include "evsel.h"
#include "machine.h"
#include "sample-pipeline.h"
#include "synthetic-events.h"
#include "thread.h"
#include "unwind.h"
#include "ustack/ustack.h"

/* A record's size is a multiple of 8 that fits in 16 bits. */
#define MAX_RECORD_WORDS	(PERF_SAMPLE_MAX_SIZE / sizeof(u64) - 1)

struct callchain_converter {
	struct sample_stage	stage;
	struct ip_callchain	*chain;
	union perf_event	*event;
	enum callchain_cut	cut;
};

static int add_entry(struct unwind_entry *entry, void *arg)
{
	struct callchain_converter *converter = arg;

	if (entry->cut)
		converter->cut = entry->cut;
	else
		converter->chain->ips[converter->chain->nr++] = entry->ip;
	return 0;
}

static size_t converted_size(const struct perf_sample *sample, u64 sample_type)
{
	const struct perf_event_attr *attr = &sample->evsel->core.attr;

	return perf_event__sample_event_size(sample, sample_type, attr->read_format,
					     attr->branch_sample_type);
}

/* Point @sample at its kernel chain followed by the unwound one, if there is one. */
static int unwind_sample(struct callchain_converter *converter, struct perf_sample *sample,
			 u64 sample_type, struct machine *machine)
{
	struct ip_callchain *old = sample->callchain, *chain = converter->chain;
	struct thread *thread;
	u64 nr_kernel = 0;
	s64 room;
	int err;

	if (!old)
		return 0;

	while (nr_kernel < old->nr && old->ips[nr_kernel] != PERF_CONTEXT_USER)
		nr_kernel++;

	room = MAX_RECORD_WORDS - converted_size(sample, sample_type) / sizeof(u64) +
	       (old->nr - nr_kernel) - 1 - CUT_MAX_ENTRIES;
	if (room <= 0)
		return 0;

	thread = machine__findnew_thread(machine, sample->pid, sample->tid);
	if (!thread)
		return -ENOMEM;

	memcpy(chain->ips, old->ips, nr_kernel * sizeof(u64));
	chain->ips[nr_kernel] = PERF_CONTEXT_USER;
	chain->nr = nr_kernel + 1;
	converter->cut = CUT_NONE;
	if (!sample->user_regs || !sample->user_regs->regs) {
		err = 0;
		if (thread__lacks_user_regs(thread, sample)) {
			converter->cut = CUT_NO_USER_REGS;
			machine->cuts.chains[CUT_NO_USER_REGS]++;
		}
	} else if (sample->misc & PERF_RECORD_MISC_STACK_SKIPPED) {
		err = unwind__get_chain(add_entry, converter, thread, sample, 1, UNWIND_FOR_RECORD);
		converter->cut = CUT_BEHIND;
		machine->cuts.chains[CUT_BEHIND]++;
	} else {
		err = unwind__get_chain(add_entry, converter, thread, sample, room,
					UNWIND_MARK_CUT | UNWIND_FOR_RECORD);
	}
	thread__put(thread);

	if (!err && (chain->nr > nr_kernel + 1 || converter->cut)) {
		ip_callchain__append_cut(chain, converter->cut);
		sample->callchain = chain;
	}
	return err;
}

/* A record holds about 8,000 frames. A deeper chain is cut, and says so. */
static int convert_event(struct sample_stage *stage, union perf_event *event,
			 struct perf_sample *sample, struct machine *machine)
{
	struct callchain_converter *converter = container_of(stage, typeof(*converter), stage);
	const struct perf_event_attr *attr = &sample->evsel->core.attr;
	u64 sample_type = attr->sample_type & ~(PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER);
	struct perf_sample converted;
	size_t size;
	int err;

	if (event->header.type == PERF_RECORD_STACK_DEFERRED)
		return 0;
	if (event->header.type != PERF_RECORD_SAMPLE)
		return sample_stage__pass(stage, event, sample, machine);

	converted = *sample;
	err = unwind_sample(converter, &converted, sample_type, machine);
	if (err)
		return err;

	size = converted_size(&converted, sample_type);
	if (size >= PERF_SAMPLE_MAX_SIZE) {
		pr_err("Sample size %zu exceeds max size %d\n", size, PERF_SAMPLE_MAX_SIZE);
		return -EFAULT;
	}

	converter->event->header = event->header;
	converter->event->header.misc &= ~PERF_RECORD_MISC_STACK_SKIPPED;
	converter->event->header.size = size;
	return perf_event__synthesize_sample(converter->event, sample_type, attr->read_format,
					     attr->branch_sample_type, &converted) ?:
	       sample_stage__pass(stage, converter->event, &converted, machine);
}

static void convert_exit(struct sample_stage *stage)
{
	free(container_of(stage, struct callchain_converter, stage));
}

struct sample_stage *callchain_converter__new(void)
{
	struct callchain_converter *converter = malloc(sizeof(*converter) +
						       2 * PERF_SAMPLE_MAX_SIZE);

	if (!converter)
		return NULL;

	*converter = (struct callchain_converter){
		.stage	= { .event = convert_event, .exit = convert_exit },
		.chain	= (void *)(converter + 1),
		.event	= (void *)(converter + 1) + PERF_SAMPLE_MAX_SIZE,
	};
	return &converter->stage;
}

/* Make an event's attr describe its samples once they are converted. */
void evsel__drop_stack_dumps(struct evsel *evsel)
{
	struct perf_event_attr *attr = &evsel->core.attr;

	attr->sample_type &= ~(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
	attr->sample_regs_user = 0;
	attr->sample_stack_user = 0;
	attr->exclude_callchain_user = 0;
	perf_event_attr__clear_ustack(attr);
}
