// SPDX-License-Identifier: GPL-2.0
/*
 * model SKID IPI_DELAY
 *
 * Hold the model of the PMU, as the kernel's driver presents it, against counts
 * that owe it nothing: loops whose length is plain, ptrace's single steps, and
 * the clock of -icount, which ticks once for each instruction.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>
#include <x86intrin.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define PAGE		4096
#define SLED		65536
#define INSTRUCTIONS	PERF_COUNT_HW_INSTRUCTIONS

enum level { USER = 1, KERNEL = 2 };

struct counter {
	int				fd;
	struct perf_event_mmap_page	*page;
};

static int tests, failures;
static uint64_t trap_ip;

/* Enable the event of %edi, run SLED instructions of a byte each, and disable it. */
void slide(int fd);
extern const char sled[];
asm(".text\n"
    "slide:	mov $0x2400, %esi; xor %edx, %edx; mov $16, %eax; syscall\n"
    "sled:	.fill 65536, 1, 0x90\n"
    "		inc %esi; mov $16, %eax; syscall\n"
    "		ret");

static void result(bool ok, const char *name)
{
	failures += !ok;
	printf("%sok %d %s\n", ok ? "" : "not ", ++tests, name);
}

static bool same(uint64_t seen, uint64_t expected)
{
	if (seen != expected)
		printf("> %lu (%#lx), not %lu (%#lx)\n", seen, seen, expected, expected);
	return seen == expected;
}

static struct perf_event_attr event(int config, enum level level)
{
	return (struct perf_event_attr){
		.size		= sizeof(struct perf_event_attr),
		.type		= PERF_TYPE_HARDWARE,
		.config		= config,
		.exclude_user	= !(level & USER),
		.exclude_kernel	= !(level & KERNEL),
	};
}

static int try_open(struct perf_event_attr attr, pid_t pid, int leader)
{
	return syscall(SYS_perf_event_open, &attr, pid, pid < 0 ? 0 : -1, leader, 0);
}

static struct counter start(struct perf_event_attr attr, pid_t pid, int leader)
{
	struct counter counter = { try_open(attr, pid, leader) };

	counter.page = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, counter.fd, 0);
	if (counter.page == MAP_FAILED)
		err(1, "cannot open event %llu", attr.config);
	return counter;
}

static void stop(struct counter counter)
{
	munmap(counter.page, 2 * PAGE);
	close(counter.fd);
}

static uint64_t total(struct counter counter)
{
	uint64_t count;

	if (read(counter.fd, &count, sizeof(count)) != sizeof(count))
		err(1, "read");
	return count;
}

static __attribute__((noipa)) uint64_t count_loop(struct counter counter, long rounds)
{
	uint64_t before = total(counter);

	asm volatile("1: nop; dec %0; jnz 1b" : "+r"(rounds) : : "cc", "memory");
	return total(counter) - before;
}

/* A group of seven needs every counter. */
static void test_loops(void)
{
	struct counter counters[7];
	uint32_t general = 0, fixed = 0;
	bool ok = true;

	for (int i = 0; i < 7; i++) {
		int config = i == 6 ? PERF_COUNT_HW_REF_CPU_CYCLES :
			     i % 2 ? PERF_COUNT_HW_CPU_CYCLES : INSTRUCTIONS;

		counters[i] = start(event(config, USER), 0, i ? counters[0].fd : -1);
	}
	for (int i = 0; i < 7; i++) {
		uint32_t index = counters[i].page->index - 1;

		*(index >> 30 ? &fixed : &general) |= 1 << (index & 31);
		for (long rounds = 1; rounds < 3000000; rounds *= 7)
			ok &= same(count_loop(counters[i], 1 + rounds) - count_loop(counters[i], 1),
				   3 * rounds);
	}
	result(ok && same(general, 0xf) && same(fixed, 0x7),
	       "each of the seven counters gives a loop's length");
	for (int i = 7; i--;)
		stop(counters[i]);
}

/* Branches, calls, system calls and page faults, but no string instruction */
static __attribute__((noipa)) long work(long rounds)
{
	volatile char *memory = mmap(NULL, 8 * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	long n = rounds;

	for (int i = 0; i < 8; i++)
		memory[i * PAGE] = getppid();
	while (rounds--)
		n = n % 2 ? 3 * n + 1 : n / 2 + (rounds % 16 ? 0 : work(0));
	return n + munmap((void *)memory, 8 * PAGE);
}

/* The instructions of a child between two stops, by the counter or else in single steps */
static uint64_t count_child(bool stepping)
{
	struct counter counter;
	uint64_t count = 0;
	pid_t child = fork();
	int status;

	if (!child) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		child = getpid();
		kill(child, SIGSTOP);
		work(100);
		_exit(kill(child, SIGSTOP));
	}
	waitpid(child, &status, 0);
	counter = start(event(INSTRUCTIONS, USER), child, -1);
	do {
		ptrace(stepping ? PTRACE_SINGLESTEP : PTRACE_CONT, child, 0, 0);
		waitpid(child, &status, 0);
	} while (WSTOPSIG(status) == SIGTRAP && ++count);

	count = stepping ? count : total(counter);
	kill(child, SIGKILL);
	waitpid(child, &status, 0);
	stop(counter);
	return count;
}

