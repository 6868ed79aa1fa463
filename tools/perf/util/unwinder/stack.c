// SPDX-License-Identifier: GPL-2.0
/* The view through which the unwinder reads a sample's stack. */
#include "stack.h"

#include <linux/kernel.h>
#include <linux/sizes.h>

#include "util/evsel.h"
#include "util/sample.h"

/* A record holds 64 KiB, and the kernel trims a dump to fit beside the other fields. */
#define FULL_RECORD_DUMP	(SZ_64K - SZ_4K)

/* An address further than this above the dump is taken to be on another stack. */
#define LARGEST_FRAME		SZ_8M

void unwind_stack__init(struct unwind_stack *stack, const struct perf_sample *sample, u64 sp)
{
	const struct evsel *evsel = sample->evsel;
	u64 limit = FULL_RECORD_DUMP;

	if (evsel && evsel->core.attr.sample_stack_user < limit)
		limit = evsel->core.attr.sample_stack_user;

	*stack = (struct unwind_stack) {
		.ranges		= stack->storage,
		.word_size	= sample->user_regs->abi == PERF_SAMPLE_REGS_ABI_32 ? 4 : 8,
		.swapped	= evsel && evsel->needs_swap,
		.truncated	= sample->user_stack.size >= limit,
	};
	stack->nr_ranges = stack_dump__ranges(&sample->user_stack, sp, stack->storage);

	/* The kernel leaves a link out if there is no room for its entry in the table. */
	if (sample->user_stack.nr_links)
		stack->truncated = sample->user_stack.field_size +
				   sizeof(struct perf_stack_link) >= limit;

	if (sample->user_stack.deferred) {
		stack->ranges = sample->user_stack.ranges;
		stack->nr_ranges = sample->user_stack.nr_ranges;
		stack->truncated = sample->user_stack.truncated;
	}
}

/* A deferred dump lacks something for other reasons than one in a sample. */
enum callchain_cut unwind_stack__explain(const struct perf_sample *sample, enum callchain_cut cut)
{
	const struct stack_dump *dump = &sample->user_stack;

	if (!dump->deferred)
		return cut;
	if (cut == CUT_DUMP_SHORT || cut == CUT_STACK_MISSING || cut == CUT_GOROUTINE)
		return dump->lost ? CUT_DUMP_LOST : dump->restricted ? CUT_NOT_PERMITTED :
		       cut == CUT_DUMP_SHORT ? CUT_SIZE_LIMIT : CUT_UNKNOWN_STACK;
	if (cut == CUT_REGS_MISSING || cut == CUT_NO_INFO || cut == CUT_GENERATED)
		return dump->lost ? CUT_DUMP_LOST : cut;
	return cut;
}

/* The last range that starts at or below @addr. */
static const struct stack_range *range_below(const struct unwind_stack *stack, u64 addr)
{
	unsigned int low = 0, high = stack->nr_ranges;

	while (low < high) {
		unsigned int mid = low + (high - low) / 2;

		if (stack->ranges[mid].start <= addr)
			low = mid + 1;
		else
			high = mid;
	}
	return low ? &stack->ranges[low - 1] : NULL;
}

/* Read an integer of 1, 2, 4 or 8 bytes that lies within one range. */
bool unwind_stack__read(struct unwind_stack *stack, u64 addr, unsigned int size, u64 *val)
{
	const struct stack_range *range = range_below(stack, addr);
	union { u8 b; u16 h; u32 w; u64 d; } buf;
	u64 offset;

	if (!range)
		return false;

	offset = addr - range->start;
	if (stack->swapped) {
		if (offset % size)
			return false;
		offset ^= sizeof(u64) - size;
	} else {
		stack->recent = *range;
	}
	if (offset >= range->size || range->size - offset < size)
		return false;

	memcpy(&buf, range->data + offset, size);
	*val = size == 1 ? buf.b : size == 2 ? buf.h : size == 4 ? buf.w : buf.d;
	return true;
}

/* Would a larger dump have held @addr? */
enum callchain_cut unwind_stack__why_missing(const struct unwind_stack *stack, u64 addr)
{
	const struct stack_range *range = range_below(stack, addr);

	if (stack->truncated && range && addr - range->start < range->size + LARGEST_FRAME)
		return CUT_DUMP_SHORT;
	return CUT_STACK_MISSING;
}
