// SPDX-License-Identifier: GPL-2.0
/* Find a DSO's ELF file, and the code and call frame information in it. */
#include "binary.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/stat.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/zalloc.h>

#include "fde-table.h"
#include "rules.h"
#include "util/build-id.h"
#include "util/debug.h"
#include "util/dso.h"
#include "util/dso-fetch.h"
#include "util/go-table.h"
#include "util/namespaces.h"
#include "util/path.h"
#include "util/symbol.h"

static const char * const plt_names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

struct unwind_binary {
	const struct unwind_arch *arch;
	Elf		*elf;
	struct stat	stat;
	const u8	*image;
	size_t		size;
	u64		entry;
	Dwarf_CFI	*eh_frame;
	struct fde_table fdes;
	GElf_Shdr	plts[ARRAY_SIZE(plt_names)];
	struct unwind_flow *flow;
	struct go_table	go;
	/* The rest is sought when .eh_frame first lacks an address. */
	bool		debug_sought;
	Elf		*debug_elf;
	Dwarf		*dwarf;
	Dwarf_CFI	*debug_frame;
};

static bool find_section(Elf *elf, const char *name, GElf_Shdr *shdr)
{
	GElf_Ehdr ehdr;

	if (gelf_getehdr(elf, &ehdr) && elf_section_by_name(elf, &ehdr, shdr, name, NULL) &&
	    shdr->sh_type != SHT_NOBITS)
		return true;

	memset(shdr, 0, sizeof(*shdr));
	return false;
}

static bool has_build_id(Elf *elf, const struct dso *dso)
{
	struct build_id bid;
	const void *bits;
	ssize_t size;

	if (!dso__has_build_id(dso))
		return true;

	size = dwelf_elf_gnu_build_id(elf, &bits);
	if (size <= 0)
		return false;
	build_id__init(&bid, bits, min_t(size_t, size, BUILD_ID_SIZE));
	return dso__build_id_equal(dso, &bid);
}

/* The build id cache is perf's own. Other files are where the task saw them. */
static int open_file(struct dso *dso, enum dso_binary_type type)
{
	bool ours = type == DSO_BINARY_TYPE__BUILD_ID_CACHE ||
		    type == DSO_BINARY_TYPE__BUILD_ID_CACHE_DEBUGINFO;
	char path[PATH_MAX], *chrooted = NULL;
	struct nscookie cookie;
	int fd = -1;

	mutex_lock(dso__lock(dso));
	nsinfo__mountns_enter(ours ? NULL : dso__nsinfo(dso), &cookie);
	if (!dso__read_binary_type_filename(dso, type, "", path, sizeof(path))) {
		if (!ours && dso__nsinfo(dso) && access(path, F_OK))
			chrooted = dso__filename_with_chroot(dso, path);
		/* Opening a device, such as /dev/dri/renderD128, could hang. */
		if (is_regular_file(chrooted ?: path))
			fd = open(chrooted ?: path, O_RDONLY | O_CLOEXEC);
		free(chrooted);
	}
	nsinfo__mountns_exit(&cookie);
	mutex_unlock(dso__lock(dso));
	return fd;
}

static enum callchain_cut open_elf(struct dso *dso, enum dso_binary_type type, u16 e_machine,
				   Elf **result, struct stat *st)
{
	enum callchain_cut cut = CUT_NONE;
	int fd = open_file(dso, type);
	GElf_Ehdr ehdr;
	Elf *elf;

	if (fd < 0)
		return CUT_BINARY_MISSING;

	/* There can be more DSOs than file descriptors, so keep only the mapping. */
	elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	if (fstat(fd, st) || !gelf_getehdr(elf, &ehdr) || elf_cntl(elf, ELF_C_FDREAD))
		cut = CUT_BINARY_CORRUPT;
	else if (ehdr.e_machine != e_machine || !has_build_id(elf, dso))
		cut = CUT_BINARY_CHANGED;
	close(fd);

	if (cut)
		elf_end(elf);
	else
		*result = elf;
	return cut;
}

/* Are all the segments in the file? */
static bool is_whole(Elf *elf)
{
	size_t size, nr;
	GElf_Phdr phdr;

	if (!elf_rawfile(elf, &size) || elf_getphdrnum(elf, &nr) || !nr)
		return false;

	for (size_t i = 0; i < nr; i++) {
		if (!gelf_getphdr(elf, i, &phdr))
			return false;
		if (phdr.p_type == PT_LOAD && phdr.p_filesz &&
		    (phdr.p_offset > size || phdr.p_filesz > size - phdr.p_offset))
			return false;
	}
	return true;
}