static void test_levels(void)
{
	struct perf_event_attr attr = event(INSTRUCTIONS, USER | KERNEL);
	struct counter all, user, kernel;
	uint64_t clock, count;

	attr.disabled = 1;
	all = start(attr, -1, -1);
	user = start(event(INSTRUCTIONS, USER), -1, all.fd);
	kernel = start(event(INSTRUCTIONS, KERNEL), -1, all.fd);
	ioctl(all.fd, PERF_EVENT_IOC_ENABLE, 0);
	work(3000);
	ioctl(all.fd, PERF_EVENT_IOC_DISABLE, 0);
	result(total(user) && total(kernel) && same(total(user) + total(kernel), total(all)),
	       "USR and OS add up to both");
	stop(user);
	stop(kernel);

	/* The driver stops the counters to switch tasks, so try until it has not. */
	ioctl(all.fd, PERF_EVENT_IOC_ENABLE, 0);
	for (int tries = 0; tries < 200; tries++) {
		uint64_t counts[2], clocks[2];

		for (volatile int i = 0; i < 2; i++) {
			work(3000);
			counts[i] = __rdpmc(all.page->index - 1);
			clocks[i] = __rdtsc();
		}
		count = counts[1] - counts[0];
		clock = clocks[1] - clocks[0];
		if (count == clock)
			break;
	}
	result(same(count, clock), "RDPMC keeps step with -icount through faults and interrupts");
	stop(all);
}

static void trapped(int signal, siginfo_t *info, void *context)
{
	trap_ip = trap_ip ?: ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

/* Return: the ip of the first sample of an event that starts at the sled, or 0. */
static uint64_t first_sample(struct perf_event_attr attr, uint64_t period, uint16_t *mode)
{
	struct counter counter;
	const uint64_t *record;
	uint64_t ip;

	attr.disabled = 1;
	attr.sample_period = period;
	attr.sample_type = PERF_SAMPLE_IP;
	counter = start(attr, 0, -1);
	record = (uint64_t *)((char *)counter.page + PAGE);
	slide(counter.fd);
	ip = counter.page->data_head ? record[1] : 0;
	*mode = ((const struct perf_event_header *)record)->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	stop(counter);
	return ip;
}

static long nmis(void)
{
	static char text[8192];
	int fd = open("/proc/interrupts", O_RDONLY);
	const char *line = read(fd, text, sizeof(text) - 1) > 0 ? strstr(text, "NMI:") : NULL;

	close(fd);
	return line ? atol(line + 4) : 0;
}

/* A tick's entry runs down a skid too, so take the furthest of three. */
static uint64_t landing(struct perf_event_attr attr, uint64_t period)
{
	uint64_t furthest = 0;
	uint16_t mode;

	for (int i = 0; i < 3; i++) {
		uint64_t ip = first_sample(attr, period, &mode);

		if (mode == PERF_RECORD_MISC_USER && ip > furthest)
			furthest = ip;
	}
	return furthest - (uint64_t)sled;
}

static void test_overflow(uint64_t skid)
{
	struct perf_event_attr attr = event(INSTRUCTIONS, USER);
	long before = nmis(), samples = 0;
	bool ok = true;
	uint16_t mode;

	for (uint64_t period = SLED / 2 + 9; period < SLED / 2 + 600; period += 7, samples += 6) {
		struct counter rival;

		ok &= same(landing(attr, period), period + skid);
		/* This takes the fixed counter, and leaves the samples a general one. */
		rival = start(attr, -1, -1);
		ok &= same(landing(attr, period), period + skid);
		stop(rival);
	}
	result(ok, "the interrupt comes at the instruction that the period and the skid name");
	result(same(nmis() - before, samples), "each overflow is one NMI");

	/* The last instruction of user code is the system call, three behind the sled. */
	first_sample(attr, SLED + 3, &mode);
	result(same(mode, PERF_RECORD_MISC_KERNEL), "an overflow in user code can land in the kernel");
}

/* The signal of attr.sigtrap waits for the task to enter the kernel, which a self-IPI makes it. */
static void test_self_ipi(uint64_t delay)
{
	struct sigaction action = { .sa_sigaction = trapped, .sa_flags = SA_SIGINFO };
	struct perf_event_attr attr = event(INSTRUCTIONS, USER);
	uint64_t late = 0;
	uint16_t mode;

	sigaction(SIGTRAP, &action, NULL);
	attr.sigtrap = attr.remove_on_exec = 1;
	for (int i = 0; i < 3; i++) {
		uint64_t ip;

		trap_ip = 0;
		ip = first_sample(attr, SLED / 2 + 1, &mode);
		if (mode == PERF_RECORD_MISC_USER && trap_ip - ip > late)
			late = trap_ip - ip;
	}
	/* The rest of the NMI takes some of the delay. */
	printf("> the self-IPI came %lu instructions of user code after the NMI\n", late);
	result(trap_ip && (delay ? late > delay / 2 && late < delay : !late),
	       "a self-IPI is as late as was asked");
}

static void test_refusals(void)
{
	struct perf_event_attr precise = event(PERF_COUNT_HW_CPU_CYCLES, USER);
	struct counter counter = start(precise, 0, -1);
	int status;

	precise.precise_ip = 1;
	precise.sample_period = SLED;
	result(try_open(event(PERF_COUNT_HW_BRANCH_MISSES, USER), 0, -1) < 0 && errno == ENOENT &&
	       try_open(precise, 0, -1) < 0 && errno == EOPNOTSUPP,
	       "the driver offers neither other events nor PEBS");

	if (!fork()) {
		start(event(INSTRUCTIONS, USER), 0, -1);
		__rdpmc(3);
		signal(SIGSEGV, _exit);
		_exit(__rdpmc(4) & 0);
	}
	wait(&status);
	result(WIFEXITED(status) && WEXITSTATUS(status) == SIGSEGV,
	       "RDPMC of a counter that is not there faults");
	stop(counter);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: model SKID IPI_DELAY");
	setlinebuf(stdout);

	test_loops();
	result(same(count_child(false), count_child(true)), "it counts what ptrace steps through");
	test_levels();
	test_overflow(atol(argv[1]));
	test_self_ipi(atol(argv[2]));
	test_refusals();
	printf("1..%d\n", tests);
	return failures > 0;
}
