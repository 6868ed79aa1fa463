// SPDX-License-Identifier: GPL-2.0
/*
 * sweep PERIOD [PATH STRIDE]...
 *
 * Take each path through the kernel again and again, so that the overflow of a
 * CPU-wide "instructions" event with this period, which someone else records,
 * lands one stride further along it each time. The program reads how far off
 * the overflow is, and runs just so many instructions before it starts.
 *
 * Before each entry it makes a system call from decoy(), so that registers left
 * from the previous entry give a chain that is plainly false. It prints when it
 * was really there.
 */
#define _GNU_SOURCE
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#define FRAME		__attribute__((noipa))
#define INLINE		static inline __attribute__((always_inline))

#define PAGE		4096
#define FIXED_COUNTER_0	(1 << 30)
#define NR_GETPPID_32	64
#define MAX_DECOYS	(1 << 22)
/* The instructions between reading the counter and the first of a path, and a few more */
#define LEAD		48

static struct {
	uint64_t start, end;
} *decoys;
static size_t nr_decoys;

static int timer, there[2], back[2];
static char *page;
static pid_t self;
static bool can_aim;

/* So that the caller's own instruction enters the kernel, or for 32 bits the vDSO's */
INLINE long enter(long nr, long a, long b, long c, long d)
{
#ifdef __x86_64__
	register long r10 asm("r10") = d;

	asm volatile("syscall" : "+a"(nr) : "D"(a), "S"(b), "d"(c), "r"(r10) : "rcx", "r11", "memory");
#else
	asm volatile("call *%%gs:0x10" : "+a"(nr) : "b"(a), "c"(b), "d"(c), "S"(d) : "memory");
#endif
	return nr;
}

/* A constant number of instructions more than @count */
INLINE void burn(uint32_t count)
{
	asm volatile("shr %0; jnc 1f; nop; 1: sub $1, %0; jnc 1b" : "+r"(count) : : "cc", "memory");
}

INLINE uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

FRAME static void decoy(void)
{
	enter(SYS_getpid, 0, 0, 0, 0);
}

FRAME static void mislead(void)
{
	if (nr_decoys == MAX_DECOYS)
		errx(1, "too many trials; take a longer stride");
	decoys[nr_decoys].start = now();
	decoy();
	decoys[nr_decoys++].end = now();
}

FRAME static void by_syscall(void)
{
	enter(SYS_getppid, 0, 0, 0, 0);
}

FRAME static void by_int80(void)
{
	long nr = NR_GETPPID_32;

	asm volatile("int $0x80" : "+a"(nr) : : "memory");
}

FRAME static void by_fault(void)
{
	*(volatile char *)page = 1;
}

FRAME static void by_interrupt(void)
{
	static const struct itimerspec soon = { .it_value.tv_nsec = 4000 };

	enter(SYS_timerfd_settime, timer, 0, (long)&soon, 0);
	mislead();
	burn(4000);
}

FRAME static void handler(int signal)
{
	if (signal == SIGALRM)
		enter(SYS_write, back[1], (long)page, 1, 0);
	mislead();
}

FRAME static void by_signal(void)
{
	enter(SYS_kill, self, SIGUSR1, 0, 0);
}

/* A 32-bit handler with SA_SIGINFO has another frame, and another way back. */
FRAME static void by_siginfo(void)
{
	enter(SYS_kill, self, SIGUSR2, 0, 0);
}

/* The CPU goes idle, and the call is restarted after a handler. */
FRAME static void by_restart(void)
{
	static const struct itimerval soon = { .it_value.tv_usec = 10 };

	enter(SYS_setitimer, ITIMER_REAL, (long)&soon, 0, 0);
	enter(SYS_read, back[0], (long)page, 1, 0);
}

FRAME static void partner(void)
{
	while (enter(SYS_read, there[0], (long)page, 1, 0) == 1)
		enter(SYS_write, back[1], (long)page, 1, 0);
	enter(SYS_exit, 0, 0, 0, 0);
}

FRAME static void by_switch(void)
{
	enter(SYS_write, there[1], (long)page, 1, 0);
	enter(SYS_read, back[0], (long)page, 1, 0);
}

FRAME static void *worker(void *unused)
{
	return NULL;
}

FRAME static void by_thread(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, worker, NULL) || pthread_join(thread, NULL))
		errx(1, "cannot run a thread");
}

