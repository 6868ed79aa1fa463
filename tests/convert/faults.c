// SPDX-License-Identifier: GPL-2.0
// faults N DEPTH [MS]: take N page faults under DEPTH frames of 1 KiB, and then sleep for MS.
// The true chain of each is touch, descend DEPTH + 1 times, main.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define noipa __attribute__((noipa))

static noipa void touch(char *page)
{
	*page = 1;
}

static noipa void descend(int depth, long faults, char *page)
{
	char frame[1024];

	memset(frame, depth, sizeof(frame));
	if (depth)
		descend(depth - 1, faults, page);
	for (long i = 0; !depth && i < faults; i++) {
		touch(page);
		madvise(page, 4096, MADV_DONTNEED);
	}
	__asm__ volatile("" : : "r"(frame) : "memory");
}

int main(int argc, char **argv)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	descend(atoi(argv[2]), atol(argv[1]), page);
	if (argc > 3)
		usleep(1000 * atoi(argv[3]));
	return 0;
}
