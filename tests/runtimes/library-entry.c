// A library without tables whose entry point is an ordinary function, one that never returns.
// build: gcc -O2 -shared -fPIC -fno-asynchronous-unwind-tables -Wl,-e,hot -DLIBRARY -o "$OUT".so "$SOURCE" && gcc -O2 -o "$OUT" "$SOURCE" "$OUT".so
// chain: ^hot ^main
#include <stdlib.h>
#include <time.h>

void hot(void);

#ifdef LIBRARY
void hot(void)
{
	while (clock() < CLOCKS_PER_SEC)
		for (int i = 0; i < 100000; i++)
			__asm__ volatile("");
	exit(0);
}
#else
int main(void)
{
	hot();
	return 0;
}
#endif
