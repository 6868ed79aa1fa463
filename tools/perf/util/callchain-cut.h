/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_CALLCHAIN_CUT_H
#define __PERF_CALLCHAIN_CUT_H

#include <stdbool.h>
#include <stdio.h>
#include <linux/types.h>

#include "jit-advice.h"

struct ip_callchain;
struct perf_sample;
struct thread;

/*
 * Why a user call chain stops short of its thread's entry. The values are
 * stored in converted files, so add new ones at the end.
 */
enum callchain_cut {
	CUT_NONE,
	CUT_DUMP_SHORT,
	CUT_STACK_MISSING,
	CUT_REGS_MISSING,
	CUT_NO_MAPPING,
	CUT_BINARY_MISSING,
	CUT_BINARY_CHANGED,
	CUT_BINARY_CORRUPT,
	CUT_NO_INFO,
	CUT_BAD_INFO,
	CUT_BAD_RETURN,
	CUT_RETURN_PROBE,
	CUT_MAX_STACK,
	CUT_RECORD_FULL,
	CUT_DUMP_LOST,
	CUT_SIZE_LIMIT,
	CUT_UNKNOWN_STACK,
	CUT_GENERATED,
	CUT_GOROUTINE,
	CUT_SWITCHING,
	CUT_NOT_PERMITTED,
	CUT_BEHIND,
	CUT_NO_USER_REGS,
	CUT_SKID,
	CUT_NR,
};

/* The most entries that ip_callchain__append_cut() adds. */
#define CUT_MAX_ENTRIES		CUT_NR

/* The user chains of a machine, by why they were cut. */
struct callchain_cuts {
	u64			chains[CUT_NR];
	struct jit_advice	unnamed;
};

const char *callchain_cut__name(enum callchain_cut cut);
bool callchain_cuts__any(const struct callchain_cuts *cuts);
size_t callchain_cuts__fprintf(const struct callchain_cuts *cuts, FILE *fp);

bool thread__lacks_user_regs(struct thread *thread, const struct perf_sample *sample);

void ip_callchain__append_cut(struct ip_callchain *chain, enum callchain_cut cut);
enum callchain_cut ip_callchain__cut(const struct ip_callchain *chain);

#endif /* __PERF_CALLCHAIN_CUT_H */
