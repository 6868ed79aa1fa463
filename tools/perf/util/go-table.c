// SPDX-License-Identifier: GPL-2.0
/*
 * Read a Go program's "pclntab". The runtime needs it, so it survives stripping.
 * It has each function's name, and the size of its frame at each instruction.
 *
 * This is the layout of Go 1.18 and later, as pcHeader, moduledata and _func in
 * the runtime's symtab.go and runtime2.go define it, in the host's byte order.
 */
#include "go-table.h"

#include <string.h>
#include <linux/kernel.h>

#include "symbol.h"

#define MAGIC_1_18	0xfffffff0
#define MAGIC_1_20	0xfffffff1

/* The header has the magic, two zeros, two sizes, and then these words. */
#define HEADER_BYTES	8
#define QUANTUM_BYTE	6
#define WORD_SIZE_BYTE	7
enum { NR_FUNCTIONS, NR_FILES, TEXT, NAMES, UNITS, FILES, VALUES, FUNCTIONS, HEADER_WORDS };

/* The word of moduledata that has the text's address, which Go 1.26 has nowhere else. */
#define MODULE_TEXT	22

/* Offsets in a function's entry. Go 1.20 put four more bytes before the flags. */
enum { FUNC_NAME = 4, FUNC_SP_VALUES = 16, FUNC_FLAGS = 37, FUNC_SIZE = 44 };

static u64 word_at(const u8 *bytes, size_t size)
{
	u64 word;
	u32 half;

	memcpy(size == sizeof(word) ? (void *)&word : &half, bytes, size);
	return size == sizeof(word) ? word : half;
}

static u32 u32_at(const struct go_table *table, u64 offset)
{
	return word_at(table->bytes + offset, sizeof(u32));
}

/* A pointer at @vaddr. Some linkers leave it zero, and its value to a relocation. */
static u64 pointer_at(Elf *elf, const u8 *bytes, size_t size, u64 vaddr)
{
	u64 pointer = word_at(bytes, size);
	Elf_Scn *section = NULL;
	GElf_Shdr shdr;
	GElf_Rela rela;

	while (!pointer && (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &shdr)) {
		Elf_Data *data = shdr.sh_type == SHT_RELA ? elf_getdata(section, NULL) : NULL;

		for (int i = 0; gelf_getrela(data, i, &rela); i++) {
			if (rela.r_offset == vaddr)
				return rela.r_addend;
		}
	}
	return pointer;
}

static Elf_Data *section_data(Elf *elf, const char *name, GElf_Shdr *shdr)
{
	GElf_Ehdr ehdr;
	Elf_Data *data;

	if (!gelf_getehdr(elf, &ehdr))
		return NULL;
	data = elf_rawdata(elf_section_by_name(elf, &ehdr, shdr, name, NULL), NULL);
	return data && data->d_buf ? data : NULL;
}

static bool read_header(struct go_table *table, Elf *elf, const u8 *bytes, size_t size, u64 vaddr)
{
	size_t word = gelf_getclass(elf) == ELFCLASS64 ? 8 : 4;
	u64 header[HEADER_WORDS];
	Elf_Data *module;
	GElf_Shdr shdr;

	if (size < HEADER_BYTES + HEADER_WORDS * word + FUNC_SIZE ||
	    (word_at(bytes, sizeof(u32)) | 1) != MAGIC_1_20 || bytes[4] || bytes[5] ||
	    bytes[WORD_SIZE_BYTE] != word)
		return false;

	for (int i = 0; i < HEADER_WORDS; i++)
		header[i] = word_at(bytes + HEADER_BYTES + i * word, word);
	/* The list has two offsets for each function, and then the end of the last. */
	if (header[NAMES] >= size || header[VALUES] >= size || header[FUNCTIONS] >= size ||
	    header[NR_FUNCTIONS] >= min_t(u64, (size - header[FUNCTIONS] + 4) / 8, UINT32_MAX))
		return false;

	module = section_data(elf, ".go.module", &shdr);
	if (module && module->d_size > (MODULE_TEXT + 1) * word)
		table->text = pointer_at(elf, module->d_buf + MODULE_TEXT * word, word,
					 shdr.sh_addr + MODULE_TEXT * word);
	else
		table->text = pointer_at(elf, bytes + HEADER_BYTES + TEXT * word, word,
					 vaddr + HEADER_BYTES + TEXT * word);
	table->bytes = bytes;
	table->size = size;
	table->nr_functions = table->text ? header[NR_FUNCTIONS] : 0;
	table->names = header[NAMES];
	table->values = header[VALUES];
	table->functions = header[FUNCTIONS];
	return true;
}

