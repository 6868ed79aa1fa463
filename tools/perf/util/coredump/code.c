// SPDX-License-Identifier: GPL-2.0
/*
 * Find the code that a crashed process ran. A trace decoded over other code
 * gives wrong answers, so a file is used only if the core does not speak
 * against it. Code that only the core has, such as the vDSO or the output of a
 * JIT compiler, becomes an ELF file in the build ID cache.
 *
 * perf trusts the headers and tables of an ELF file, so none of those in the
 * cache come from the core as they are.
 */
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <internal/lib.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "coredump.h"
#include "file.h"
#include "util/blake2s.h"
#include "util/debug.h"
#include "util/map.h"
#include "util/path.h"
#include "util/symbol.h"
#include "util/util.h"

#define DELETED		" (deleted)"
#define MAX_ID_SIZE	20
#define FIRST_PAGE_SIZE	4096
/* Of a vDSO */
#define MAX_SYMBOLS	128
#define MAX_NAME_SIZE	64

/* The file that wrap_code() makes */
enum {
	SHDR_OFFSET	= 0x100,
	NOTE_OFFSET	= 0x300,
	SYMTAB_OFFSET	= 0x400,
	STRTAB_OFFSET	= 0x1000,
	TEXT_OFFSET	= 0x4000,
};

enum { STRTAB = 1, SYMTAB, NOTE, TEXT };

#define SECTION_NAMES	"\0.strtab\0.symtab\0.note.gnu.build-id\0.text"

struct symtab {
	GElf_Sym	symbols[MAX_SYMBOLS];
	size_t		count;
	char		names[sizeof(SECTION_NAMES) + MAX_SYMBOLS * MAX_NAME_SIZE];
	size_t		names_size;
};

enum verdict {
	FILE_SAME,
	FILE_UNCHECKED,
	FILE_CHANGED,
	FILE_MISSING,
};

/* The contents of an ELF file, which may be written without changing the file */
struct image {
	u8	*data;
	size_t	size;
};

static bool image__map_fd(struct image *image, int fd)
{
	struct stat st;

	if (fstat(fd, &st) || !st.st_size)
		return false;

	image->size = st.st_size;
	image->data = mmap(NULL, image->size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);

	return image->data != MAP_FAILED;
}

