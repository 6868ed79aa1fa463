// Inlined frames whose DWARF is in a .dwo file.
// build: gcc -O2 -g -gsplit-dwarf -o "$OUT" "$SOURCE"
// chain: hot middle worker main
#include <time.h>

static volatile long sink;

__attribute__((noipa)) void hot(void)
{
	for (int i = 0; i < 100000; i++)
		sink += i;
}

static inline __attribute__((always_inline)) void middle(void)
{
	hot();
	sink++;
}

__attribute__((noipa)) void worker(void)
{
	while (clock() < CLOCKS_PER_SEC)
		middle();
}

int main(void)
{
	worker();
	return 0;
}
