// SPDX-License-Identifier: GPL-2.0
/*
 * Each DSO's cache of what is known about its addresses.
 *
 * It is keyed by file offset, so every process that maps the DSO shares it,
 * and no change to a process's mappings can make it stale.
 */
#include "sites.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/hash.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/time64.h>
#include <linux/zalloc.h>

#include "binary.h"
#include "go.h"
#include "place.h"
#include "rules.h"
#include "step.h"
#include "util/dso.h"
#include "util/hashmap.h"
#include "util/machine.h"
#include "util/map.h"
#include "util/symbol.h"
#include "util/time-utils.h"

/* A table doubles when half full. The largest takes 4 MiB, and is emptied instead. */
#define MIN_TABLE_BITS	4
#define MAX_TABLE_BITS	17

struct site_table {
	struct unwind_site	*slots;
	unsigned int		bits;
	unsigned int		used;
};

struct unwind_sites {
	const struct unwind_arch	*arch;
	/* Return addresses are few and hot, so keep them apart from where threads stopped. */
	struct site_table		tables[2];
	/* The same, for a second try where the first rules have led nowhere. */
	struct site_table		retries[2];
	/* NULL for generated code, and when @no_binary says why. */
	struct unwind_binary		*binary;
	enum callchain_cut		no_binary;
	/* Most addresses share their rules with many others. */
	struct hashmap			distinct_rules;
	/* When machine__trim_unwind_sites() last found it in use. */
	u64				last_mapped;
};

static const struct unwind_rules thread_start = { .ra.how = RULE_UNDEFINED };

static size_t rules_hash(long key, void *ctx __maybe_unused)
{
	const u8 *bytes = (const u8 *)key;
	size_t size = unwind_rules__size((const void *)key);
	u64 hash = 0, word;

	for (size_t i = 0; i < size; i += sizeof(word)) {
		memcpy(&word, bytes + i, sizeof(word));
		hash = (hash ^ hash >> 29 ^ word) * GOLDEN_RATIO_64;
	}
	return hash ^ hash >> 32;
}

static bool rules_equal(long a, long b, void *ctx __maybe_unused)
{
	size_t size = unwind_rules__size((const void *)a);

	return size == unwind_rules__size((const void *)b) && !memcmp((void *)a, (void *)b, size);
}

static int set_rules(struct unwind_sites *sites, struct unwind_site *site,
		     struct unwind_rules *rules)
{
	struct unwind_rules *copy;

	rules->plain_size = unwind_rules__plain_size(rules, sites->arch);
	if (!hashmap__find(&sites->distinct_rules, rules, &copy)) {
		copy = memdup(rules, unwind_rules__size(rules));
		if (!copy || hashmap__add(&sites->distinct_rules, copy, copy)) {
			free(copy);
			return -ENOMEM;
		}
	}
	site->rules = copy;
	return 0;
}

/* Is the pc in a signal's trampoline, or with @past_end just after it? */
static bool is_trampoline(const struct unwind_code *code, bool past_end, struct unwind_rules *rules)
{
	return code->arch->signal_rules && (!past_end || code->interrupted) &&
	       code->arch->signal_rules(code, past_end, rules);
}

/* Ask each source of rules in turn. Return: 0, or a negative error as from unwind_go__rules(). */
static int first_rules(struct unwind_place *place, struct unwind_rules *rules)
{
	const struct unwind_code *code = &place->code;
	u64 vaddr = place->vaddr - !code->interrupted;
	int err;

	if (is_trampoline(code, /*past_end=*/false, rules))
		return 0;

	err = unwind_go__rules(unwind_binary__go(place->binary), vaddr, code, rules);
	if (err == -ENOENT)
		err = unwind_binary__rules(place->binary, map__dso(place->map), vaddr, rules);
	if (err == -ENOENT && !code->interrupted)
		err = unwind_binary__call_rules(place->binary, vaddr, rules);
	if (err != -ENOENT)
		return err;

	/* Without padding, what follows a trampoline is the next function. */
	if (is_trampoline(code, /*past_end=*/true, rules) && !code->label(code, code->before))
		return 0;
	return unwind_place__derive(place, rules) ? 0 : -ENOENT;
}

