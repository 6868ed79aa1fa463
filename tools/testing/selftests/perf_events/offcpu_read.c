// SPDX-License-Identifier: GPL-2.0
/*
 * PERF_EVENT_IOC_OFFCPU_LIST and PERF_EVENT_IOC_OFFCPU_READ.
 */
#define _GNU_SOURCE
#include <alloca.h>
#include <ucontext.h>

#include "offcpu_helpers.h"

#define STACK_SIZE	(1 << 20)

/* Where a child has left a mark on its stacks, and a page that it has not touched. */
static struct {
	uintptr_t mark, outer_mark, hole;
} *shared;

static const char mark[] = "this is on the stack";
static __u64 data[2 * STACK_SIZE / sizeof(__u64)];

FIXTURE(unfinished) {
	int cpu, other_cpu;
};

FIXTURE_SETUP(unfinished)
{
	const char *missing = missing_support();

	if (missing)
		SKIP(return, "%s", missing);
	self->cpu = pin_here(&self->other_cpu);

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		      -1, 0);
	ASSERT_TRUE(shared != MAP_FAILED);
}

FIXTURE_TEARDOWN(unfinished)
{
}

static int watch(pid_t pid, int cpu)
{
	struct perf_event_attr attr = offcpu_attr(MS);
	int fd = open_event(&attr, pid, cpu, -1);

	must(fd >= 0);
	return fd;
}

static struct perf_offcpu_read request_for(pid_t tid)
{
	return (struct perf_offcpu_read){
		.tid		= tid,
		.regs_mask	= SP_IP_MASK,
		.stack_size	= STACK_SIZE,
		.foreign_size	= 4096,
		.data		= (uintptr_t)data,
		.size		= sizeof(data),
	};
}

/* Return: the errno, or 0. */
static int read_wait(int fd, struct perf_offcpu_read *request)
{
	return ioctl(fd, PERF_EVENT_IOC_OFFCPU_READ, request) ? errno : 0;
}

static int read_error(int fd, struct perf_offcpu_read request)
{
	return read_wait(fd, &request);
}

/* Return: the segment that holds an address, or the last one for 0, or NULL. */
static struct perf_offcpu_segment *find_segment(struct perf_offcpu_read *request, uintptr_t addr)
{
	void *next = data + request->nr_ips + __builtin_popcountll(request->regs_mask);
	struct perf_offcpu_segment *segment = NULL;

	while (next < (void *)data + request->size) {
		segment = next;
		if (addr - segment->addr < segment->size)
			return segment;
		next += sizeof(*segment) + (segment->size + 7) / 8 * 8;
	}
	must(next == (void *)data + request->size);
	return addr ? NULL : segment;
}

static bool has_mark(struct perf_offcpu_read *request, uintptr_t addr)
{
	struct perf_offcpu_segment *segment = find_segment(request, addr);

	return segment && !memcmp((void *)(segment + 1) + (addr - segment->addr), mark,
				  sizeof(mark));
}

static __attribute__((noinline)) void marked_echo(struct child *self)
{
	char copy[sizeof(mark)];

	shared->mark = (uintptr_t)strcpy(copy, mark);
	echo(self);
}

static void read_file(pid_t pid, const char *name, char *text, size_t size)
{
	int fd;

	snprintf(text, size, "/proc/%d/%s", pid, name);
	fd = open(text, O_RDONLY);
	memset(text, 0, size);
	must(read(fd, text, size - 1) > 0);
	close(fd);
}

TEST_F(unfinished, blocked)
{
	struct child child = spawn(marked_echo);
	struct perf_offcpu_read request = request_for(child.pid);
	char before[4096], after[4096];
	__u64 outer = now(), inner, sp, ip;
	int fd = watch(child.pid, -1);

	inner = now();
	read_file(child.pid, "status", before, sizeof(before));
	usleep(50000);
	inner = now() - inner;
	ASSERT_EQ(read_wait(fd, &request), 0);
	outer = now() - outer;

	EXPECT_GE(request.wait.blocked, inner - inner / 50);
	EXPECT_LE(request.wait.blocked, outer + outer / 50);
	EXPECT_EQ(request.wait.runnable, 0);
	EXPECT_EQ(request.wait.state, PERF_OFFCPU_SLEEPING);
	EXPECT_EQ(request.wait.waker, PERF_OFFCPU_WAKER_NONE);
	EXPECT_EQ(request.wait.flags, PERF_OFFCPU_UNFINISHED);
	EXPECT_EQ(request.pid, child.pid);
	EXPECT_EQ(request.cpu, self->cpu);
	EXPECT_EQ(request.abi, sizeof(long) == 8 ? PERF_SAMPLE_REGS_ABI_64 :
						   PERF_SAMPLE_REGS_ABI_32);

	EXPECT_EQ(data[0], PERF_CONTEXT_KERNEL);
	EXPECT_TRUE(chain_has(data, request.nr_ips, "vfs_read"));
	EXPECT_TRUE(has_mark(&request, shared->mark));
	EXPECT_EQ(find_segment(&request, 0)->flags, 0);

	read_file(child.pid, "syscall", after, sizeof(after));
	ASSERT_EQ(sscanf(after, "%*d %*x %*x %*x %*x %*x %*x %llx %llx", &sp, &ip), 2);
	EXPECT_EQ(data[request.nr_ips], sp);
	EXPECT_EQ(data[request.nr_ips + 1], ip);

	/* It has not run. */
	read_file(child.pid, "status", after, sizeof(after));
	EXPECT_STREQ(strstr(before, "voluntary"), strstr(after, "voluntary"));
}

