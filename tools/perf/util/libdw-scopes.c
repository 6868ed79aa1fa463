// SPDX-License-Identifier: GPL-2.0
/*
 * Find the function at an address, and the functions inlined there, without
 * parsing the same DIEs for each address.
 *
 * The address ranges of a unit's functions, and of a function's inlined calls,
 * are listed when they are first needed. The lists are in the order of the
 * DIEs, so the first match is the one that a search of the DIEs would find.
 */
#include "libdw-scopes.h"

#include <dwarf.h>
#include <errno.h>
#include <stdlib.h>
#include <linux/compiler.h>
#include <linux/err.h>
#include <linux/zalloc.h>

#include "hashmap.h"
#include "srcline.h"
#include "util.h"

/* One address range of @die. The ranges of the calls inlined in it are [@inner, @inner_end). */
struct scope {
	Dwarf_Addr	start;
	Dwarf_Addr	end;
	Dwarf_Die	die;
	unsigned int	inner;
	unsigned int	inner_end;
};

struct scopes {
	struct scope	*at;
	unsigned int	nr;
	size_t		max;
	bool		no_memory;
};

static void add_ranges(struct scopes *scopes, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	while ((next = dwarf_ranges(die, next, &base, &start, &end)) > 0) {
		if (realloc_array_as_needed(scopes->at, scopes->max, scopes->nr, NULL)) {
			scopes->no_memory = true;
			return;
		}
		scopes->at[scopes->nr++] = (struct scope){
			.start = start, .end = end, .die = *die,
		};
	}
}

static int add_function(Dwarf_Die *die, void *scopes)
{
	add_ranges(scopes, die);
	return DWARF_CB_OK;
}

static void add_inlined_calls(struct scopes *scopes, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth == MAX_INLINE_NEST || dwarf_child(parent, &die))
		return;

	do {
		unsigned int first = scopes->nr, inner;

		if (dwarf_tag(&die) == DW_TAG_inlined_subroutine)
			add_ranges(scopes, &die);
		inner = scopes->nr;
		add_inlined_calls(scopes, &die, depth + 1);

		for (unsigned int i = first; i < inner; i++) {
			scopes->at[i].inner = inner;
			scopes->at[i].inner_end = scopes->nr;
		}
	} while (!dwarf_siblingof(&die, &die));
}

static void scopes__delete(struct scopes *scopes)
{
	free(scopes->at);
	free(scopes);
}

/* The list for @die, which is a function or a unit. */
static struct scopes *findnew_scopes(struct hashmap *lists, Dwarf_Die *die, bool is_unit)
{
	struct scopes *scopes;

	if (hashmap__find(lists, die->addr, &scopes))
		return scopes;

	scopes = zalloc(sizeof(*scopes));
	if (!scopes)
		return NULL;

	if (is_unit)
		dwarf_getfuncs(die, add_function, scopes, 0);
	else
		add_inlined_calls(scopes, die, 0);

	if (scopes->no_memory || hashmap__add(lists, die->addr, scopes)) {
		scopes__delete(scopes);
		return NULL;
	}
	return scopes;
}

static struct scope *find_scope(struct scopes *scopes, unsigned int from, unsigned int to,
				Dwarf_Addr addr)
{
	for (unsigned int i = from; i < to; i++) {
		if (addr >= scopes->at[i].start && addr < scopes->at[i].end)
			return &scopes->at[i];
	}
	return NULL;
}

static size_t die_hash(long key, void *ctx __maybe_unused)
{
	return key;
}

static bool die_equal(long a, long b, void *ctx __maybe_unused)
{
	return a == b;
}

/* As cu_walk_functions_at(). The lists are kept as @mod's user data. */
int libdw__walk_functions_at(Dwfl_Module *mod, Dwarf_Die *cu_die, Dwarf_Addr addr,
			     int (*callback)(Dwarf_Die *die, void *data), void *data)
{
	struct scopes *scopes;
	struct scope *scope;
	void **lists;
	int ret;

	dwfl_module_info(mod, &lists, NULL, NULL, NULL, NULL, NULL, NULL);
	if (!*lists) {
		struct hashmap *map = hashmap__new(die_hash, die_equal, NULL);

		if (IS_ERR(map))
			return -ENOMEM;
		*lists = map;
	}

	scopes = findnew_scopes(*lists, cu_die, /*is_unit=*/true);
	if (!scopes)
		return -ENOMEM;

	scope = find_scope(scopes, 0, scopes->nr, addr);
	if (!scope)
		return -ENOENT;

	scopes = findnew_scopes(*lists, &scope->die, /*is_unit=*/false);
	if (!scopes)
		return -ENOMEM;

	ret = callback(&scope->die, data);
	for (scope = find_scope(scopes, 0, scopes->nr, addr); scope && !ret;
	     scope = find_scope(scopes, scope->inner, scope->inner_end, addr))
		ret = callback(&scope->die, data);
	return ret;
}

static int free_lists(Dwfl_Module *mod __maybe_unused, void **lists,
		      const char *name __maybe_unused, Dwarf_Addr start __maybe_unused,
		      void *arg __maybe_unused)
{
	struct hashmap *map = *lists;
	struct hashmap_entry *entry;
	size_t bucket;

	if (map) {
		hashmap__for_each_entry(map, entry, bucket)
			scopes__delete(entry->pvalue);
		hashmap__free(map);
		*lists = NULL;
	}
	return DWARF_CB_OK;
}

void libdw__free_scopes(Dwfl *dwfl)
{
	dwfl_getmodules(dwfl, free_lists, NULL, 0);
}
