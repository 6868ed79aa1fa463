// SPDX-License-Identifier: GPL-2.0
/* Put each sample of a history together again from those after it, and unwind it. */
#include "samples.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>

#include "util/callchain-cut.h"
#include "util/event.h"
#include "util/evsel.h"
#include "util/namespaces.h"
#include "util/sample.h"
#include "util/symbol.h"
#include "util/thread.h"
#include "util/unwind.h"

/* So that a sample fits in a record. */
#define MAX_FRAMES	8000

static int compare_mapped(const void *left, const void *right)
{
	const struct perf_coredump_mapped *a = left, *b = right;

	return (a->time < b->time) - (a->time > b->time) ?: memcmp(a, b, sizeof(*a));
}

/* Each thread knows of what was mapped since it started, so most is there many times. */
static int gather_mapped(struct core_unwinder *unwinder)
{
	const struct core_file *core = unwinder->core;
	size_t count = core->nr_threads * PERF_COREDUMP_NR_MAPPED;
	struct perf_coredump_mapped *mapped = calloc(count, sizeof(*mapped));

	if (!mapped)
		return -ENOMEM;

	for (size_t i = 0; i < core->nr_threads; i++)
		memcpy(&mapped[i * PERF_COREDUMP_NR_MAPPED], core->threads[i].history.mapped,
		       sizeof(core->threads[i].history.mapped));
	qsort(mapped, count, sizeof(*mapped), compare_mapped);

	unwinder->mapped = mapped;
	for (size_t i = 0; i < count && mapped[i].time; i++) {
		if (!i || compare_mapped(&mapped[i], &mapped[unwinder->nr_mapped - 1]))
			mapped[unwinder->nr_mapped++] = mapped[i];
	}
	return 0;
}

static struct thread *findnew_thread(struct core_unwinder *unwinder, u32 tid)
{
	u32 pid = unwinder->core->pid;
	struct thread *thread = machine__findnew_thread(&unwinder->machine, pid, tid);

	if (!thread)
		return NULL;

	/* Whatever has that id now may be somebody else. */
	thread__set_e_machine(thread, unwinder->core->machine);
	if (thread__nsinfo(thread))
		nsinfo__clear_need_setns(thread__nsinfo(thread));
	return thread;
}

/* Return: 0 or -ENOMEM. Either way, call core_unwinder__exit(). */
int core_unwinder__init(struct core_unwinder *unwinder, const struct core_file *core,
			const struct core_code *code)
{
	struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_CALLCHAIN };
	struct perf_sample sample = { .cpumode = PERF_RECORD_MISC_USER };
	struct thread *process;
	union perf_event event;
	int err;

	*unwinder = (struct core_unwinder){ .core = core, .with_chain = evsel__new(&attr) };
	attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	unwinder->with_dump = evsel__new(&attr);

	perf_env__init(&unwinder->env);
	unwinder->env.pac_mask = core->pac_mask;
	symbol_conf.try_vmlinux_path = false;
	err = machine__init(&unwinder->machine, "", HOST_KERNEL_ID);
	unwinder->machine.env = &unwinder->env;
	if (err || !unwinder->with_chain || !unwinder->with_dump || symbol__init(NULL))
		return -ENOMEM;

	process = findnew_thread(unwinder, core->pid);
	if (!process)
		return -ENOMEM;
	thread__put(process);

	for (size_t i = 0; i < code->nr_mappings; i++) {
		core_mapping__synthesize(&code->mappings[i], core->pid, &event);
		machine__process_mmap2_event(&unwinder->machine, &event, &sample);
	}
	return gather_mapped(unwinder);
}

void core_unwinder__exit(struct core_unwinder *unwinder)
{
	machine__exit(&unwinder->machine);
	perf_env__exit(&unwinder->env);
	evsel__put(unwinder->with_chain);
	evsel__put(unwinder->with_dump);
	free(unwinder->mapped);
}

struct walk {
	struct core_unwinder	*unwinder;
	/* Holds the stack of the last sample, and perhaps more around it. */
	struct stack_range	window;
	u64			time;
	struct ip_callchain	*chain;
	enum callchain_cut	cut;
};

