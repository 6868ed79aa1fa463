// SPDX-License-Identifier: GPL-2.0
/*
 * attr.target_task. The test is the waker, in write(), and its child is the
 * sleeper, in read(). Each has a value of its own in a register.
 */
#define _GNU_SOURCE
#include <asm/perf_regs.h>

#include "offcpu_helpers.h"

#define SLEEPER_MARK	0x51ee9e5
#define WAKER_MARK	0x3a4e5
#define SCHEDSTATS	"/proc/sys/kernel/sched_schedstats"

/* The register of a system call's fourth argument, which read() and write() ignore. */
#ifdef __x86_64__
#define MARK_REG	PERF_REG_X86_R10
#elif defined(__aarch64__)
#define MARK_REG	PERF_REG_ARM64_X3
#else
#define MARK_REG	PERF_REG_X86_SI
#endif

static long read_number(const char *path)
{
	FILE *file = fopen(path, "r");
	long number;

	if (!file)
		return -1;
	must(fscanf(file, "%ld", &number) == 1);
	fclose(file);
	return number;
}

static void write_number(const char *path, long number)
{
	FILE *file = fopen(path, "w");

	must(file && fprintf(file, "%ld\n", number) > 0 && !fclose(file));
}

static struct perf_event_attr target_attr(const char *name)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/kernel/tracing/events/sched/%s/id", name);
	return (struct perf_event_attr){
		.type		= PERF_TYPE_TRACEPOINT,
		.config		= read_number(path),
		.sample_period	= 1,
		.sample_type	= PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD |
				  PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER,
		.sample_regs_user = 1ULL << MARK_REG,
		.target_task	= 1,
	};
}

static void sleeper(struct child *self)
{
	char byte;

	while (syscall(SYS_read, self->in, &byte, 1, SLEEPER_MARK) == 1)
		post(self);
}

static void wake(struct child *child)
{
	/* Give a delayed dequeue time to complete. */
	usleep(5000);
	must(syscall(SYS_write, child->out, "", 1, WAKER_MARK) == 1);
	await(child);
	await_syscall(child->pid, SYS_read);
}

FIXTURE(target) {
	int cpu, other_cpu;
	long schedstats;
	struct child child;
};

FIXTURE_SETUP(target)
{
	const char *missing = missing_support();

	self->schedstats = -1;
	if (missing)
		SKIP(return, "%s", missing);
	if (target_attr("sched_stat_sleep").config == -1ULL)
		SKIP(return, "needs tracefs and CONFIG_SCHEDSTATS");

	self->schedstats = read_number(SCHEDSTATS);
	write_number(SCHEDSTATS, 1);
	self->cpu = pin_here(&self->other_cpu);
	self->child = spawn(sleeper);
}

FIXTURE_TEARDOWN(target)
{
	if (self->schedstats >= 0)
		write_number(SCHEDSTATS, self->schedstats);
}

/* Check the sleeper's samples. Return: how many of them show it in read(). */
static int count_sleeper(struct __test_metadata *_metadata, struct ring *ring, pid_t pid)
{
	struct sample sample;
	int nr = 0;

	while (next_sample(ring, &sample)) {
		if (sample.tid != pid)
			continue;

		if (!sample.ip) {
			EXPECT_EQ(sample.nr_ips, 0);
			EXPECT_EQ(sample.abi, PERF_SAMPLE_REGS_ABI_NONE);
			continue;
		}

		ASSERT_NE(sample.abi, PERF_SAMPLE_REGS_ABI_NONE);
		EXPECT_NE(sample.regs[0], WAKER_MARK);
		if (sample.regs[0] != SLEEPER_MARK ||
		    !chain_has(sample.ips, sample.nr_ips, "vfs_read"))
			continue;

		EXPECT_EQ(sample.ips[0], PERF_CONTEXT_KERNEL);
		EXPECT_EQ(sample.ips[1], sample.ip);
		EXPECT_EQ(sample.ips[sample.nr_ips - 2], PERF_CONTEXT_USER);
		EXPECT_FALSE(chain_has(sample.ips, sample.nr_ips, "vfs_write"));
		nr++;
	}
	return nr;
}

TEST_F(target, describes_the_sleeper)
{
	static const char * const names[] = {
		"sched_wakeup", "sched_waking", "sched_stat_sleep", "sched_stat_wait",
	};

	for (int i = 0; i < 2 * ARRAY_SIZE(names); i++) {
		struct ring ring = open_ring(target_attr(names[i / 2]),
					     i % 2 ? -1 : self->child.pid, self->cpu);
		int nr = 0;

		/* Not every wakeup hits all of these with the sleeper held. */
		for (int tries = 0; tries < 50 && !nr; tries++) {
			wake(&self->child);
			nr = count_sleeper(_metadata, &ring, self->child.pid);
		}
		EXPECT_GT(nr, 0)
			TH_LOG("%s, %s", names[i / 2], i % 2 ? "CPU-wide" : "per task");
		ioctl(ring.fd, PERF_EVENT_IOC_DISABLE, 0);
	}
}

