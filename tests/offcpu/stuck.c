// SPDX-License-Identifier: GPL-2.0
// stuck N: N threads each hold one lock of a ring and wait for the next. Prints a line once all do.
// Even threads wait under even_thread(), odd ones under odd_thread(), and main() joins the first.
#define _GNU_SOURCE
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAMED static __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static struct seat {
	pthread_mutex_t lock;
	pthread_t thread;
	_Atomic pid_t tid;
} *seats;
static pthread_barrier_t all_hold_one;
static long nr;

NAMED void take_next(long i)
{
	pthread_mutex_lock(&seats[i].lock);
	pthread_barrier_wait(&all_hold_one);
	seats[i].tid = gettid();
	pthread_mutex_lock(&seats[(i + 1) % nr].lock);
}

NAMED void *even_thread(void *i)
{
	take_next((long)i);
	return NULL;
}

NAMED void *odd_thread(void *i)
{
	take_next((long)i);
	return NULL;
}

static int is_asleep(pid_t tid)
{
	char text[256];
	FILE *file;

	snprintf(text, sizeof(text), "/proc/self/task/%d/stat", tid);
	file = fopen(text, "r");
	if (!file || !fgets(text, sizeof(text), file))
		err(1, "thread %d", tid);
	fclose(file);
	return !!strstr(text, ") S ");
}

int main(int argc, char **argv)
{
	pthread_attr_t attr;

	nr = argc == 2 ? atol(argv[1]) : 0;
	if (nr < 2 || !(seats = calloc(nr, sizeof(*seats))))
		errx(2, "usage: stuck THREADS");

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, 1 << 17);
	pthread_barrier_init(&all_hold_one, NULL, nr);
	for (long i = 0; i < nr; i++) {
		if (pthread_create(&seats[i].thread, &attr, i % 2 ? odd_thread : even_thread,
				   (void *)i))
			errx(1, "cannot start thread %ld", i);
	}

	for (long i = 0; i < nr; i++) {
		while (!seats[i].tid || !is_asleep(seats[i].tid))
			usleep(1000);
	}
	printf("%d\n", seats[0].tid);
	fflush(stdout);
	return pthread_join(seats[0].thread, NULL);
}
