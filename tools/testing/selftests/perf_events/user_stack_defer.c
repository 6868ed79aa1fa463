// SPDX-License-Identifier: GPL-2.0
/* attr.defer_stack: what a dump holds, and that it is the one that its sample saw. */
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <linux/hw_breakpoint.h>
#include <linux/userfaultfd.h>

#include "user_chunk.h"

#define MAX_CHUNKS	512
#define STACK_SIZE	(256 * KIB)

/* One dump, put together. */
static struct dump {
	struct perf_stack_key	key;
	uint32_t		tid;
	uint64_t		abi;
	uint64_t		regs[64];
	unsigned int		flags;
	unsigned int		nr_chunks;
	unsigned int		nr_written;
	size_t			size;
	struct {
		uint64_t	addr;
		size_t		size;
		size_t		offset;
	} chunks[MAX_CHUNKS];
	char			data[4 * MIB];
} dump;

static struct ring ring;
static struct mirror mirror;
static union record record;
static struct chunk chunk;
static uintptr_t initial_sp;

/* What was planted last, and the address of the fault that was sampled with it. */
static uint64_t *frame, seed;
static size_t frame_size;
static char *fault;

static void add_chunk(void)
{
	if (!chunk.head.index) {
		memset(&dump, 0, offsetof(struct dump, chunks));
		dump.key = chunk.head.key;
		dump.tid = chunk.tid;
		dump.abi = chunk.abi;
		memcpy(dump.regs, chunk.regs, sizeof(dump.regs));
	}
	require(chunk.head.index == dump.nr_chunks, "out of order");
	require(dump.nr_chunks < MAX_CHUNKS && dump.size + chunk.head.size <= sizeof(dump.data),
		"dump too large");

	dump.chunks[dump.nr_chunks].addr = chunk.head.addr;
	dump.chunks[dump.nr_chunks].size = chunk.head.size;
	dump.chunks[dump.nr_chunks++].offset = dump.size;
	memcpy(dump.data + dump.size, chunk.bytes, chunk.head.size);
	dump.size += chunk.head.size;
	dump.flags |= chunk.head.flags;
	dump.nr_written += chunk.nr_written;
}

/* Read on to the sample of @addr, and to the end of the next dump with its key and tid. */
static bool find_dump_in(struct ring *from, const void *addr)
{
	struct perf_stack_key key = {};
	struct sample sample = {};

	while (ring_read(from, &record)) {
		if (record.header.type == PERF_RECORD_STACK_DEFERRED) {
			decode_chunk(&mirror, &record, &chunk);
			if (memcmp(&chunk.head.key, &key, sizeof(key)) || chunk.tid != sample.tid)
				continue;
			add_chunk();
			if (chunk.head.flags & PERF_STACK_LAST)
				return true;
		} else if (record.header.type == PERF_RECORD_SAMPLE && !key.cookie) {
			require(parse_sample(&from->attr, &record, &sample), "malformed sample");
			if (sample.addr == (uintptr_t)addr)
				require(sample_key(&sample, &key), "sample without a key");
		}
	}
	return false;
}

static bool find_dump(void)
{
	return find_dump_in(&ring, fault);
}

/* Return: how much of @size bytes at @addr is in the dump, and copy that to @copy. */
static size_t dump_read(uint64_t addr, size_t size, char *copy)
{
	size_t found = 0;

	for (unsigned int i = 0; i < dump.nr_chunks; i++) {
		uint64_t start = dump.chunks[i].addr, end = start + dump.chunks[i].size;
		uint64_t from = start > addr ? start : addr;
		uint64_t to = end < addr + size ? end : addr + size;

		if (from >= to)
			continue;
		if (copy)
			memcpy(copy + (from - addr),
			       dump.data + dump.chunks[i].offset + (from - start), to - from);
		found += to - from;
	}
	return found;
}

static bool dump_holds(const void *words, size_t size, uint64_t with_seed)
{
	static char copy[sizeof(dump.data)];

	return dump_read((uintptr_t)words, size, copy) == size &&
	       is_planted(copy, (uintptr_t)words, size, with_seed);
}

static bool dump_holds_frame(void)
{
	return !(dump.flags & PERF_STACK_LOST) && dump_holds(frame, frame_size, seed);
}