TEST_F(target, one_sample_a_hit)
{
	struct ring ring = open_ring(target_attr("sched_wakeup"), self->child.pid, self->cpu);

	for (int i = 0; i < 3; i++)
		wake(&self->child);
	EXPECT_EQ(count_of(ring.fd), 3);
	EXPECT_EQ(count_sleeper(_metadata, &ring, self->child.pid), 3);
}

/* The count of this one is in nanoseconds, so a hit spans many periods. */
TEST_F(target, one_sample_for_many_periods)
{
	struct perf_event_attr attr = target_attr("sched_stat_sleep");
	struct sample sample;
	struct ring ring;
	int hits, nr = 0;

	attr.sample_type = PERF_SAMPLE_TID;
	ring = open_ring(attr, self->child.pid, self->cpu);
	for (hits = 0; hits < 50 && count_of(ring.fd) < MS; hits++)
		wake(&self->child);
	while (next_sample(&ring, &sample))
		nr++;

	EXPECT_GT(nr, 0);
	EXPECT_LE(nr, hits);
}

static int nap_and_exit(void *unused)
{
	return usleep(20000);
}

TEST_F(target, blocked)
{
	struct ring ring = open_ring(target_attr("sched_stat_blocked"), 0, self->cpu);
	static char stack[65536] __attribute__((aligned(16)));
	struct sample sample = {};

	for (int tries = 0; tries < 50 && !next_sample(&ring, &sample); tries++)
		clone(nap_and_exit, stack + sizeof(stack), CLONE_VFORK | SIGCHLD, NULL);

	EXPECT_EQ(sample.tid, getpid());
	EXPECT_TRUE(chain_has(sample.ips, sample.nr_ips, "kernel_clone"));
	EXPECT_FALSE(chain_has(sample.ips, sample.nr_ips, "do_exit"));
}

TEST_F(target, new_task_inherits)
{
	struct perf_event_attr attr = target_attr("sched_wakeup_new");
	struct sample sample;
	struct child child;
	struct ring ring;

	attr.inherit = 1;
	ring = open_ring(attr, 0, self->cpu);
	child = spawn(sleeper);

	ASSERT_TRUE(next_sample(&ring, &sample));
	EXPECT_EQ(sample.tid, child.pid);
	EXPECT_FALSE(chain_has(sample.ips, sample.nr_ips, "kernel_clone"));
	EXPECT_FALSE(next_sample(&ring, &sample));
}

TEST_F(target, waker_sees_nothing_of_the_sleeper)
{
	struct ring ring = open_ring(target_attr("sched_wakeup"), 0, self->cpu);
	struct sample sample;

	wake(&self->child);
	while (next_sample(&ring, &sample))
		EXPECT_EQ(sample.tid, getpid());
}

/* The sample goes to the ring of the CPU that the waker is on. */
TEST_F(target, waker_on_another_cpu)
{
	struct ring ring = open_ring(target_attr("sched_waking"), self->child.pid, self->cpu);
	struct sample sample;

	if (self->other_cpu < 0)
		SKIP(return, "needs two CPUs");

	pin(self->child.pid, self->other_cpu);
	for (int i = 0; i < 500; i++) {
		must(syscall(SYS_write, self->child.out, "", 1, WAKER_MARK) == 1);
		await(&self->child);
	}

	EXPECT_GT(count_of(ring.fd), 0);
	while (next_sample(&ring, &sample)) {
		EXPECT_EQ(sample.tid, self->child.pid);
		if (sample.ip) {
			EXPECT_EQ(sample.regs[0], SLEEPER_MARK);
			continue;
		}
		EXPECT_EQ(sample.nr_ips, 0);
		EXPECT_EQ(sample.abi, PERF_SAMPLE_REGS_ABI_NONE);
	}
}

TEST_F(target, lost_record_does_not_name_the_waker)
{
	struct perf_event_attr attr = target_attr("sched_wakeup");
	const struct perf_event_header *lost;
	struct sample sample;
	struct ring ring;

	attr.sample_id_all = 1;
	attr.sample_type = PERF_SAMPLE_TID;
	attr.inherit = 1;
	ring = open_ring_of(attr, self->child.pid, self->cpu, 1);
	while (count_of(ring.fd) < getpagesize() / 16 + 10) {
		post(&self->child);
		await(&self->child);
		usleep(100);
	}

	ring.tail = ring.page->data_head;
	ring.page->data_tail = ring.tail;
	wake(&self->child);

	/* The record wraps. Its last word has the PID and the TID. */
	lost = next_record(&ring, PERF_RECORD_LOST);
	ASSERT_TRUE(!!lost);
	EXPECT_EQ(*(pid_t *)((void *)ring.page + ring.page->data_offset +
			     (ring.tail - sizeof(pid_t)) % ring.page->data_size), self->child.pid);
	ASSERT_TRUE(next_sample(&ring, &sample));
	EXPECT_EQ(sample.tid, self->child.pid);
}

