/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the tests of user register and stack dumps share.
 *
 * They sample page faults. Touching a page that was just dropped then takes
 * exactly one sample, at a known instruction, with no PMU and no timing.
 */
#ifndef __SELFTESTS_USER_RING_H
#define __SELFTESTS_USER_RING_H

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <asm/perf_regs.h>
#include <linux/perf_event.h>

#include "kselftest_harness.h"

#ifdef __aarch64__
#define SP_REG		PERF_REG_ARM64_SP
#define IP_REG		PERF_REG_ARM64_PC
/* A copy that faults drops what it has loaded ahead. */
#define COPY_BLOCK	128
#else
#define SP_REG		PERF_REG_X86_SP
#define IP_REG		PERF_REG_X86_IP
#define COPY_BLOCK	1
#endif

#define BIT64(n)	(UINT64_C(1) << (n))
#define KIB		1024UL
#define MIB		(KIB * KIB)
#define PAGE		((size_t)getpagesize())
#define NATIVE_ABI	(sizeof(long) == 8 ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32)
#define NOINLINE	__attribute__((noinline))

/* What a software event has in PERF_SAMPLE_DATA_SRC, which follows the stack. */
#define NO_DATA_SRC	(PERF_MEM_S(OP, NA) | PERF_MEM_S(LVL, NA) | PERF_MEM_S(SNOOP, NA) | \
			 PERF_MEM_S(LOCK, NA) | PERF_MEM_S(TLB, NA) | PERF_MEM_S(LVLNUM, NA))

struct ring {
	struct perf_event_attr		attr;
	int				fd;
	struct perf_event_mmap_page	*meta;
	size_t				size;
};

union record {
	struct perf_event_header	header;
	uint64_t			words[8192];
};

struct sample {
	uint32_t	tid;
	uint64_t	addr;
	uint64_t	abi;
	uint64_t	regs[64];
	uint64_t	size;
	uint64_t	dyn_size;
	const char	*stack;
	uint64_t	data_src;
	uint64_t	intr_abi;
};

/* Make the compiler believe that memory is used. */
static inline void keep(const void *memory)
{
	asm volatile("" : : "r"(memory) : "memory");
}

static inline void *map_pages(size_t size, int flags)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		ksft_exit_fail_perror("mmap");
	return memory;
}

static inline struct perf_event_attr fault_attr(uint32_t stack_size)
{
	return (struct perf_event_attr) {
		.size			= sizeof(struct perf_event_attr),
		.type			= PERF_TYPE_SOFTWARE,
		.config			= PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period		= 1,
		.sample_type		= PERF_SAMPLE_TID | PERF_SAMPLE_ADDR |
					  PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
					  PERF_SAMPLE_DATA_SRC,
		.sample_regs_user	= BIT64(SP_REG) | BIT64(IP_REG),
		.sample_stack_user	= stack_size,
		.sample_id_all		= 1,
		.disabled		= 1,
		.exclude_kernel		= 1,
		.exclude_hv		= 1,
	};
}

static inline int event_open(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	return syscall(__NR_perf_event_open, attr, pid, cpu, -1, 0);
}

/* Return: 0 if the event can be opened on this thread, else the errno. */
static inline int open_errno(struct perf_event_attr attr)
{
	int fd = event_open(&attr, 0, -1);

	return fd < 0 ? errno : close(fd);
}

/* Map the ring of ring->fd. A backward one overwrites itself. Return: 0 or the errno. */
static inline int ring_map(struct ring *ring, size_t size)
{
	ring->size = size < PAGE ? PAGE : size;
	ring->meta = mmap(NULL, PAGE + ring->size,
			  PROT_READ | (ring->attr.write_backward ? 0 : PROT_WRITE), MAP_SHARED,
			  ring->fd, 0);
	return ring->meta == MAP_FAILED ? errno : 0;
}

static inline int ring_open(struct ring *ring, struct perf_event_attr attr, pid_t pid, int cpu,
			    size_t size)
{
	*ring = (struct ring){ .attr = attr, .fd = event_open(&attr, pid, cpu), .size = size };
	return ring->fd < 0 ? errno : ring_map(ring, size);
}

static inline void ring_close(struct ring *ring)
{
	munmap(ring->meta, PAGE + ring->size);
	close(ring->fd);
}