/* Call a function below @size planted bytes. */
static NOINLINE void with_frame(size_t size, void (*function)(void))
{
	uint64_t words[size / 8];

	frame = words;
	frame_size = size;
	plant(words, size, ++seed);
	function();
	keep(words);
}

static NOINLINE void sample_here(void)
{
	fault = take_sample(&ring);
}

static char *whole_page_in(void *memory)
{
	return (char *)(((uintptr_t)memory + PAGE - 1) & -PAGE);
}

FIXTURE(defer) {
	char	*stack;
};

FIXTURE_VARIANT(defer) {
	unsigned long	dict_size;
};

FIXTURE_VARIANT_ADD(defer, alone) {
	.dict_size = 0,
};

FIXTURE_VARIANT_ADD(defer, delta) {
	.dict_size = 256 * KIB,
};

FIXTURE_SETUP(defer)
{
	if (!can_defer())
		SKIP(return, "the kernel has no attr.defer_stack");
	self->stack = map_pages(2 * STACK_SIZE, MAP_PRIVATE | MAP_POPULATE);
}

FIXTURE_TEARDOWN(defer)
{
}

/* Open the ring, or skip the test if the event needs a privilege that is missing. */
static bool open_ring(struct __test_metadata *_metadata, struct perf_event_attr attr, pid_t pid,
		      unsigned long dict_size)
{
	int err = ring_open(&ring, attr, pid, -1, 4 * MIB);

	if (err == EACCES && !attr.exclude_kernel)
		SKIP(return false, "not allowed to profile the kernel");
	ASSERT_EQ(0, err);
	ASSERT_EQ(0, set_dict(&ring, dict_size));
	return true;
}

static struct perf_event_attr kernel_attr(void)
{
	struct perf_event_attr attr = defer_attr(MIB);

	attr.exclude_kernel = 0;
	return attr;
}

TEST_F(defer, whole_stack_and_registers)
{
	open_ring(_metadata, defer_attr(4 * MIB), 0, variant->dict_size);
	with_frame(2 * MIB, sample_here);

	ASSERT_TRUE(find_dump());
	EXPECT_TRUE(dump_holds_frame());
	EXPECT_EQ(PERF_STACK_LAST | (variant->dict_size ? PERF_STACK_DELTA : 0), dump.flags);
	EXPECT_EQ(gettid(), dump.tid);
	EXPECT_EQ(NATIVE_ABI, dump.abi);
	EXPECT_EQ(dump.key.sp, dump.regs[SP_REG]);
	EXPECT_EQ(dump.key.ip, dump.regs[IP_REG]);

	/* From the red zone to the top, and nothing of the environment. */
	EXPECT_EQ(initial_sp + 16 - dump.key.sp, dump_read(dump.key.sp, 8 * MIB, NULL));
	EXPECT_EQ(initial_sp + 16 - (dump.key.sp - 128), dump.size);
}

TEST_F(defer, size_limit_keeps_the_innermost)
{
	open_ring(_metadata, defer_attr(100 * KIB), 0, variant->dict_size);
	with_frame(200 * KIB, sample_here);

	ASSERT_TRUE(find_dump());
	EXPECT_TRUE(dump.flags & PERF_STACK_TRUNCATED);
	EXPECT_EQ(100 * KIB, dump.size);
	EXPECT_TRUE(dump_holds(frame, 96 * KIB, seed));
}

static void sample_with_a_hole(void)
{
	madvise(whole_page_in(frame) + 16 * PAGE, frame_size - 32 * PAGE, MADV_DONTNEED);
	sample_here();
}

TEST_F(defer, holes_stay_empty_and_cost_nothing)
{
	unsigned char resident[256];
	char *hole;

	open_ring(_metadata, defer_attr(64 * PAGE), 0, variant->dict_size);
	with_frame((32 + sizeof(resident)) * PAGE, sample_with_a_hole);
	hole = whole_page_in(frame) + 16 * PAGE;
	ASSERT_EQ(0, mincore(hole, sizeof(resident) * PAGE, resident));
	for (size_t i = 0; i < sizeof(resident); i++)
		ASSERT_EQ(0, resident[i] & 1);

	ASSERT_TRUE(find_dump());
	EXPECT_FALSE(dump.flags & PERF_STACK_TRUNCATED);
	EXPECT_EQ(0, dump_read((uintptr_t)hole, sizeof(resident) * PAGE, NULL));
	EXPECT_TRUE(dump_holds(frame, 16 * PAGE, seed));
	EXPECT_TRUE(dump_holds(hole + sizeof(resident) * PAGE, 15 * PAGE, seed));
}

