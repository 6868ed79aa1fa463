// SPDX-License-Identifier: GPL-2.0
/* stalls NAME: programs whose last seconds are known, and that end in a core. */
#include "../cases/waits/case.h"
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define SECRET	0x5ec2e75ec2e75ec2

static inline __attribute__((always_inline)) void spin(long ms)
{
	for (int64_t end = now(CLOCK_MONOTONIC) + ms * 1000000; now(CLOCK_MONOTONIC) < end; ) {
		for (int i = 0; i < 100000; i++)
			asm volatile("");
	}
}

#ifdef PLUGIN
void PLUGIN(void)
{
	spin(500);
}
#else

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

NAMED void serve_requests(long ms)
{
	spin(ms);
}

NAMED void stall_in_loop(void)
{
	spin(2000);
}

NAMED void hold_lock(void)
{
	spin(2000);
}

NAMED void *holder(void *unused)
{
	pthread_mutex_lock(&lock);
	hold_lock();
	pthread_mutex_unlock(&lock);
	return (void *)(long)pause();
}

NAMED void stall_on_lock(void)
{
	pthread_mutex_lock(&lock);
}

NAMED void *watchdog(void *ms)
{
	sleep_ms((long)ms);
	abort();
}

/* Every byte of 16 KiB of stack changes all the time. */
NAMED void churn(long ms)
{
	uint64_t words[2048];

	for (int64_t end = now(CLOCK_MONOTONIC) + ms * 1000000, t; (t = now(CLOCK_MONOTONIC)) < end; ) {
		for (int i = 0; i < 2048; i++)
			((volatile uint64_t *)words)[i] = t + i;
	}
}

NAMED void *idle(void *unused)
{
	return (void *)(long)pause();
}

/* The secret is wiped before the crash, so only the history can have it. */
NAMED void keep_secret(int advice)
{
	volatile uint64_t space[2048];
	uintptr_t page = ((uintptr_t)space + 4095) & ~4095UL;

	for (int i = 0; i < 8; i++)
		((volatile uint64_t *)page)[i] = SECRET + i;
	spin(300);
	memset((void *)page, 0, 4096);
	MUST(!madvise((void *)page, 4096, advice));
}

NAMED void *call_plugin(const char *path, const char *name)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*function)(void) = dlsym(library, name);

	function();
	dlclose(name[0] == 'o' ? library : dlopen(NULL, RTLD_NOW));
	return function;
}

int main(int argc, char **argv)
{
	const char *name = argv[1];

	if (!strcmp(name, "loop") || !strcmp(name, "lock")) {
		/* A second argument is a file to wait for. */
		while (argc > 2 && access(argv[2], F_OK))
			sleep_ms(10);
		start_thread_at(watchdog, (void *)2700);
		serve_requests(500);
		if (!strcmp(name, "loop")) {
			stall_in_loop();
		} else {
			start_thread_at(holder, NULL);
			while (!pthread_mutex_trylock(&lock)) {
				pthread_mutex_unlock(&lock);
				sleep_ms(1);
			}
			stall_on_lock();
		}
		serve_requests(10000);
	} else if (!strcmp(name, "hung")) {
		serve_requests(500);
		pthread_mutex_lock(&lock);
		puts("stuck");
		fflush(stdout);
		stall_on_lock();
	} else if (!strcmp(name, "churn")) {
		churn(4000);
	} else if (!strcmp(name, "threads")) {
		for (int i = 1; i < atoi(argv[2]); i++)
			start_thread_at(idle, NULL);
		sleep_ms(200);
	} else if (!strcmp(name, "secret") || !strcmp(name, "dontdump")) {
		keep_secret(name[0] == 's' ? MADV_NORMAL : MADV_DONTDUMP);
	} else if (!strcmp(name, "plugins")) {
		MUST(call_plugin("./old.so", "old_code") == call_plugin("./new.so", "new_code"));
	}
	abort();
}
#endif
