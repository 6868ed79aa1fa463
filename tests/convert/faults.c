// SPDX-License-Identifier: GPL-2.0
// faults N DEPTH [MS]: take N page faults under DEPTH frames of 1 KiB, and then sleep for MS.
// The true chain of each is touch, descend DEPTH + 1 times, main.
// With $CHURN set, 32 KiB of stack change for each. It then creates that file, and goes on
// slowly and without changes until the file is removed.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define noipa __attribute__((noipa))

static char *churn, *noise;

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
		if (churn)
			memset(noise, i, 32768);
		touch(page);
		madvise(page, 4096, MADV_DONTNEED);
	}
	if (!depth && churn) {
		for (creat(churn, 0600); !access(churn, F_OK); usleep(20000)) {
			touch(page);
			madvise(page, 4096, MADV_DONTNEED);
		}
	}
	__asm__ volatile("" : : "r"(frame) : "memory");
}

int main(int argc, char **argv)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	churn = getenv("CHURN");
	if (churn)
		noise = alloca(32768);
	descend(atoi(argv[2]), atol(argv[1]), page);
	if (argc > 3)
		usleep(1000 * atoi(argv[3]));
	return 0;
}