static bool image__map(struct image *image, const char *path)
{
	int fd = is_regular_file(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	bool mapped = fd >= 0 && image__map_fd(image, fd);

	if (fd >= 0)
		close(fd);

	return mapped;
}

static void image__unmap(struct image *image)
{
	munmap(image->data, image->size);
}

static void read_build_id(u8 *data, size_t size, struct build_id *bid)
{
	size_t id_size = 0;
	u8 *id = elf_image__find_build_id(data, size, &id_size);

	*bid = (struct build_id){};
	if (id)
		build_id__init(bid, id, min_t(size_t, id_size, MAX_ID_SIZE));
}

static void cache_link(char *path, const char *cache, const struct build_id *bid)
{
	char id[SBUILD_ID_SIZE];

	build_id__snprintf(bid, id, sizeof(id));
	scnprintf(path, PATH_MAX, "%s/.build-id/%.2s/%s", cache, id, id + 2);
}

static int link_in_cache(const char *target, const struct build_id *bid)
{
	char link[PATH_MAX], *slash;

	cache_link(link, buildid_dir, bid);
	slash = strrchr(link, '/');
	*slash = '\0';
	if (mkdir_p(link, 0755))
		return -errno;
	*slash = '/';

	return symlink(target, link) && errno != EEXIST ? -errno : 0;
}

/* The build ID becomes a hash of the contents, since they are like no other file's. */
static int cache_image(struct image *image, struct core_mapping *mapping)
{
	char id_text[SBUILD_ID_SIZE], path[PATH_MAX];
	u8 hash[MAX_ID_SIZE], *id;
	struct blake2s_ctx ctx;
	int fd, err = 0;
	size_t id_size;

	id = elf_image__find_build_id(image->data, image->size, &id_size);
	if (!id || !id_size)
		return -ENOEXEC;

	blake2s_init(&ctx, sizeof(hash));
	blake2s_update(&ctx, image->data, image->size);
	blake2s_final(&ctx, hash);
	memcpy(id, hash, min(id_size, sizeof(hash)));
	read_build_id(image->data, image->size, &mapping->bid);
	build_id__snprintf(&mapping->bid, id_text, sizeof(id_text));

	scnprintf(path, sizeof(path), "%s/[core]/%s", buildid_dir, id_text);
	if (mkdir_p(path, 0700))
		return -errno;
	strlcpy(path + strlen(path), "/elf", sizeof(path) - strlen(path));

	fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;
	if (writen(fd, image->data, image->size) < 0)
		err = -errno;
	close(fd);

	scnprintf(path, sizeof(path), "../../[core]/%s", id_text);

	return err ?: link_in_cache(path, &mapping->bid);
}

static void add_symbol(struct symtab *symtab, const GElf_Sym *sym, const char *name, u64 code_size)
{
	char *copy = symtab->names + symtab->names_size;

	if (GELF_ST_TYPE(sym->st_info) != STT_FUNC || sym->st_value >= code_size ||
	    sym->st_size > code_size - sym->st_value || !name || !name[0] ||
	    strnlen(name, MAX_NAME_SIZE) == MAX_NAME_SIZE)
		return;

	symtab->symbols[symtab->count++] = (GElf_Sym){
		.st_name	= symtab->names_size,
		.st_info	= sym->st_info,
		.st_shndx	= TEXT,
		.st_value	= TEXT_OFFSET + sym->st_value,
		.st_size	= sym->st_size,
	};
	symtab->names_size += strlcpy(copy, name, MAX_NAME_SIZE) + 1;
	make_printable(copy);
}

/* The vDSO is a whole ELF file, linked at address 0. libelf checks each offset in it. */
static void add_vdso_symbols(struct symtab *symtab, const struct core_segment *vdso)
{
	Elf *elf = elf_memory((char *)vdso->data, vdso->data_size);
	Elf_Scn *scn = NULL;
	GElf_Shdr shdr;
	GElf_Sym sym;

	while (elf_kind(elf) == ELF_K_ELF && (scn = elf_nextscn(elf, scn))) {
		Elf_Data *data;

		if (!gelf_getshdr(scn, &shdr) || shdr.sh_type != SHT_DYNSYM)
			continue;

		data = elf_getdata(scn, NULL);
		for (int i = 0; symtab->count < MAX_SYMBOLS && gelf_getsym(data, i, &sym); i++)
			add_symbol(symtab, &sym, elf_strptr(elf, shdr.sh_link, sym.st_name),
				   vdso->data_size);
		break;
	}
	elf_end(elf);
}

static bool add_section(Elf *elf, GElf_Shdr shdr, const void *contents)
{
	Elf_Scn *scn = elf_newscn(elf);
	Elf_Data *data = scn ? elf_newdata(scn) : NULL;

	if (!data)
		return false;

	data->d_buf = (void *)contents;
	data->d_size = shdr.sh_size;
	data->d_align = 1;
	data->d_type = shdr.sh_type == SHT_SYMTAB ? ELF_T_SYM : ELF_T_BYTE;

	return gelf_update_shdr(scn, &shdr);
}

/* perf learns from an ELF file whether code is 64-bit, but only if it has a symbol table. */
static bool wrap_code(Elf *elf, const struct core_file *core, const struct core_segment *segment,
		      struct symtab *symtab)
{
	static const struct {
		Elf64_Nhdr	header;
		char		name[4];
		u8		id[MAX_ID_SIZE];
	} note = { { sizeof(note.name), sizeof(note.id), NT_GNU_BUILD_ID }, "GNU", {} };
	const size_t symbol_size = core->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
	Elf64_Sym symbols[MAX_SYMBOLS];
	const struct {
		GElf_Shdr	shdr;
		const void	*contents;
	} sections[] = {
		{ { .sh_name = 1, .sh_type = SHT_STRTAB, .sh_offset = STRTAB_OFFSET,
		    .sh_size = symtab->names_size }, symtab->names },
		{ { .sh_name = 9, .sh_type = SHT_SYMTAB, .sh_offset = SYMTAB_OFFSET,
		    .sh_size = symtab->count * symbol_size, .sh_entsize = symbol_size,
		    .sh_link = STRTAB, .sh_info = 1 }, symbols },
		{ { .sh_name = 17, .sh_type = SHT_NOTE, .sh_offset = NOTE_OFFSET,
		    .sh_size = sizeof(note) }, &note },
		{ { .sh_name = 36, .sh_type = SHT_PROGBITS, .sh_offset = TEXT_OFFSET,
		    .sh_size = segment->data_size, .sh_addr = TEXT_OFFSET,
		    .sh_flags = SHF_ALLOC | SHF_EXECINSTR }, segment->data },
	};
	GElf_Phdr phdr = { .p_type = PT_NOTE, .p_offset = NOTE_OFFSET, .p_filesz = sizeof(note) };
	GElf_Phdr text = {
		.p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_offset = TEXT_OFFSET,
		.p_vaddr = TEXT_OFFSET, .p_filesz = segment->data_size,
		.p_memsz = segment->data_size,
	};
	GElf_Ehdr ehdr;

	if (!gelf_newehdr(elf, core->is_64_bit ? ELFCLASS64 : ELFCLASS32) ||
	    !gelf_newphdr(elf, 2) || !gelf_update_phdr(elf, 0, &phdr) ||
	    !gelf_update_phdr(elf, 1, &text) || !gelf_getehdr(elf, &ehdr))
		return false;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		GElf_Shdr shdr = sections[i].shdr;

		shdr.sh_addralign = 4;
		if (!add_section(elf, shdr, sections[i].contents))
			return false;
	}

	for (size_t i = 0; i < symtab->count; i++) {
		if (!gelf_update_sym(elf_getdata(elf_getscn(elf, SYMTAB), NULL), i,
				     &symtab->symbols[i]))
			return false;
	}

	ehdr.e_ident[EI_DATA] = ELFDATA2LSB;
	ehdr.e_version = EV_CURRENT;
	ehdr.e_type = ET_DYN;
	ehdr.e_machine = core->machine;
	ehdr.e_phoff = 0x40;
	ehdr.e_shoff = SHDR_OFFSET;
	ehdr.e_shstrndx = STRTAB;
	elf_flagelf(elf, ELF_C_SET, ELF_F_LAYOUT);

	return gelf_update_ehdr(elf, &ehdr) && elf_update(elf, ELF_C_WRITE) >= 0;
}