/* Is this a Go program itself, and not its debug file? */
bool elf__is_go(Elf *elf)
{
	GElf_Shdr shdr;

	return section_data(elf, ".go.buildinfo", &shdr);
}

void go_table__init(struct go_table *table, Elf *elf)
{
	/* In a PIE or a library, a linker may have merged the table into the last of these. */
	static const char * const names[] = {
		".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro",
	};
	GElf_Shdr shdr;

	memset(table, 0, sizeof(*table));
	if (!elf__is_go(elf))
		return;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		Elf_Data *data = section_data(elf, names[i], &shdr);

		for (size_t at = 0; data && at < data->d_size; at += sizeof(u32)) {
			if (read_header(table, elf, data->d_buf + at, data->d_size - at,
					shdr.sh_addr + at))
				return;
		}
	}
}

static u64 start_of(const struct go_table *table, u32 index)
{
	return table->text + u32_at(table, table->functions + 8ULL * index);
}

/* Describe the function at @index, less than nr_functions. Return: false if it is damaged. */
bool go_table__function(const struct go_table *table, u32 index, struct go_function *function)
{
	u64 entry = table->functions + u32_at(table, table->functions + 8ULL * index + 4), name;

	if (entry > table->size - FUNC_SIZE)
		return false;

	name = table->names + u32_at(table, entry + FUNC_NAME);
	if (name >= table->size || !memchr(table->bytes + name, 0, table->size - name))
		return false;

	function->name = (const char *)table->bytes + name;
	function->start = start_of(table, index);
	function->end = start_of(table, index + 1);
	function->sp_values = u32_at(table, entry + FUNC_SP_VALUES);
	function->flags = table->bytes[entry + FUNC_FLAGS + 4 * (u32_at(table, 0) - MAGIC_1_18)];
	return function->start < function->end;
}

bool go_table__find(const struct go_table *table, u64 vaddr, struct go_function *function)
{
	u32 next = 0, high = table->nr_functions;

	while (next < high) {
		u32 mid = next + (high - next) / 2;

		if (start_of(table, mid) <= vaddr)
			next = mid + 1;
		else
			high = mid;
	}
	return next && go_table__function(table, next - 1, function) && vaddr < function->end;
}

/* A number of seven bits a byte, low bits first. Return: 0 if the table ends in it. */
static u32 read_varint(const struct go_table *table, u64 *offset)
{
	u32 val = 0;

	for (int shift = 0; shift < 32 && *offset < table->size; shift += 7) {
		u8 byte = table->bytes[(*offset)++];

		val |= (u32)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return val;
	}
	return 0;
}

/*
 * How far the stack pointer at @vaddr is below that at the function's entry; negative
 * if the table does not say. It is a list of changes, each with the length of code
 * that it holds for. Only the first change can be zero.
 */
s64 go_table__frame_size(const struct go_table *table, const struct go_function *function,
			 u64 vaddr)
{
	u64 offset = table->values + function->sp_values, pc = function->start;
	s64 size = -1;

	while (function->sp_values) {
		u32 change = read_varint(table, &offset), length = read_varint(table, &offset);

		if (!length || (!change && pc != function->start))
			break;

		size += change & 1 ? -(s64)(change >> 1) - 1 : change >> 1;
		pc += (u64)length * table->bytes[QUANTUM_BYTE];
		if (vaddr < pc)
			return size;
	}
	return -1;
}
