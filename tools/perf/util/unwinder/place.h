/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_UNWINDER_PLACE_H
#define __PERF_UNWINDER_PLACE_H

#include "arch.h"

struct map;
struct unwind_binary;

/**
 * struct unwind_place - a frame's pc in its file
 * @code: the code there
 * @map: a mapping of the file
 * @binary: the file
 * @offset: that of the pc in the file
 * @vaddr: the address that the file gives to the pc
 */
struct unwind_place {
	struct unwind_code	code;
	struct map		*map;
	struct unwind_binary	*binary;
	u64			offset;
	u64			vaddr;
};

bool unwind_place__init(struct unwind_place *place, struct unwind_binary *binary, struct map *map,
			const struct unwind_arch *arch, u64 offset, bool interrupted);
bool unwind_place__is_generated(const struct unwind_place *place);
bool unwind_place__derive(struct unwind_place *place, struct unwind_rules *rules);

#endif /* __PERF_UNWINDER_PLACE_H */
