// SPDX-License-Identifier: GPL-2.0
/*
 * Programs whose critical path is known. The name that this is run by says
 * which. One that holds up the others prints "FUNCTION MS" to standard error,
 * by its own clock.
 */
#include "../cases/waits/case.h"
#include <errno.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>

static char block[1 << 16];
static int fds[2], word, other_word, ready;
static pthread_mutex_t locks[2] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };
static int64_t worked;

static inline __attribute__((always_inline)) void spin(long us)
{
	int64_t start = now(CLOCK_THREAD_CPUTIME_ID);

	do {
		for (int i = 0; i < 10000; i++)
			asm volatile("");
	} while (now(CLOCK_THREAD_CPUTIME_ID) < start + us * 1000);
	worked += now(CLOCK_THREAD_CPUTIME_ID) - start;
}

NAMED void slow_work(long us)
{
	spin(us);
}

NAMED void side_work(long us)
{
	spin(us);
}

/* SIZE US: pass the input on in pieces of this size, working so long on each. */
static void filter(size_t size, long us)
{
	for (ssize_t got; (got = read(0, block, size)) > 0; ) {
		slow_work(us);
		MUST(write(1, block, got) == got);
	}
}

static void *answer(void *unused)
{
	while (read(fds[1], block, 1) == 1) {
		slow_work(200);
		MUST(write(fds[1], block, 1) == 1);
	}
	return NULL;
}

/* No wait is as long as the threshold. */
static void short_waits(void)
{
	MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	start_thread_at(answer, NULL);
	for (int i = 0; i < 3000; i++)
		MUST(write(fds[0], block, 1) == 1 && read(fds[0], block, 1) == 1);
}

NAMED void await_nobody(void)
{
	MUST(!pipe(fds) && !poll(&(struct pollfd){ fds[0], POLLIN }, 1, 500));
}

NAMED void *take_both(void *first)
{
	pthread_mutex_lock(&locks[!!first]);
	sleep_ms(20);
	pthread_mutex_lock(&locks[!first]);
	return NULL;
}

static void *serve(void *way)
{
	slow_work(300000);
	if (!strcmp(way, "timeouts")) {
		sched_yield();
		slow_work(10000);
	}
	if (!strcmp(way, "requeue")) {
		ready = 1;
		MUST(syscall(SYS_futex, &word, FUTEX_CMP_REQUEUE, 0, 1, &other_word, 0) == 1);
		MUST(syscall(SYS_futex, &other_word, FUTEX_WAKE, 1) == 1);
	} else if (strcmp(way, "join")) {
		MUST(write(fds[1], &(uint64_t){ 1 }, 8) == 8);
	}
	if (strcmp(way, "join"))
		pause();
	return NULL;
}

static void await_in_ring(void)
{
	struct io_uring_params params = {};
	int ring = syscall(SYS_io_uring_setup, 1, &params);
	char *queue = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry = mmap(NULL, sizeof(*entry), PROT_READ | PROT_WRITE, MAP_SHARED,
					  ring, IORING_OFF_SQES);

	MUST(queue != MAP_FAILED && entry != MAP_FAILED);
	*entry = (struct io_uring_sqe){
		.opcode = IORING_OP_READ, .fd = fds[0], .addr = (uintptr_t)block, .len = 8,
	};
	++*(_Atomic unsigned int *)(queue + params.sq_off.tail);
	MUST(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
}

/* Under SCHED_FIFO on one CPU, it queues from its timeout until the server yields. */
static void await_with_timeouts(void)
{
	while (!poll(&(struct pollfd){ fds[0], POLLIN }, 1, 250))
		;
}

NAMED void await_server(char *way)
{
	struct epoll_event event = { EPOLLIN };
	int poller = epoll_create1(0);
	pthread_t server;

	MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	if (!strcmp(way, "eventfd")) {
		fds[0] = eventfd(0, 0);
		fds[1] = fds[0];
	}
	server = start_thread_at(serve, way);

	if (!strcmp(way, "join"))
		pthread_join(server, NULL);
	else if (!strcmp(way, "io_uring"))
		await_in_ring();
	else if (!strcmp(way, "timeouts"))
		await_with_timeouts();
	else if (!strcmp(way, "requeue"))
		MUST(!syscall(SYS_futex, &word, FUTEX_WAIT, 0, NULL) && ready);
	else if (!strcmp(way, "epoll"))
		MUST(!epoll_ctl(poller, EPOLL_CTL_ADD, fds[0], &event) &&
		     epoll_wait(poller, &event, 1, -1) == 1);
	else
		MUST(read(fds[0], block, 8) == 8);
}

static void *idle(void *unused)
{
	pause();
	return NULL;
}

static void *tick(void *unused)
{
	while (!__atomic_load_n(&ready, __ATOMIC_RELAXED))
		sleep_ms(30);
	return NULL;
}

int main(int argc, char **argv)
{
	const char *name = program_invocation_short_name;

	if (!strcmp(name, "filter")) {
		filter(atol(argv[1]), atol(argv[2]));
	} else if (!strcmp(name, "link")) {
		slow_work(1000 * atol(argv[1]));
	} else if (!strcmp(name, "side")) {
		side_work(1000 * atol(argv[1]));
		return 0;
	} else if (!strcmp(name, "short")) {
		short_waits();
	} else if (!strcmp(name, "timeout")) {
		await_nobody();
	} else if (!strcmp(name, "late-join")) {
		pthread_t thread = start_thread_at(tick, NULL);

		slow_work(500000);
		__atomic_store_n(&ready, 1, __ATOMIC_RELAXED);
		pthread_join(thread, NULL);
	} else if (!strcmp(name, "deadlock")) {
		start_thread_at(take_both, NULL);
		take_both(locks);
	} else if (!strcmp(name, "idlers")) {
		for (int i = 0; i < 8; i++)
			start_thread_at(idle, NULL);
		sleep_ms(4000);
		slow_work(200000);
	} else {
		await_server(argv[1]);
	}
	fprintf(stderr, "slow_work %.3f\n", worked / 1e6);
	return 0;
}