TEST_F(target, disabled)
{
	struct perf_event_attr attr = target_attr("sched_wakeup"), off = attr;
	int leader, sibling;

	off.disabled = 1;
	leader = open_event(&off, self->child.pid, self->cpu, -1);
	sibling = open_event(&attr, self->child.pid, self->cpu, leader);
	wake(&self->child);
	EXPECT_EQ(count_of(leader) + count_of(sibling), 0);

	ASSERT_EQ(ioctl(leader, PERF_EVENT_IOC_ENABLE, 0), 0);
	wake(&self->child);
	EXPECT_EQ(count_of(leader) + count_of(sibling), 2);
}

TEST_F(target, deferred_callchain)
{
	struct perf_event_attr attr = target_attr("sched_wakeup");
	const struct perf_event_header *chain;
	struct sample sample;
	struct ring ring;

	attr.defer_callchain = 1;
	attr.defer_output = 1;
	ring = open_ring(attr, self->child.pid, self->cpu);
	wake(&self->child);

	ASSERT_TRUE(next_sample(&ring, &sample));
	EXPECT_EQ(sample.ips[sample.nr_ips - 2], PERF_CONTEXT_USER_DEFERRED);
	chain = next_record(&ring, PERF_RECORD_CALLCHAIN_DEFERRED);
	ASSERT_TRUE(!!chain);
	EXPECT_EQ(*(__u64 *)(chain + 1), sample.ips[sample.nr_ips - 1]);
}

TEST_F(target, deferred_stack)
{
	struct perf_event_attr attr = target_attr("sched_wakeup");
	const struct perf_event_header *header;
	const struct perf_stack_chunk *chunk;
	struct sample sample;
	struct ring ring;

	attr.sample_type |= PERF_SAMPLE_STACK_USER;
	attr.sample_stack_user = 4096;
	attr.exact_stack = 1;
	attr.defer_stack = 1;
	attr.sample_id_all = 1;
	ring = open_ring(attr, self->child.pid, self->cpu);
	wake(&self->child);

	ASSERT_TRUE(next_sample(&ring, &sample));
	header = next_record(&ring, PERF_RECORD_STACK_DEFERRED);
	ASSERT_TRUE(!!header);
	chunk = (const void *)(header + 1);
	EXPECT_EQ(memcmp(&chunk->key, &sample.key, sizeof(sample.key)), 0);
	/* The ABI and the mask come before the register. */
	EXPECT_EQ(((const __u64 *)(chunk + 1))[2], SLEEPER_MARK);
}

TEST_F(target, as_before_without_the_bit)
{
	struct perf_event_attr attr = target_attr("sched_wakeup");
	struct ring sleepers, wakers;
	struct sample sample;
	bool found = false;

	attr.target_task = 0;
	sleepers = open_ring(attr, self->child.pid, self->cpu);
	wakers = open_ring(attr, 0, self->cpu);
	wake(&self->child);

	EXPECT_GE(count_of(sleepers.fd), 1);
	while (next_sample(&sleepers, &sample))
		EXPECT_EQ(sample.tid, self->child.pid);

	while (!found && next_sample(&wakers, &sample)) {
		EXPECT_EQ(sample.tid, getpid());
		found = sample.regs[0] == WAKER_MARK &&
			chain_has(sample.ips, sample.nr_ips, "vfs_write");
	}
	EXPECT_TRUE(found);
}

TEST_F(target, refuses_what_would_show_the_waker)
{
	static const __u64 fields[] = {
		PERF_SAMPLE_REGS_INTR, PERF_SAMPLE_STACK_USER, PERF_SAMPLE_READ,
		PERF_SAMPLE_PHYS_ADDR, PERF_SAMPLE_CODE_PAGE_SIZE, PERF_SAMPLE_DATA_PAGE_SIZE,
	};

	for (int i = 0; i < ARRAY_SIZE(fields); i++) {
		struct perf_event_attr attr = target_attr("sched_wakeup");

		attr.sample_type |= fields[i];
		attr.sample_regs_intr = attr.sample_regs_user;
		attr.sample_stack_user = 4096;
		EXPECT_EQ(open_error(attr, self->child.pid, self->cpu), EINVAL);
		attr.target_task = 0;
		EXPECT_EQ(open_error(attr, self->child.pid, self->cpu), 0);
	}
}

TEST_F(target, bad_attributes)
{
	struct perf_event_attr good = target_attr("sched_wakeup"), attr;

	EXPECT_EQ(open_error(good, 0, self->cpu), 0);
	EXPECT_EQ(open_error(good, 0, -1), EINVAL);
	EXPECT_EQ(ioctl(open_event(&good, 0, self->cpu, -1), PERF_EVENT_IOC_REFRESH, 1), -1);
	EXPECT_EQ(errno, EINVAL);
	EXPECT_EQ(open_error(target_attr("sched_switch"), 0, self->cpu), EINVAL);

	attr = good;
	attr.freq = 1;
	EXPECT_EQ(open_error(attr, 0, self->cpu), EINVAL);

	attr = good;
	attr.exclude_kernel = 1;
	EXPECT_EQ(open_error(attr, 0, self->cpu), EINVAL);

	attr = good;
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
	EXPECT_EQ(open_error(attr, 0, self->cpu), EINVAL);
}

TEST_HARNESS_MAIN
