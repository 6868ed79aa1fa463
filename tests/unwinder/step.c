// SPDX-License-Identifier: GPL-2.0
/*
 * step linker|entry PROGRAM [ARGUMENT]...: run a program one instruction at a time, from the start
 * of its dynamic linker or from its own, and follow its calls and returns. The first time that it
 * is at an address, print a line
 *
 *	step REGISTER,... RETURN_ADDRESS,... STACK
 *
 * in hexadecimal, with the registers in perf's order and the innermost call first. At its end,
 * print its mappings.
 */
#define _GNU_SOURCE
#include <elf.h>
#include <err.h>
#include <search.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#define DUMP		16384
#define MAX_DEPTH	256
#define LONGEST_CALL	15
#define INT3		0xccL

static struct call {
	uint64_t slot, return_address;
} calls[MAX_DEPTH];
static int depth;

static void follow(pid_t pid, const struct user_regs_struct *old,
		   const struct user_regs_struct *now)
{
	uint64_t top;

	while (depth && calls[depth - 1].slot < now->rsp)
		depth--;
	if (now->rsp != old->rsp - 8)
		return;

	top = ptrace(PTRACE_PEEKDATA, pid, now->rsp, 0);
	if (top <= old->rip || top > old->rip + LONGEST_CALL || top == now->rip)
		return;
	if (depth == MAX_DEPTH)
		errx(1, "more than %d calls are open", MAX_DEPTH);
	calls[depth++] = (struct call){ now->rsp, top };
}

static int by_address(const void *a, const void *b)
{
	return (a > b) - (a < b);
}

static void print_step(pid_t pid, const struct user_regs_struct *r)
{
	static unsigned char stack[DUMP];
	static char text[2 * DUMP];
	uint64_t regs[] = { r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi, r->rbp, r->rsp, r->rip,
			    r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15 };
	/* Nothing above the outermost frame is needed. */
	size_t size = (depth ? calls[0].slot - r->rsp : 0) + 64;
	struct iovec here = { stack, size }, there = { (void *)r->rsp, size };

	if (size > DUMP || process_vm_readv(pid, &here, 1, &there, 1, 0) != (ssize_t)size)
		err(1, "cannot read %zu bytes of stack", size);

	printf("step ");
	for (size_t i = 0; i < sizeof(regs) / sizeof(*regs); i++)
		printf("%lx,", regs[i]);
	printf(" ,");
	for (int i = depth; i--; )
		printf("%lx,", calls[i].return_address);
	for (size_t i = 0; i < 2 * size; i++)
		text[i] = "0123456789abcdef"[stack[i / 2] >> (i % 2 ? 0 : 4) & 15];
	printf(" %.*s\n", (int)(2 * size), text);
}

static FILE *open_proc(pid_t pid, const char *name)
{
	char path[64];
	FILE *file;

	sprintf(path, "/proc/%d/%s", pid, name);
	file = fopen(path, "r");
	if (!file)
		err(1, "%s", path);
	return file;
}

static void run_to_entry(pid_t pid)
{
	FILE *auxv = open_proc(pid, "auxv");
	Elf64_auxv_t item;
	long code;

	do {
		if (!fread(&item, sizeof(item), 1, auxv))
			errx(1, "the program has no entry");
	} while (item.a_type != AT_ENTRY);

	code = ptrace(PTRACE_PEEKTEXT, pid, item.a_un.a_val, 0);
	ptrace(PTRACE_POKETEXT, pid, item.a_un.a_val, INT3);
	ptrace(PTRACE_CONT, pid, 0, 0);
	waitpid(pid, NULL, 0);
	ptrace(PTRACE_POKETEXT, pid, item.a_un.a_val, code);
	ptrace(PTRACE_POKEUSER, pid, offsetof(struct user, regs.rip), item.a_un.a_val);
}

int main(int argc, char **argv)
{
	struct user_regs_struct old = {}, now;
	void *seen = NULL;
	char line[8192];
	FILE *maps;
	int status;
	pid_t pid;

	if (argc < 3)
		errx(2, "usage: step linker|entry PROGRAM [ARGUMENT]...");
	pid = fork();
	if (!pid) {
		if (!ptrace(PTRACE_TRACEME, 0, 0, 0))
			execv(argv[2], argv + 2);
		err(1, "cannot trace %s", argv[2]);
	}
	waitpid(pid, &status, 0);
	ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL);
	if (!strcmp(argv[1], "entry"))
		run_to_entry(pid);

	while (status >> 16 != PTRACE_EVENT_EXIT) {
		if (WSTOPSIG(status) != SIGTRAP || ptrace(PTRACE_GETREGS, pid, 0, &now))
			errx(1, "%s has the wait status %#x", argv[2], status);
		follow(pid, &old, &now);
		if (!tfind((void *)now.rip, &seen, by_address)) {
			tsearch((void *)now.rip, &seen, by_address);
			print_step(pid, &now);
		}
		old = now;
		ptrace(PTRACE_SINGLESTEP, pid, 0, 0);
		waitpid(pid, &status, 0);
	}

	maps = open_proc(pid, "maps");
	while (fgets(line, sizeof(line), maps))
		printf("map %s", line);
	return 0;
}
