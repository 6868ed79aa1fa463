// SPDX-License-Identifier: GPL-2.0
/*
 * sleepers N: start N threads that never wake, and exit at EOF.
 * sleepers: as a real-time task, print by how many microseconds it was late at worst, at EOF.
 */
#include <poll.h>
#include <sched.h>

#include "../turns.h"

static void *block(void *unused)
{
	return (void *)(long)pause();
}

static int probe(void)
{
	struct sched_param param = { .sched_priority = 50 };
	struct pollfd input = { .events = POLLIN };
	long worst = 0;

	if (sched_setscheduler(0, SCHED_FIFO, &param))
		return 1;

	for (long before = now(); !poll(&input, 1, 1); before = now()) {
		if (now() - before > worst)
			worst = now() - before;
	}
	printf("%ld\n", worst / 1000 - 1000);
	return 0;
}

int main(int argc, char **argv)
{
	pthread_attr_t attr;
	pthread_t thread;

	if (argc < 2)
		return probe();

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, 32768);
	for (int i = atoi(argv[1]); i; i--) {
		if (pthread_create(&thread, &attr, block, NULL))
			return 1;
	}
	puts("started");
	fflush(stdout);
	return getchar() != EOF;
}
