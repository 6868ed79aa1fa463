/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_COREDUMP_HISTORY_H
#define __PERF_COREDUMP_HISTORY_H

#include <stdbool.h>
#include <stddef.h>
#include <linux/types.h>

#include "coredump.h"

struct perf_sample;
struct symbol;
struct thread;

enum step_kind {
	STEP_CALL,
	STEP_RETURN,
	STEP_JUMP,
	STEP_SYSCALL,
	/* The kernel went on somewhere else, as in a signal handler. */
	STEP_DIVERTED,
	STEP_INSN,
	/* The trace could not be followed from this address on. */
	STEP_GAP,
};

/**
 * struct step - something that a thread did
 * @from:	the instruction
 * @to:		where it led
 * @number:	its place among the steps of the thread
 * @depth:	calls less returns before it
 * @times:	how often it happened in a row
 * @kind:	an enum step_kind
 * @length:	the size of the instruction
 */
struct step {
	u64	from;
	u64	to;
	u64	number;
	int	depth;
	u32	times;
	u8	kind;
	u8	length;
};

struct steps {
	struct step	*at;
	size_t		count;
	size_t		room;
};

/**
 * struct history - the last steps of a thread, gathered from its samples
 * @view:	which steps count
 * @wanted:	how many of the last to keep at least, or 0 for all
 * @steps:	those
 * @total:	how many there have been
 * @open:	the calls that have not returned, outermost first
 * @depth:	calls less returns so far
 * @in_kernel:	the trace has paused at @stop
 * @stop:	the last address that the trace reached
 */
struct history {
	enum core_view	view;
	size_t		wanted;
	struct steps	steps;
	u64		total;
	struct steps	open;
	int		depth;
	bool		in_kernel;
	u64		stop;
};

/* A system call resumes, and a thread in one stops, this close behind it. */
#define MAX_SYSCALL_SKIP	4

void history__reset(struct history *history, const struct core_show_opts *opts);
void history__exit(struct history *history);
int history__add_branch(struct history *history, struct thread *thread,
			const struct perf_sample *sample);
int history__add_insn(struct history *history, const struct perf_sample *sample);
int history__add_gap(struct history *history, u64 ip);

struct symbol *thread__symbol_at(struct thread *thread, u64 ip, u64 *offset);

#endif /* __PERF_COREDUMP_HISTORY_H */
