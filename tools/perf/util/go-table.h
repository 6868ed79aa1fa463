/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GO_TABLE_H
#define __PERF_GO_TABLE_H

#include <gelf.h>
#include <stdbool.h>
#include <linux/types.h>

struct dso;

/**
 * struct go_table - the function table of a Go program
 * @bytes: the table, which lasts as long as its file is open
 * @size: how many bytes may belong to it
 * @text: the address that functions' offsets count from
 * @nr_functions: 0 if the file has no table
 * @names: where in @bytes the names begin
 * @values: likewise, the tables that give a value for each pc
 * @functions: likewise, the list of functions
 */
struct go_table {
	const u8	*bytes;
	size_t		size;
	u64		text;
	u32		nr_functions;
	u64		names;
	u64		values;
	u64		functions;
};

/* go_function::flags */
#define GO_TOP_FRAME	0x01	/* Go's own tracebacks end here */
#define GO_WRITES_SP	0x02	/* it sets the stack pointer in ways that the table omits */

struct go_function {
	const char	*name;
	u64		start;
	u64		end;
	u32		sp_values;
	u8		flags;
};

bool elf__is_go(Elf *elf);
void go_table__init(struct go_table *table, Elf *elf);
bool go_table__function(const struct go_table *table, u32 index, struct go_function *function);
bool go_table__find(const struct go_table *table, u64 vaddr, struct go_function *function);
s64 go_table__frame_size(const struct go_table *table, const struct go_function *function,
			 u64 vaddr);

/* symbol-go.c */
int dso__load_go_symbols(struct dso *dso, Elf *elf);

#endif /* __PERF_GO_TABLE_H */