static bool was_swapped;

static void sample_swapped_out(void)
{
	char *page = whole_page_in(frame);
	int fd = open("/proc/self/pagemap", O_RDONLY);
	uint64_t entry = 0;

	for (int tries = 0; tries < 10 && !was_swapped; tries++) {
		madvise(page, 8 * PAGE, MADV_PAGEOUT);
		was_swapped = pread(fd, &entry, 8, (uintptr_t)page / PAGE * 8) == 8 &&
			      entry & BIT64(62);
	}
	sample_here();
}

TEST_F(defer, swapped_pages_are_read)
{
	open_ring(_metadata, defer_attr(MIB), 0, variant->dict_size);
	with_frame(10 * PAGE, sample_swapped_out);
	if (!was_swapped)
		SKIP(return, "there is no swap space");

	ASSERT_TRUE(find_dump());
	EXPECT_TRUE(dump_holds_frame());
}

static void sample_in_small_frame(void)
{
	with_frame(2 * KIB, sample_here);
}

TEST_F(defer, unserved_userfaultfd_does_not_hang)
{
	struct uffdio_api api = { .api = UFFD_API };
	struct uffdio_register missing = {
		.range	= { (uintptr_t)self->stack, 2 * STACK_SIZE },
		.mode	= UFFDIO_REGISTER_MODE_MISSING,
	};
	int fd = syscall(__NR_userfaultfd, 0);
	char *top = self->stack + STACK_SIZE;

	if (fd < 0)
		SKIP(return, "no userfaultfd for faults in the kernel");
	ASSERT_EQ(0, ioctl(fd, UFFDIO_API, &api));
	ASSERT_EQ(0, madvise(top, PAGE, MADV_DONTNEED));
	ASSERT_EQ(0, ioctl(fd, UFFDIO_REGISTER, &missing));

	open_ring(_metadata, defer_attr(MIB), 0, variant->dict_size);
	call_on_stack(sample_in_small_frame, self->stack, STACK_SIZE);

	ASSERT_TRUE(find_dump());
	EXPECT_TRUE(dump_holds_frame());
	EXPECT_EQ(0, dump_read((uintptr_t)top, PAGE, NULL));
}

TEST_F(defer, foreign_stack_then_our_own)
{
	uint64_t own[512];

	plant(own, sizeof(own), 1000);
	open_ring(_metadata, defer_attr(MIB), 0, variant->dict_size);
	call_on_stack(sample_in_small_frame, self->stack, STACK_SIZE);

	ASSERT_TRUE(find_dump());
	EXPECT_TRUE(dump.flags & PERF_STACK_FOREIGN);
	EXPECT_TRUE(dump_holds_frame());
	EXPECT_EQ(16 * KIB + 128, dump_read((uintptr_t)self->stack, 2 * STACK_SIZE, NULL));
	EXPECT_TRUE(dump_holds(own, sizeof(own), 1000));
}

static void sample_in_handler(int signal)
{
	sample_in_small_frame();
}

static void handle_on(char *stack, void (*handler)(int))
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_ONSTACK };

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = STACK_SIZE }, NULL);
	sigaction(SIGUSR1, &action, NULL);
}

TEST_F(defer, signal_stack_then_our_own)
{
	uint64_t own[512];

	plant(own, sizeof(own), 1000);
	open_ring(_metadata, defer_attr(MIB), 0, variant->dict_size);
	handle_on(self->stack, sample_in_handler);
	raise(SIGUSR1);

	ASSERT_TRUE(find_dump());
	EXPECT_FALSE(dump.flags & PERF_STACK_FOREIGN);
	EXPECT_TRUE(dump_holds_frame());
	EXPECT_EQ(0, dump_read((uintptr_t)self->stack + STACK_SIZE, STACK_SIZE, NULL));
	EXPECT_TRUE(dump_holds(own, sizeof(own), 1000));
}

