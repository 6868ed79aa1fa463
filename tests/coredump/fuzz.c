// SPDX-License-Identifier: GPL-2.0
/*
 * fuzz ROUNDS CORE: feed damaged copies of a core to perf's parser, which is
 * linked in and built with sanitizers. The damage is the same on every run.
 * fuzz -ROUND CORE: write that round's copy to standard output instead.
 */
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "util/coredump/file.h"
#include "util/debug.h"

#define MAX_MARKS 4096

int verbose;
static int messages;
static size_t marks[MAX_MARKS], nr_marks;

int eprintf(int level, int var, const char *fmt, ...)
{
	return ++messages;
}

/* Blind damage would mostly hit memory, so aim at what follows a header or a note's name. */
static void find_marks(const u8 *core, size_t size)
{
	marks[nr_marks++] = 0;
	for (size_t i = 12; i + sizeof(Elf64_Ehdr) < size && nr_marks + 1 < MAX_MARKS; i += 4) {
		u32 sections;

		if (!memcmp(core + i, "CORE", 5) || !memcmp(core + i, "LINUX", 6) ||
		    !memcmp(core + i, "GNU", 4) || !memcmp(core + i, ELFMAG, SELFMAG))
			marks[nr_marks++] = i - 12;
		if (memcmp(core + i, ELFMAG, SELFMAG))
			continue;

		/* The vDSO has its section headers in the core, too. */
		memcpy(&sections, core + i + (core[i + EI_CLASS] == ELFCLASS64 ?
		       offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff)), 4);
		if (sections < 0x4000)
			marks[nr_marks++] = i + sections;
	}
}

static size_t damage(u8 *core, size_t size, unsigned int round)
{
	static const u32 edges[] = {
		0, 1, 2, 7, 8, 0xffff, 0x10000, 0x7fffffff, 0x80000000, 0xfffffffc, 0xffffffff,
	};

	srandom(round);
	for (int count = 1 + random() % 4; count && size > 4; count--) {
		size_t reach = 64 << random() % 4 * 2;
		size_t at = (marks[random() % nr_marks] + random() % reach) % (size - 4);
		u32 word;

		memcpy(&word, core + (at & ~3), 4);
		switch (random() % 8) {
		case 0:
			size = at + 1;
			continue;
		case 1 ... 2:
			word ^= 1U << random() % 32;
			break;
		case 3 ... 4:
			word += random() % 33 - 16;
			break;
		default:
			word = edges[random() % (sizeof(edges) / sizeof(*edges))];
		}
		memcpy(core + (at & ~3), &word, 4);
	}

	return size;
}

/* Touch all that the parser hands out, so that the sanitizer sees a bad size or pointer. */
static bool use(const struct core_file *core, int sink)
{
	bool ok = core->nr_threads && strlen(core->comm) < sizeof(core->comm);

	for (size_t i = 0; i < core->nr_segments; i++) {
		const struct core_segment *segment = &core->segments[i];
		size_t size;
		u8 *id = elf_image__find_build_id(segment->data, segment->data_size, &size);

		ok &= write(sink, segment->data, segment->data_size) >= 0;
		ok &= !id || write(sink, id, size) >= 0;
		ok &= !segment->path || write(sink, segment->path, strlen(segment->path)) >= 0;
		ok &= segment->data_size <= segment->size;
	}
	for (size_t i = 0; i < core->nr_threads; i++) {
		const struct core_thread *thread = &core->threads[i];

		ok &= core_thread__why_no_trace(thread) ||
		      write(sink, thread->trace, thread->trace_size) > 0;
		for (struct core_sample sample = {}; core_thread__next_sample(thread, &sample); )
			ok &= sample.regs <= sample.runs && sample.runs <= sample.end &&
			      sample.end <= thread->samples + thread->samples_size &&
			      !memmem(sample.regs, sample.end - sample.regs, "no such bytes", 13);
		ok &= !!core_file__find_thread(core, thread->tid);
	}

	return ok;
}

int main(int argc, char **argv)
{
	int rounds = atoi(argv[1]), seed = open(argv[2], O_RDONLY), outcomes[3] = {};
	int fd = memfd_create("core", 0), sink = open("/dev/null", O_WRONLY);
	size_t size = lseek(seed, 0, SEEK_END);
	u8 *original = mmap(NULL, size, PROT_READ, MAP_PRIVATE, seed, 0);

	if (original == MAP_FAILED) {
		perror(argv[2]);
		return 1;
	}
	find_marks(original, size);

	for (int round = rounds < 0 ? -rounds : 1; rounds < 0 || round <= rounds; round++) {
		u8 *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, seed, 0);
		size_t left = damage(copy, size, round);
		struct core_file core;
		bool read, ok;

		if (rounds < 0)
			return fwrite(copy, 1, left, stdout) != left;

		ok = !ftruncate(fd, left) && pwrite(fd, copy, left, 0) == left &&
		     !lseek(fd, 0, SEEK_SET);
		munmap(copy, size);

		messages = 0;
		read = !core_file__read(&core, fd, "core");
		/* There is never more than one message, and always one if there is no trace. */
		ok &= messages == 1 || (!messages && read && (core.has_trace || core.has_history));
		if (read) {
			ok &= use(&core, sink);
			core_file__exit(&core);
		}
		if (!ok) {
			printf("Round %d of %s went wrong, with %d messages\n", round, argv[2], messages);
			return 1;
		}
		outcomes[read + !messages]++;
	}
	printf("# %s: %d refused, %d read with a message, %d without\n", argv[2], outcomes[0],
	       outcomes[1], outcomes[2]);

	return !outcomes[0] || !outcomes[1];
}
