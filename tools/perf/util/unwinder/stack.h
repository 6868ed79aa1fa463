/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_UNWINDER_STACK_H
#define __PERF_UNWINDER_STACK_H

#include <stdbool.h>
#include <string.h>
#include <linux/compiler.h>
#include <linux/perf_ustack.h>
#include <linux/types.h>

#include "util/callchain-cut.h"
#include "util/sample.h"

/**
 * struct unwind_stack - all that the unwinder knows of a task's memory
 * @ranges: sorted by address, and disjoint
 * @nr_ranges: how many there are
 * @word_size: the size of the task's addresses, 4 or 8
 * @swapped: perf has reversed each 8 bytes, as the file is of the other byte order
 * @truncated: the dump stopped at a limit, and the stack may go on above it
 * @recent: the range to try first; always empty if @swapped
 * @storage: for @ranges, unless the dump is deferred
 */
struct unwind_stack {
	const struct stack_range	*ranges;
	unsigned int			nr_ranges;
	unsigned int			word_size;
	bool				swapped;
	bool				truncated;
	struct stack_range		recent;
	struct stack_range		storage[1 + PERF_STACK_MAX_LINKS];
};

void unwind_stack__init(struct unwind_stack *stack, const struct perf_sample *sample, u64 sp);
bool unwind_stack__read(struct unwind_stack *stack, u64 addr, unsigned int size, u64 *val);
enum callchain_cut unwind_stack__why_missing(const struct unwind_stack *stack, u64 addr);
enum callchain_cut unwind_stack__explain(const struct perf_sample *sample, enum callchain_cut cut);

/* A hint, which works only in the range last read from. */
static inline void unwind_stack__prefetch(const struct unwind_stack *stack, u64 addr)
{
	if (addr - stack->recent.start < stack->recent.size)
		__builtin_prefetch(stack->recent.data + (addr - stack->recent.start));
}

static inline bool unwind_stack__read_word(struct unwind_stack *stack, u64 addr, u64 *val)
{
	u64 offset = addr - stack->recent.start;
	u32 half;

	if (unlikely(offset >= stack->recent.size || stack->recent.size - offset < sizeof(*val)))
		return unwind_stack__read(stack, addr, stack->word_size, val);

	if (likely(stack->word_size == sizeof(*val))) {
		memcpy(val, stack->recent.data + offset, sizeof(*val));
	} else {
		memcpy(&half, stack->recent.data + offset, sizeof(half));
		*val = half;
	}
	return true;
}

#endif /* __PERF_UNWINDER_STACK_H */