static void hole_in_handler(int signal)
{
	with_frame(40 * PAGE, sample_with_a_hole);
}

TEST_F(defer, hole_in_a_mapped_file)
{
	static char in_data[STACK_SIZE] = { 1 };

	if (48 * PAGE > STACK_SIZE)
		SKIP(return, "pages are too large");
	open_ring(_metadata, defer_attr(MIB), 0, variant->dict_size);
	handle_on(in_data, hole_in_handler);
	raise(SIGUSR1);

	ASSERT_TRUE(find_dump());
	EXPECT_EQ(0, dump_read((uintptr_t)whole_page_in(frame) + 16 * PAGE, 8 * PAGE, NULL));
	EXPECT_TRUE(dump_holds(whole_page_in(frame) + 24 * PAGE, 15 * PAGE, seed));
}

TEST_F(defer, red_zone_reaches_into_our_own_stack)
{
	open_ring(_metadata, defer_attr(MIB), 0, variant->dict_size);
	call_on_stack(sample_in_small_frame, self->stack, STACK_SIZE);
	ASSERT_TRUE(find_dump());
	ASSERT_EQ(0, prctl(PR_SET_PERF_STACK, (uintptr_t)dump.key.sp - 64 - KIB, KIB, 0, 0));
	call_on_stack(sample_in_small_frame, self->stack, STACK_SIZE);

	ASSERT_TRUE(find_dump());
	EXPECT_TRUE(dump.flags & PERF_STACK_FOREIGN);
	EXPECT_TRUE(dump_holds_frame());
}

/* Return: the id of a tracepoint, or 0. */
static uint64_t tracepoint(const char *name)
{
	unsigned long long id = 0;
	char path[128];
	FILE *file;

	snprintf(path, sizeof(path), "/sys/kernel/tracing/events/%s/id", name);
	file = fopen(path, "r");
	if (file && fscanf(file, "%llu", &id) != 1)
		id = 0;
	if (file)
		fclose(file);
	return id;
}

static bool open_tracepoint(struct __test_metadata *_metadata, const char *name, const char *filter,
			    pid_t pid, unsigned long dict_size)
{
	struct perf_event_attr attr = kernel_attr();

	attr.type = PERF_TYPE_TRACEPOINT;
	attr.config = tracepoint(name);
	if (!attr.config)
		SKIP(return false, "cannot read the tracepoint %s", name);
	if (!open_ring(_metadata, attr, pid, dict_size))
		return false;
	if (filter)
		ASSERT_EQ(0, ioctl(ring.fd, PERF_EVENT_IOC_SET_FILTER, filter));

	/* A tracepoint's sample has no address. */
	fault = NULL;
	return true;
}

static void do_nothing(int signal)
{
}

static void signal_self(void)
{
	ring_switch(&ring, true);
	raise(SIGUSR1);
	ring_switch(&ring, false);
}

TEST_F(defer, sample_before_a_signal_frame)
{
	if (!open_tracepoint(_metadata, "signal/signal_deliver", NULL, 0, variant->dict_size))
		return;
	handle_on(self->stack, do_nothing);
	with_frame(4 * KIB, signal_self);

	ASSERT_TRUE(find_dump());
	EXPECT_TRUE(dump_holds_frame());
	EXPECT_LT((uintptr_t)frame - dump.key.sp, 4 * KIB);
}

TEST_F(defer, sample_while_a_signal_frame_is_written)
{
	struct perf_stack_key key = {};
	struct sample sample;
	uint64_t start;

	if (!open_ring(_metadata, kernel_attr(), 0, variant->dict_size))
		return;
	handle_on(self->stack, do_nothing);
	ASSERT_EQ(0, madvise(self->stack, STACK_SIZE, MADV_DONTNEED));
	with_frame(4 * KIB, signal_self);

	/* Find the kernel's first fault on the signal stack, then go back for its dump. */
	for (start = 0; start < ring_head(&ring) && !key.cookie; start += record.header.size) {
		ring_peek(&ring, start, &record);
		if (parse_sample(&ring.attr, &record, &sample) &&
		    sample.addr - (uintptr_t)self->stack < STACK_SIZE)
			ASSERT_TRUE(sample_key(&sample, &key));
	}
	ASSERT_LT((uintptr_t)frame - key.sp, 4 * KIB);
	ASSERT_TRUE(find_dump_in(&ring, (void *)(uintptr_t)sample.addr));
	EXPECT_TRUE(dump_holds_frame());
}

