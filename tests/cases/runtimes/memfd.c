// A library loaded from a memfd, as packers, single-file bundles and some JITs do.
// build: gcc -O2 -shared -fPIC -o "$OUT".so "$SOURCE" && gcc -O2 -DLIBRARY="\"$OUT.so\"" -o "$OUT" "$SOURCE"
// chain: hot worker main
#define _GNU_SOURCE
#ifndef LIBRARY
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
#else
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

int main(void)
{
	int fd = memfd_create("bundle", 0);
	char path[32];

	sendfile(fd, open(LIBRARY, O_RDONLY), NULL, 1 << 20);
	sprintf(path, "/proc/self/fd/%d", fd);
	((void (*)(void))dlsym(dlopen(path, RTLD_NOW), "worker"))();
	return 0;
}
#endif
