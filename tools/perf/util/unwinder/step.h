/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_UNWINDER_STEP_H
#define __PERF_UNWINDER_STEP_H

#include <stdbool.h>
#include <linux/bits.h>
#include <linux/types.h>

#include "arch.h"
#include "rules.h"
#include "stack.h"

/**
 * struct unwind_regs - the registers of one frame
 * @pc: the program counter
 * @interrupted: @pc is where the thread stopped, not a return address
 * @sp_guessed: the stack pointer may be too low; see &unwind_arch.loose_record
 * @known: mask of the entries of @val that are valid
 * @val: the others, numbered as &unwind_arch.nr_regs says
 */
struct unwind_regs {
	u64	pc;
	bool	interrupted;
	bool	sp_guessed;
	u64	known;
	u64	val[UNWIND_MAX_REGS];
};

struct unwind_word {
	u64	addr;
	u64	val;
};

/**
 * struct unwind_step - the move from a frame to its caller
 * @arch: in: the task's architecture
 * @stack: in: the task's memory
 * @regs: in: the frame's registers; out: the caller's
 * @bias: in: the code's address less its address in the file, for expressions
 * @address_mask: in: the bits of a data address that count
 * @return_mask: in: and those of a return address
 * @vg: in: the vector length, or 0 if it was not sampled
 * @cfa: the frame's canonical frame address
 * @ra_in_memory: out: the return address was read from the stack
 * @climbed: out: it was read from the part of the stack that the step left
 *	behind. A stack has room for only so many such steps.
 * @repeatable: out: the result follows from the rules, the registers and
 *	@words, and from nothing else
 * @nr_words: out: how many @words there are
 * @words: out: what was read from @stack
 */
struct unwind_step {
	const struct unwind_arch	*arch;
	struct unwind_stack		*stack;
	struct unwind_regs		regs;
	u64				bias;
	u64				address_mask;
	u64				return_mask;
	u64				vg;
	u64				cfa;
	bool				ra_in_memory;
	bool				climbed;
	bool				repeatable;
	unsigned int			nr_words;
	struct unwind_word		words[UNWIND_MAX_REGS];
};

enum callchain_cut unwind_step__take(struct unwind_step *step, const struct unwind_rules *rules);
enum callchain_cut unwind_step__eval(struct unwind_step *step, const struct unwind_rule *rule,
				     bool have_cfa, u64 *result);

/* Addresses wrap at the task's word size, and lose their tags. */
static inline u64 unwind_step__wrap(const struct unwind_step *step, u64 val)
{
	return val & step->address_mask;
}

static inline enum callchain_cut unwind_step__column(const struct unwind_step *step, u64 column,
						     u64 *val)
{
	int reg = unwind_arch__reg(step->arch, column);

	if (likely(reg >= 0)) {
		if (!(step->regs.known & BIT_ULL(reg)))
			return CUT_REGS_MISSING;
		*val = step->regs.val[reg];
		return CUT_NONE;
	}
	if (column == step->arch->vg_column) {
		*val = step->vg;
		return step->vg ? CUT_NONE : CUT_REGS_MISSING;
	}
	if (column != step->arch->ra_column)
		return CUT_BAD_INFO;
	*val = step->regs.pc;
	return CUT_NONE;
}

static inline enum callchain_cut unwind_step__load(struct unwind_step *step, u64 addr, u64 *val)
{
	if (unlikely(!unwind_stack__read_word(step->stack, addr, val))) {
		step->repeatable = false;
		return unwind_stack__why_missing(step->stack, addr);
	}
	if (likely(step->nr_words < UNWIND_MAX_REGS))
		step->words[step->nr_words++] = (struct unwind_word){ addr, *val };
	else
		step->repeatable = false;
	return CUT_NONE;
}

#endif /* __PERF_UNWINDER_STEP_H */
