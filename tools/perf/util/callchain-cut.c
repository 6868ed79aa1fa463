// SPDX-License-Identifier: GPL-2.0
/* Why call chains stop short of their thread's entry, how often, and what would help. */
#include "callchain-cut.h"

#include <inttypes.h>
#include <string.h>
#include <linux/perf_event.h>
#include <linux/string.h>

#include "event.h"
#include "evsel.h"
#include "maps.h"
#include "sample.h"
#include "thread.h"

static const struct {
	const char *frame;
	const char *advice;
} reasons[CUT_NR] = {
	[CUT_DUMP_SHORT] = {
		"[cut: dump too short]",
		"record with --call-graph dwarf,defer (a coroutine: dwarf,1M,defer), or on older kernels with up to dwarf,65528",
	},
	[CUT_STACK_MISSING] = {
		"[cut: stack not in dump]",
		"for another stack, an absent page or the red zone, use --call-graph dwarf,defer (a deep coroutine: dwarf,1M,defer)",
	},
	[CUT_REGS_MISSING] = {
		"[cut: registers missing]",
		"record without --user-regs",
	},
	[CUT_NO_MAPPING] = {
		"[cut: no mapping]",
		"raise --mmap-pages if records were lost; else drop --synth, raise --proc-map-timeout",
	},
	[CUT_BINARY_MISSING] = {
		"[cut: binary missing]",
		"put the file back (-v names it), or give a copy to 'perf buildid-cache --update'",
	},
	[CUT_BINARY_CHANGED] = {
		"[cut: binary changed]",
		"give the recorded build (-v names it) to 'perf buildid-cache --update'",
	},
	[CUT_BINARY_CORRUPT] = {
		"[cut: binary corrupt]",
		"repair the file (-v names it), or give an intact copy to 'perf buildid-cache --update'",
	},
	[CUT_NO_INFO] = {
		"[cut: no unwind information]",
		"build with -fasynchronous-unwind-tables, and give assembly code .cfi directives",
	},
	[CUT_BAD_INFO] = {
		"[cut: bad unwind information]",
		"the rules for the last frame are invalid; rebuild or reinstall its file",
	},
	[CUT_BAD_RETURN] = {
		"[cut: bad return address]",
		"the stack or the last frame's rules are wrong, or lost records need more --mmap-pages",
	},
	[CUT_RETURN_PROBE] = {
		"[cut: return probe]",
		"a uretprobe hides the caller; remove it, or use --call-graph dwarf,defer",
	},
	[CUT_MAX_STACK] = {
		"[cut: max-stack]",
		"raise or drop --max-stack",
	},
	[CUT_RECORD_FULL] = {
		"[cut: too deep to convert]",
		"read the file that was given to --convert-callchain",
	},
	[CUT_DUMP_LOST] = {
		"[cut: dump lost]",
		"the ring was full (raise --mmap-pages), or the thread had not left the kernel, was changing its mappings, or had over 16 recorders",
	},
	[CUT_SIZE_LIMIT] = {
		"[cut: size limit]",
		"record with a larger size, up to --call-graph dwarf,64M,defer",
	},
	[CUT_UNKNOWN_STACK] = {
		"[cut: unknown stack]",
		"for a deep coroutine give a size, as in dwarf,1M,defer; a third stack cannot be followed",
	},
	[CUT_GENERATED] = {
		"[cut: generated code]",
		"have it keep frame pointers (java -XX:+PreserveFramePointer), or write a jitdump for 'perf inject --jit'",
	},
	[CUT_GOROUTINE] = {
		"[cut: goroutine not in dump]",
		"record with --call-graph dwarf,defer, or on older kernels with --call-graph fp",
	},
	[CUT_SWITCHING] = {
		"[cut: switching stacks]",
		"the thread was between two goroutines, and had no caller",
	},
	[CUT_NOT_PERMITTED] = {
		"[cut: not permitted]",
		"more stack takes the right to ptrace: let perf start the program, or have CAP_PERFMON",
	},
	[CUT_BEHIND] = {
		"[cut: unwinder behind]",
		"perf record could not keep up; lower -F, or leave it more CPU time",
	},
	[CUT_NO_USER_REGS] = {
		"[cut: no user registers]",
		"the thread was just entering the kernel, or in exec, exit or a signal's set-up",
	},
	[CUT_SKID] = {
		"[cut: returned before the interrupt]",
		"record without precise sampling (:p), or without defer",
	},
};

