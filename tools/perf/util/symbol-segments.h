/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_SYMBOL_SEGMENTS_H
#define __PERF_SYMBOL_SEGMENTS_H

#include <libelf.h>
#include <stdbool.h>
#include <stddef.h>

struct dso;

static inline bool elf__has_sections(Elf *elf)
{
	return elf_nextscn(elf, NULL);
}

int elf__read_segment_build_id(Elf *elf, void *bf, size_t size);
int dso__load_segment_symbols(struct dso *dso, Elf *elf);

#endif /* __PERF_SYMBOL_SEGMENTS_H */