/*
 * Tables that were written by hand are wrong in places, so there the instructions
 * have a say. Where they had the first, only generated code has another source:
 * a JIT that does not keep to the instructions' plain meaning keeps a frame pointer.
 */
static int second_rules(struct unwind_place *place, struct unwind_rules *rules)
{
	const struct unwind_arch *arch = place->code.arch;
	int err;

	/* A thread in sigreturn has the pc of whatever follows the trampoline. */
	if (is_trampoline(&place->code, /*past_end=*/true, rules))
		return 0;

	err = first_rules(place, rules);
	if (!arch->derive || err == -ENODATA || (!err && (rules->signal || rules->is_go)))
		return -ENOENT;

	if (err != -ENOENT && (err || !rules->derived))
		return unwind_place__derive(place, rules) ? 0 : -ENOENT;

	*rules = *arch->frame_record;
	return unwind_place__is_generated(place) ? 0 : -ENOENT;
}

static int fill_from_binary(struct unwind_sites *sites, struct unwind_site *site, struct map *map,
			    u64 offset, bool interrupted, bool retry)
{
	const struct unwind_arch *arch = sites->arch;
	struct unwind_place place;
	struct unwind_rules rules;
	int err;

	if (!unwind_place__init(&place, sites->binary, map, arch, offset, interrupted)) {
		site->cut = interrupted ? CUT_NO_INFO : CUT_NONE;
		return 0;
	}

	site->no_call = !interrupted && arch->follows_call && !arch->follows_call(&place.code);
	if (site->no_call && arch->is_thread_start && arch->is_thread_start(&place.code)) {
		site->rules = &thread_start;
		site->no_call = false;
		site->exact = true;
		return 0;
	}

	err = retry ? second_rules(&place, &rules) : first_rules(&place, &rules);
	if (err == -ENOENT || (!err && (rules.derived || rules.guessed)))
		site->cut = unwind_place__is_generated(&place) ? CUT_GENERATED : CUT_NO_INFO;
	else if (err)
		site->cut = err == -ENODATA ? CUT_SWITCHING : CUT_BAD_INFO;
	/* An interpreter may push a return address, and then jump. */
	if (site->cut == CUT_GENERATED)
		site->no_call = false;
	if (err)
		return 0;

	/* The kernel plants the one return address, and Go's runtime the other. */
	if (rules.is_go ? rules.ra.how == RULE_UNDEFINED : rules.signal) {
		site->exact = site->no_call || !rules.is_go;
		site->no_call = false;
	}
	return set_rules(sites, site, &rules);
}

static int fill(struct unwind_sites *sites, struct unwind_site *site, struct map *map, u64 offset,
		bool interrupted, bool retry)
{
	struct symbol *sym;

	if (sites->binary)
		return fill_from_binary(sites, site, map, offset, interrupted, retry);

	/* Without the file, there is no telling whether the frame pointer is one. */
	site->cut = sites->no_binary;
	if (sites->no_binary)
		return 0;

	/* All that a perf map tells of the code is where a function begins. */
	site->anonymous = true;
	site->cut = CUT_GENERATED;
	sym = interrupted && !retry ? map__find_symbol(map, offset) : NULL;
	site->rules = sites->arch->frame_record;
	if (sym && sym->start == offset && sites->arch->on_entry)
		site->rules = sites->arch->on_entry;
	return 0;
}

/* Never 0, which marks a free slot. */
static u64 key_of(u64 offset)
{
	return offset << 1 | 1;
}

static struct unwind_site *slot_for(const struct site_table *table, u64 key)
{
	u32 i = hash_64(key, table->bits);