static int cache_bare_code(const struct core_file *core, const struct core_segment *segment,
			   struct core_mapping *mapping)
{
	struct symtab symtab = {
		.count = 1, .names = SECTION_NAMES, .names_size = sizeof(SECTION_NAMES),
	};
	FILE *file = tmpfile();
	int err = -ENOEXEC;
	struct image image;
	Elf *elf;

	if (!file)
		return -errno;

	if (segment->start == core->vdso)
		add_vdso_symbols(&symtab, segment);

	elf = elf_begin(fileno(file), ELF_C_WRITE, NULL);
	if (elf && wrap_code(elf, core, segment, &symtab) && image__map_fd(&image, fileno(file))) {
		mapping->pgoff = TEXT_OFFSET;
		err = cache_image(&image, mapping);
		image__unmap(&image);
	}
	elf_end(elf);
	fclose(file);

	return err;
}

/* The kernel dumps the first page of each ELF file, unless coredump_filter forbids it. */
static const struct core_segment *find_first_page(const struct core_file *core,
						  const struct core_segment *segment)
{
	for (size_t i = segment - core->segments + 1; i--;) {
		const struct core_segment *other = &core->segments[i];

		if (other->path && !other->pgoff && other->data_size &&
		    !strcmp(other->path, segment->path))
			return other;
	}

	return NULL;
}

/* Unless it has changed or is missing, @path is left mapped as @image. */
static enum verdict check_file(const char *path, const struct core_segment *first,
			       const struct build_id *bid, struct image *image)
{
	struct build_id found;
	size_t compared;
	bool changed;

	if (!image__map(image, path))
		return FILE_MISSING;

	compared = min_t(size_t, image->size, FIRST_PAGE_SIZE);
	read_build_id(image->data, image->size, &found);
	if (bid->size)
		changed = found.size != bid->size || memcmp(found.data, bid->data, bid->size);
	else
		changed = first && memcmp(first->data, image->data,
					  min(first->data_size, compared));
	if (!changed)
		return bid->size ? FILE_SAME : FILE_UNCHECKED;

	image__unmap(image);

	return FILE_CHANGED;
}

static enum verdict find_file(const struct core_code *code, const struct core_file *core,
			      const struct core_segment *segment, struct core_mapping *mapping,
			      struct image *image)
{
	const struct core_segment *first = find_first_page(core, segment);
	char link[PATH_MAX], path[PATH_MAX];
	enum verdict verdict;

	if (first)
		read_build_id(first->data, first->data_size, &mapping->bid);

