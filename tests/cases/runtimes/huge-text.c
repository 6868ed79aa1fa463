// A server that moves its code onto anonymous memory at the same address, for huge pages.
// build: gcc -O2 -Wl,-z,now -o "$OUT" "$SOURCE"
// chain: hot worker main
#define _GNU_SOURCE
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define NAMED __attribute__((noipa))

static volatile long sink;

NAMED void hot(void)
{
	for (int i = 0; i < 100000; i++)
		sink += i;
}

NAMED void worker(void)
{
	while (clock() < CLOCKS_PER_SEC) {
		hot();
		sink++;
	}
}

int main(void)
{
	extern char _init[], etext[];
	char *start = (char *)((long)_init & -4096);
	size_t size = etext - start;
	void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, start, size);
	if (mprotect(copy, size, PROT_READ | PROT_EXEC) ||
	    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start ||
	    mprotect(start, size, PROT_READ | PROT_WRITE | PROT_EXEC) ||
	    mprotect(start, size, PROT_READ | PROT_EXEC))
		return 1;
	worker();
	return 0;
}
