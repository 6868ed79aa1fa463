// SPDX-License-Identifier: GPL-2.0
/*
 * Frames that are not code, but only a name to show.
 *
 * They are ordinary symbols of a DSO that has no file, so that sorting,
 * filtering and printing need know nothing of them. They last as long as their
 * machine.
 */
#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/zalloc.h>

#include "callchain.h"
#include "dso.h"
#include "hashmap.h"
#include "machine.h"
#include "map.h"
#include "symbol.h"
#include "thread.h"

struct callchain_labels {
	struct hashmap	by_name;
	struct map	*cuts;
	struct map	*waits;
	u64		nr_waits;
};

static size_t hash_name(long name, void *ctx __maybe_unused)
{
	return str_hash((const char *)name);
}

static bool same_name(long a, long b, void *ctx __maybe_unused)
{
	return !strcmp((const char *)a, (const char *)b);
}

static struct callchain_labels *machine__labels(struct machine *machine)
{
	if (!machine->labels) {
		machine->labels = zalloc(sizeof(*machine->labels));
		if (machine->labels)
			hashmap__init(&machine->labels->by_name, hash_name, same_name, NULL);
	}
	return machine->labels;
}

void machine__exit_labels(struct machine *machine)
{
	if (!machine->labels)
		return;

	hashmap__clear(&machine->labels->by_name);
	map__put(machine->labels->cuts);
	map__put(machine->labels->waits);
	zfree(&machine->labels);
}

static struct map *findnew_map(struct map **map, const char *name)
{
	struct dso *dso = *map ? NULL : dso__new(name);

	if (dso) {
		dso__set_loaded(dso);
		dso__set_has_srcline(dso, false);
		dso__data(dso)->status = DSO_DATA_STATUS_ERROR;
		*map = map__new2(0, dso);
		if (*map)
			map__set_end(*map, UINT32_MAX);
		dso__put(dso);
	}
	return *map;
}

/* Set the symbol of @ms, which has its map. A new one is put at @addr. */
static int findnew_symbol(struct callchain_labels *labels, const char *name, u64 addr,
			  struct map_symbol *ms)
{
	if (hashmap__find(&labels->by_name, name, &ms->sym))
		return 0;

	ms->sym = ms->map ? symbol__new(addr, 1, STB_GLOBAL, STT_FUNC, name) : NULL;
	if (!ms->sym)
		return -ENOMEM;

	dso__insert_symbol(map__dso(ms->map), ms->sym);
	return hashmap__add(&labels->by_name, &ms->sym->name[0], ms->sym);
}

/* Append the frame that says why a chain stops short, if it does. */
int callchain_cursor__append_cut(struct callchain_cursor *cursor, struct thread *thread,
				 enum callchain_cut cut)
{
	struct map_symbol ms = { .thread = thread };
	struct callchain_labels *labels;

	if (cut == CUT_NONE)
		return 0;

	labels = machine__labels(maps__machine(thread__maps(thread)));
	if (!labels)
		return -ENOMEM;

	cursor->cut = cut;
	ms.map = findnew_map(&labels->cuts, "[unwind]");
	return findnew_symbol(labels, callchain_cut__name(cut), cut, &ms) ?:
	       callchain_cursor_append(cursor, cut, &ms, false, NULL, 0, 0, 0, NULL);
}

/* Set the map and symbol of a frame that tells of a wait or its waker. */
int machine__wait_label(struct machine *machine, const char *name, struct map_symbol *ms)
{
	struct callchain_labels *labels = machine__labels(machine);

	if (!labels)
		return -ENOMEM;

	ms->map = findnew_map(&labels->waits, "[wait]");
	if (findnew_symbol(labels, name, labels->nr_waits + 1, ms))
		return -ENOMEM;

	labels->nr_waits = max(labels->nr_waits, ms->sym->start);
	return 0;
}