TEST_F(defer, sample_in_sigreturn)
{
	char filter[64];

#ifdef __NR_sigreturn
	snprintf(filter, sizeof(filter), "id == %d", __NR_sigreturn);
#else
	snprintf(filter, sizeof(filter), "id == %d", __NR_rt_sigreturn);
#endif
	if (!open_tracepoint(_metadata, "raw_syscalls/sys_enter", filter, 0, variant->dict_size))
		return;
	handle_on(self->stack, do_nothing);
	with_frame(4 * KIB, signal_self);

	ASSERT_TRUE(find_dump());
	EXPECT_LT(dump.key.sp - (uintptr_t)self->stack, STACK_SIZE);
	EXPECT_TRUE(dump_holds_frame());
}

#if defined(__x86_64__) || defined(__i386__)
/* This tracepoint comes after the last look for task work. */
TEST_F(defer, late_request_is_served_before_user_space_runs)
{
	int there[2], back[2];
	uint64_t words[64];
	char byte = 0;

	if (!open_tracepoint(_metadata, "x86_fpu/x86_fpu_regs_activated", NULL, 0,
			     variant->dict_size))
		return;

	/* It fires on the way out of the kernel if another task has had this CPU's FPU. */
	pin_to_cpu(0, sched_getcpu());
	ASSERT_EQ(0, pipe(there) || pipe(back));
	if (!fork()) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			;
		_exit(0);
	}

	for (int i = 1; i <= 20; i++) {
		plant(words, sizeof(words), i);
		ring_switch(&ring, true);
		ASSERT_EQ(1, write(there[1], &byte, 1));
		ASSERT_EQ(1, read(back[0], &byte, 1));
		plant(words, sizeof(words), 0);
		ring_switch(&ring, false);

		ASSERT_TRUE(find_dump());
		ASSERT_TRUE(dump_holds(words, sizeof(words), i));
		while (find_dump())
			;
	}
}
#endif

/* A child for the tests of exit and exec. It tells its tid, and waits to be told to go on. */
static struct {
	int		up[2], down[2];
	void		(*last_act)(void);
	pid_t		pid, tid;
} child;

struct news {
	pid_t		tid;
	uint64_t	*frame;
};

static void child_waits(void)
{
	struct news news = { gettid(), frame };
	char go;

	if (write(child.up[1], &news, sizeof(news)) > 0 && read(child.down[0], &go, 1) > 0)
		child.last_act();
	_exit(1);
}

static void *child_main(void *arg)
{
	with_frame(8 * KIB, child_waits);
	return NULL;
}

static void start_child(struct __test_metadata *_metadata, void (*last_act)(void), bool in_thread)
{
	struct news news;
	pthread_t thread;

	ASSERT_EQ(0, pipe(child.up) || pipe(child.down));
	child.last_act = last_act;
	child.pid = fork();
	if (!child.pid) {
		close(child.down[1]);
		if (in_thread && !pthread_create(&thread, NULL, child_main, NULL))
			pthread_join(thread, NULL);
		child_main(NULL);
	}

	ASSERT_EQ(sizeof(news), read(child.up[0], &news, sizeof(news)));
	child.tid = news.tid;
	frame = news.frame;
	frame_size = 8 * KIB;
	seed++;
}

static void finish_child(struct __test_metadata *_metadata)
{
	int status;

	ring_switch(&ring, true);
	ASSERT_EQ(1, write(child.down[1], "", 1));
	ASSERT_EQ(child.pid, waitpid(child.pid, &status, 0));
	ASSERT_EQ(0, status);

	ASSERT_TRUE(find_dump());
	EXPECT_EQ(child.tid, dump.tid);
	EXPECT_TRUE(dump_holds_frame());
}

static void exit_now(void)
{
	_exit(0);
}

