// SPDX-License-Identifier: GPL-2.0
/*
 * Ways to crash, for coredump.sh. The function to blame is always guilty_*().
 * coredump_build.sh makes a program and a library of it.
 */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* Nothing here is static, so that the compiler must keep it as it is written. */
void (*callback)(void);
unsigned int state = 1;
char **args;

/* After a call, this keeps it from becoming a jump. */
#define keep() ({ asm volatile("" ::: "memory"); })

void innocent(void)
{
	keep();
}

void guilty_null(void)
{
	innocent();
	callback(); /* the null call */
	keep();
}

void guilty_smash(void)
{
	uintptr_t *frame = __builtin_frame_address(0);

	innocent();
	for (int i = 0; i < 16; i++)
		frame[i] = strtoull(args[0], NULL, 0);
	keep();
}

void guilty_tail(void)
{
	callback = (void (*)(void))0xdead0;
	innocent();
	callback();
}

void guilty_overflow(void)
{
	char room[256];

	asm volatile("" :: "r"(room) : "memory");
	if (state)
		guilty_overflow();
	keep();
}

void guilty_abort(void)
{
	abort();
}

/* Hundreds of calls in the C library come between this and the signal. */
void guilty_assert(void)
{
	assert(!state);
}

void in_library(void)
{
	void *library = dlopen(args[0], RTLD_NOW);

	((void (*)(void))dlsym(library, "guilty_null"))();
	keep();
}

void after_dlclose(void)
{
	void *library = dlopen(args[0], RTLD_NOW);

	((void (*)(void))dlsym(library, "innocent"))();
	dlclose(library);
	guilty_null();
	keep();
}

void odd(void)
{
	/* Room for without_files() to patch */
	asm volatile(".fill 8, 1, 0x90");
}

#define STEP(n)				\
void step_##n(void)			\
{					\
	if (state & 8)			\
		odd();			\
	asm volatile("# " #n);		\
}

STEP(0) STEP(1) STEP(2) STEP(3)

void (*steps[])(void) = { step_0, step_1, step_2, step_3 };

/* coredump.sh works out the same sequence. */
void take_steps(long count)
{
	cpu_set_t allowed, one;
	int cpu = 0;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (long i = 0; i < count; i++) {
		if (i % 1000 == 5) {
			do {
				cpu = (cpu + 1) % CPU_SETSIZE;
			} while (!CPU_ISSET(cpu, &allowed));
			CPU_ZERO(&one);
			CPU_SET(cpu, &one);
			sched_setaffinity(0, sizeof(one), &one);
		}
		state = (state * 75 + 74) % 65537;
		steps[state % 4]();
	}
}

void sequence(void)
{
	take_steps(atol(args[0]));
	guilty_null();
	keep();
}

pthread_barrier_t all_busy;

void *worker(void *index)
{
	prctl(PR_SET_NAME, (long)index == 37 ? "bad\033[2Jname" : "worker");
	for (long i = args[0] ? atol(args[0]) : 10; i > 0; i--)
		steps[i % 4]();
	pthread_barrier_wait(&all_busy);
	if ((long)index == 37)
		guilty_null();
	for (;;)
		pause();
}

void in_thread(void)
{
	pthread_t thread;

	pthread_barrier_init(&all_busy, NULL, 64);
	for (long i = 1; i < 64; i++)
		pthread_create(&thread, NULL, worker, (void *)i);
	worker(NULL);
}

void in_child(void)
{
	if (!fork())
		guilty_null();
	wait(NULL);
}

void after_exec(void)
{
	execv(args[0], args);
}

void handler(int sig)
{
	guilty_null();
	keep();
}

void in_handler(void)
{
	signal(SIGUSR1, handler);
	raise(SIGUSR1);
	keep();
}

jmp_buf escape;

void abandoned(void)
{
	longjmp(escape, 1);
}

void after_longjmp(void)
{
	if (!setjmp(escape))
		abandoned();
	take_steps(50);
	guilty_null();
	keep();
}

/* The vDSO, anonymous memory and patched text have code that no file has. */
void without_files(void)
{
	/* inc %eax (or a prefix); jz 1f; nop; 1: ret */
	static const unsigned char code[] = { 0x40, 0x74, 0x01, 0x90, 0xc3 };
	const int any = PROT_READ | PROT_WRITE | PROT_EXEC;
	void *jit = mmap(NULL, 4096, any, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void *shared = mmap(NULL, 4096, any, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct timespec now;

	mprotect((void *)((uintptr_t)odd & -4096), 8192, any);
	memcpy(odd, code, sizeof(code));
	memcpy(jit, code, sizeof(code));
	memcpy(shared, code, sizeof(code));

	clock_gettime(CLOCK_MONOTONIC, &now);
	((void (*)(void))jit)();
	((void (*)(void))shared)();
	odd();
	guilty_null();
	keep();
}

void after_input(void)
{
	/* For Yama, since perf is not our parent */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	puts("ready");
	fflush(stdout);
	getchar();
	guilty_null();
	keep();
}

int main(int argc, char **argv)
{
	args = argv + 2;
	((void (*)(void))dlsym(RTLD_DEFAULT, argv[1]))();

	return 0;
}