static inline void ring_switch(struct ring *ring, bool on)
{
	ioctl(ring->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static inline uint64_t ring_head(struct ring *ring)
{
	/* Not an atomic access, which on i386 would need more alignment than the type has. */
	uint64_t head = ring->meta->data_head;

	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return head;
}

/* Copy the record at @position, which may wrap around the end. */
static inline void ring_peek(struct ring *ring, uint64_t position, union record *record)
{
	const char *data = (char *)ring->meta + PAGE;
	size_t offset = position % ring->size, first = ring->size - offset;
	size_t size = ((const struct perf_event_header *)(data + offset))->size;

	if (size < sizeof(record->header) || size % 8 || size > ring->size)
		ksft_exit_fail_msg("a record's size is %zu\n", size);

	memcpy(record, data + offset, size < first ? size : first);
	if (size > first)
		memcpy((char *)record + first, data, size - first);
}

static inline bool ring_read(struct ring *ring, union record *record)
{
	uint64_t tail = ring->meta->data_tail;

	if (tail >= ring_head(ring))
		return false;

	ring_peek(ring, tail, record);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	ring->meta->data_tail = tail + record->header.size;
	return true;
}

/* Spread the registers of @mask out by number. Return: what follows them. */
static inline const uint64_t *parse_regs(const uint64_t *word, uint64_t mask, uint64_t *regs)
{
	for (; mask; mask &= mask - 1)
		regs[__builtin_ctzll(mask)] = *word++;
	return word;
}

/* Return: whether the record is a sample whose fields fill it exactly. */
static inline bool parse_sample(const struct perf_event_attr *attr, const union record *record,
				struct sample *sample)
{
	const uint64_t *word = &record->words[1], *end = &record->words[record->header.size / 8];
	uint64_t intr_regs[64];

	if (record->header.type != PERF_RECORD_SAMPLE)
		return false;

	memset(sample, 0, sizeof(*sample));
	memcpy(&sample->tid, (const char *)word++ + 4, sizeof(sample->tid));
	sample->addr = *word++;
	sample->abi = *word++;
	if (sample->abi)
		word = parse_regs(word, attr->sample_regs_user, sample->regs);

	sample->size = *word++;
	if (sample->size) {
		if (sample->size % 8 || sample->size / 8 >= (size_t)(end - word))
			return false;
		sample->stack = (const char *)word;
		word += sample->size / 8;
		sample->dyn_size = *word++;
	}

	sample->data_src = *word++;
	if (attr->sample_type & PERF_SAMPLE_REGS_INTR) {
		sample->intr_abi = *word++;
		word = parse_regs(word, attr->sample_regs_intr, intr_regs);
	}
	return word == end && sample->dyn_size <= sample->size &&
	       (sample->data_src & NO_DATA_SRC) == NO_DATA_SRC;
}

/* Read on to the sample of a fault at @addr. Return: false if none is there and well formed. */
static inline bool find_sample(struct ring *ring, const void *addr, union record *record,
			       struct sample *sample)
{
	while (ring_read(ring, record)) {
		if (record->header.type != PERF_RECORD_SAMPLE)
			continue;
		if (!parse_sample(&ring->attr, record, sample))
			return false;
		if (sample->addr == (uintptr_t)addr)
			return true;
	}
	return false;
}

/* Return: a page whose next touch is a fault. It is the same one each time. */
static inline char *fresh_page(void)
{
	static char *page;

	if (!page)
		page = map_pages(PAGE, MAP_PRIVATE);
	madvise(page, PAGE, MADV_DONTNEED);
	return page;
}

/* Take one sample in the caller's frame, with as few others as can be. Return: its address. */
static inline __attribute__((always_inline)) char *take_sample(struct ring *ring)
{
	char *page = fresh_page();

	ring_switch(ring, true);
	*page = 1;
	keep(page);
	ring_switch(ring, false);
	return page;
}

/* No two addresses or seeds are likely to give the same word. */
static inline uint64_t pattern(uint64_t addr, uint64_t seed)
{
	uint64_t word = (addr ^ seed << 40 ^ seed >> 24) * UINT64_C(0x9e3779b97f4a7c15);

	return (word ^ word >> 29) | 1;
}

static inline void plant(uint64_t *words, size_t size, uint64_t seed)
{
	for (size_t i = 0; i < size / 8; i++)
		words[i] = pattern((uintptr_t)&words[i], seed);
	keep(words);
}

/* Return: whether @copy is what plant() put at @addr. */
static inline bool is_planted(const char *copy, uint64_t addr, size_t size, uint64_t seed)
{
	for (size_t offset = 0; offset < size; offset += 8) {
		uint64_t word = pattern(addr + offset, seed);

		if (memcmp(copy + offset, &word, sizeof(word)))
			return false;
	}
	return true;
}

/* Return: whether the sample's dump has all that plant() put at @words. */
static inline bool sample_holds(const struct sample *sample, const void *words, size_t size,
				uint64_t seed)
{
	uint64_t offset = (uintptr_t)words - sample->regs[SP_REG];

	return offset < sample->dyn_size && size <= sample->dyn_size - offset &&
	       is_planted(sample->stack + offset, (uintptr_t)words, size, seed);
}

/* Return: whether a copy of @copied bytes got as far as it can, if @readable are readable. */
static inline bool copy_is_full(uint64_t copied, uint64_t readable)
{
	return readable - copied < COPY_BLOCK;
}

/* Call a function on a stack that the kernel has not been told of. */
static inline void call_on_stack(void (*function)(void), void *stack, size_t size)
{
	static ucontext_t caller, callee;

	getcontext(&callee);
	callee.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = size };
	callee.uc_link = &caller;
	makecontext(&callee, function, 0);
	swapcontext(&caller, &callee);
}

static inline void pin_to_cpu(pid_t tid, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(tid, sizeof(set), &set);
}

/*
 * Get a sample of kthreadd or of the idle task, as it is switched out.
 * Return: 0, ESRCH if none came, EBADMSG, or the errno of the open.
 */
static inline int sample_kernel_thread(struct perf_event_attr attr, union record *record,
				       struct sample *sample)
{
	struct ring ring;
	int err;

	attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
	attr.exclude_kernel = 0;
	attr.disabled = 0;
	pin_to_cpu(0, sched_getcpu());
	err = ring_open(&ring, attr, -1, sched_getcpu(), 256 * KIB);

	for (int tries = 0; !err && tries < 5000; tries++) {
		usleep(1000);
		while (ring_read(&ring, record)) {
			if (record->header.type != PERF_RECORD_SAMPLE)
				continue;
			if (!parse_sample(&attr, record, sample))
				return EBADMSG;
			if (sample->tid == 0 || sample->tid == 2)
				return 0;
		}
	}
	return err ?: ESRCH;
}

#endif /* __SELFTESTS_USER_RING_H */