TEST_F(unfinished, time_ends_when_disabled)
{
	struct child child = spawn(echo);
	struct perf_offcpu_read first = request_for(child.pid), second = first, third = first;
	int fd = watch(child.pid, -1);

	ASSERT_EQ(ioctl(fd, PERF_EVENT_IOC_DISABLE, 0), 0);
	ASSERT_EQ(read_wait(fd, &first), 0);
	usleep(10000);
	ASSERT_EQ(read_wait(fd, &second), 0);
	EXPECT_GT(first.wait.blocked, 0);
	EXPECT_EQ(first.wait.blocked, second.wait.blocked);

	ping(&child);
	ASSERT_EQ(read_wait(fd, &third), 0);
	EXPECT_EQ(third.wait.blocked + third.wait.runnable, 0);
}

static void spin(struct child *self)
{
	await(self);
	post(self);
	for (;;)
		;
}

TEST_F(unfinished, runnable)
{
	struct child child = spawn(spin);
	struct perf_offcpu_read request;
	int fd = watch(child.pid, -1), error;

	post(&child);
	await(&child);
	do {
		request = request_for(child.pid);
		error = read_wait(fd, &request);
	} while (error == EBUSY);

	ASSERT_EQ(error, 0);
	EXPECT_EQ(request.wait.state, PERF_OFFCPU_RUNNABLE);
	EXPECT_GT(request.wait.runnable, 0);
}

TEST_F(unfinished, running)
{
	struct child child = spawn(spin);
	int fd = watch(child.pid, -1), error = 0;

	EXPECT_EQ(read_error(watch(0, -1), request_for(getpid())), EBUSY);
	if (self->other_cpu < 0)
		return;

	pin(child.pid, self->other_cpu);
	post(&child);
	await(&child);
	/* Something else may have its CPU for a while. */
	while (!error)
		error = read_error(fd, request_for(child.pid));
	EXPECT_EQ(error, EBUSY);
}

TEST_F(unfinished, dying)
{
	for (int i = 0; i < 20; i++) {
		struct child child = spawn(echo);
		int fd = watch(i % 2 ? child.pid : -1, self->cpu), error;
		siginfo_t info;

		if (self->other_cpu >= 0)
			pin(child.pid, self->other_cpu);
		kill(child.pid, SIGKILL);
		do {
			error = read_error(fd, request_for(child.pid));
		} while (!error || error == EBUSY || error == EAGAIN);
		EXPECT_EQ(error, ESRCH);

		ASSERT_EQ(waitid(P_PID, child.pid, &info, WEXITED | WNOWAIT), 0);
		EXPECT_EQ(read_error(fd, request_for(child.pid)), ESRCH);
		reap(&child);
		EXPECT_EQ(read_error(fd, request_for(child.pid)), ESRCH);
		close(fd);
	}
}

TEST_F(unfinished, not_watched)
{
	struct child watched = spawn(echo), other = spawn(echo);

	watch(other.pid, -1);
	EXPECT_EQ(read_error(watch(watched.pid, -1), request_for(other.pid)), ESRCH);
}

TEST_F(unfinished, another_users)
{
	struct child child = spawn(echo);
	int fd = watch(child.pid, -1);

	become(NOBODY);
	EXPECT_EQ(read_error(fd, request_for(child.pid)), EACCES);
}