/* Return: the file if it will do. Otherwise @worst has the first fault besides absence. */
static Elf *try_code(struct dso *dso, enum dso_binary_type type, u16 e_machine, struct stat *st,
		     enum callchain_cut *worst)
{
	Elf *elf = NULL;
	enum callchain_cut cut = open_elf(dso, type, e_machine, &elf, st);

	if (!cut && is_whole(elf))
		return elf;

	elf_end(elf);
	if (*worst == CUT_BINARY_MISSING)
		*worst = cut ?: CUT_BINARY_CORRUPT;
	return NULL;
}

static Elf *find_code(struct dso *dso, u16 e_machine, struct stat *st, enum callchain_cut *worst)
{
	Elf *elf = NULL;

	/* Without a build id, there is no telling that the file at the path is another. */
	if (!dso__stand_in(dso, /*is_debug=*/false))
		elf = try_code(dso, DSO_BINARY_TYPE__SYSTEM_PATH_DSO, e_machine, st, worst);
	if (!elf)
		elf = try_code(dso, DSO_BINARY_TYPE__BUILD_ID_CACHE, e_machine, st, worst);
	if (elf)
		return elf;

	mutex_lock(dso__lock(dso));
	dso__fetch(dso, /*is_debug=*/false);
	mutex_unlock(dso__lock(dso));
	return try_code(dso, DSO_BINARY_TYPE__BUILD_ID_CACHE, e_machine, st, worst);
}

/* Does the file need others, and name no dynamic linker? Then nothing starts at its entry point. */
static bool is_library(Elf *elf)
{
	Elf_Data *dynamic = NULL;
	GElf_Phdr phdr;
	GElf_Dyn dyn;

	for (int i = 0; gelf_getphdr(elf, i, &phdr); i++) {
		if (phdr.p_type == PT_INTERP)
			return false;
		if (phdr.p_type == PT_DYNAMIC)
			dynamic = elf_getdata_rawchunk(elf, phdr.p_offset, phdr.p_filesz,
						       ELF_T_DYN);
	}
	for (int i = 0; gelf_getdyn(dynamic, i, &dyn) && dyn.d_tag != DT_NULL; i++) {
		if (dyn.d_tag == DT_NEEDED)
			return true;
	}
	return false;
}

/**
 * unwind_binary__open - open the file that a DSO was when it was recorded
 * @dso: the DSO
 * @arch: the architecture of the task that mapped it
 * @result: the file
 *
 * Return: CUT_NONE, or what is wrong with the best file that was found.
 */
enum callchain_cut unwind_binary__open(struct dso *dso, const struct unwind_arch *arch,
				       struct unwind_binary **result)
{
	enum callchain_cut worst = CUT_BINARY_MISSING;
	struct unwind_binary *binary;
	GElf_Ehdr ehdr;
	GElf_Shdr shdr;
	struct stat st;
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = find_code(dso, arch->e_machine, &st, &worst);
	binary = elf ? zalloc(sizeof(*binary)) : NULL;
	if (!binary) {
		pr_debug("unwind: %s is %s\n", dso__long_name(dso),
			 worst == CUT_BINARY_CHANGED ? "not the file that was recorded" :
			 worst == CUT_BINARY_CORRUPT ? "corrupt" : "missing");
		elf_end(elf);
		return worst;
	}

	binary->arch = arch;
	binary->elf = elf;
	binary->stat = st;
	binary->image = (const u8 *)elf_rawfile(elf, &binary->size);
	binary->entry = is_library(elf) ? 0 : gelf_getehdr(elf, &ehdr)->e_entry;
	binary->eh_frame = dwarf_getcfi_elf(elf);
	if (binary->eh_frame && find_section(elf, ".eh_frame", &shdr))
		fde_table__init(&binary->fdes, elf, &shdr);
	for (size_t i = 0; i < ARRAY_SIZE(plt_names); i++)
		find_section(elf, plt_names[i], &binary->plts[i]);
	go_table__init(&binary->go, elf);
	*result = binary;
	return CUT_NONE;
}

void unwind_binary__close(struct unwind_binary *binary)
{
	if (!binary)
		return;

	unwind_flow__delete(binary->flow);
	dwarf_end(binary->dwarf);
	elf_end(binary->debug_elf);
	dwarf_cfi_end(binary->eh_frame);
	elf_end(binary->elf);
	free(binary);
}

/* Has the very file that @binary maps been written to? Reading it could then fault. */
bool unwind_binary__overwritten(const struct unwind_binary *binary, struct dso *dso)
{
	int fd = open_file(dso, DSO_BINARY_TYPE__SYSTEM_PATH_DSO);
	const struct stat *old = &binary->stat;
	struct stat st;
	bool same_file;

	if (fd < 0)
		return false;

	same_file = !fstat(fd, &st) && st.st_dev == old->st_dev && st.st_ino == old->st_ino;
	close(fd);
	return same_file && (st.st_size != old->st_size || st.st_mtime != old->st_mtime ||
			     st.st_mtim.tv_nsec != old->st_mtim.tv_nsec);
}

