// SPDX-License-Identifier: GPL-2.0
/* Put a deferred stack dump together, and lend it to a sample. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/bitops.h>
#include <linux/kernel.h>

#include "internal.h"
#include "util/evsel.h"
#include "util/perf_regs.h"
#include "util/util.h"

/* The kernel dumps the stack that a task is on, its own, and those that are linked. */
#define MAX_DUMP_SIZE	(4 * PERF_STACK_MAX_SIZE)

/* Empty the dump, and keep its memory for the next. */
void ustack_dump__start(struct ustack_dump *dump, const struct perf_stack_key *key)
{
	dump->key = *key;
	dump->next_index = 0;
	dump->flags = 0;
	dump->regs[1] = 0;
	dump->nr_ranges = 0;
	dump->size = 0;
}

void ustack_dump__exit(struct ustack_dump *dump)
{
	free(dump->ranges);
	free(dump->data);
	memset(dump, 0, sizeof(*dump));
}

static int append(struct ustack_dump *dump, u64 addr, const char *data, size_t size)
{
	struct stack_range *range;

	if (dump->size + size > MAX_DUMP_SIZE) {
		dump->flags |= PERF_STACK_LOST;
		return 0;
	}
	if (realloc_array_as_needed(dump->data, dump->max_size, dump->size + size - 1, NULL) ||
	    realloc_array_as_needed(dump->ranges, dump->max_ranges, dump->nr_ranges, NULL))
		return -ENOMEM;

	range = &dump->ranges[dump->nr_ranges];
	if (dump->nr_ranges && range[-1].start + range[-1].size == addr) {
		range[-1].size += size;
	} else {
		*range = (struct stack_range){ .start = addr, .size = size };
		dump->nr_ranges++;
	}
	memcpy(dump->data + dump->size, data, size);
	dump->size += size;
	return 0;
}

/**
 * ustack_dump__add - add a record to its dump
 * @dump: the dump, which is not finished
 * @record: a record with its key
 * @mirror: for a delta record, the mirror that it has updated
 * @swapped: whether the file is of the other byte order
 *
 * Return: 0 or -ENOMEM.
 */
int ustack_dump__add(struct ustack_dump *dump, const struct ustack_record *record,
		     const struct ustack_mirror *mirror, bool swapped)
{
	const struct perf_stack_chunk *chunk = record->chunk;
	u64 start = chunk->addr, end = start + chunk->size;
	u64 first_line = start - start % PERF_STACK_LINE;

	dump->flags |= chunk->flags;
	dump->restricted = record->restricted;
	if (chunk->index != dump->next_index)
		dump->flags |= PERF_STACK_LOST;
	dump->next_index = chunk->index + 1;

	if (record->regs)
		memcpy(dump->regs, record->regs, (2 + hweight64(record->regs[1])) * sizeof(u64));

	/* Only whole words can be swapped back. */
	if (swapped) {
		start += -start % sizeof(u64);
		end -= end % sizeof(u64);
	}

	for (unsigned int n = 0, nr; n < record->nr_lines; n += nr) {
		u64 addr = first_line + n * PERF_STACK_LINE, from = max(addr, start), to;
		const char *lines = record->lines;

		nr = record->nr_lines - n;
		if (mirror)
			lines = ustack_mirror__lines(mirror, record->delta->offset +
						     n * PERF_STACK_LINE, &nr);
		to = min(addr + nr * PERF_STACK_LINE, end);

		if (!lines)
			dump->flags |= PERF_STACK_LOST;
		else if (from < to && append(dump, from, lines + (from - addr), to - from))
			return -ENOMEM;
	}
	return 0;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct stack_range *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

/* Make the dump ready for use, whether or not its last record has come. */
void ustack_dump__finish(struct ustack_dump *dump)
{
	struct stack_range *ranges = dump->ranges;
	size_t offset = 0;

	if (!(dump->flags & PERF_STACK_LAST))
		dump->flags |= PERF_STACK_LAST | PERF_STACK_LOST;

	for (size_t i = 0; i < dump->nr_ranges; i++) {
		ranges[i].data = dump->data + offset;
		offset += ranges[i].size;
	}
	if (dump->nr_ranges > 1)
		qsort(ranges, dump->nr_ranges, sizeof(*ranges), compare_ranges);

	/* The kernel dumps nothing twice, so there is no telling which copy is right. */
	for (size_t i = 1; i < dump->nr_ranges; i++) {
		if (ranges[i - 1].start + ranges[i - 1].size > ranges[i].start) {
			dump->flags |= PERF_STACK_LOST;
			dump->nr_ranges = 0;
		}
	}
}

/* The key alone is enough for the innermost frame. */
static void regs_from_key(struct ustack_dump *dump, struct evsel *evsel)
{
	u16 e_machine = evsel__e_machine(evsel, /*e_flags=*/NULL);
	u64 ip = perf_arch_reg_ip(e_machine), sp = perf_arch_reg_sp(e_machine);

	dump->regs[0] = (dump->key.ip | dump->key.sp) >> 32 ? PERF_SAMPLE_REGS_ABI_64 :
							      PERF_SAMPLE_REGS_ABI_32;
	dump->regs[1] = BIT_ULL(ip) | BIT_ULL(sp);
	dump->regs[2 + (ip > sp)] = dump->key.ip;
	dump->regs[2 + (sp > ip)] = dump->key.sp;
}

/* Point a sample's user registers and stack at a finished dump. Return: 0 or -ENOMEM. */
int ustack_dump__attach(struct ustack_dump *dump, struct perf_sample *sample)
{
	struct regs_dump *regs = perf_sample__user_regs(sample);
	struct stack_dump *stack = &sample->user_stack;

	if (!regs)
		return -ENOMEM;

	if (!dump->regs[1])
		regs_from_key(dump, sample->evsel);
	regs->abi = dump->regs[0];
	regs->mask = dump->regs[1];
	regs->regs = &dump->regs[2];
	regs->cache_mask = 0;

	stack->is_key = false;
	stack->deferred = true;
	stack->lost = dump->flags & PERF_STACK_LOST;
	stack->truncated = dump->flags & PERF_STACK_TRUNCATED;
	/* A smaller size that the user gave may have ended it first. */
	stack->restricted = dump->restricted &&
			    (!stack->truncated || dump->size >= PERF_STACK_RESTRICTED_SIZE);
	stack->ranges = dump->ranges;
	stack->nr_ranges = dump->nr_ranges;

	/* For users that know only of one range, which starts at the stack pointer. */
	stack->size = 0;
	for (size_t i = 0; i < dump->nr_ranges; i++) {
		u64 offset = dump->key.sp - dump->ranges[i].start;

		if (offset < dump->ranges[i].size) {
			stack->data = (char *)dump->ranges[i].data + offset;
			stack->size = dump->ranges[i].size - offset;
		}
	}
	return 0;
}
