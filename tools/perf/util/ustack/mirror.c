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
#include <linux/sizes.h>

#include "internal.h"
#include "util/hashmap-int.h"

/* More than any recording needs. Beyond it, all mirrors start again. */
#define MAX_TOTAL_SIZE	SZ_1G

struct ustack_mirror {
	char		*data;
	/* The lines whose contents are known, or NULL if all are. */
	unsigned long	*known;
	u32		nr_lines;
	u32		next_seq;
};

void ustack_mirrors__init(struct ustack_mirrors *mirrors)
{
	hashmap_int__init(&mirrors->by_id);
	mirrors->total_size = 0;
}

static void mirror__delete(struct ustack_mirror *mirror)
{
	free(mirror->data);
	bitmap_free(mirror->known);
	free(mirror);
}

void ustack_mirrors__exit(struct ustack_mirrors *mirrors)
{
	struct hashmap_entry *entry;
	size_t bucket;

	hashmap__for_each_entry(&mirrors->by_id, entry, bucket)
		mirror__delete(entry->pvalue);
	hashmap__clear(&mirrors->by_id);
	mirrors->total_size = 0;
}

static struct ustack_mirror *mirrors__findnew(struct ustack_mirrors *mirrors,
					      const struct perf_stack_delta *delta)
{
	struct ustack_mirror *mirror;
	long id = delta->dict_id;

	if (hashmap__find(&mirrors->by_id, id, &mirror)) {
		if (delta->seq && mirror->nr_lines == delta->dict_size / PERF_STACK_LINE)
			return mirror;

		hashmap__delete(&mirrors->by_id, id, NULL, NULL);
		mirrors->total_size -= mirror->nr_lines * PERF_STACK_LINE;
		mirror__delete(mirror);
	}
	if (mirrors->total_size + delta->dict_size > MAX_TOTAL_SIZE)
		ustack_mirrors__exit(mirrors);

	mirror = calloc(1, sizeof(*mirror));
	if (!mirror)
		return NULL;

	mirror->nr_lines = delta->dict_size / PERF_STACK_LINE;
	mirror->data = calloc(1, delta->dict_size);
	if (!mirror->data || hashmap__add(&mirrors->by_id, id, mirror)) {
		mirror__delete(mirror);
		return NULL;
	}
	mirrors->total_size += delta->dict_size;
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
