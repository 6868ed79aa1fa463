// SPDX-License-Identifier: GPL-2.0
#include "dso.h"
#include "go-table.h"
#include "symbol.h"

/* Give a stripped Go program the names in its table. Return: how many were added. */
int dso__load_go_symbols(struct dso *dso, Elf *elf)
{
	struct go_function function;
	struct go_table table;
	GElf_Phdr phdr;
	int nr = 0;

	go_table__init(&table, elf);
	for (int i = 0; table.nr_functions && gelf_getphdr(elf, i, &phdr); i++) {
		if (phdr.p_type != PT_LOAD || table.text - phdr.p_vaddr >= phdr.p_memsz)
			continue;

		for (u32 n = 0; n < table.nr_functions; n++) {
			struct symbol *sym;

			if (!go_table__function(&table, n, &function))
				continue;
			/* Symbols are at their offsets in the file. */
			sym = symbol__new(function.start - phdr.p_vaddr + phdr.p_offset,
					  function.end - function.start, STB_GLOBAL, STT_FUNC,
					  function.name);
			if (!sym)
				break;
			dso__insert_symbol(dso, sym);
			nr++;
		}
		/* Those that C can call are in the dynamic symbol table too. */
		symbols__fixup_duplicate(dso__symbols(dso));
		break;
	}
	return nr;
}
