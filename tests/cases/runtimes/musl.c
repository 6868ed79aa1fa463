// As on Alpine: a static musl program, whose C library has no unwind tables, calls back and
// runs a thread.
// build: musl-gcc -O2 -static -fomit-frame-pointer -o "$OUT" "$SOURCE"
// chain: hot qsort sort worker
// entry: _start|__libc_start_main|libc_start_main_stage2|__clone|start
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static int numbers[4096];

FRAME static int hot(const void *a, const void *b)
{
	for (int i = 0; i < 50; i++)
		__asm__ volatile("");
	return *(const int *)a - *(const int *)b;
}

FRAME static void sort(void)
{
	for (int i = 0; i < 4096; i++)
		numbers[i] = rand() / 2;
	qsort(numbers, 4096, sizeof(*numbers), hot);
}

FRAME static void *worker(void *unused)
{
	while (clock() < 2 * CLOCKS_PER_SEC)
		sort();
	return unused;
}

int main(void)
{
	pthread_t thread;

	return pthread_create(&thread, NULL, worker, NULL) || pthread_join(thread, NULL);
}