/**
 * unwind_binary__locate - find the code at an offset in the file
 * @binary: the file
 * @offset: the offset
 * @vaddr: the address that the file gives to that byte
 * @code: has its bytes and bounds set
 *
 * Linkers differ in how far a segment's address is from its offset, and the
 * segments of one file need not agree.
 *
 * Return: false if no executable segment holds @offset.
 */
bool unwind_binary__locate(struct unwind_binary *binary, u64 offset, u64 *vaddr,
			   struct unwind_code *code)
{
	GElf_Phdr phdr;

	for (int i = 0; gelf_getphdr(binary->elf, i, &phdr); i++) {
		u64 into = offset - phdr.p_offset;

		if (phdr.p_type != PT_LOAD || !(phdr.p_flags & PF_X) || into >= phdr.p_filesz)
			continue;

		*vaddr = phdr.p_vaddr + into;
		code->pc = binary->image + offset;
		code->before = into;
		code->after = phdr.p_filesz - into;
		return true;
	}
	return false;
}

static bool use_debug_frame(struct unwind_binary *binary, Elf *elf)
{
	GElf_Shdr shdr;

	/* Look first, since libdw inflates every debug section of a file that it opens. */
	if (!find_section(elf, ".debug_frame", &shdr) && !find_section(elf, ".zdebug_frame", &shdr))
		return false;

	binary->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	binary->debug_frame = dwarf_getcfi(binary->dwarf);
	return binary->dwarf;
}

static void seek_debug_frame(struct unwind_binary *binary, struct dso *dso)
{
	static const enum dso_binary_type types[] = {
		DSO_BINARY_TYPE__DEBUGLINK,
		DSO_BINARY_TYPE__BUILD_ID_CACHE,
		DSO_BINARY_TYPE__BUILD_ID_CACHE_DEBUGINFO,
		DSO_BINARY_TYPE__FEDORA_DEBUGINFO,
		DSO_BINARY_TYPE__UBUNTU_DEBUGINFO,
		DSO_BINARY_TYPE__BUILDID_DEBUGINFO,
		DSO_BINARY_TYPE__OPENEMBEDDED_DEBUGINFO,
		DSO_BINARY_TYPE__MIXEDUP_UBUNTU_DEBUGINFO,
	};

	binary->debug_sought = true;
	if (use_debug_frame(binary, binary->elf))
		return;

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct stat st;
		Elf *elf;

		if (open_elf(dso, types[i], binary->arch->e_machine, &elf, &st))
			continue;
		if (use_debug_frame(binary, elf)) {
			binary->debug_elf = elf;
			return;
		}
		elf_end(elf);
	}
}

/* As unwind_rules__from_cfi(), from whichever section has @vaddr. */
int unwind_binary__rules(struct unwind_binary *binary, struct dso *dso, u64 vaddr,
			 struct unwind_rules *rules)
{
	int err = -ENOENT;

	if (fde_table__may_read(&binary->fdes, vaddr))
		err = unwind_rules__from_cfi(rules, binary->arch, binary->eh_frame, vaddr);
	if (err != -ENOENT)
		return err;

	if (!binary->debug_sought)
		seek_debug_frame(binary, dso);
	err = unwind_rules__from_cfi(rules, binary->arch, binary->debug_frame, vaddr);

	/* Code whose FDE cannot be read was not built to be unwound by guesswork. */
	if (err == -ENOENT && fde_table__check(&binary->fdes, vaddr) != FDE_UNKNOWN)
		return -EINVAL;
	return err;
}

/* The same, from a table that is right only at calls. */
int unwind_binary__call_rules(struct unwind_binary *binary, u64 vaddr, struct unwind_rules *rules)
{
	return binary->arch->e_machine == EM_ARM ? unwind_exidx__rules(binary->elf, vaddr, rules) :
						   -ENOENT;
}

bool unwind_binary__in_plt(struct unwind_binary *binary, u64 vaddr, u64 *into)
{
	for (size_t i = 0; i < ARRAY_SIZE(binary->plts); i++) {
		if (vaddr - binary->plts[i].sh_addr < binary->plts[i].sh_size) {
			*into = vaddr - binary->plts[i].sh_addr;
			return true;
		}
	}
	return false;
}

u64 unwind_binary__entry(const struct unwind_binary *binary)
{
	return binary->entry;
}

struct unwind_flow **unwind_binary__flow(struct unwind_binary *binary)
{
	return &binary->flow;
}

const struct go_table *unwind_binary__go(const struct unwind_binary *binary)
{
	return &binary->go;
}