static void exec_now(void)
{
	execl("/proc/self/exe", "user_stack_defer", "--exit", NULL);
}

TEST_F(defer, sample_in_exit)
{
	char filter[64];

	snprintf(filter, sizeof(filter), "id == %d", __NR_exit_group);
	start_child(_metadata, exit_now, false);
	if (open_tracepoint(_metadata, "raw_syscalls/sys_enter", filter, child.tid,
			    variant->dict_size))
		finish_child(_metadata);
}

TEST_F(defer, sample_in_exec)
{
	start_child(_metadata, exec_now, false);
	if (open_tracepoint(_metadata, "sched/sched_prepare_exec", NULL, child.tid,
			    variant->dict_size))
		finish_child(_metadata);
}

TEST_F(defer, sample_in_exec_of_a_thread)
{
	start_child(_metadata, exec_now, true);
	if (open_tracepoint(_metadata, "sched/sched_prepare_exec", NULL, child.tid,
			    variant->dict_size))
		finish_child(_metadata);
}

static NOINLINE void probed(void)
{
	keep(probed);
}

/* Return: the offset of probed() in this program's file. */
static uint64_t probed_offset(void)
{
	unsigned long start, end, offset, addr = (uintptr_t)probed;
	FILE *maps = fopen("/proc/self/maps", "r");

	while (maps && fscanf(maps, "%lx-%lx %*s %lx%*[^\n]", &start, &end, &offset) == 3) {
		if (start <= addr && addr < end)
			return addr - start + offset;
	}
	return 0;
}

static void call_probed(void)
{
	ring_switch(&ring, true);
	probed();
	ring_switch(&ring, false);
}

TEST_F(defer, sample_at_a_uprobe)
{
	struct perf_event_attr attr = kernel_attr();
	FILE *type = fopen("/sys/bus/event_source/devices/uprobe/type", "r");

	if (!type || fscanf(type, "%u", &attr.type) != 1)
		SKIP(return, "the kernel has no uprobe events");
	attr.config = 0;
	attr.uprobe_path = (uintptr_t)"/proc/self/exe";
	attr.probe_offset = probed_offset();
	if (!open_ring(_metadata, attr, 0, variant->dict_size))
		return;
	with_frame(4 * KIB, call_probed);

	ASSERT_TRUE(find_dump_in(&ring, NULL));
	EXPECT_EQ((uintptr_t)probed, dump.key.ip);
	EXPECT_TRUE(dump_holds_frame());
}

#if defined(__x86_64__) || defined(__i386__)
static char watched[1];

static void kernel_writes_watched(void)
{
	int fd = open("/dev/zero", O_RDONLY);

	ring_switch(&ring, true);
	fault = read(fd, watched, 1) == 1 ? watched : NULL;
	ring_switch(&ring, false);
}

/* A debug exception in kernel mode runs in NMI context, on machines with no PMU too. */
TEST_F(defer, request_from_nmi_context)
{
	struct perf_event_attr attr = kernel_attr();

	attr.type = PERF_TYPE_BREAKPOINT;
	attr.config = 0;
	attr.bp_type = HW_BREAKPOINT_W;
	attr.bp_addr = (uintptr_t)watched;
	attr.bp_len = HW_BREAKPOINT_LEN_1;
	if (!open_ring(_metadata, attr, 0, variant->dict_size))
		return;
	with_frame(4 * KIB, kernel_writes_watched);

	ASSERT_TRUE(find_dump());
	EXPECT_TRUE(dump_holds_frame());
}
#endif

