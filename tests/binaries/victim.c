// SPDX-License-Identifier: GPL-2.0
/* Does what its arguments say. Each kind of work is WRITES writes to WATCHED, by a known chain. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define WRITES	16
#define WATCHED	((char *)0x70000000)
#define PAGE	4096L
#define FRAME	__attribute__((noipa, optimize("no-optimize-sibling-calls")))
#define RX	(PROT_READ | PROT_EXEC)
#define RW	(PROT_READ | PROT_WRITE)

/* mov %al,(%rdi); ret */
static const char generated[] = { 0x88, 0x07, 0xc3 };
static void *library;
static void (*run)(void (*callback)(void));
static struct { char *start; size_t size; } text;

/* A page of the program's text that can be spared. */
extern char spare[];
__asm__(".text; .balign 4096; .type spare, @function\n"
	"spare: .fill 4096, 1, 0xcc; .size spare, 4096");

static char *map(void *at, size_t size, int flags)
{
	char *area = mmap(at, size, RW, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

	assert(area != MAP_FAILED);
	return area;
}

FRAME void hot(char *byte)
{
	*byte = 1;
}

static inline __attribute__((always_inline)) void repeat(void (*touch)(char *byte))
{
	for (int i = 0; i < WRITES; i++)
		touch(WATCHED);
}

FRAME void callback(void)
{
	repeat(hot);
}

FRAME int compare(const void *a, const void *b)
{
	run(callback);
	return 0;
}

FRAME void work(void)
{
	int pair[2] = {};

	qsort(pair, 2, sizeof(*pair), compare);
}

FRAME void work_in(void *code)
{
	repeat(code);
}

static void load(const char *path)
{
	library = dlopen(path, RTLD_NOW);
	assert(library);
	run = dlsym(library, "run");
}

static void load_from_memfd(const char *name, const char *file, int keep_open)
{
	static int number = 100;
	int memfd = memfd_create(name, 0), fd = dup2(memfd, number++);
	char path[32];

	close(memfd);
	assert(sendfile(fd, open(file, O_RDONLY), NULL, 1 << 20) > 0);
	sprintf(path, "/proc/self/fd/%d", fd);
	load(path);
	if (!keep_open)
		close(fd);
}

static int find_text(struct dl_phdr_info *info, size_t size, void *code)
{
	for (const ElfW(Phdr) *p = info->dlpi_phdr; p < info->dlpi_phdr + info->dlpi_phnum; p++) {
		char *start = (char *)info->dlpi_addr + p->p_vaddr;

		if (p->p_type == PT_LOAD && (size_t)((char *)code - start) < p->p_memsz) {
			text.start = (char *)((long)start & -PAGE);
			text.size = (start + p->p_memsz - text.start + PAGE - 1) & -PAGE;
		}
	}
	return 0;
}

static void move_program(void)
{
	char *copy;

	dl_iterate_phdr(find_text, hot);
	copy = memcpy(map(NULL, text.size, 0), text.start, text.size);
	assert(!mprotect(copy, text.size, RX | RW));
	assert(mremap(copy, text.size, text.size, MREMAP_MAYMOVE | MREMAP_FIXED, text.start) ==
	       text.start);
	/* mremap() makes no record. */
	assert(!mprotect(text.start, text.size, RX));
}

static void move_library(void)
{
	char *copy;

	dl_iterate_phdr(find_text, run);
	copy = memcpy(map(NULL, text.size, 0), text.start, text.size);
	memcpy(map(text.start, text.size, MAP_FIXED), copy, text.size);
	assert(!mprotect(text.start, text.size, RX));
}

static void generate(char *start, size_t size, char *code)
{
	map(start, size, MAP_FIXED);
	memcpy(code, generated, sizeof(generated));
	assert(!mprotect(start, size, RX));
	work_in(code);
}

static void announce(char *code)
{
	char path[32];

	sprintf(path, "/tmp/perf-%d.map", getpid());
	dprintf(creat(path, 0644), "%lx %zx generated\n", (long)code, sizeof(generated));
}

static void generate_in_memfd(void)
{
	int fd = memfd_create("code", 0);
	char *code;

	assert(write(fd, generated, sizeof(generated)) > 0);
	code = mmap(NULL, PAGE, RX, MAP_SHARED, fd, 0);
	announce(code);
	work_in(code);
}

int main(int argc, char **argv)
{
	const char *word;
	char byte;

	/* As if there were no Yama. */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	map(WATCHED, PAGE, MAP_FIXED_NOREPLACE);
	while ((word = *++argv)) {
		if (!strcmp(word, "load")) {
			load(*++argv);
		} else if (!strcmp(word, "memfd") || !strcmp(word, "closed-memfd")) {
			load_from_memfd(argv[1], argv[2], word[0] == 'm');
			argv += 2;
		} else if (!strcmp(word, "unload")) {
			dl_iterate_phdr(find_text, run);
			dlclose(library);
		} else if (!strcmp(word, "wait")) {
			assert(write(1, "\n", 1) == 1 && read(0, &byte, 1) == 1);
		} else if (!strcmp(word, "work")) {
			work();
		} else if (!strcmp(word, "work-in-library")) {
			work_in(dlsym(library, "touch"));
		} else if (!strcmp(word, "flood")) {
			for (int i = 0; i < 2000; i++)
				map(WATCHED, PAGE, MAP_FIXED);
		} else if (!strcmp(word, "move-program")) {
			move_program();
		} else if (!strcmp(word, "move-library")) {
			move_library();
		} else if (!strcmp(word, "jit-where-unloaded")) {
			generate(text.start, text.size, (char *)run);
		} else if (!strcmp(word, "jit-in-program")) {
			announce(spare);
			generate(spare, PAGE, spare);
		} else if (!strcmp(word, "jit-in-memfd")) {
			generate_in_memfd();
		} else {
			assert(!strcmp(word, "vdso"));
			load(sizeof(long) == 8 ? "linux-vdso.so.1" : "linux-gate.so.1");
			work_in(dlsym(library, "__vdso_time"));
		}
	}
	return 0;
}
