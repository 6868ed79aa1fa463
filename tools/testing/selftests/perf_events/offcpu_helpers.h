/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the tests of tasks that are not running share: children that wait when
 * told to, and a parser of samples.
 */
#ifndef OFFCPU_HELPERS_H
#define OFFCPU_HELPERS_H

#include <asm/perf_regs.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/perf_event.h>
#include <linux/perf_offcpu.h>
#include <linux/perf_ustack.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "kselftest_harness.h"

#ifdef __aarch64__
#define SP_MASK		(1ULL << PERF_REG_ARM64_SP)
#define SP_IP_MASK	(SP_MASK | 1ULL << PERF_REG_ARM64_PC)
#define BAD_REG_MASK	(1ULL << PERF_REG_ARM64_MAX)
#else
#define SP_MASK		(1ULL << PERF_REG_X86_SP)
#define SP_IP_MASK	(SP_MASK | 1ULL << PERF_REG_X86_IP)
#define BAD_REG_MASK	(1ULL << PERF_REG_X86_XMM0)
#endif

#define MS	1000000ULL
#define NOBODY	65534

#define must(condition) ((condition) ? (void)0 : err(1, "line %d: %s", __LINE__, #condition))

static inline __u64 now(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_MONOTONIC_RAW, &ts);
	return ts.tv_sec * 1000 * MS + ts.tv_nsec;
}

static inline int open_event(struct perf_event_attr *attr, pid_t pid, int cpu, int group)
{
	attr->size = sizeof(*attr);
	return syscall(SYS_perf_event_open, attr, pid, cpu, group, 0);
}

/* Return: the errno with which the kernel refuses an event, or 0. */
static inline int open_error(struct perf_event_attr attr, pid_t pid, int cpu)
{
	int fd = open_event(&attr, pid, cpu, -1);

	return fd < 0 ? errno : close(fd);
}

static inline __u64 count_of(int fd)
{
	__u64 count;

	must(read(fd, &count, sizeof(count)) == sizeof(count));
	return count;
}

static inline struct perf_event_attr offcpu_attr(__u64 period)
{
	return (struct perf_event_attr){
		.type		= PERF_TYPE_SOFTWARE,
		.config		= PERF_COUNT_SW_OFFCPU_TIME,
		.sample_period	= period,
		.sample_type	= PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD |
				  PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW,
	};
}

/* Return: why these tests cannot run, or NULL. */
static inline const char *missing_support(void)
{
	if (geteuid())
		return "needs root";
	if (open_error(offcpu_attr(MS), 0, -1) == ENOENT)
		return "the kernel has no PERF_COUNT_SW_OFFCPU_TIME";
	return NULL;
}

static inline void pin(pid_t pid, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	must(!sched_setaffinity(pid, sizeof(set), &set));
}

/* Stay on this CPU. Return: its number, and in @other that of another, or -1. */
static inline int pin_here(int *other)
{
	int cpu = sched_getcpu();
	cpu_set_t set;

	must(!sched_getaffinity(0, sizeof(set), &set));
	for (*other = CPU_SETSIZE - 1; *other >= 0; --*other) {
		if (*other != cpu && CPU_ISSET(*other, &set))
			break;
	}
	pin(0, cpu);
	return cpu;
}

static inline void become(uid_t uid)
{
	must(!setgroups(0, NULL) && !setresgid(uid, uid, uid) && !setresuid(uid, uid, uid));
	must(!prctl(PR_SET_DUMPABLE, 1));
}

/* Become an ordinary user, and fit @attr to one. Return: whether that user may open it. */
static inline bool become_user_of(struct perf_event_attr *attr)
{
	become(NOBODY);
	attr->exclude_kernel = 1;
	attr->exclude_callchain_kernel = 1;
	return open_error(*attr, 0, -1) != EACCES;
}

/* Wait until a task is off CPU in a system call. */
static inline void await_syscall(pid_t pid, long nr)
{
	char path[64];
	long found;

	snprintf(path, sizeof(path), "/proc/%d/syscall", pid);
	for (;; usleep(1000)) {
		FILE *file = fopen(path, "r");

		must(file);
		if (fscanf(file, "%ld", &found) != 1)
			found = -1;
		fclose(file);
		if (found == nr)
			return;
	}
}

struct child {
	pid_t	pid;
	int	in;
	int	out;
};

/* Block until the other side calls post(). A child exits if its parent has. */
static inline void await(struct child *side)
{
	char byte;

	if (read(side->in, &byte, 1) != 1)
		_exit(1);
}

static inline void post(struct child *side)
{
	must(write(side->out, "", 1) == 1);
}

/* Start a child, and return once it is blocked in await(). */
static inline struct child spawn(void (*body)(struct child *))
{
	int down[2], up[2];
	struct child child;

	must(!pipe(down) && !pipe(up));
	child.pid = fork();
	must(child.pid >= 0);
	if (!child.pid) {
		close(down[1]);
		close(up[0]);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		child = (struct child){ .in = down[0], .out = up[1] };
		body(&child);
		_exit(0);
	}

	close(down[0]);
	close(up[1]);
	child.in = up[0];
	child.out = down[1];
	await_syscall(child.pid, SYS_read);
	return child;
}

static inline void echo(struct child *self)
{
	for (;;) {
		await(self);
		post(self);
	}
}

static inline void turn_secret(struct child *self)
{
	await(self);
	prctl(PR_SET_DUMPABLE, 0);
	post(self);
	echo(self);
}

