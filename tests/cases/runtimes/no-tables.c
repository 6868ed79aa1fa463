// A program built to be small: no unwind tables and no frame pointers, under the C library.
// build: gcc -O2 -fno-asynchronous-unwind-tables -fomit-frame-pointer -o "$OUT" "$SOURCE"
// chain: hot middle worker main
#include <stdio.h>
#include <time.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

FRAME static int hot(int turn)
{
	char text[200];

	return snprintf(text, sizeof(text), "%d %f", turn, turn / 7.0);
}

FRAME static int middle(int count)
{
	volatile int lengths[count];

	for (int i = 0; i < count; i++)
		lengths[i] = hot(i);
	return lengths[0];
}

FRAME static void worker(void)
{
	while (clock() < 2 * CLOCKS_PER_SEC)
		middle(500);
}

FRAME int main(void)
{
	worker();
	return 0;
}
