/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_UNWINDER_X86_STATE_H
#define __PERF_UNWINDER_X86_STATE_H

#include "x86-op.h"

struct unwind_arch;
struct unwind_rules;

#define X86_MAX_LOADS	2
#define X86_MAX_SLOTS	24

/**
 * struct x86_value - a word, in terms of the registers and memory at a path's start
 * @base: a register, X86_NO_REG if nothing is known, or a higher number for a
 *	stack pointer of which only the later changes are known
 * @loads: how many times memory was read
 * @offset: what was added to @base, and then to the result of each load
 */
struct x86_value {
	u16	base;
	u16	loads;
	s32	offset[X86_MAX_LOADS + 1];
};

/**
 * struct x86_state - what the instructions of a path have done
 * @arch: their architecture
 * @next_base: for the next stack pointer that is not known
 * @nr_slots: how many @slots are in use
 * @regs: the registers
 * @slots: the words that were stored on the stack
 */
struct x86_state {
	const struct unwind_arch	*arch;
	u16				next_base;
	u16				nr_slots;
	struct x86_value		regs[X86_NR_REGS];
	struct x86_slot {
		struct x86_value	addr;
		struct x86_value	val;
	} slots[X86_MAX_SLOTS];
};

void x86_state__init(struct x86_state *state, const struct unwind_arch *arch);
void x86_state__apply(struct x86_state *state, const struct x86_op *op);
bool x86_state__at_return(const struct x86_state *state, struct unwind_rules *rules);

bool x86_state__assume(struct x86_state *state, const struct unwind_rules *rules);
bool x86_state__since_entry(const struct x86_state *state, struct unwind_rules *rules);

u8 x86_column(const struct unwind_arch *arch, u8 reg);
u16 x86_preserved(const struct unwind_arch *arch);
int x86_word_size(const struct unwind_arch *arch);

#endif /* __PERF_UNWINDER_X86_STATE_H */