TEST_F(unfinished, own_until_not_dumpable)
{
	struct perf_event_attr attr = offcpu_attr(MS);
	struct perf_offcpu_read request;
	struct child child;
	int fd;

	if (!become_user_of(&attr))
		SKIP(return, "perf_event_paranoid allows nothing");
	child = spawn(turn_secret);
	fd = open_event(&attr, child.pid, -1, -1);

	request = request_for(child.pid);
	ASSERT_EQ(read_wait(fd, &request), 0);
	EXPECT_EQ(request.nr_ips, 0);
	EXPECT_TRUE(!!find_segment(&request, data[0]));

	post(&child);
	await(&child);
	EXPECT_EQ(read_error(fd, request_for(child.pid)), EACCES);
}

TEST_F(unfinished, buffer_too_small)
{
	struct child child = spawn(marked_echo);
	struct perf_offcpu_read request = request_for(child.pid);
	int fd = watch(child.pid, -1);
	__u64 size;

	request.size = 0;
	ASSERT_EQ(read_wait(fd, &request), ENOSPC);
	size = request.size;

	memset(data, 0xaa, size);
	request.size = size - 1;
	EXPECT_EQ(read_wait(fd, &request), ENOSPC);
	EXPECT_EQ(request.size, size);
	EXPECT_EQ(((unsigned char *)data)[size - 1], 0xaa);

	EXPECT_EQ(read_wait(fd, &request), 0);
	EXPECT_TRUE(has_mark(&request, shared->mark));
}

TEST_F(unfinished, bad_requests)
{
	struct perf_event_attr waker = offcpu_attr(MS);
	struct child child = spawn(echo);
	struct perf_offcpu_read good = request_for(child.pid), bad;
	int fd = watch(child.pid, -1);

	EXPECT_EQ(read_wait(fd, NULL), EFAULT);

	bad = good;
	bad.data = 0;
	EXPECT_EQ(read_wait(fd, &bad), EFAULT);

	bad = good;
	bad.flags = 1;
	EXPECT_EQ(read_wait(fd, &bad), EINVAL);

	bad = good;
	bad.regs_mask = BAD_REG_MASK;
	EXPECT_EQ(read_wait(fd, &bad), EINVAL);

	bad = good;
	bad.stack_size = PERF_STACK_MAX_SIZE + 1;
	EXPECT_EQ(read_wait(fd, &bad), EINVAL);

	waker.config = PERF_COUNT_SW_WAKER;
	EXPECT_EQ(read_error(open_event(&waker, child.pid, -1, -1), good), EINVAL);
}

static void echo_below_hole(struct child *self)
{
	char *area = alloca(16 * 4096);

	shared->outer_mark = (uintptr_t)strcpy(area + 15 * 4096, mark);
	shared->hole = ((uintptr_t)area + 8 * 4096) & -4096;
	must(!madvise((void *)shared->hole, 4096, MADV_DONTNEED));
	marked_echo(self);
}

TEST_F(unfinished, hole_stays_empty)
{
	struct child child = spawn(echo_below_hole);
	int fd = watch(child.pid, -1);

	for (int i = 0; i < 2; i++) {
		struct perf_offcpu_read request = request_for(child.pid);

		ASSERT_EQ(read_wait(fd, &request), 0);
		EXPECT_TRUE(has_mark(&request, shared->mark));
		EXPECT_TRUE(has_mark(&request, shared->outer_mark));
		EXPECT_FALSE(!!find_segment(&request, shared->hole));
	}
}

TEST_F(unfinished, truncated)
{
	struct child child = spawn(echo);
	struct perf_offcpu_read request = request_for(child.pid);
	struct perf_offcpu_segment *last;

	request.stack_size = 128 + 20;
	ASSERT_EQ(read_wait(watch(child.pid, -1), &request), 0);

	last = find_segment(&request, 0);
	EXPECT_TRUE(!!find_segment(&request, data[request.nr_ips] + 19));
	EXPECT_FALSE(!!find_segment(&request, data[request.nr_ips] + 20));
	EXPECT_EQ(last->addr, data[request.nr_ips] + 20);
	EXPECT_EQ(last->flags, PERF_OFFCPU_STACK_TRUNCATED);
}

static struct child *other_stack_child;
static char other_stack[65536];

static void echo_there(int unused)
{
	marked_echo(other_stack_child);
}