TEST_F(defer, one_dump_serves_an_entry)
{
	struct perf_event_attr attr = kernel_attr();
	char *pages = map_pages(8 * PAGE, MAP_PRIVATE);
	int fd = open("/dev/zero", O_RDONLY), second, samples = 0, dumps = 0;
	struct perf_stack_key key = {}, first = {};
	struct sample sample;

	if (!open_ring(_metadata, attr, 0, variant->dict_size))
		return;
	attr.disabled = 0;
	second = event_open(&attr, 0, -1);
	ASSERT_EQ(0, ioctl(second, PERF_EVENT_IOC_SET_OUTPUT, ring.fd));
	ring_switch(&ring, true);
	ASSERT_EQ(8 * PAGE, read(fd, pages, 8 * PAGE));
	ring_switch(&ring, false);
	close(second);

	while (ring_read(&ring, &record)) {
		if (record.header.type == PERF_RECORD_STACK_DEFERRED) {
			decode_chunk(&mirror, &record, &chunk);
			dumps += !chunk.head.index && chunk.head.key.cookie == first.cookie;
		} else if (parse_sample(&attr, &record, &sample) &&
			   sample.addr - (uintptr_t)pages < 8 * PAGE) {
			ASSERT_TRUE(sample_key(&sample, samples++ ? &key : &first));
			if (samples > 1)
				EXPECT_EQ(0, memcmp(&key, &first, sizeof(key)));
		}
	}
	EXPECT_EQ(2 * 8, samples);
	EXPECT_EQ(1, dumps);
}

TEST_F(defer, dumps_of_an_entry_are_bounded)
{
	struct perf_stack_key key = {};
	struct sample sample;
	int dumps = 0;

	open_ring(_metadata, defer_attr(MIB), 0, variant->dict_size);
	for (int i = 1; i < 20; i++) {
		struct perf_event_attr attr = defer_attr(MIB + 8 * i);

		/* It takes no sample of its own. */
		attr.sample_period = 1 << 30;
		attr.disabled = 0;
		ASSERT_EQ(0, ioctl(event_open(&attr, 0, -1), PERF_EVENT_IOC_SET_OUTPUT, ring.fd));
	}
	sample_here();

	while (ring_read(&ring, &record)) {
		if (record.header.type == PERF_RECORD_STACK_DEFERRED) {
			decode_chunk(&mirror, &record, &chunk);
			dumps += !chunk.head.index && chunk.head.key.cookie == key.cookie;
		} else if (parse_sample(&ring.attr, &record, &sample) &&
			   sample.addr == (uintptr_t)fault) {
			ASSERT_TRUE(sample_key(&sample, &key));
		}
	}
	EXPECT_EQ(16, dumps);
}

TEST_F(defer, beside_an_event_that_does_not_defer)
{
	struct sample sample;
	struct ring plain;

	ASSERT_EQ(0, ring_open(&plain, fault_attr(4096), 0, -1, 256 * KIB));
	open_ring(_metadata, defer_attr(MIB), 0, variant->dict_size);
	ring_switch(&plain, true);
	sample_in_small_frame();
	ring_switch(&plain, false);

	ASSERT_TRUE(find_dump());
	EXPECT_TRUE(dump_holds_frame());
	ASSERT_TRUE(find_sample(&plain, fault, &record, &sample));
	EXPECT_TRUE(sample_holds(&sample, frame, frame_size, seed));
}

TEST_F(defer, full_ring_is_marked)
{
	ASSERT_EQ(0, ring_open(&ring, defer_attr(MIB), 0, -1, 64 * KIB));
	ASSERT_EQ(0, set_dict(&ring, variant->dict_size));
	with_frame(200 * KIB, sample_here);

	ASSERT_TRUE(find_dump());
	EXPECT_TRUE(dump.flags & PERF_STACK_LOST);
	EXPECT_TRUE(dump_holds(frame, 32 * KIB, seed));
}

FIXTURE(dict) {
};

FIXTURE_SETUP(dict)
{
	if (!can_defer())
		SKIP(return, "the kernel has no attr.defer_stack");
}

FIXTURE_TEARDOWN(dict)
{
}

TEST_F(dict, only_changed_lines_are_written)
{
	uint64_t words[64 * KIB / 8];

	open_ring(_metadata, defer_attr(MIB), 0, MIB);
	plant(words, sizeof(words), 1);
	for (int i = 0; i < 3; i++) {
		sample_here();
		ASSERT_TRUE(find_dump());
		EXPECT_TRUE(dump_holds(words, sizeof(words), 1));
	}
	EXPECT_LT(dump.nr_written, 32);

	ASSERT_EQ(0, set_dict(&ring, MIB));
	sample_here();
	ASSERT_TRUE(find_dump());
	EXPECT_GE(dump.nr_written, sizeof(words) / PERF_STACK_LINE);
	EXPECT_TRUE(dump_holds(words, sizeof(words), 1));
}

