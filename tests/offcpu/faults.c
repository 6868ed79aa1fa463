// SPDX-License-Identifier: GPL-2.0
// Preloaded into perf record, this gives it answers that a kernel gives only in a race or in
// trouble. Each is asked for by a variable:
//   GONE=TID      the thread has exited by the time that the waker event is opened on it
//   LATE=ERRNO    reading a wait fails so, once an event has been disabled
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>

// The system's headers need not have these.
#define SW_WAKER	13
#define NR_OFFCPU_READ	16

static int number(const char *name)
{
	return getenv(name) ? atoi(getenv(name)) : 0;
}

long syscall(long nr, long a, long b, long c, long d, long e, long f)
{
	long (*next)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	const struct perf_event_attr *attr = (void *)a;

	if (nr == SYS_perf_event_open && (int)b > 0 && (int)b == number("GONE") &&
	    attr->type == PERF_TYPE_SOFTWARE && attr->config == SW_WAKER) {
		errno = ESRCH;
		return -1;
	}
	return next(nr, a, b, c, d, e, f);
}

int ioctl(int fd, unsigned long request, void *arg)
{
	int (*next)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
	static int disabled;

	disabled |= request == PERF_EVENT_IOC_DISABLE;
	if (disabled && _IOC_TYPE(request) == '$' && _IOC_NR(request) == NR_OFFCPU_READ &&
	    number("LATE")) {
		errno = number("LATE");
		return -1;
	}
	return next(fd, request, arg);
}
