// SPDX-License-Identifier: GPL-2.0
/*
 * Rebuild a library from a process's memory.
 *
 * Once a file has neither a name nor a descriptor, only map_files leads to it,
 * and that is not for ordinary users. But what is loaded has the code, the unwind
 * tables and the exported names. Writable memory is left out: it has the
 * process's data, and the image may be sent elsewhere.
 */
#include "mapped-file.h"

#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/mman.h>
#include <internal/lib.h>
#include <linux/kernel.h>
#include <linux/sizes.h>
#include <perf/event.h>

#define MAX_IMAGE	SZ_512M
#define MAX_FAILURES	32

/* Consecutive mappings of one file. */
struct parts {
	struct part {
		u64	start, end, pgoff, ino;
		char	perms[5];
	}		at[16];
	unsigned int	nr;
};

static bool find_parts(const struct perf_record_mmap2 *event, struct parts *parts)
{
	bool by_build_id = event->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
	char path[64], *line = NULL;
	bool found = false;
	struct part part;
	size_t size;
	FILE *maps;

	snprintf(path, sizeof(path), "/proc/%d/maps", event->tid);
	maps = fopen(path, "re");
	if (!maps)
		return false;

	while (getline(&line, &size, maps) > 0 &&
	       sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64, &part.start,
		      &part.end, part.perms, &part.pgoff, &part.ino) == 5) {
		if (part.ino != parts->at[0].ino || parts->nr == ARRAY_SIZE(parts->at)) {
			if (found)
				break;
			parts->nr = 0;
		}
		parts->at[parts->nr++] = part;
		found |= part.start <= event->start && event->start < part.end &&
			 (by_build_id || part.ino == event->ino);
	}
	free(line);
	fclose(maps);
	return found && parts->at[0].ino && !parts->at[0].pgoff;
}

static size_t image_size(const struct parts *parts)
{
	u64 size = 0;

	for (const struct part *part = parts->at; part < parts->at + parts->nr; part++) {
		/* A loader leaves the gaps between segments inaccessible. */
		if (part->perms[0] == 'r')
			size = max(size, part->pgoff + part->end - part->start);
	}
	return size <= MAX_IMAGE ? size : 0;
}

static bool read_parts(pid_t tid, const struct parts *parts, char *image)
{
	bool whole = true;
	char path[64];
	int mem;

	snprintf(path, sizeof(path), "/proc/%d/mem", tid);
	mem = open(path, O_RDONLY | O_CLOEXEC);
	if (mem < 0)
		return false;

	for (const struct part *part = parts->at; whole && part < parts->at + parts->nr; part++) {
		if (!strcmp(part->perms, "r--p") || !strcmp(part->perms, "r-xp"))
			whole = preadn(mem, image + part->pgoff, part->end - part->start,
				       part->start) > 0;
	}
	close(mem);
	return whole;
}

/* glibc adds the load address to the pointers in the dynamic section. */
static void unrelocate(char *dynamic, u64 size, bool is_64, u64 start, u64 end)
{
	size_t word = is_64 ? sizeof(u64) : sizeof(u32);

	for (u64 at = word; at + word <= size; at += 2 * word) {
		u64 *wide = (u64 *)(dynamic + at);
		u32 *narrow = (u32 *)(dynamic + at);

		if (is_64 && *wide >= start && *wide < end)
			*wide -= start;
		else if (!is_64 && *narrow >= start && *narrow < end)
			*narrow -= start;
	}
}

static bool repair(char *image, size_t size, const struct parts *parts)
{
	bool is_64 = image[EI_CLASS] == ELFCLASS64, is_library;
	Elf64_Ehdr *wide = (void *)image;
	Elf32_Ehdr *narrow = (void *)image;
	GElf_Ehdr ehdr;
	GElf_Phdr phdr;
	Elf *elf;

	/* The section headers are not loaded. */
	if (is_64) {
		wide->e_shoff = 0;
		wide->e_shnum = 0;
	} else {
		narrow->e_shoff = 0;
		narrow->e_shnum = 0;
	}

	elf = elf_memory(image, size);
	is_library = gelf_getehdr(elf, &ehdr) && ehdr.e_type == ET_DYN;
	for (int i = 0; is_library && gelf_getphdr(elf, i, &phdr); i++) {
		if (phdr.p_type == PT_DYNAMIC && phdr.p_offset < size &&
		    phdr.p_filesz <= size - phdr.p_offset)
			unrelocate(image + phdr.p_offset, phdr.p_filesz, is_64, parts->at[0].start,
				   parts->at[parts->nr - 1].end);
	}
	elf_end(elf);
	return is_library;
}

static int rebuild(const struct perf_record_mmap2 *event)
{
	struct parts parts = { .nr = 0 };
	char *image = MAP_FAILED;
	size_t size;
	bool done;
	int fd;

	if (!find_parts(event, &parts))
		return -1;

	size = image_size(&parts);
	fd = size ? memfd_create("perf-rebuilt", MFD_CLOEXEC) : -1;
	if (fd < 0)
		return -1;

	if (!ftruncate(fd, size))
		image = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	done = image != MAP_FAILED && read_parts(event->tid, &parts, image) &&
	       repair(image, size, &parts);
	if (image != MAP_FAILED)
		munmap(image, size);
	if (done)
		return fd;

	close(fd);
	return -1;
}

/* Return: a descriptor of an ELF file that has what @event's library has loaded, or -1. */
int mapped_file__rebuild(const struct perf_record_mmap2 *event)
{
	/* Each try reads the task's maps, and a JIT may have thousands of memfds. */
	static __thread unsigned int tid, failures;
	int fd;

	if (tid != event->tid)
		failures = 0;
	tid = event->tid;
	if (failures == MAX_FAILURES || !strstr(event->filename, " (deleted)"))
		return -1;

	fd = rebuild(event);
	failures += fd < 0;
	return fd;
}
