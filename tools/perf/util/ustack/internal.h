/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_USTACK_INTERNAL_H
#define __PERF_USTACK_INTERNAL_H

#include <linux/list.h>
#include <linux/sizes.h>

#include "ustack.h"
#include "util/hashmap.h"
#include "util/sample.h"

/**
 * struct ustack_record - a PERF_RECORD_STACK_DEFERRED whose sizes have been checked
 * @chunk: its fixed part
 * @delta: NULL if the record stands alone
 * @regs: abi, mask and values; NULL unless it is the first record of its dump
 * @changed: with @delta, the bitmap of the lines that are present
 * @lines: the lines that are present
 * @nr_lines: the number of lines that the chunk overlaps
 * @nr_present: the number in @lines
 * @restricted: whether its event was denied more than a sample could hold
 */
struct ustack_record {
	const struct perf_stack_chunk	*chunk;
	const struct perf_stack_delta	*delta;
	const u64			*regs;
	const u64			*changed;
	const char			*lines;
	unsigned int			nr_lines;
	unsigned int			nr_present;
	bool				restricted;
};

const char *ustack_record__parse(struct ustack_record *record, const union perf_event *event,
				 size_t id_size);

/* The most bytes of dictionaries that a reader follows at once. */
#define USTACK_MIRRORS_SIZE	SZ_1G

/* The copies of the kernel's dictionaries, by id. */
struct ustack_mirrors {
	struct hashmap		by_id;
	struct list_head	by_use;
	u64			total_size;
};

void ustack_mirrors__init(struct ustack_mirrors *mirrors);
void ustack_mirrors__exit(struct ustack_mirrors *mirrors);
struct ustack_mirror *ustack_mirrors__update(struct ustack_mirrors *mirrors,
					     const struct ustack_record *record);
const char *ustack_mirror__lines(const struct ustack_mirror *mirror, u32 offset, unsigned int *nr);

/* A thread's registers and stack, put together from their records. */
struct ustack_dump {
	struct perf_stack_key	key;
	u32			next_index;
	/* Those of all its records, and PERF_STACK_LOST if one is missing. */
	u16			flags;
	bool			restricted;
	/* ABI, mask and values. The mask is 0 without the first record. */
	u64			regs[2 + 64];
	/* In the order of @data until the dump is finished, then by address. */
	struct stack_range	*ranges;
	size_t			nr_ranges, max_ranges;
	char			*data;
	size_t			size, max_size;
};

void ustack_dump__start(struct ustack_dump *dump, const struct perf_stack_key *key);
int ustack_dump__add(struct ustack_dump *dump, const struct ustack_record *record,
		     const struct ustack_mirror *mirror, bool swapped);
void ustack_dump__finish(struct ustack_dump *dump);
int ustack_dump__attach(struct ustack_dump *dump, struct perf_sample *sample);
void ustack_dump__exit(struct ustack_dump *dump);

#endif /* __PERF_USTACK_INTERNAL_H */