const char *callchain_cut__name(enum callchain_cut cut)
{
	return reasons[cut].frame;
}

static u64 nr_cut(const struct callchain_cuts *cuts)
{
	u64 nr = 0;

	for (int cut = CUT_NONE + 1; cut < CUT_NR; cut++)
		nr += cuts->chains[cut];
	return nr;
}

bool callchain_cuts__any(const struct callchain_cuts *cuts)
{
	return nr_cut(cuts) || jit_advice__is_due(&cuts->unnamed);
}

/* Tell what share of the chains was cut and what would help, the worst first. */
size_t callchain_cuts__fprintf(const struct callchain_cuts *cuts, FILE *fp)
{
	u64 chains[CUT_NR], total, left = nr_cut(cuts);
	size_t printed = jit_advice__fprintf(&cuts->unnamed, fp);

	if (!left)
		return printed;

	memcpy(chains, cuts->chains, sizeof(chains));
	total = left + chains[CUT_NONE];
	printed += fprintf(fp,
			   "%.2f%% of user call chains were cut (%" PRIu64 " of %" PRIu64 "):\n",
			   100.0 * left / total, left, total);
	while (left) {
		int worst = CUT_NONE + 1;

		for (int cut = worst; cut < CUT_NR; cut++) {
			if (chains[cut] > chains[worst])
				worst = cut;
		}
		printed += fprintf(fp, "%8.2f%% %s %s\n", 100.0 * chains[worst] / total,
				   reasons[worst].frame, reasons[worst].advice);
		left -= chains[worst];
		chains[worst] = 0;
	}
	return printed;
}

/* Was the sample to have a stack dump, of a thread that has a user stack, and has it none? */
bool thread__lacks_user_regs(struct thread *thread, const struct perf_sample *sample)
{
	const char *comm;

	if (!(sample->evsel->core.attr.sample_type & PERF_SAMPLE_STACK_USER) ||
	    (sample->user_regs && sample->user_regs->regs) || sample->user_stack.is_key ||
	    maps__empty(thread__maps(thread)))
		return false;

	/* These workers belong to a process, but never leave the kernel. */
	comm = thread__comm_str(thread) ?: "";
	return !strstarts(comm, "iou-") && !strstarts(comm, "vhost-");
}

/*
 * A plain callchain has no field for the reason. Other readers would show an
 * address as a frame that never was, and they discard a chain that holds an
 * unknown context. But all of them pass over a repeated PERF_CONTEXT_USER,
 * which the kernel never writes. So reason N is N + 1 of those at the end.
 */
static u64 trailing_user_contexts(const struct ip_callchain *chain)
{
	u64 nr = 0;

	while (nr < chain->nr && chain->ips[chain->nr - 1 - nr] == PERF_CONTEXT_USER)
		nr++;
	return nr;
}

void ip_callchain__append_cut(struct ip_callchain *chain, enum callchain_cut cut)
{
	if (cut == CUT_NONE)
		return;

	for (u64 nr = trailing_user_contexts(chain); nr <= cut; nr++)
		chain->ips[chain->nr++] = PERF_CONTEXT_USER;
}

enum callchain_cut ip_callchain__cut(const struct ip_callchain *chain)
{
	u64 nr = trailing_user_contexts(chain);

	return nr && nr <= CUT_NR ? nr - 1 : CUT_NONE;
}