/* Wake a child that echoes, and return once it is blocked again. */
static inline void ping(struct child *child)
{
	post(child);
	await(child);
	await_syscall(child->pid, SYS_read);
}

static inline void reap(struct child *child)
{
	kill(child->pid, SIGKILL);
	must(waitpid(child->pid, NULL, 0) == child->pid);
}

/* A ring that is large enough not to wrap. */
struct ring {
	int				fd;
	struct perf_event_attr		attr;
	struct perf_event_mmap_page	*page;
	__u64				tail;
};

struct sample {
	__u16			misc;
	__u64			ip;
	pid_t			pid, tid;
	__u64			period;
	__u64			nr_ips;
	const __u64		*ips;
	struct perf_offcpu_wait	wait;		/* the raw data, as an off-CPU event has it */
	__u64			wake_id;	/* and as a waker event has */
	__u64			abi;
	const __u64		*regs;
	struct perf_stack_key	key;
};

static inline struct ring open_ring_of(struct perf_event_attr attr, pid_t pid, int cpu, int pages)
{
	struct ring ring = { .attr = attr };

	/* Nothing is to be counted before it can be sampled. */
	attr.disabled = 1;
	ring.fd = open_event(&attr, pid, cpu, -1);
	must(ring.fd >= 0);
	ring.page = mmap(NULL, (1 + pages) * getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED,
			 ring.fd, 0);
	must(ring.page != MAP_FAILED);
	must(!ioctl(ring.fd, PERF_EVENT_IOC_ENABLE, 0));
	return ring;
}

static inline struct ring open_ring(struct perf_event_attr attr, pid_t pid, int cpu)
{
	return open_ring_of(attr, pid, cpu, 128);
}

/* Return: the next record of a type, or NULL. */
static inline const struct perf_event_header *next_record(struct ring *ring, __u32 type)
{
	__u64 head = ring->page->data_head;

	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	while (ring->tail < head) {
		const struct perf_event_header *header =
			(void *)ring->page + ring->page->data_offset +
			ring->tail % ring->page->data_size;

		ring->tail += header->size;
		if (header->type == type)
			return header;
	}
	return NULL;
}

static inline bool next_sample(struct ring *ring, struct sample *sample)
{
	const struct perf_event_header *header = next_record(ring, PERF_RECORD_SAMPLE);
	__u64 type = ring->attr.sample_type;
	const __u64 *word;

	if (!header)
		return false;

	*sample = (struct sample){ .misc = header->misc };
	word = (const __u64 *)(header + 1);
	if (type & PERF_SAMPLE_IP)
		sample->ip = *word++;
	if (type & PERF_SAMPLE_TID) {
		memcpy(&sample->pid, word, sizeof(pid_t));
		memcpy(&sample->tid, (void *)word++ + sizeof(pid_t), sizeof(pid_t));
	}
	if (type & PERF_SAMPLE_PERIOD)
		sample->period = *word++;
	if (type & PERF_SAMPLE_CALLCHAIN) {
		sample->nr_ips = *word++;
		sample->ips = word;
		word += sample->nr_ips;
	}
	if (type & PERF_SAMPLE_RAW) {
		__u32 size;

		memcpy(&size, word, sizeof(size));
		if (size >= sizeof(sample->wait))
			memcpy(&sample->wait, (void *)word + sizeof(size), sizeof(sample->wait));
		else
			memcpy(&sample->wake_id, (void *)word + sizeof(size), sizeof(__u64));
		word += (sizeof(size) + size) / sizeof(*word);
	}
	if (type & PERF_SAMPLE_REGS_USER) {
		sample->abi = *word++;
		sample->regs = word;
		if (sample->abi)
			word += __builtin_popcountll(ring->attr.sample_regs_user);
	}
	if ((type & PERF_SAMPLE_STACK_USER) && *word++) {
		memcpy(&sample->key, word, sizeof(sample->key));
		word += sizeof(sample->key) / sizeof(*word) + 1;
	}

	must((void *)word == (void *)header + header->size);
	return true;
}

/* The kernel functions that the tests look for. The compiler may have split each in parts. */
static struct function {
	char	name[32];
	__u64	start, end;
} functions[64];

static void __attribute__((constructor)) find_functions(void)
{
	static const char wanted[] = " do_exit do_nanosleep kernel_clone vfs_read vfs_write ";
	FILE *file = fopen("/proc/kallsyms", "r");
	struct function *next = functions;
	char line[1024];

	while (file && next < functions + ARRAY_SIZE(functions) &&
	       fgets(line, sizeof(line), file)) {
		char *name, word[sizeof(next->name) + 2];
		__u64 addr = strtoull(line, &name, 16);

		if (next->start && addr > next->start)
			next++->end = addr;

		name += strlen(" T ");
		name[strcspn(name, ".\t\n")] = 0;
		snprintf(word, sizeof(word), " %.31s ", name);
		if (next < functions + ARRAY_SIZE(functions) && strstr(wanted, word)) {
			snprintf(next->name, sizeof(next->name), "%.31s", name);
			next->start = addr;
		}
	}
	if (file)
		fclose(file);
}

static inline bool chain_has(const __u64 *ips, __u64 nr, const char *name)
{
	for (struct function *f = functions; f < functions + ARRAY_SIZE(functions); f++) {
		for (__u64 i = 0; i < nr && !strcmp(f->name, name); i++) {
			if (f->start < ips[i] && ips[i] <= f->end)
				return true;
		}
	}
	return false;
}

#endif /* OFFCPU_HELPERS_H */
