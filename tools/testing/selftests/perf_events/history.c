// SPDX-License-Identifier: GPL-2.0
/*
 * PERF_EVENT_IOC_SET_HISTORY and PERF_EVENT_IOC_READ_HISTORY.
 */
#define _GNU_SOURCE
#include <alloca.h>
#include <linux/io_uring.h>
#include <linux/perf_coredump.h>
#include <sys/resource.h>

#include "offcpu_helpers.h"

#define SIZE		(64 * 1024)
#define NR_ROUNDS	5
#define NR_MARKS	512
#define MARK		0x686973746f727900ULL

static const struct perf_coredump_config usual = {
	.regs_mask = SP_IP_MASK, .history_size = SIZE, .span_ms = 1000,
};

static struct {
	struct perf_coredump_history	head;
	__u64				data[SIZE / sizeof(__u64)];
} note;

static int open_thread(pid_t tid)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY,
		.disabled = 1, .exclude_kernel = 1,
	};
	int fd = open_event(&attr, tid, -1, -1);

	must(fd >= 0);
	return fd;
}

/* Return: 0 or an errno. */
static int control(pid_t tid, unsigned long cmd, const void *arg)
{
	int fd = open_thread(tid), error = ioctl(fd, cmd, arg) ? errno : 0;

	close(fd);
	return error;
}

static int read_history(pid_t tid)
{
	struct perf_coredump_read request = { (uintptr_t)&note, sizeof(note) };

	return control(tid, PERF_EVENT_IOC_READ_HISTORY, &request);
}

#define for_each_sample(s)								\
	for (struct perf_coredump_sample *s = (void *)note.data;			\
	     (void *)s < (void *)note.data + note.head.data_size; s = (void *)s + s->size)

/* Set @word if @sample has it. If not, it is as in the next newer sample. */
static void find_word(const struct perf_coredump_sample *sample, uintptr_t addr, __u64 *word)
{
	const struct perf_coredump_run *run = (void *)(sample + 1) + 2 * sizeof(__u64);

	for (; (void *)run < (void *)sample + sample->size; run = (void *)(run + 1) + run->size) {
		__u64 offset = addr - sample->stack_addr - run->offset;

		must(run->offset + run->size <= sample->stack_size);
		if (offset < run->size)
			memcpy(word, (void *)(run + 1) + offset, sizeof(*word));
	}
	must((void *)run == (void *)sample + sample->size);
}

static __u64 cpu_time(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &ts);
	return ts.tv_sec * 1000 * MS + ts.tv_nsec;
}

/* Run, and keep changing 16 KiB of the stack. */
static void churn(__u64 time)
{
	char bytes[16 * 1024];

	for (__u64 end = cpu_time() + time, i = 0; cpu_time() < end; i++) {
		memset(bytes, i, sizeof(bytes));
		asm volatile("" : : "r"(bytes) : "memory");
	}
}

FIXTURE(history) {
};

FIXTURE_SETUP(history)
{
	if (missing_support())
		SKIP(return, "%s", missing_support());
	if (read_history(0) != ENOENT)
		SKIP(return, "the kernel has no CONFIG_PERF_HISTORY");
}

FIXTURE_TEARDOWN(history)
{
}