FRAME static void by_process(void)
{
	static const char *const argv[] = { "./tiny", NULL };
	long child = enter(SYS_fork, 0, 0, 0, 0);
	int status = 1;

	if (!child) {
		enter(SYS_execve, (long)argv[0], (long)argv, 0, 0);
		enter(SYS_exit, 1, 0, 0, 0);
	}
	enter(SYS_wait4, child, (long)&status, 0, 0);
	if (status)
		errx(1, "cannot run ./tiny");
}

static const struct path {
	const char	*name;
	void		(*take)(void);
} paths[] = {
	{ "syscall", by_syscall }, { "int80", by_int80 }, { "fault", by_fault },
	{ "interrupt", by_interrupt }, { "signal", by_signal }, { "siginfo", by_siginfo },
	{ "restart", by_restart }, { "switch", by_switch }, { "thread", by_thread },
	{ "process", by_process },
};

INLINE void prepare(const struct path *path)
{
	if (path->take == by_fault)
		enter(SYS_madvise, (long)page, PAGE, MADV_DONTNEED, 0);
	mislead();
}

/* The instructions of a path, in all tasks, when nothing disturbs it */
FRAME static uint64_t measure(const struct path *path)
{
	struct perf_event_attr attr = {
		.size	= sizeof(attr),
		.type	= PERF_TYPE_HARDWARE,
		.config	= PERF_COUNT_HW_INSTRUCTIONS,
	};
	int fd = syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0);
	uint64_t count[3], least = UINT64_MAX, idle = UINT64_MAX;

	if (fd < 0)
		err(1, "cannot count instructions");

	for (int i = 0; i < 16; i++) {
		prepare(path);
		enter(SYS_read, fd, (long)&count[0], sizeof(count[0]), 0);
		enter(SYS_read, fd, (long)&count[1], sizeof(count[1]), 0);
		path->take();
		enter(SYS_read, fd, (long)&count[2], sizeof(count[2]), 0);
		idle = count[1] - count[0] < idle ? count[1] - count[0] : idle;
		least = count[2] - count[1] < least ? count[2] - count[1] : least;
	}
	close(fd);
	return least - idle;
}

/* Return: false if the overflow is never as far off as @offset. */
FRAME static bool trial(const struct path *path, uint32_t offset, uint32_t period)
{
	for (int tries = 0; tries < 8; tries++) {
		uint32_t left;

		prepare(path);
		/* Without the counter, a delay that grows has to do. */
		left = can_aim ? -__rdpmc(FIXED_COUNTER_0) : 2 * offset;
		/* The counter has overflowed, and its interrupt is still to come. */
		if (can_aim && left > period)
			continue;
		if (left >= offset) {
			burn(left - offset);
			path->take();
			return true;
		}
		burn(left);
	}
	return false;
}

FRAME static void sweep(const struct path *path, uint32_t period, uint32_t stride)
{
	uint64_t length = measure(path), start = now();
	uint32_t trials = 0;

	/* In a path longer than the period, the later overflows move along with the first. */
	while (trials * stride < length + LEAD && trial(path, trials * stride, period))
		trials++;
	printf("path %s %llu %u %llu %llu\n", path->name, (unsigned long long)length, trials,
	       (unsigned long long)start, (unsigned long long)now());
}

static void handle(int signal, int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };

	sigaction(signal, &action, NULL);
}

int main(int argc, char **argv)
{
	if (argc % 2)
		errx(2, "usage: sweep PERIOD [PATH STRIDE]...");

	self = getpid();
	can_aim = __builtin_cpu_is("intel");
	timer = timerfd_create(CLOCK_MONOTONIC, 0);
	page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	decoys = mmap(NULL, MAX_DECOYS * sizeof(*decoys), PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (timer < 0 || page == MAP_FAILED || decoys == MAP_FAILED || pipe(there) || pipe(back) ||
	    madvise(decoys, MAX_DECOYS * sizeof(*decoys), MADV_DONTFORK))
		err(1, "cannot set up");
	handle(SIGUSR1, 0);
	handle(SIGUSR2, SA_SIGINFO);
	handle(SIGALRM, SA_RESTART);
	if (!fork()) {
		close(there[1]);
		partner();
	}

	printf("pid %d\n", self);
	for (int arg = 2; arg < argc; arg += 2) {
		const struct path *path = paths;

		while (strcmp(path->name, argv[arg])) {
			if (++path == paths + sizeof(paths) / sizeof(*paths))
				errx(2, "there is no path '%s'", argv[arg]);
		}
		sweep(path, atoi(argv[1]), atoi(argv[arg + 1]) ?: 1);
	}

	printf("decoys\n");
	fwrite(decoys, sizeof(*decoys), nr_decoys, stdout);
	close(there[1]);
	wait(NULL);
	return 0;
}
