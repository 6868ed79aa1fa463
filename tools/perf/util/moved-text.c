// SPDX-License-Identifier: GPL-2.0
/*
 * To run on huge pages, a program may copy its code to anonymous memory and put
 * that where the file was mapped. The file then still describes the code.
 *
 * Anonymous memory also appears there if a library is unloaded, of which there
 * is no record, and a JIT gets its addresses. Wrong names are worse than none,
 * so the file is kept only where there is evidence that it is still loaded.
 */
#include "moved-text.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <internal/lib.h>
#include <linux/kernel.h>
#include <linux/sizes.h>
#include <linux/string.h>
#include <perf/event.h>

#include "dso.h"
#include "machine.h"
#include "map.h"
#include "mapped-file.h"
#include "maps.h"
#include "symbol.h"
#include "thread.h"

/* Larger huge pages are multiples of this. */
#define HUGE_SIZE	((u64)SZ_2M)

/* A loadable segment, in whole pages. */
struct segment {
	u64 vaddr, offset, size;
};

struct search {
	bool		by_offset;
	u64		at;
	struct segment	*found;
};

static int match_segment(u64 vaddr, u64 size, u64 offset, void *data)
{
	u64 lead = vaddr % page_size;
	struct search *search = data;
	struct segment *seg = search->found;

	*seg = (struct segment){ vaddr - lead, offset - lead, round_up(lead + size, page_size) };
	return search->at - (search->by_offset ? seg->offset : seg->vaddr) < seg->size;
}

static bool find_segment(int fd, bool exec, bool by_offset, u64 at, struct segment *seg)
{
	struct search search = { by_offset, at, seg };

	return file__read_maps(fd, exec, match_segment, &search, NULL) > 0;
}

/* Is [@start, @end) in the text at [@text, @text_end), but for the rest of a huge page? */
static bool is_within(u64 start, u64 end, u64 text, u64 text_end)
{
	return start >= text && (end <= text_end || end == round_up(text_end, HUGE_SIZE));
}

/* Is it just what one would move: the whole of a large text, or all the huge pages in it? */
static bool is_tailored(u64 start, u64 end, u64 text, u64 text_end)
{
	return end - start >= HUGE_SIZE &&
	       (start == text || start == round_up(text, HUGE_SIZE)) &&
	       (end >= text_end || end == round_down(text_end, HUGE_SIZE));
}

/* Does the process's perf map claim any of these addresses? */
static bool has_jit_symbols(struct map *map)
{
	struct symbol *sym;
	struct rb_node *node;

	if (map__load(map))
		return false;

	dso__for_each_symbol(map__dso(map), sym, node) {
		if (sym->start < map__end(map) && sym->end > map__start(map))
			return true;
	}
	return false;
}

static bool replaces_text(struct thread *thread, struct map *map, struct map *old)
{
	struct machine *machine = maps__machine(thread__maps(thread));
	u64 start = map__start(map), end = map__end(map), offset = map__map_ip(old, start), text;
	struct dso *dso = map__dso(old);
	/* A program cannot be unloaded. */
	bool is_program = RC_CHK_EQUAL(maps__program(thread__maps(thread)), dso);
	struct segment seg;
	bool found;
	int fd;

	if ((!is_program && end - start < HUGE_SIZE) || !dso__data_get_fd(dso, machine, &fd))
		return false;

	/* A loader's first mapping spans the whole file, and so its bss too. */
	found = find_segment(fd, /*exec=*/true, /*by_offset=*/true, offset, &seg);
	dso__data_put_fd(dso);
	if (!found)
		return false;

	text = start - (offset - seg.offset);
	return is_within(start, end, text, text + seg.size) &&
	       (is_program || is_tailored(start, end, text, text + seg.size));
}

/* Is @map, which @thread is about to get, a copy of the code that it replaces? */
bool thread__is_moved_text(struct thread *thread, struct map *map)
{
	struct map *old;
	bool moved;

	/* It need not be executable yet. */
	if (map__mapping_type(map) != MAPPING_TYPE__IDENTITY)
		return false;

	old = maps__find(thread__maps(thread), map__start(map));
	moved = old && map__prot(old) & PROT_EXEC && map__dso(old) &&
		map__mapping_type(old) == MAPPING_TYPE__DSO && replaces_text(thread, map, old) &&
		!has_jit_symbols(map);
	map__put(old);
	return moved;
}

static void copy_file_id(struct perf_record_mmap2 *to, const struct perf_record_mmap2 *from)
{
	to->maj = from->maj;
	to->min = from->min;
	to->ino = from->ino;
	strcpy(to->filename, from->filename);
}

/* Nothing comes before the first segment of a program. If that is fixed, the bias is 0. */
static bool describe_program(struct perf_record_mmap2 *file)
{
	char link[64];
	struct stat st;
	ssize_t len;

	snprintf(link, sizeof(link), "/proc/%d/exe", file->tid);
	len = readlink(link, file->filename, sizeof(file->filename));
	/* The event's sample id goes in the same buffer. */
	if (len <= 0 || len > PATH_MAX / 2 || stat(link, &st))
		return false;

	file->filename[len] = '\0';
	file->ino = st.st_ino;
	return true;
}

/* If @event is where the file of @last has its text, give it that file's name and offset. */
static void restore(struct perf_record_mmap2 *event, const struct perf_record_mmap2 *last)
{
	int fd = mapped_file__open(last);
	struct segment seg;
	u64 bias = 0;

	if (fd < 0)
		return;

	if (last->len) {
		if (!find_segment(fd, last->prot & PROT_EXEC, true, last->pgoff, &seg))
			goto out;
		bias = last->start - (last->pgoff - seg.offset) - seg.vaddr;
	}

	if (find_segment(fd, /*exec=*/true, /*by_offset=*/false, event->start - bias, &seg) &&
	    is_within(event->start, event->start + event->len, bias + seg.vaddr,
		      bias + seg.vaddr + seg.size)) {
		copy_file_id(event, last);
		event->pgoff = event->start - bias - seg.vaddr + seg.offset;
		event->flags &= ~MAP_HUGETLB;
	}
out:
	close(fd);
}

/**
 * mmap2__restore_moved_text - describe moved text as the file that it came from
 * @event: a line of /proc/PID/maps
 * @last: the line before, which is then set to this one; at first, zeros and the tid
 *
 * That the segment before the text is mapped shows that the file is loaded.
 */
void mmap2__restore_moved_text(struct perf_record_mmap2 *event, struct perf_record_mmap2 *last)
{
	if (event->prot & PROT_EXEC && is_anon_memory(event->filename) &&
	    (last->len || describe_program(last)))
		restore(event, last);

	last->start = event->start;
	last->len = event->len;
	last->pgoff = event->pgoff;
	last->prot = event->prot;
	copy_file_id(last, event);
}
