// SPDX-License-Identifier: GPL-2.0
// A thread computes in an inlined function below a recursion, then wakes the main thread.
#define _GNU_SOURCE
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#define NAMED static __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static int fds[2];

static inline __attribute__((always_inline)) void inlined(void)
{
	for (volatile int i = 0; i < 200000; i++)
		;
}

NAMED void hot(void)
{
	struct timespec used = {};

	while (!used.tv_sec && used.tv_nsec < 100000000) {
		inlined();
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	}
}

NAMED void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		hot();
}

NAMED void *answer(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	usleep(20000);
	descend(20);
	return write(fds[1], "", 1) == 1 ? NULL : fds;
}

NAMED int await_answer(void)
{
	char byte;

	return read(fds[0], &byte, 1) != 1;
}

int main(void)
{
	pthread_t worker;

	return pipe(fds) || pthread_create(&worker, NULL, answer, NULL) || await_answer() ||
	       pthread_join(worker, NULL);
}
