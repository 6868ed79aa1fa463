/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_UNWINDER_SITES_H
#define __PERF_UNWINDER_SITES_H

#include <stdbool.h>
#include <linux/compiler.h>
#include <linux/types.h>

#include "util/callchain-cut.h"

struct dso;
struct machine;
struct map;
struct symbol;
struct unwind_arch;
struct unwind_rules;
struct unwind_step;

/**
 * struct unwind_site - all that is known about a frame from its pc alone
 * @key: identifies the pc within its DSO
 * @rules: lead to the caller, and last as long as the DSO; or NULL
 * @sym: the function, once @has_sym
 * @cut: why there are no @rules, or why those that are not from a table may fail;
 *	with no @rules, CUT_NONE means that no frame can be here
 * @has_sym: @sym has been looked up
 * @no_call: this return address is known not to follow a call
 * @exact: nothing called from here, so the pc is not one past the frame's
 *	instruction; a signal's or a new stack's return address
 * @anonymous: the code is in no file, so that its instructions are not known
 */
struct unwind_site {
	u64				key;
	const struct unwind_rules	*rules;
	struct symbol			*sym;
	u8				cut;
	bool				has_sym;
	bool				no_call;
	bool				exact;
	bool				anonymous;
};

struct unwind_site *unwind_site__find(struct map *map, const struct unwind_arch *arch, u64 pc,
				      bool interrupted);
struct unwind_site *unwind_site__retry(struct map *map, const struct unwind_arch *arch, u64 pc,
				       bool interrupted);
enum callchain_cut unwind_site__find_sp(struct map *map, struct unwind_step *step);
void unwind_site__prefetch(struct map *map, u64 pc);
u64 unwind_site__bias(struct map *map, u64 addr);

#ifdef HAVE_LIBDW_SUPPORT
void dso__check_unwind_sites(struct dso *dso);
void dso__free_unwind_sites(struct dso *dso);
bool machine__trim_unwind_sites(struct machine *machine);
#else
static inline void dso__check_unwind_sites(struct dso *dso __maybe_unused) {}
static inline void dso__free_unwind_sites(struct dso *dso __maybe_unused) {}
static inline void machine__trim_unwind_sites(struct machine *machine __maybe_unused) {}
#endif

#endif /* __PERF_UNWINDER_SITES_H */
