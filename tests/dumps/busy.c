// SPDX-License-Identifier: GPL-2.0
// busy MS [KB]: spin and make system calls for MS of CPU time, under a frame of KB.
// The true chain is hot, big_frame, main.
#include "case.h"
#include <sys/syscall.h>
#include <unistd.h>

// Not through the vDSO: the host, which reads some of the recordings, has another.
INLINE long cpu_us(void)
{
	struct timespec now;

	syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

// A guest takes the time that a busy host denies it for its own, but gets one sample for it.
// So no step counts for more than a period at 500 Hz.
INLINE void spin_for_samples(long ms)
{
	long before = cpu_us();

	for (long left = ms * 1000, now; left > 0; before = now) {
		for (int i = 0; i < 1 << 17; i++)
			__asm__ volatile("");
		now = cpu_us();
		left -= now - before < 2000 ? now - before : 2000;
	}
}

FRAME void hot(long ms)
{
	for (long turn = 0; turn < ms / 20; turn++) {
		spin_for_samples(20);
		getppid();
	}
}

FRAME void big_frame(long ms, long size)
{
	char buffer[size];

	memset(buffer, 'x', size);
	keep(buffer);
	hot(ms);
	keep(buffer);
}

int main(int argc, char **argv)
{
	require(argc > 1);
	big_frame(atol(argv[1]), (argc > 2 ? atol(argv[2]) : 20) * 1024);
	return 0;
}
