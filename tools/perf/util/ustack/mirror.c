// SPDX-License-Identifier: GPL-2.0
/*
 * The reader's side of delta-coded stack dumps.
 *
 * A mirror follows one ring's dictionary by storing the lines that its records
 * bring. A record that was missed may have changed any line, so after a gap in
 * the sequence a line is unknown until another record brings it.
 */
#include <stdlib.h>
#include <string.h>
#include <linux/bitmap.h>
#include <linux/kernel.h>

#include "internal.h"
#include "util/hashmap-int.h"

struct ustack_mirror {
	struct list_head node;
	u32		id;
	char		*data;
	/* The lines whose contents are known, or NULL if all are. */
	unsigned long	*known;
	u32		nr_lines;
	u32		next_seq;
};

void ustack_mirrors__init(struct ustack_mirrors *mirrors)
{
	hashmap_int__init(&mirrors->by_id);
	INIT_LIST_HEAD(&mirrors->by_use);
	mirrors->total_size = 0;
}

static void mirrors__delete(struct ustack_mirrors *mirrors, struct ustack_mirror *mirror)
{
	hashmap__delete(&mirrors->by_id, (long)mirror->id, NULL, NULL);
	list_del(&mirror->node);
	mirrors->total_size -= mirror->nr_lines * PERF_STACK_LINE;
	free(mirror->data);
	bitmap_free(mirror->known);
	free(mirror);
}

/* No record says that a dictionary has been replaced, so those unused for longest go. */
static void mirrors__shrink(struct ustack_mirrors *mirrors, u64 size)
{
	while (mirrors->total_size > size)
		mirrors__delete(mirrors,
				list_last_entry(&mirrors->by_use, struct ustack_mirror, node));
}

void ustack_mirrors__exit(struct ustack_mirrors *mirrors)
{
	mirrors__shrink(mirrors, 0);
	hashmap__clear(&mirrors->by_id);
}

static struct ustack_mirror *mirrors__findnew(struct ustack_mirrors *mirrors,
					      const struct perf_stack_delta *delta)
{
	struct ustack_mirror *mirror;
	long id = delta->dict_id;

	if (hashmap__find(&mirrors->by_id, id, &mirror)) {
		list_move(&mirror->node, &mirrors->by_use);
		if (delta->seq && mirror->nr_lines == delta->dict_size / PERF_STACK_LINE)
			return mirror;
		mirrors__delete(mirrors, mirror);
	}
	mirrors__shrink(mirrors, USTACK_MIRRORS_SIZE - delta->dict_size);

	mirror = calloc(1, sizeof(*mirror));
	if (!mirror)
		return NULL;

	list_add(&mirror->node, &mirrors->by_use);
	mirrors->total_size += delta->dict_size;
	mirror->id = delta->dict_id;
	mirror->nr_lines = delta->dict_size / PERF_STACK_LINE;
	mirror->data = calloc(1, delta->dict_size);
	if (!mirror->data || hashmap__add(&mirrors->by_id, id, mirror)) {
		mirrors__delete(mirrors, mirror);
		return NULL;
	}
	return mirror;
}

/* Store a delta record's lines. Return: its mirror, or NULL if memory has run out. */
struct ustack_mirror *ustack_mirrors__update(struct ustack_mirrors *mirrors,
					     const struct ustack_record *record)
{
	const struct perf_stack_delta *delta = record->delta;
	struct ustack_mirror *mirror = mirrors__findnew(mirrors, delta);
	const char *line = record->lines;

	if (!mirror)
		return NULL;

	if (delta->seq != mirror->next_seq) {
		unsigned long *none = bitmap_zalloc(mirror->nr_lines);

		if (!none)
			return NULL;
		bitmap_free(mirror->known);
		mirror->known = none;
	}
	mirror->next_seq = delta->seq + 1 ?: 1;

	for (unsigned int word = 0; word * 64 < record->nr_lines; word++) {
		for (u64 bits = record->changed[word]; bits; bits &= bits - 1) {
			u32 n = delta->offset / PERF_STACK_LINE + word * 64 + __builtin_ctzll(bits);

			n &= mirror->nr_lines - 1;
			memcpy(mirror->data + n * PERF_STACK_LINE, line, PERF_STACK_LINE);
			line += PERF_STACK_LINE;
			if (mirror->known)
				__set_bit(n, mirror->known);
		}
	}
	return mirror;
}

/**
 * ustack_mirror__lines - read a run of lines that are all known, or all unknown
 * @mirror: the mirror
 * @offset: where the run starts, in bytes; it wraps
 * @nr: the most lines wanted, not 0; receives the length of the run
 *
 * Return: the lines, or NULL if they are unknown.
 */
const char *ustack_mirror__lines(const struct ustack_mirror *mirror, u32 offset, unsigned int *nr)
{
	u32 first = offset / PERF_STACK_LINE & (mirror->nr_lines - 1);
	bool known = !mirror->known || test_bit(first, mirror->known);

	*nr = min(*nr, mirror->nr_lines - first);
	for (unsigned int n = 1; mirror->known && n < *nr; n++) {
		if (!!test_bit(first + n, mirror->known) != known)
			*nr = n;
	}
	return known ? mirror->data + first * PERF_STACK_LINE : NULL;
}
