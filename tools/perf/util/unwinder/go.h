/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_UNWINDER_GO_H
#define __PERF_UNWINDER_GO_H

#include "util/callchain-cut.h"
#include "util/go-table.h"

struct unwind_code;
struct unwind_rules;
struct unwind_step;

int unwind_go__rules(const struct go_table *table, u64 vaddr, const struct unwind_code *code,
		     struct unwind_rules *rules);
enum callchain_cut unwind_go__find_sp(const struct go_table *table, u64 vaddr,
				      const struct unwind_code *code, struct unwind_step *step);

#endif /* __PERF_UNWINDER_GO_H */
