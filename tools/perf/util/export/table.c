// SPDX-License-Identifier: GPL-2.0
/* Tables in which each key stands once, in the order in which they came. */
#include <stdlib.h>
#include <string.h>

#include "profile.h"
#include "util/util.h"

/* A key in the hashmap. */
struct probe {
	const void	*key;
	size_t		size;
};

static size_t hash_probe(long arg, void *ctx __maybe_unused)
{
	const struct probe *probe = (const void *)arg;
	size_t hash = 0;

	for (size_t i = 0; i < probe->size; i++)
		hash = hash * 1031 + ((const u8 *)probe->key)[i];
	return hash;
}

static bool same_probe(long left, long right, void *ctx __maybe_unused)
{
	const struct probe *a = (const void *)left, *b = (const void *)right;

	return a->size == b->size && !memcmp(a->key, b->key, a->size);
}

void table__init(struct table *table)
{
	*table = (struct table){};
	hashmap__init(&table->by_key, hash_probe, same_probe, NULL);
}

void table__exit(struct table *table)
{
	while (table->nr)
		free((struct probe *)table->rows[--table->nr] - 1);
	free(table->rows);
	hashmap__clear(&table->by_key);
}

/* Return: the row with this key, or NULL if there is no memory for it. */
struct row *table__findnew(struct table *table, const void *key, size_t size)
{
	struct probe wanted = { key, size }, *probe;
	struct row *row;

	if (hashmap__find(&table->by_key, &wanted, &row))
		return row;

	probe = malloc(sizeof(*probe) + sizeof(*row) + size);
	if (!probe)
		return NULL;

	row = (struct row *)(probe + 1);
	*row = (struct row){ .index = table->nr };
	*probe = (struct probe){ memcpy(row->key, key, size), size };
	if (realloc_array_as_needed(table->rows, table->max, table->nr, NULL) ||
	    hashmap__add(&table->by_key, probe, row)) {
		free(probe);
		return NULL;
	}
	table->rows[table->nr++] = row;
	return row;
}