	while (table->slots[i].key && table->slots[i].key != key)
		i = (i + 1) & ((1U << table->bits) - 1);
	return &table->slots[i];
}

static int make_room(struct site_table *table)
{
	size_t size = table->slots ? 1UL << table->bits : 0;
	struct site_table larger = { .used = table->used };

	if (table->used < size / 2)
		return 0;

	if (table->bits == MAX_TABLE_BITS) {
		memset(table->slots, 0, size * sizeof(*table->slots));
		table->used = 0;
		return 0;
	}

	larger.bits = size ? table->bits + 1 : MIN_TABLE_BITS;
	larger.slots = calloc(1UL << larger.bits, sizeof(*larger.slots));
	if (!larger.slots)
		return -ENOMEM;

	for (size_t i = 0; i < size; i++) {
		if (table->slots[i].key)
			*slot_for(&larger, table->slots[i].key) = table->slots[i];
	}
	free(table->slots);
	*table = larger;
	return 0;
}

static struct unwind_sites *unwind_sites__new(struct dso *dso, const struct unwind_arch *arch)
{
	struct unwind_sites *sites = zalloc(sizeof(*sites));

	if (!sites)
		return NULL;

	sites->arch = arch;
	hashmap__init(&sites->distinct_rules, rules_hash, rules_equal, NULL);

	if (!strcmp(dso__name(dso), "[uprobes]"))
		sites->no_binary = CUT_RETURN_PROBE;
	else if (!is_perf_pid_map_name(dso__long_name(dso)))
		sites->no_binary = unwind_binary__open(dso, arch, &sites->binary);
	return sites;
}

void dso__free_unwind_sites(struct dso *dso)
{
	struct unwind_sites *sites = *dso__unwind_sites_ptr(dso);
	struct hashmap_entry *entry;
	size_t bucket;

	if (!sites)
		return;

	hashmap__for_each_entry(&sites->distinct_rules, entry, bucket)
		free(entry->pvalue);
	hashmap__clear(&sites->distinct_rules);
	unwind_binary__close(sites->binary);
	for (int i = 0; i < 2; i++) {
		free(sites->tables[i].slots);
		free(sites->retries[i].slots);
	}
	zfree(dso__unwind_sites_ptr(dso));
}

/* @dso has been mapped again. If its file was overwritten in place, what is known of it is void. */
void dso__check_unwind_sites(struct dso *dso)
{
	struct unwind_sites *sites = *dso__unwind_sites_ptr(dso);

	if (sites && sites->binary && unwind_binary__overwritten(sites->binary, dso))
		dso__free_unwind_sites(dso);
}

static noinline struct unwind_site *add_site(struct map *map, const struct unwind_arch *arch,
					     u64 offset, bool interrupted, bool retry)
{
	struct unwind_sites **sites = dso__unwind_sites_ptr(map__dso(map));
	struct unwind_site site = { .key = key_of(offset) }, *slot;
	struct site_table *table;

	/* Tasks of two architectures can share a name: the vDSO, or a reused pid's code. */
	if (*sites && (*sites)->arch != arch)
		dso__free_unwind_sites(map__dso(map));
	if (!*sites)
		*sites = unwind_sites__new(map__dso(map), arch);
	if (!*sites)
		return NULL;

	table = &(retry ? (*sites)->retries : (*sites)->tables)[interrupted];
	if (make_room(table))
		return NULL;

	slot = slot_for(table, site.key);
	if (slot->key)
		return slot;
	if (fill(*sites, &site, map, offset, interrupted, retry))
		return NULL;
	*slot = site;
	table->used++;
	return slot;
}

/**
 * unwind_site__find - look up a frame's pc
 * @map: holds the frame's instruction
 * @arch: the task's architecture
 * @pc: the frame's pc
 * @interrupted: false for a return address, whose call is the instruction before
 *
 * Return: the site, valid until the next look-up, or NULL if out of memory.
 */
