// SPDX-License-Identifier: GPL-2.0
/*
 * program spin|hole|wait|crash: what the stored recordings and the core are of. It has no C library
 * and drops its vDSO, so they hold nobody else's code.
 */
#include <asm/unistd.h>

#define FRAME static __attribute__((noipa))
#define keep(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define MIB (1L << 20)

FRAME long system_call(long number, long a, long b, long c)
{
	__asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
	return number;
}

static inline __attribute__((always_inline)) void count_to(long end)
{
	for (long i = 0; i < end; i++)
		keep(i);
}

FRAME void hot(long millions)
{
	count_to(millions * 1000000);
}

/* The frames change from turn to turn, so that a deferred dump has both new and old bytes. */
FRAME void descend(int depth)
{
	char room[64];

	room[0] = depth;
	keep(room);
	if (depth)
		descend(depth - 1);
	hot(depth + 1);
	keep(room);
}

/* Only a deferred dump gets across pages that were never touched. */
FRAME void across_hole(void)
{
	char hole[5 * 4096];

	keep(hole);
	hot(6);
	keep(hole);
}

FRAME void nap(long ms)
{
	long time[] = { 0, ms * 1000000 };

	system_call(__NR_nanosleep, (long)time, 0, 0);
}

FRAME void send_reply(int fd)
{
	system_call(__NR_write, fd, (long)"", 1);
	keep(0);
}

FRAME void await_reply(int fd)
{
	char byte;

	system_call(__NR_read, fd, (long)&byte, 1);
}

FRAME void converse(void)
{
	int fds[2];

	system_call(__NR_pipe, (long)fds, 0, 0);
	if (!system_call(__NR_fork, 0, 0, 0)) {
		for (int turn = 1; turn <= 3; turn++) {
			nap(10 * turn);
			hot(1);
			send_reply(fds[1]);
		}
		nap(5);
		return;
	}
	for (int turn = 1; turn <= 3; turn++)
		await_reply(fds[0]);
	descend(1);
	nap(17);
	keep(0);
}

FRAME void guilty(void (*function)(void))
{
	hot(0);
	function();
	keep(0);
}

static __attribute__((used)) void run(char **stack)
{
	char what = *stack[2];

	/* All between the program and its stack */
	system_call(__NR_munmap, 16 * MIB, ((long)stack & -MIB) - 32 * MIB, 0);
	if (what == 's' || what == 'h')
		descend(3);
	if (what == 'h')
		across_hole();
	if (what == 'w')
		converse();
	if (what == 'c')
		guilty(0);
	system_call(__NR_exit, 0, 0, 0);
}

__asm__(".pushsection .text\n"
	".globl _start\n"
	".type _start, @function\n"
	"_start:\n"
	"	.cfi_startproc\n"
	"	.cfi_undefined %rip\n"
	"	mov %rsp, %rdi\n"
	"	call run\n"
	"	hlt\n"
	"	.cfi_endproc\n"
	".size _start, . - _start\n"
	".popsection");