static void echo_in_handler(struct child *self)
{
	struct sigaction action = { .sa_handler = echo_there, .sa_flags = SA_ONSTACK };
	stack_t stack = { .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	char copy[sizeof(mark)];

	shared->outer_mark = (uintptr_t)strcpy(copy, mark);
	other_stack_child = self;
	must(!sigaltstack(&stack, NULL) && !sigaction(SIGUSR1, &action, NULL));
	raise(SIGUSR1);
}

static void echo_in_coroutine(struct child *self)
{
	char copy[sizeof(mark)];
	ucontext_t context;

	shared->outer_mark = (uintptr_t)strcpy(copy, mark);
	other_stack_child = self;
	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	makecontext(&context, (void (*)(void))echo_there, 1, 0);
	setcontext(&context);
}

TEST_F(unfinished, other_stacks)
{
	for (int foreign = 0; foreign < 2; foreign++) {
		struct child child = spawn(foreign ? echo_in_coroutine : echo_in_handler);
		struct perf_offcpu_read request = request_for(child.pid);

		ASSERT_EQ(read_wait(watch(child.pid, -1), &request), 0);
		ASSERT_TRUE(has_mark(&request, shared->mark));
		EXPECT_TRUE(has_mark(&request, shared->outer_mark));
		EXPECT_EQ(find_segment(&request, shared->mark)->flags,
			  foreign ? PERF_OFFCPU_STACK_FOREIGN : 0);
	}
}

/* As in C that a goroutine has called, only a saved frame pointer leads to the other stack. */
static __attribute__((noinline)) void echo_with_a_link(struct child *self)
{
	char *heap = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	void **frames = (void **)(heap + STACK_SIZE / 2);
	void *saved = frames;

	frames[0] = &frames[32];
	frames[1] = __builtin_return_address(0);
	frames[33] = frames[1];
	shared->mark = (uintptr_t)strcpy((char *)&frames[2], mark);

	must(!sigaltstack(&(stack_t){ .ss_sp = heap, .ss_size = STACK_SIZE / 4 }, NULL));
	must(!prctl(PR_SET_PERF_STACK, (char *)(&saved + 1) - STACK_SIZE, STACK_SIZE, 0, 0));
	echo(self);
}

TEST_F(unfinished, linked_stack)
{
	struct child child = spawn(echo_with_a_link);
	struct perf_event_attr attr = offcpu_attr(MS);

	attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr.sample_regs_user = SP_MASK;
	attr.sample_stack_user = 4096;
	attr.exact_stack = 1;

	for (int linked = 0; linked < 2; linked++) {
		struct perf_offcpu_read request = request_for(child.pid);

		attr.linked_stacks = linked;
		ASSERT_EQ(read_wait(open_event(&attr, child.pid, -1, -1), &request), 0);
		EXPECT_EQ(has_mark(&request, shared->mark), linked);
	}
}

static bool is_listed_with(int fd, pid_t tid, __u32 flags)
{
	struct perf_offcpu_list list = { (uintptr_t)data, sizeof(data) / 4, flags };
	__u32 *tids = (__u32 *)data;

	must(!ioctl(fd, PERF_EVENT_IOC_OFFCPU_LIST, &list));
	for (__u32 i = 0; i < list.nr; i++) {
		if (tids[i] == tid)
			return true;
	}
	return false;
}

static bool is_listed(int fd, pid_t tid)
{
	return is_listed_with(fd, tid, 0);
}

TEST_F(unfinished, list_of_heirs)
{
	struct perf_offcpu_list list = { .tids = (uintptr_t)data, .nr = 1 };
	struct perf_event_attr attr = offcpu_attr(MS);
	struct child stranger = spawn(echo), first, second;
	int fd;

	attr.inherit = 1;
	fd = open_event(&attr, 0, -1, -1);
	first = spawn(echo);
	second = spawn(echo);

	EXPECT_TRUE(is_listed(fd, first.pid));
	EXPECT_TRUE(is_listed(fd, second.pid));
	EXPECT_FALSE(is_listed(fd, stranger.pid));
	EXPECT_FALSE(is_listed(fd, getpid()));
	EXPECT_EQ(read_error(fd, request_for(second.pid)), 0);

	EXPECT_EQ(ioctl(fd, PERF_EVENT_IOC_OFFCPU_LIST, &list), -1);
	EXPECT_EQ(errno, ENOSPC);
	EXPECT_EQ(list.nr, 2);
	EXPECT_EQ(ioctl(fd, PERF_EVENT_IOC_OFFCPU_LIST, &list), 0);

	reap(&first);
	EXPECT_FALSE(is_listed(fd, first.pid));
}

TEST_F(unfinished, list_of_a_cpu)
{
	struct child child = spawn(echo);

	EXPECT_TRUE(is_listed(watch(-1, self->cpu), child.pid));
	if (self->other_cpu < 0)
		return;

	EXPECT_FALSE(is_listed(watch(-1, self->other_cpu), child.pid));
	EXPECT_TRUE(is_listed_with(watch(-1, self->other_cpu), child.pid,
				   PERF_OFFCPU_LIST_ANY_CPU));
}

TEST_HARNESS_MAIN
