// SPDX-License-Identifier: GPL-2.0
/* Read an ELF file as the loader does, from its program headers alone. */
#include "symbol-segments.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>

#include "dso.h"
#include "symbol.h"

/* The values of the dynamic section's tags of these names, or 0. */
struct dynamic {
	u64 symtab, strtab, strsz, hash, gnu_hash;
};

/* Return: the size of the id that was copied to @bf and padded with zeros, or -1. */
int elf__read_segment_build_id(Elf *elf, void *bf, size_t size)
{
	GElf_Phdr phdr;

	for (int i = 0; gelf_getphdr(elf, i, &phdr); i++) {
		size_t next = 0, name, desc;
		Elf_Data *notes;
		GElf_Nhdr note;

		if (phdr.p_type != PT_NOTE)
			continue;

		notes = elf_getdata_rawchunk(elf, phdr.p_offset, phdr.p_filesz, ELF_T_NHDR);
		while (notes && (next = gelf_getnote(notes, next, &note, &name, &desc))) {
			if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof("GNU") ||
			    memcmp(notes->d_buf + name, "GNU", sizeof("GNU")))
				continue;

			memset(bf, 0, size);
			size = min_t(size_t, size, note.n_descsz);
			memcpy(bf, notes->d_buf + desc, size);
			return size;
		}
	}
	return -1;
}

static bool find_load(Elf *elf, u64 vaddr, GElf_Phdr *phdr)
{
	for (int i = 0; gelf_getphdr(elf, i, phdr); i++) {
		if (phdr->p_type == PT_LOAD && vaddr - phdr->p_vaddr < phdr->p_memsz)
			return true;
	}
	return false;
}

/* Up to @nr items at @vaddr: as many as its segment has in the file. */
static Elf_Data *read_at(Elf *elf, u64 vaddr, u64 nr, Elf_Type type)
{
	size_t item = gelf_fsize(elf, type, 1, EV_CURRENT);
	GElf_Phdr phdr;
	u64 into;

	if (!vaddr || !item || !find_load(elf, vaddr, &phdr))
		return NULL;

	into = vaddr - phdr.p_vaddr;
	if (into >= phdr.p_filesz)
		return NULL;
	nr = min_t(u64, nr, (phdr.p_filesz - into) / item);
	return elf_getdata_rawchunk(elf, phdr.p_offset + into, nr * item, type);
}

static void read_dynamic(Elf *elf, const GElf_Phdr *phdr, struct dynamic *dynamic)
{
	Elf_Data *tags = elf_getdata_rawchunk(elf, phdr->p_offset, phdr->p_filesz, ELF_T_DYN);
	GElf_Dyn dyn;

	for (int i = 0; gelf_getdyn(tags, i, &dyn) && dyn.d_tag != DT_NULL; i++) {
		if (dyn.d_tag == DT_SYMTAB)
			dynamic->symtab = dyn.d_un.d_ptr;
		else if (dyn.d_tag == DT_STRTAB)
			dynamic->strtab = dyn.d_un.d_ptr;
		else if (dyn.d_tag == DT_STRSZ)
			dynamic->strsz = dyn.d_un.d_val;
		else if (dyn.d_tag == DT_HASH)
			dynamic->hash = dyn.d_un.d_ptr;
		else if (dyn.d_tag == DT_GNU_HASH)
			dynamic->gnu_hash = dyn.d_un.d_ptr;
	}
}

/*
 * A GNU hash table has four words, a Bloom filter, the first symbol of each
 * bucket, and a word for each hashed symbol, which is odd if it ends a bucket.
 */
static u64 count_gnu_hashed(Elf *elf, const Elf_Data *table)
{
	u64 nr_words = table->d_size / sizeof(u32), buckets, chains, last = 0;
	const u32 *words = table->d_buf;
	u32 first_hashed;

	if (nr_words < 4)
		return 0;

	first_hashed = words[1];
	buckets = 4 + (u64)words[2] * (gelf_getclass(elf) == ELFCLASS64 ? 2 : 1);
	chains = buckets + words[0];
	for (u64 i = buckets; i < chains && i < nr_words; i++)
		last = max_t(u64, last, words[i]);
	if (last < first_hashed)
		return first_hashed;

	for (u64 i = chains + last - first_hashed; i < nr_words; i++, last++) {
		if (words[i] & 1)
			return last + 1;
	}
	return 0;
}

/* No tag gives the number of symbols, but a hash table covers them all. */
static u64 count_symbols(Elf *elf, const struct dynamic *dynamic)
{
	Elf_Data *table = read_at(elf, dynamic->gnu_hash, UINT32_MAX, ELF_T_WORD);

	if (table)
		return count_gnu_hashed(elf, table);

	/* nbucket, then nchain. */
	table = read_at(elf, dynamic->hash, 2, ELF_T_WORD);
	return table && table->d_size == 2 * sizeof(u32) ? ((u32 *)table->d_buf)[1] : 0;
}

static bool add_symbol(struct dso *dso, Elf *elf, const GElf_Sym *sym, const Elf_Data *names)
{
	const char *name = names->d_buf + sym->st_name;
	int type = GELF_ST_TYPE(sym->st_info);
	u64 vaddr = sym->st_value;
	struct symbol *symbol;
	char *demangled;
	GElf_Ehdr ehdr;
	GElf_Phdr phdr;

	if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_OBJECT) ||
	    sym->st_shndx == SHN_UNDEF || sym->st_shndx == SHN_ABS ||
	    sym->st_name >= names->d_size || !memchr(name, 0, names->d_size - sym->st_name) ||
	    !find_load(elf, vaddr, &phdr))
		return false;

	/* An odd address marks Thumb code. */
	if (type == STT_FUNC && gelf_getehdr(elf, &ehdr) && ehdr.e_machine == EM_ARM)
		vaddr &= ~1ULL;

	demangled = dso__demangle_sym(dso, /*kmodule=*/0, name);
	symbol = symbol__new(vaddr - phdr.p_vaddr + phdr.p_offset, sym->st_size,
			     GELF_ST_BIND(sym->st_info), type, demangled ?: name);
	free(demangled);
	if (symbol)
		__symbols__insert(dso__symbols(dso), symbol);
	return symbol;
}

/* Add the symbols that PT_DYNAMIC leads to. Return: how many there were. */
int dso__load_segment_symbols(struct dso *dso, Elf *elf)
{
	struct dynamic dynamic = {};
	Elf_Data *syms, *names;
	GElf_Phdr phdr;
	GElf_Sym sym;
	int nr = 0;

	for (int i = 0; gelf_getphdr(elf, i, &phdr); i++) {
		if (phdr.p_type == PT_DYNAMIC)
			read_dynamic(elf, &phdr, &dynamic);
		if (phdr.p_type == PT_LOAD && phdr.p_flags & PF_X) {
			dso__set_text_offset(dso, phdr.p_vaddr - phdr.p_offset);
			dso__set_text_end(dso, phdr.p_offset + phdr.p_filesz);
		}
	}
	dso__set_adjust_symbols(dso, true);

	syms = read_at(elf, dynamic.symtab, count_symbols(elf, &dynamic), ELF_T_SYM);
	names = read_at(elf, dynamic.strtab, dynamic.strsz, ELF_T_BYTE);
	for (int i = 0; names && gelf_getsym(syms, i, &sym); i++)
		nr += add_symbol(dso, elf, &sym, names);

	symbols__fixup_end(dso__symbols(dso), /*is_kallsyms=*/false);
	symbols__fixup_duplicate(dso__symbols(dso));
	return nr;
}
