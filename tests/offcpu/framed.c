// SPDX-License-Identifier: GPL-2.0
// Two waits that frame pointers can account for: one ends, and one is a child's and does not.
// The system calls are made here, since the C library may have been built without frame pointers.
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NAMED static __attribute__((noipa, optimize("no-optimize-sibling-calls")))

NAMED void nap(long seconds, long ns)
{
	long time[2] = { seconds, ns }, ret = SYS_nanosleep;

#ifdef __x86_64__
	asm volatile("syscall" : "+a"(ret) : "D"(time), "S"(0) : "rcx", "r11", "memory");
#elif defined(__i386__)
	asm volatile("int $0x80" : "+a"(ret) : "b"(time), "c"(0) : "memory");
#else
	syscall(ret, time, 0);
#endif
}

NAMED void finished_wait(void)
{
	nap(1, 0);
}

NAMED void unfinished_wait(void)
{
	nap(60, 0);
}

int main(void)
{
	if (fork()) {
		finished_wait();
	} else {
		close(STDOUT_FILENO);
		close(STDERR_FILENO);
		unfinished_wait();
	}
	return 0;
}
