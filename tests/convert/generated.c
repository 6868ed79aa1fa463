// SPDX-License-Identifier: GPL-2.0
// Take 25 page faults under generated code that keeps a frame pointer and has a perf map.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret
static const char code[] = "\x55\x48\x89\xe5\xff\xd6\x5d\xc3";

static __attribute__((noipa)) void touch(char *page)
{
	*page = 1;
}

int main(void)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS, page = getpagesize();
	char *pages = mmap(NULL, 25 * page, PROT_READ | PROT_WRITE, flags, -1, 0), path[32];
	void *text = mmap(NULL, page, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0);
	void (*generated)(char *, void (*)(char *)) = memcpy(text, code, sizeof(code));
	FILE *map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "w");
	fprintf(map, "%lx %zx generated\n", (unsigned long)text, sizeof(code));
	fclose(map);

	for (int i = 0; i < 25; i++)
		generated(pages + i * page, touch);
	return 0;
}