TEST_F(dict, a_change_of_any_one_byte_is_written)
{
	char bytes[2 * PERF_STACK_LINE] = {}, copy[sizeof(bytes)];

	open_ring(_metadata, defer_attr(MIB), 0, MIB);
	for (int i = 0; i < sizeof(bytes); i++) {
		bytes[i] = 1;
		keep(bytes);
		sample_here();
		ASSERT_TRUE(find_dump());
		ASSERT_EQ(sizeof(bytes), dump_read((uintptr_t)bytes, sizeof(bytes), copy));
		ASSERT_EQ(0, memcmp(bytes, copy, sizeof(bytes)));
	}
}

TEST_F(dict, bad_requests)
{
	struct perf_event_attr attr = defer_attr(MIB);

	ring.fd = event_open(&attr, 0, -1);
	EXPECT_EQ(EINVAL, set_dict(&ring, MIB));

	ASSERT_EQ(0, ring_open(&ring, attr, 0, -1, 64 * KIB));
	EXPECT_EQ(0, set_dict(&ring, PERF_STACK_DICT_MIN));
	EXPECT_EQ(EINVAL, set_dict(&ring, PERF_STACK_DICT_MIN / 2));
	EXPECT_EQ(EINVAL, set_dict(&ring, PERF_STACK_DICT_MIN * 3));
	EXPECT_EQ(EINVAL, set_dict(&ring, PERF_STACK_DICT_MAX * 2));

	attr.write_backward = 1;
	ASSERT_EQ(0, ring_open(&ring, attr, 0, -1, 64 * KIB));
	EXPECT_EQ(EINVAL, set_dict(&ring, MIB));
}

static long pinned_kib(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];
	long kib = -1;

	while (fgets(line, sizeof(line), status) && sscanf(line, "VmPin: %ld", &kib) != 1)
		;
	fclose(status);
	return kib;
}

TEST_F(dict, is_charged_until_the_ring_goes)
{
	struct rlimit limit = { 256 * KIB, 256 * KIB };
	FILE *sysctl = fopen("/proc/sys/kernel/perf_event_paranoid", "r");
	long before;
	int paranoid;

	ASSERT_EQ(1, fscanf(sysctl, "%d", &paranoid));
	if (paranoid < 0)
		SKIP(return, "perf_event_paranoid waives the limit");
	ASSERT_EQ(0, setrlimit(RLIMIT_MEMLOCK, &limit));
	ASSERT_EQ(0, ring_open(&ring, defer_attr(MIB), 0, -1, PAGE));
	if (!geteuid())
		ASSERT_EQ(0, setuid(65534));

	before = pinned_kib();
	EXPECT_EQ(EPERM, set_dict(&ring, 512 * KIB));
	EXPECT_EQ(before, pinned_kib());
	EXPECT_EQ(0, set_dict(&ring, 128 * KIB));
	EXPECT_EQ(before + 128, pinned_kib());
	ring_close(&ring);
	EXPECT_EQ(0, pinned_kib());
}

TEST_F(dict, bad_attrs)
{
	struct perf_event_attr attr = defer_attr(MIB);

	EXPECT_EQ(0, open_errno(defer_attr(PERF_STACK_MAX_SIZE)));
	EXPECT_EQ(EINVAL, open_errno(defer_attr(PERF_STACK_MAX_SIZE + 8)));
	EXPECT_EQ(EINVAL, open_errno(defer_attr(MIB + 1)));
	EXPECT_EQ(EINVAL, open_errno(defer_attr(0)));

	attr.sample_id_all = 0;
	EXPECT_EQ(EINVAL, open_errno(attr));

	attr = defer_attr(MIB);
	attr.sample_type &= ~PERF_SAMPLE_REGS_USER;
	EXPECT_EQ(EINVAL, open_errno(attr));

	attr = fault_attr(8192);
	attr.defer_stack = 1;
	EXPECT_EQ(EINVAL, open_errno(attr));
}

int main(int argc, char **argv)
{
	initial_sp = (uintptr_t)argv - sizeof(long);

	if (argc == 2 && !strcmp(argv[1], "--exit"))
		return 0;
	return test_harness_run(argc, argv);
}
