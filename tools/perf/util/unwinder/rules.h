/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_UNWINDER_RULES_H
#define __PERF_UNWINDER_RULES_H

#include <stdbool.h>
#include <stddef.h>
#include <elfutils/libdw.h>
#include <linux/types.h>

struct unwind_arch;

/* Enough for every architecture's integer registers, and fewer than a mask's bits. */
#define UNWIND_MAX_REGS		40

enum unwind_how {
	RULE_UNDEFINED,
	RULE_SAME,		/* not changed by this frame */
	RULE_AT_CFA,		/* in memory at CFA + offset */
	RULE_CFA,		/* is CFA + offset */
	RULE_REG,		/* is column + offset */
	RULE_AT_REG,		/* is addend plus what is in memory at column + offset */
	RULE_AT_EXPR,		/* in memory at the expression's result */
	RULE_EXPR,		/* is the expression's result */
};

/* Rules are compared as bytes, so neither structure has padding. */
struct unwind_rule {
	u8	how;
	u8	reg;		/* the register that this restores */
	u16	column;
	union {
		u32		nr_ops;
		s32		addend;
	};
	union {
		s64		offset;
		const Dwarf_Op	*ops;
	};
};

/**
 * struct unwind_rules - how to find the caller of the code at some address
 * @cfa: gives the canonical frame address
 * @ra: gives the return address; RULE_UNDEFINED in a thread's first function
 * @same: mask of the registers that the caller has unchanged
 * @plain_size: not 0 if the CFA is a register plus an offset and is the caller's
 *	stack pointer, and the other rules name slots at most so far below it
 * @nr: the number of rules in @regs
 * @signal: the caller was interrupted, and made no call
 * @guessed: these are a convention, which the code may not keep to
 * @derived: these are from the instructions
 * @ends_at_null: 0, or 1 plus a register that is zero if there is no caller
 * @is_go: the code is Go's
 * @switches_stack: the caller may be on another stack
 * @sp_is_lost: the stack pointer that these start from has to be searched for
 * @unused: fills the structure
 * @has_expr: some rule is an expression
 * @regs: give the other registers; those in neither this nor @same are lost
 */
struct unwind_rules {
	struct unwind_rule	cfa;
	struct unwind_rule	ra;
	u64			same;
	u16			plain_size;
	u8			nr;
	u8			ends_at_null;
	u32			signal:1,
				guessed:1,
				derived:1,
				is_go:1,
				switches_stack:1,
				sp_is_lost:1,
				has_expr:1,
				unused:25;
	struct unwind_rule	regs[UNWIND_MAX_REGS];
};

/* How much of the structure is in use; a stored copy has no more. */
static inline size_t unwind_rules__size(const struct unwind_rules *rules)
{
	return offsetof(struct unwind_rules, regs) + rules->nr * sizeof(rules->regs[0]);
}

void unwind_rules__init(struct unwind_rules *rules, const struct unwind_arch *arch, int word_size);
u16 unwind_rules__plain_size(const struct unwind_rules *rules, const struct unwind_arch *arch);
int unwind_rules__from_cfi(struct unwind_rules *rules, const struct unwind_arch *arch,
			   Dwarf_CFI *cfi, u64 vaddr);

#endif /* __PERF_UNWINDER_RULES_H */
