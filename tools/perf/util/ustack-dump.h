/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_USTACK_DUMP_H
#define __PERF_USTACK_DUMP_H

#include <linux/perf_ustack.h>
#include <linux/types.h>

struct perf_sample;
struct unwind_range;
struct ustack_mirror;
struct ustack_record;

/**
 * struct ustack_dump - a thread's registers and stack, put together from their records
 * @key: what its samples hold
 * @next_index: that of the record which should come next
 * @flags: those of all its records, and PERF_STACK_LOST if one is missing
 * @restricted: whether its records are
 * @regs: abi, mask and values; the mask is 0 without the first record
 * @ranges: in the order of @data until the dump is finished, then by address
 * @nr_ranges: how many there are
 * @max_ranges: how many there is room for
 * @data: the bytes of all ranges
 * @size: how many there are
 * @max_size: how many there is room for
 */
struct ustack_dump {
	struct perf_stack_key	key;
	u32			next_index;
	u16			flags;
	bool			restricted;
	u64			regs[2 + 64];
	struct unwind_range	*ranges;
	size_t			nr_ranges;
	size_t			max_ranges;
	char			*data;
	size_t			size;
	size_t			max_size;
};

void ustack_dump__start(struct ustack_dump *dump, const struct perf_stack_key *key);
int ustack_dump__add(struct ustack_dump *dump, const struct ustack_record *record,
		     const struct ustack_mirror *mirror, bool swapped);
void ustack_dump__finish(struct ustack_dump *dump);
int ustack_dump__attach(struct ustack_dump *dump, struct perf_sample *sample);
void ustack_dump__exit(struct ustack_dump *dump);

#endif /* __PERF_USTACK_DUMP_H */