	symbol__join_symfs(path, mapping->name);
	verdict = check_file(path, first, &mapping->bid, image);
	if (!mapping->bid.size)
		return verdict;

	cache_link(link, code->cache, &mapping->bid);
	if (code->scratch && realpath(link, path))
		link_in_cache(path, &mapping->bid);

	path__join(path, sizeof(path), link, "elf");
	if (verdict != FILE_SAME && check_file(path, first, &mapping->bid, image) == FILE_SAME)
		return FILE_SAME;

	return verdict;
}

static void warn_about_file(const struct core_file *core, const struct core_mapping *mapping,
			    enum verdict verdict, bool in_core)
{
	char id[SBUILD_ID_SIZE] = "", name[PATH_MAX];

	/* Code in a file of its own making is a JIT compiler's, and never was a binary. */
	if (verdict == FILE_SAME || (in_core && !mapping->bid.size))
		return;

	symbol__join_symfs(name, mapping->name);
	make_printable(name);
	build_id__snprintf(&mapping->bid, id, sizeof(id));

	if (verdict != FILE_UNCHECKED)
		pr_warning("%s %s; its code %s. Use --symfs for the original%s%s.\n", name,
			   verdict == FILE_MISSING ? "cannot be read" :
						     "has changed since the crash",
			   in_core ? "has no symbols" : "is left out",
			   id[0] ? ", with build ID " : "", id);
	else if (!core->truncated)
		pr_warning("The core has no build ID for %s; assuming that it has not changed.\n",
			   name);
}

static int rename_mapping(struct core_mapping *mapping, const char *suffix)
{
	char *name;

	if (asprintf(&name, "%s%s", mapping->name, suffix) < 0)
		return -ENOMEM;
	free(mapping->name);
	mapping->name = name;

	return 0;
}

/* Whether the core has other contents than the file for any of these bytes of it */
static bool differs(const struct image *image, const struct core_segment *segment, u64 offset,
		    u64 size)
{
	u64 start = max(offset, segment->pgoff);

	if (start >= image->size || start - offset >= size ||
	    start - segment->pgoff >= segment->data_size)
		return false;

	size = min_t(u64, size - (start - offset), image->size - start);
	size = min_t(u64, size, segment->data_size - (start - segment->pgoff));

	return memcmp(image->data + start, segment->data + (start - segment->pgoff), size);
}

/* Whether the core agrees with all of an ELF file but for its code and data */
static bool same_structure(const struct image *image, const struct core_segment *segment)
{
	Elf *elf = elf_memory((char *)image->data, image->size);
	Elf_Scn *scn = NULL;
	GElf_Ehdr ehdr;
	GElf_Shdr shdr;
	bool same;

	same = gelf_getehdr(elf, &ehdr) && ehdr.e_shnum &&
	       !differs(image, segment, 0, ehdr.e_ehsize) &&
	       !differs(image, segment, ehdr.e_phoff, (u64)ehdr.e_phnum * ehdr.e_phentsize) &&
	       !differs(image, segment, ehdr.e_shoff, (u64)ehdr.e_shnum * ehdr.e_shentsize);

	while (same && (scn = elf_nextscn(elf, scn))) {
		same = gelf_getshdr(scn, &shdr) &&
		       (shdr.sh_type == SHT_NOBITS ||
			shdr.sh_flags & (SHF_EXECINSTR | SHF_WRITE) ||
			(shdr.sh_type == SHT_PROGBITS && shdr.sh_flags & SHF_ALLOC) ||
			!differs(image, segment, shdr.sh_offset, shdr.sh_size));
	}
	elf_end(elf);

	return same;
}

/* Breakpoints and relocations make code differ from its file, whose symbols still hold. */
static int cache_if_modified(const struct core_file *core, const struct core_segment *segment,
			     struct core_mapping *mapping, struct image *image)
{
	if (!differs(image, segment, 0, image->size))
		return 0;

	if (same_structure(image, segment)) {
		memcpy(image->data + segment->pgoff, segment->data,
		       min_t(u64, segment->data_size, image->size - segment->pgoff));
		if (cache_image(image, mapping) == 0)
			return rename_mapping(mapping, " (modified)");
	}

	return cache_bare_code(core, segment, mapping) ?: rename_mapping(mapping, " (modified)");
}