struct unwind_site *unwind_site__find(struct map *map, const struct unwind_arch *arch, u64 pc,
				      bool interrupted)
{
	struct unwind_sites *sites = *dso__unwind_sites_ptr(map__dso(map));
	u64 offset = map__map_ip(map, pc - !interrupted);
	u64 key = key_of(offset);

	if (likely(sites && sites->arch == arch && sites->tables[interrupted].slots)) {
		struct unwind_site *site = slot_for(&sites->tables[interrupted], key);

		if (likely(site->key))
			return site;
	}
	return add_site(map, arch, offset, interrupted, /*retry=*/false);
}

/* The same, but with other rules than the first, if there are any. */
struct unwind_site *unwind_site__retry(struct map *map, const struct unwind_arch *arch, u64 pc,
				       bool interrupted)
{
	return add_site(map, arch, map__map_ip(map, pc - !interrupted), interrupted,
			/*retry=*/true);
}

/* For a frame in @map whose rules have sp_is_lost, set the stack pointer that they start from. */
enum callchain_cut unwind_site__find_sp(struct map *map, struct unwind_step *step)
{
	struct unwind_sites *sites = *dso__unwind_sites_ptr(map__dso(map));
	bool interrupted = step->regs.interrupted;
	struct unwind_place place;

	unwind_place__init(&place, sites->binary, map, step->arch,
			   map__map_ip(map, step->regs.pc - !interrupted), interrupted);
	return unwind_go__find_sp(unwind_binary__go(sites->binary), place.vaddr, &place.code, step);
}

/* A thread can stop at so many addresses that their sites are seldom in the CPU's caches. */
void unwind_site__prefetch(struct map *map, u64 pc)
{
	struct unwind_sites *sites = *dso__unwind_sites_ptr(map__dso(map));
	struct site_table *table = sites ? &sites->tables[true] : NULL;
	u64 key = key_of(map__map_ip(map, pc));

	if (table && table->slots)
		__builtin_prefetch(&table->slots[hash_64(key, table->bits)]);
}

/* How far the code at @addr, whose site has rules, was moved from where its file has it. */
u64 unwind_site__bias(struct map *map, u64 addr)
{
	struct unwind_sites *sites = *dso__unwind_sites_ptr(map__dso(map));
	struct unwind_code code;
	u64 vaddr = addr;

	unwind_binary__locate(sites->binary, map__map_ip(map, addr), &vaddr, &code);
	return addr - vaddr;
}

/* How many DSOs that no process maps any more may stay open for the next, and for how long. */
#define MAX_IDLE_DSOS	64
#define MAX_IDLE_TIME	(20ULL * NSEC_PER_SEC)

struct trim {
	u64		now;
	unsigned int	nr_idle;
	bool		freed;
};

static int trim_dso(struct dso *dso, void *arg)
{
	struct unwind_sites *sites = *dso__unwind_sites_ptr(dso);
	struct trim *trim = arg;

	if (!sites)
		return 0;

	if (refcount_read(&RC_CHK_ACCESS(dso)->refcnt) > 1 || !sites->last_mapped) {
		sites->last_mapped = trim->now;
	} else if (++trim->nr_idle > MAX_IDLE_DSOS ||
		   trim->now - sites->last_mapped > MAX_IDLE_TIME) {
		dso__free_unwind_sites(dso);
		symbols__delete(dso__symbols(dso));
		dso__reset_find_symbol_cache(dso);
		RC_CHK_ACCESS(dso)->loaded = false;
		trim->freed = true;
	}
	return 0;
}

/* Only for a machine in which nothing else keeps symbols. Return: whether it freed any. */
bool machine__trim_unwind_sites(struct machine *machine)
{
	struct trim trim = { .now = rdclock() };

	dsos__for_each_dso(&machine->dsos, trim_dso, &trim);
	return trim.freed;
}
