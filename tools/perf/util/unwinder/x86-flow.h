/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_UNWINDER_X86_FLOW_H
#define __PERF_UNWINDER_X86_FLOW_H

#include "arch.h"
#include "util/hashmap.h"
#include "x86-state.h"

/* The ABI aligns the stack to this at a call. */
#define X86_STACK_ALIGN	16
/* How many instructions to look ahead for the next call. */
#define X86_MAX_AHEAD	128

/* The most branches that one search passes. Its table is twice as large. */
#define X86_SEEN_BITS	12
#define X86_MAX_SEEN	(1 << (X86_SEEN_BITS - 1))

/* The branches that searches have passed, as offsets plus 1. */
struct x86_seen {
	unsigned int	nr;
	u32		keys[1 << X86_SEEN_BITS];
};

/**
 * struct x86_listing - a stretch of code, decoded from end to end
 * @start: its first byte
 * @size: its length
 * @is_start: a bit for each byte that begins an instruction
 * @edges: the direct jumps, calls and addresses within it, by their targets
 * @nr_edges: how many there are
 */
struct x86_listing {
	const u8	*start;
	u32		size;
	unsigned long	*is_start;
	struct x86_edge {
		u32	to;
		u32	from;
	}		*edges;
	size_t		nr_edges;
};

/**
 * struct unwind_flow - what has been learnt of one file's code
 * @callees: whether each function that was called returns
 * @near: the code around the last address that needed a listing
 * @whole: the first segment that needed to be listed whole
 */
struct unwind_flow {
	struct hashmap		callees;
	struct x86_listing	near;
	struct x86_listing	whole;
};

enum {
	X86_NEVER_RETURNS	= -2,
	X86_MAY_RETURN		= -1,
	/* Any other verdict on a callee is how many bytes of arguments it drops. */
};

/* Positions in the code are offsets in its segment. */
static inline struct x86_op x86_op_at(const struct unwind_code *code, u32 at)
{
	u64 size = code->before + code->after;

	if (at >= size)
		return (struct x86_op){ .kind = X86_STOP, .size = 1 };
	return x86_op__decode(code->pc - code->before + at, size - at,
			      x86_word_size(code->arch) == 8);
}

/* x86-forward.c */
struct unwind_flow *unwind_flow__new(void);
int x86_flow__callee(const struct unwind_code *code, u32 at, const struct x86_op *call);
void x86_flow__step(const struct unwind_code *code, struct x86_state *state, u32 at,
		    const struct x86_op *op);
bool x86_flow__to_return(const struct unwind_code *code, u32 at, bool after_call,
			 struct x86_seen *seen, struct unwind_rules *rules);
bool x86_flow__forward(const struct unwind_code *code, struct unwind_rules *rules);

/* x86-backward.c */
bool x86_flow__backward(const struct unwind_code *code, struct unwind_rules *rules);

#endif /* __PERF_UNWINDER_X86_FLOW_H */
