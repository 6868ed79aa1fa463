/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_UNWINDER_BINARY_H
#define __PERF_UNWINDER_BINARY_H

#include <libelf.h>
#include <stdbool.h>
#include <linux/types.h>

#include "arch.h"
#include "util/callchain-cut.h"

struct dso;
struct go_table;
struct unwind_binary;

enum callchain_cut unwind_binary__open(struct dso *dso, const struct unwind_arch *arch,
				       struct unwind_binary **binary);
void unwind_binary__close(struct unwind_binary *binary);
bool unwind_binary__overwritten(const struct unwind_binary *binary, struct dso *dso);

bool unwind_binary__locate(struct unwind_binary *binary, u64 offset, u64 *vaddr,
			   struct unwind_code *code);
int unwind_binary__rules(struct unwind_binary *binary, struct dso *dso, u64 vaddr,
			 struct unwind_rules *rules);
int unwind_binary__call_rules(struct unwind_binary *binary, u64 vaddr, struct unwind_rules *rules);
bool unwind_binary__in_plt(struct unwind_binary *binary, u64 vaddr, u64 *into);
u64 unwind_binary__entry(const struct unwind_binary *binary);
struct unwind_flow **unwind_binary__flow(struct unwind_binary *binary);
const struct go_table *unwind_binary__go(const struct unwind_binary *binary);

int unwind_exidx__rules(Elf *elf, u64 vaddr, struct unwind_rules *rules);

#endif /* __PERF_UNWINDER_BINARY_H */
