// No section headers, as after sstrip; the names are in the dynamic symbol table.
// build: gcc -O2 -rdynamic -o "$OUT" "$SOURCE" && llvm-objcopy --strip-sections "$OUT"
// chain: hot worker main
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
	worker();
	return 0;
}
