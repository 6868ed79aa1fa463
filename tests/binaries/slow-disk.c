// SPDX-License-Identifier: GPL-2.0
/* Preload this, and time stands still but for READ_MS milliseconds at each pread(). */
#define _GNU_SOURCE
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <sys/syscall.h>

static _Atomic long now_ms;

int clock_gettime(clockid_t clock, struct timespec *time)
{
	long ms = now_ms;

	*time = (struct timespec){ ms / 1000, ms % 1000 * 1000000 };
	return 0;
}

ssize_t pread(int fd, void *buf, size_t size, off_t offset)
{
	now_ms += atol(getenv("READ_MS"));
	return syscall(SYS_pread64, fd, buf, size, offset);
}

ssize_t pread64(int fd, void *buf, size_t size, off64_t offset)
{
	return pread(fd, buf, size, offset);
}