static int add_file(struct core_code *code, const struct core_file *core,
		    const struct core_segment *segment, struct core_mapping *mapping, bool warn)
{
	bool in_core = segment->data_size == segment->size;
	size_t len = strlen(segment->path);
	enum verdict verdict;
	struct image image;
	int err = 0;

	/* An upgrade may have put the same file back. */
	if (len > strlen(DELETED) && !strcmp(segment->path + len - strlen(DELETED), DELETED))
		len -= strlen(DELETED);
	if (asprintf(&mapping->name, "%s%.*s", core->root, min_t(int, len, PATH_MAX - 64),
		     segment->path) < 0) {
		mapping->name = NULL;
		return -ENOMEM;
	}

	verdict = find_file(code, core, segment, mapping, &image);
	if (warn)
		warn_about_file(core, mapping, verdict, in_core);

	if (verdict == FILE_SAME || verdict == FILE_UNCHECKED) {
		if (in_core)
			err = cache_if_modified(core, segment, mapping, &image);
		image__unmap(&image);
		return err;
	}

	if (in_core)
		err = cache_bare_code(core, segment, mapping);

	/* perf would read code from a file of this name whatever its build ID. */
	return err ?: verdict == FILE_CHANGED || in_core ? rename_mapping(mapping, " (old)") : 0;
}

/* The names must not be those that make perf look at the running system. */
static int add_memory(const struct core_file *core, const struct core_segment *segment,
		      struct core_mapping *mapping)
{
	mapping->name = strdup(segment->start == core->vdso ? "[core-vdso]" : "[core-anon]");
	if (!mapping->name)
		return -ENOMEM;

	mapping->size = segment->data_size;

	return cache_bare_code(core, segment, mapping);
}

/*
 * Shared anonymous memory has a path, but one that perf does not read code from.
 * A name that is no path, such as "[vdso]", may mean something else to perf.
 */
static bool has_file(const struct core_segment *segment)
{
	return segment->path && segment->path[0] == '/' && !is_anon_memory(segment->path) &&
	       !is_no_dso_memory(segment->path);
}

static int use_scratch(struct core_code *code)
{
	if (asprintf(&code->scratch, "%s/perf-coredump-XXXXXX", getenv("TMPDIR") ?: "/tmp") < 0) {
		code->scratch = NULL;
		return -ENOMEM;
	}

	if (!mkdtemp(code->scratch)) {
		pr_err("Cannot create %s: %m.\n", code->scratch);
		free(code->scratch);
		code->scratch = NULL;
		return -EIO;
	}
	set_buildid_dir(code->scratch);

	return 0;
}

/*
 * With @keep, code from the core goes into the user's build ID cache. Otherwise
 * it lasts until core_code__exit(), which is to be called even after a failure.
 */
int core_code__init(struct core_code *code, const struct core_file *core, bool keep)
{
	const char *last_path = "";
	bool warned = false;
	int err;

	*code = (struct core_code){
		.mappings	= calloc(core->nr_segments, sizeof(*code->mappings)),
		.cache		= strdup(buildid_dir),
	};
	if (!code->mappings || !code->cache)
		return -ENOMEM;

	err = keep ? 0 : use_scratch(code);
	if (err)
		return err;
	elf_version(EV_CURRENT);

	for (size_t i = 0; i < core->nr_segments; i++) {
		const struct core_segment *segment = &core->segments[i];
		struct core_mapping *mapping = &code->mappings[code->nr_mappings];

		if (!segment->exec || (!has_file(segment) && !segment->data_size))
			continue;

		code->nr_mappings++;
		mapping->start = segment->start;
		mapping->size = segment->size;
		mapping->pgoff = segment->pgoff;
		if (has_file(segment)) {
			err = add_file(code, core, segment, mapping,
				       strcmp(segment->path, last_path));
			last_path = segment->path;
		} else {
			err = add_memory(core, segment, mapping);
		}
		if (!err)
			continue;

		if (!warned)
			pr_warning("Cannot write to %s (%s); code that only the core has is left out.\n",
				   buildid_dir, strerror(-err));
		warned = true;
		free(mapping->name);
		*mapping = (struct core_mapping){};
		code->nr_mappings--;
	}

	return 0;
}

void core_code__exit(struct core_code *code)
{
	if (code->scratch) {
		rm_rf(code->scratch);
		set_buildid_dir(code->cache);
	}

	for (size_t i = 0; i < code->nr_mappings; i++)
		free(code->mappings[i].name);
	free(code->mappings);
	free(code->scratch);
	free(code->cache);
}