TEST_F(history, bad_configurations)
{
	const struct perf_coredump_config bad[] = {
		{ 0, SP_IP_MASK, 16 * 1024 - 1, 1000 },
		{ 0, SP_IP_MASK, 64 * 1024 * 1024 + 1, 1000 },
		{ 0, SP_IP_MASK, SIZE, 0 },
		{ 0, SP_IP_MASK, SIZE, 3600 * 1000 + 1 },
		{ 0, BAD_REG_MASK, SIZE, 1000 },
		{ 0, 0, SIZE, 1000 },
	};

	for (int i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_EQ(control(0, PERF_EVENT_IOC_SET_HISTORY, &bad[i]), EINVAL);
	EXPECT_EQ(control(0, PERF_EVENT_IOC_SET_HISTORY, NULL), EFAULT);
	EXPECT_EQ(control(0, PERF_EVENT_IOC_SET_HISTORY, &usual), 0);
	EXPECT_EQ(control(0, PERF_EVENT_IOC_SET_HISTORY, &usual), EEXIST);
}

/* Some of the first words change with each round, with gaps of one word and of three. */
static __u64 mark(int round, int n)
{
	return MARK + n * NR_ROUNDS + (n < 128 && (n % 7 < 2 || n % 7 == 3) ? round : 0);
}

/* The stack pointer moves both ways between samples. The nap outlasts the longest interval. */
static __attribute__((noinline)) void sleep_under(const __u64 *marks, size_t size)
{
	asm volatile("" : : "r"(marks), "r"(alloca(size)) : "memory");
	usleep(150 * 1000);
	asm volatile("" : : : "memory");
}

TEST_F(history, old_stacks_can_be_rebuilt)
{
	static __u64 words[NR_MARKS];
	__u64 marks[NR_MARKS], seen = 0;

	ASSERT_EQ(control(0, PERF_EVENT_IOC_SET_HISTORY, &usual), 0);
	for (int i = 0; i < NR_ROUNDS; i++) {
		for (int n = 0; n < NR_MARKS; n++)
			marks[n] = mark(i, n);
		sleep_under(marks, 16 + i % 3 * 64);
	}
	ASSERT_EQ(read_history(0), 0);

	for_each_sample(sample) {
		for (int n = 0; n < NR_MARKS; n++)
			find_word(sample, (uintptr_t)&marks[n], &words[n]);
		if (sample->blocked < 50 * MS)
			continue;

		seen++;
		for (int n = 0; n < NR_MARKS; n++)
			ASSERT_EQ(words[n], mark(NR_ROUNDS - seen, n));
		EXPECT_EQ(sample->state, PERF_OFFCPU_SLEEPING);
		EXPECT_EQ(sample->flags, PERF_COREDUMP_SAMPLE_TIMED_OUT);
		if (seen > 1)
			EXPECT_LT(sample->size, sample->stack_size / 2);
	}
	EXPECT_EQ(seen, NR_ROUNDS);
}

TEST_F(history, keeps_to_its_size)
{
	__u64 running = 0;

	ASSERT_EQ(control(0, PERF_EVENT_IOC_SET_HISTORY, &usual), 0);
	churn(1000 * MS);
	ASSERT_EQ(read_history(0), 0);

	for_each_sample(sample)
		running += sample->running;
	EXPECT_GT(note.head.data_size, SIZE / 2);
	EXPECT_LE(note.head.data_size, SIZE);
	EXPECT_GT(running, 100 * MS);
	EXPECT_LT(running, 800 * MS);
}

TEST_F(history, a_child_starts_its_own)
{
	struct child child;

	ASSERT_EQ(control(0, PERF_EVENT_IOC_SET_HISTORY, &usual), 0);
	churn(100 * MS);
	child = spawn(echo);
	ASSERT_EQ(read_history(child.pid), 0);

	EXPECT_EQ(note.head.tid, child.pid);
	EXPECT_GE(note.head.left, note.head.since);
	for_each_sample(sample)
		EXPECT_GT(sample->time, note.head.since);

	EXPECT_EQ(control(child.pid, PERF_EVENT_IOC_CLEAR_COREDUMP, NULL), 0);
	EXPECT_EQ(read_history(child.pid), ENOENT);
	EXPECT_EQ(read_history(0), 0);
}

TEST_F(history, buffer_too_small)
{
	struct perf_coredump_read request = { 0, sizeof(note.head) - 1 };

	ASSERT_EQ(control(0, PERF_EVENT_IOC_SET_HISTORY, &usual), 0);
	EXPECT_EQ(control(0, PERF_EVENT_IOC_READ_HISTORY, &request), ENOSPC);
	EXPECT_GE(request.size, sizeof(note.head));

	request.size = sizeof(note);
	EXPECT_EQ(control(0, PERF_EVENT_IOC_READ_HISTORY, &request), EFAULT);
}

TEST_F(history, descriptor_gives_no_right_to_read)
{
	struct perf_coredump_read request = { (uintptr_t)&note, sizeof(note) };
	struct child child = spawn(echo);
	int fd = open_thread(child.pid);

	ASSERT_EQ(control(child.pid, PERF_EVENT_IOC_SET_HISTORY, &usual), 0);
	ping(&child);
	EXPECT_EQ(ioctl(fd, PERF_EVENT_IOC_READ_HISTORY, &request), 0);

	become(NOBODY);
	EXPECT_EQ(ioctl(fd, PERF_EVENT_IOC_READ_HISTORY, &request), -1);
	EXPECT_EQ(errno, EACCES);
}

TEST_F(history, change_of_user_drops_it)
{
	struct perf_coredump_read request = { (uintptr_t)&note, sizeof(note) };
	int fd = open_thread(0);

	ASSERT_EQ(control(0, PERF_EVENT_IOC_SET_HISTORY, &usual), 0);
	become(NOBODY);
	EXPECT_EQ(ioctl(fd, PERF_EVENT_IOC_READ_HISTORY, &request), -1);
	EXPECT_EQ(errno, ENOENT);
}

/* It runs no user code, so a change of user would never disarm it. */
TEST_F(history, io_uring_worker_does_not_stay_armed)
{
	struct io_uring_params params = { .flags = IORING_SETUP_SQPOLL };
	int fd = open_thread(0);

	ASSERT_EQ(control(0, PERF_EVENT_IOC_SET_HISTORY, &usual), 0);
	if (syscall(SYS_io_uring_setup, 1, &params) < 0)
		SKIP(return, "no io_uring");
	become(NOBODY);
	EXPECT_EQ(ioctl(fd, PERF_EVENT_IOC_SET_HISTORY, &usual), 0);
}

TEST_F(history, is_charged_as_locked_memory)
{
	struct rlimit limit = { 2 * SIZE, 2 * SIZE };
	struct perf_event_attr attr = offcpu_attr(0);
	struct child first, second;

	ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
	if (!become_user_of(&attr))
		SKIP(return, "perf_event_paranoid is above 2");
	ASSERT_EQ(control(0, PERF_EVENT_IOC_SET_HISTORY, &usual), 0);

	first = spawn(echo);
	second = spawn(echo);
	EXPECT_EQ(read_history(first.pid), 0);
	EXPECT_EQ(read_history(second.pid), ENOENT);

	reap(&first);
	EXPECT_EQ(read_history(spawn(echo).pid), 0);
}

TEST_HARNESS_MAIN
