// SPDX-License-Identifier: GPL-2.0
/* The other stacks that attr.linked_stacks puts behind the dump in a sample. */
#include "ustack-link.h"

#include <string.h>
#include <linux/perf_ustack.h>

#include "sample.h"
#include "unwinder/stack.h"

/* The table's words have been swapped with the rest of the record. */
static struct perf_stack_tail read_tail(const struct stack_dump *dump, u64 field_size)
{
	struct perf_stack_tail tail;

	memcpy(&tail, dump->data + field_size - sizeof(tail), sizeof(tail));
	return tail;
}

static struct perf_stack_link read_link(const struct stack_dump *dump, u64 table, u64 n)
{
	struct perf_stack_link link;

	memcpy(&link, dump->data + table + n * sizeof(link), sizeof(link));
	return link;
}

static u64 table_offset(u64 field_size, u64 nr_links)
{
	return field_size - sizeof(struct perf_stack_tail) -
	       nr_links * sizeof(struct perf_stack_link);
}

/**
 * stack_dump__find_links - set linked_size if a dump has links
 * @dump: a sample's dump, with its data and its dynamic size
 * @field_size: the size of that data, which is no less
 *
 * A file does not say whether links were asked for, and other kernels leave old
 * contents of the ring in their place. So whatever is not well formed is ignored.
 */
void stack_dump__find_links(struct stack_dump *dump, u64 field_size)
{
	u64 table, used = dump->size;
	struct perf_stack_tail tail;

	if (field_size - used < sizeof(tail) + sizeof(struct perf_stack_link))
		return;

	tail = read_tail(dump, field_size);
	if (tail.magic != PERF_STACK_LINK_MAGIC || tail.nr_links > PERF_STACK_MAX_LINKS)
		return;

	table = table_offset(field_size, tail.nr_links);
	if (table > field_size)
		return;

	for (u64 n = 0; n < tail.nr_links; n++) {
		struct perf_stack_link link = read_link(dump, table, n);

		if (link.offset < used || link.offset > table || link.offset % sizeof(u64) ||
		    link.size > table - link.offset || link.addr + link.size < link.addr)
			return;
		used = link.offset + link.size;
	}
	dump->linked_size = field_size;
}

/* Return: the new number of ranges. One that overlaps another is left out. */
static unsigned int insert(struct unwind_range *ranges, unsigned int nr, struct unwind_range range)
{
	unsigned int at = 0;

	while (at < nr && ranges[at].start <= range.start)
		at++;

	if (!range.size || (at && range.start - ranges[at - 1].start < ranges[at - 1].size) ||
	    (at < nr && ranges[at].start - range.start < range.size))
		return nr;

	memmove(&ranges[at + 1], &ranges[at], (nr - at) * sizeof(range));
	ranges[at] = range;
	return nr + 1;
}

/**
 * stack_dump__ranges - list the memory in a dump that is not deferred
 * @dump: the dump
 * @sp: the sample's stack pointer
 * @ranges: room for 1 + PERF_STACK_MAX_LINKS, which come sorted and disjoint
 *
 * Return: how many there are.
 */
unsigned int stack_dump__ranges(const struct stack_dump *dump, u64 sp, struct unwind_range *ranges)
{
	u64 nr_links = dump->linked_size ? read_tail(dump, dump->linked_size).nr_links : 0;
	unsigned int nr = 1;

	ranges[0] = (struct unwind_range){ sp, dump->size, dump->data };
	for (u64 n = 0; n < nr_links; n++) {
		struct perf_stack_link link =
			read_link(dump, table_offset(dump->linked_size, nr_links), n);
		struct unwind_range range = { link.addr, link.size, dump->data + link.offset };

		nr = insert(ranges, nr, range);
	}
	return nr;
}
