// SPDX-License-Identifier: GPL-2.0
// Three workers serve requests from a cache. The main thread refreshes the cache, and
// holds its lock while it waits for the new contents. A CPU profile shows none of that.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define NAMED static __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#define WORKERS 3

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool done;
static atomic_long served;

NAMED void render_reply(void)
{
	for (volatile int i = 0; i < 300000; i++)
		;
}

NAMED void look_up_cache(void)
{
	pthread_mutex_lock(&cache_lock);
	pthread_mutex_unlock(&cache_lock);
}

NAMED void await_request(void)
{
	usleep(2000);
}

NAMED void *worker(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	for (; !done; served++) {
		await_request();
		look_up_cache();
		render_reply();
	}
	return NULL;
}

NAMED void fetch_from_backend(void)
{
	usleep(70000);
}

NAMED void refresh_cache(void)
{
	pthread_mutex_lock(&cache_lock);
	fetch_from_backend();
	pthread_mutex_unlock(&cache_lock);
}

int main(void)
{
	pthread_t workers[WORKERS];

	for (int i = 0; i < WORKERS; i++)
		pthread_create(&workers[i], NULL, worker, NULL);

	pthread_setname_np(pthread_self(), "refresher");
	for (int i = 0; i < 10; i++) {
		usleep(30000);
		refresh_cache();
	}

	done = 1;
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	printf("served %ld requests\n", served);
	return 0;
}
