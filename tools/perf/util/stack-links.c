// SPDX-License-Identifier: GPL-2.0
/* The other stacks that attr.linked_stacks puts behind the dump in a sample. */
#include <string.h>
#include <linux/perf_ustack.h>

#include "sample.h"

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
 * stack_dump__find_links - set nr_links if a dump has links
 * @dump: a sample's dump, with its data and both its sizes
 *
 * A file does not say whether links were asked for, and other kernels leave old
 * contents of the ring in their place. So whatever is not well formed is ignored.
 */
void stack_dump__find_links(struct stack_dump *dump)
{
	u64 table, field_size = dump->field_size, used = dump->size;
	struct perf_stack_tail tail;

	if (field_size - used < sizeof(tail) + sizeof(struct perf_stack_link))
		return;

	/* The table's words have been swapped with the rest of the record. */
	memcpy(&tail, dump->data + field_size - sizeof(tail), sizeof(tail));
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
	dump->nr_links = tail.nr_links;
}

/* Return: the new number of ranges. One that overlaps another is left out. */
static unsigned int insert(struct stack_range *ranges, unsigned int nr, struct stack_range range)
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
unsigned int stack_dump__ranges(const struct stack_dump *dump, u64 sp, struct stack_range *ranges)
{
	u64 table = table_offset(dump->field_size, dump->nr_links);
	unsigned int nr = 1;

	ranges[0] = (struct stack_range){ sp, dump->size, dump->data };
	for (u64 n = 0; n < dump->nr_links; n++) {
		struct perf_stack_link link = read_link(dump, table, n);
		struct stack_range range = { link.addr, link.size, dump->data + link.offset };

		nr = insert(ranges, nr, range);
	}
	return nr;
}