static int restore_stack(struct walk *walk, const struct core_sample *sample)
{
	struct stack_range *window = &walk->window;
	u64 start = sample->head.stack_addr, end = start + sample->head.stack_size;
	struct perf_coredump_run run;

	if (!window->data || start < window->start || end > window->start + window->size) {
		u64 from = max(start, window->start), to = min(end, window->start + window->size);
		char *data = calloc(1, end - start + 1);

		if (!data)
			return -ENOMEM;
		if (from < to)
			memcpy(data + (from - start), window->data + (from - window->start),
			       to - from);
		free((void *)window->data);
		*window = (struct stack_range){ start, end - start, data };
	}

	for (const u8 *at = sample->runs; at < sample->end; at += sizeof(run) + run.size) {
		memcpy(&run, at, sizeof(run));
		memcpy((char *)window->data + (start - window->start) + run.offset,
		       at + sizeof(run), run.size);
	}
	return 0;
}

/* Was the code at @ip another than the core has there? */
static bool was_replaced(const struct walk *walk, u64 ip)
{
	const struct perf_coredump_mapped *mapped = walk->unwinder->mapped;

	for (size_t i = 0; i < walk->unwinder->nr_mapped && mapped[i].time > walk->time; i++) {
		if (mapped[i].start <= ip && ip < mapped[i].end)
			return true;
	}
	return false;
}

static int add_entry(struct unwind_entry *entry, void *arg)
{
	struct walk *walk = arg;

	if (!walk->cut)
		walk->cut = entry->cut ?: was_replaced(walk, entry->ip) ? CUT_NO_MAPPING : CUT_NONE;
	if (!walk->cut)
		walk->chain->ips[walk->chain->nr++] = entry->ip;
	return 0;
}

static int unwind(struct walk *walk, struct thread *thread, const struct core_sample *from,
		  u64 regs_mask)
{
	const struct stack_range stack = {
		from->head.stack_addr, from->head.stack_size,
		walk->window.data + (from->head.stack_addr - walk->window.start),
	};
	u64 values[PERF_SAMPLE_REGS_CACHE_SIZE];
	struct regs_dump regs = { .abi = from->head.abi, .mask = regs_mask, .regs = values };
	struct perf_sample sample = {
		.evsel		= walk->unwinder->with_dump,
		.user_regs	= &regs,
		.user_stack	= {
			.deferred	= true,
			.truncated	= from->head.flags & PERF_COREDUMP_SAMPLE_TRUNCATED,
			.ranges		= &stack,
			.nr_ranges	= 1,
		},
	};
	int err;

	memcpy(values, from->regs, from->runs - from->regs);
	walk->time = from->head.time;
	walk->cut = CUT_NONE;
	walk->chain->ips[0] = PERF_CONTEXT_USER;
	walk->chain->nr = 1;
	err = unwind__get_chain(add_entry, walk, thread, &sample, MAX_FRAMES,
				UNWIND_MARK_CUT | UNWIND_FOR_RECORD);
	ip_callchain__append_cut(walk->chain, walk->cut);
	return err;
}

/* Call @cb for each sample of a thread, the newest first. Return: 0 or the first error. */
int core_unwinder__for_each(struct core_unwinder *unwinder, const struct core_thread *from,
			    core_sample_cb_t cb, void *arg)
{
	struct walk walk = { .unwinder = unwinder, .chain = malloc(PERF_SAMPLE_MAX_SIZE) };
	struct thread *thread = findnew_thread(unwinder, from->tid);
	int err = thread && walk.chain ? 0 : -ENOMEM;
	struct core_sample next = {};

	while (!err && core_thread__next_sample(from, &next)) {
		struct perf_sample sample = {
			.evsel		= unwinder->with_chain,
			.cpumode	= PERF_RECORD_MISC_USER,
			.pid		= unwinder->core->pid,
			.tid		= from->tid,
			.callchain	= walk.chain,
		};

		err = restore_stack(&walk, &next) ?:
		      unwind(&walk, thread, &next, from->history.regs_mask);
		if (err)
			break;

		if (walk.chain->nr > 1 && walk.chain->ips[1] != PERF_CONTEXT_USER)
			sample.ip = walk.chain->ips[1];
		err = cb(arg, &next.head, &sample);
	}
	free((void *)walk.window.data);
	free(walk.chain);
	thread__put(thread);
	return err;
}
