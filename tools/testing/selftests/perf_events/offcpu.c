// SPDX-License-Identifier: GPL-2.0
/*
 * PERF_COUNT_SW_OFFCPU_TIME, PERF_COUNT_SW_WAKER and attr.fold_kernel.
 *
 * Times are compared with what the clock says happened, never with what was
 * asked for, so that the tests hold on a busy machine.
 */
#define _GNU_SOURCE
#include <netinet/in.h>
#include <poll.h>
#include <sys/timerfd.h>

#include "offcpu_helpers.h"

#define WAIT_MS		50
/* For the difference between two clocks. */
#define SLACK(time)	((time) / 50 + MS)

FIXTURE(offcpu) {
	int cpu, other_cpu;
};

FIXTURE_SETUP(offcpu)
{
	const char *missing = missing_support();

	if (missing)
		SKIP(return, "%s", missing);
	self->cpu = pin_here(&self->other_cpu);
}

FIXTURE_TEARDOWN(offcpu)
{
}

static void nap(void)
{
	usleep(WAIT_MS * 1000);
}

/* The sample that has been blocked for longest in a state, or one of zeroes. */
static struct sample longest(struct ring *ring, enum perf_offcpu_state state)
{
	struct sample sample, best = {};

	for (ring->tail = 0; next_sample(ring, &sample);) {
		if (sample.wait.state == state && sample.period > best.period)
			best = sample;
	}
	return best;
}

/* A virtual CPU that is held up may sit out a whole nap before the task has left it. */
static struct sample sampled_nap(struct ring *ring)
{
	struct sample sample = {};

	for (int i = 0; i < 20 && sample.wait.blocked < WAIT_MS * MS / 2; i++) {
		nap();
		sample = longest(ring, PERF_OFFCPU_SLEEPING);
	}
	return sample;
}

static __u64 sum_of_periods(struct ring *ring, __u64 *nr)
{
	struct sample sample;
	__u64 sum = 0;

	for (*nr = 0; next_sample(ring, &sample); ++*nr) {
		must(sample.period == sample.wait.blocked + sample.wait.runnable);
		sum += sample.period;
	}
	return sum;
}

static __u64 distance(__u64 a, __u64 b)
{
	return a > b ? a - b : b - a;
}

TEST_F(offcpu, count_against_the_clock)
{
	struct perf_event_attr clock = {
		.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK,
	};
	struct perf_event_attr attr = offcpu_attr(0);
	int off = open_event(&attr, 0, -1, -1), on = open_event(&clock, 0, -1, -1);
	__u64 outer, inner, before, after;
	int tries = 5;

	/* The events do not quite meet in a switch, and a virtual CPU may be held up there. */
	do {
		outer = now();
		before = count_of(on) + count_of(off);
		inner = now();
		for (int i = 0; i < 5; i++)
			nap();
		inner = now() - inner;
		after = count_of(on) + count_of(off);
		outer = now() - outer;
	} while (--tries && (after - before < inner - SLACK(inner) ||
			     after - before > outer + SLACK(outer)));

	EXPECT_GE(after - before, inner - SLACK(inner));
	EXPECT_LE(after - before, outer + SLACK(outer));
	EXPECT_GE(count_of(off), WAIT_MS * MS);
}

TEST_F(offcpu, long_wait_has_its_own_sample)
{
	struct child child = spawn(echo);
	__u64 outer = now(), inner;
	struct ring ring = open_ring(offcpu_attr(MS), child.pid, -1);
	struct sample sample;

	inner = now();
	nap();
	inner = now() - inner;
	ping(&child);
	outer = now() - outer;

	sample = longest(&ring, PERF_OFFCPU_SLEEPING);
	EXPECT_EQ(sample.tid, child.pid);
	EXPECT_GE(sample.wait.blocked, inner - SLACK(inner));
	EXPECT_LE(sample.period, outer + SLACK(outer));
	EXPECT_GT(sample.wait.runnable, 0);
	EXPECT_EQ(sample.wait.waker, PERF_OFFCPU_WAKER_TASK);
	EXPECT_EQ(sample.wait.flags, 0);
	EXPECT_TRUE(chain_has(sample.ips, sample.nr_ips, "vfs_read"));
}

TEST_F(offcpu, period_of_one_samples_everything)
{
	struct ring ring = open_ring(offcpu_attr(1), 0, -1);
	__u64 nr;

	for (int i = 0; i < 20; i++)
		usleep(2000);
	ASSERT_EQ(ioctl(ring.fd, PERF_EVENT_IOC_DISABLE, 0), 0);

	EXPECT_EQ(sum_of_periods(&ring, &nr), count_of(ring.fd));
	EXPECT_GE(nr, 10);
}

TEST_F(offcpu, short_waits_add_up)
{
	struct ring ring = open_ring(offcpu_attr(20 * MS), 0, -1);
	__u64 nr, count;

	while (count_of(ring.fd) < 200 * MS)
		usleep(300);
	ASSERT_EQ(ioctl(ring.fd, PERF_EVENT_IOC_DISABLE, 0), 0);
	count = count_of(ring.fd);

	EXPECT_LT(distance(sum_of_periods(&ring, &nr), count), 20 * MS);
	EXPECT_LE(nr, count / (20 * MS) + 1);
}

/* One event sees two tasks, which have an event each to compare it with. */
TEST_F(offcpu, cpu_wide_sums_are_per_task)
{
	struct child child = spawn(echo);
	struct perf_event_attr attr = offcpu_attr(0);
	pid_t pids[] = { getpid(), child.pid };
	__u64 opening = now(), closing, sums[2] = {};
	struct ring ring = open_ring(offcpu_attr(10 * MS), -1, self->cpu);
	int fds[] = { open_event(&attr, pids[0], -1, -1), open_event(&attr, pids[1], -1, -1) };
	struct sample sample;

	opening = now() - opening;
	while (count_of(fds[0]) < 100 * MS) {
		post(&child);
		await(&child);
		usleep(200);
	}
	await_syscall(child.pid, SYS_read);

	closing = now();
	ASSERT_EQ(prctl(PR_TASK_PERF_EVENTS_DISABLE), 0);
	closing = now() - closing;

	while (next_sample(&ring, &sample)) {
		for (int i = 0; i < 2; i++)
			sums[i] += sample.tid == pids[i] ? sample.period : 0;
	}
	for (int i = 0; i < 2; i++)
		EXPECT_LT(distance(sums[i], count_of(fds[i])), 20 * MS + opening + closing);
}

TEST_F(offcpu, woken_by_an_interrupt)
{
	struct ring ring = open_ring(offcpu_attr(MS), 0, -1);
	struct sample sample;

	sample = sampled_nap(&ring);
	EXPECT_EQ(sample.wait.waker, PERF_OFFCPU_WAKER_INTERRUPT);
	EXPECT_EQ(sample.wait.wake_id, 0);
	EXPECT_TRUE(chain_has(sample.ips, sample.nr_ips, "do_nanosleep"));
}

static int nap_and_exit(void *unused)
{
	await_syscall(getppid(), SYS_clone);
	nap();
	return 0;
}

TEST_F(offcpu, uninterruptible)
{
	struct ring ring = open_ring(offcpu_attr(MS), 0, -1);
	static char stack[65536] __attribute__((aligned(16)));
	struct sample sample;

	ASSERT_GT(clone(nap_and_exit, stack + sizeof(stack), CLONE_VFORK | SIGCHLD, NULL), 0);

	sample = longest(&ring, PERF_OFFCPU_UNINTERRUPTIBLE);
	EXPECT_GE(sample.wait.blocked, WAIT_MS * MS / 2);
	EXPECT_EQ(sample.wait.waker, PERF_OFFCPU_WAKER_EXITING);
}

TEST_F(offcpu, stopped)
{
	struct child child = spawn(echo);
	struct ring ring = open_ring(offcpu_attr(MS), child.pid, -1);

	kill(child.pid, SIGSTOP);
	ASSERT_EQ(waitpid(child.pid, NULL, WUNTRACED), child.pid);
	nap();
	kill(child.pid, SIGCONT);
	ping(&child);

	EXPECT_GE(longest(&ring, PERF_OFFCPU_STOPPED).wait.blocked, WAIT_MS * MS / 2);
}

static void spin(struct child *self)
{
	await(self);
	for (;;)
		;
}

TEST_F(offcpu, preempted)
{
	struct child child = spawn(spin);
	struct ring ring;
	struct sample sample;

	post(&child);
	ring = open_ring(offcpu_attr(MS), 0, -1);
	while (count_of(ring.fd) < 20 * MS)
		;
	ASSERT_EQ(ioctl(ring.fd, PERF_EVENT_IOC_DISABLE, 0), 0);
	reap(&child);

	sample = longest(&ring, PERF_OFFCPU_RUNNABLE);
	EXPECT_GE(sample.wait.runnable, MS);
	EXPECT_EQ(sample.wait.blocked, 0);
	EXPECT_EQ(sample.wait.waker, PERF_OFFCPU_WAKER_NONE);
}

/* Toggle @switched in the middle of a wait of @child, and check what @counted makes of it. */
static void expect_toggling(struct __test_metadata *_metadata, struct child *child, int switched,
			    int counted)
{
	__u64 outer, inner, count;

	ping(child);
	nap();
	nap();
	EXPECT_EQ(count_of(counted), 0);

	outer = now();
	ASSERT_EQ(ioctl(switched, PERF_EVENT_IOC_ENABLE, 0), 0);
	inner = now();
	nap();
	inner = now() - inner;
	ping(child);
	outer = now() - outer;

	count = count_of(counted);
	EXPECT_GE(count, inner - SLACK(inner));
	EXPECT_LE(count, outer + SLACK(outer));

	/* A wait that ends while the event is disabled is not counted. */
	nap();
	ASSERT_EQ(ioctl(switched, PERF_EVENT_IOC_DISABLE, 0), 0);
	ping(child);
	EXPECT_EQ(count_of(counted), count);
}

TEST_F(offcpu, enable_and_disable_in_mid_wait)
{
	struct perf_event_attr attr = offcpu_attr(0);
	struct child child = spawn(echo);
	int fd;

	attr.disabled = 1;
	fd = open_event(&attr, child.pid, -1, -1);
	expect_toggling(_metadata, &child, fd, fd);
}

TEST_F(offcpu, enable_and_disable_the_leader)
{
	struct perf_event_attr dummy = {
		.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = 1,
	};
	struct perf_event_attr attr = offcpu_attr(0);
	struct child child = spawn(echo);
	int leader = open_event(&dummy, child.pid, -1, -1);

	expect_toggling(_metadata, &child, leader, open_event(&attr, child.pid, -1, leader));
}

/* Switching between these tasks swaps their events. Each must keep its own wait. */
TEST_F(offcpu, inheritance)
{
	struct perf_event_attr attr = offcpu_attr(MS);
	__u64 inner, outer, sums[2] = {};
	struct child children[2];
	struct sample sample;
	struct ring ring;

	attr.inherit = 1;
	ring = open_ring(attr, 0, self->cpu);

	children[0] = spawn(echo);
	inner = now();
	nap();
	nap();
	outer = now();
	children[1] = spawn(echo);
	nap();
	ping(&children[1]);
	outer = now() - outer;
	inner = now() - inner;
	ping(&children[0]);

	while (next_sample(&ring, &sample)) {
		for (int i = 0; i < 2; i++)
			sums[i] += sample.tid == children[i].pid ? sample.period : 0;
	}
	EXPECT_GE(sums[0], inner - SLACK(inner));
	EXPECT_GE(sums[1], WAIT_MS * MS - SLACK(WAIT_MS * MS));
	EXPECT_LE(sums[1], outer + SLACK(outer));
}

TEST_F(offcpu, migration)
{
	struct child child = spawn(echo);
	struct ring here, there;

	if (self->other_cpu < 0)
		SKIP(return, "needs two CPUs");

	here = open_ring(offcpu_attr(MS), child.pid, self->cpu);
	there = open_ring(offcpu_attr(MS), child.pid, self->other_cpu);
	nap();
	pin(child.pid, self->other_cpu);
	ping(&child);

	EXPECT_EQ(count_of(here.fd), 0);
	EXPECT_GE(longest(&there, PERF_OFFCPU_SLEEPING).period, WAIT_MS * MS - SLACK(WAIT_MS * MS));
}

TEST_F(offcpu, killed_while_blocked)
{
	struct child child = spawn(echo);
	struct ring ring = open_ring(offcpu_attr(MS), child.pid, -1);

	nap();
	reap(&child);

	EXPECT_GE(longest(&ring, PERF_OFFCPU_SLEEPING).period, WAIT_MS * MS - SLACK(WAIT_MS * MS));
}

static void expect_only_user(struct __test_metadata *_metadata, struct sample *sample)
{
	EXPECT_EQ(sample->misc & PERF_RECORD_MISC_CPUMODE_MASK, PERF_RECORD_MISC_USER);
	ASSERT_GE(sample->nr_ips, 2);
	EXPECT_EQ(sample->ips[0], PERF_CONTEXT_USER);
	EXPECT_EQ(sample->ips[1], sample->ip);
}

TEST_F(offcpu, unprivileged)
{
	struct perf_event_attr attr = offcpu_attr(MS);
	struct sample sample;
	struct ring ring;

	if (!become_user_of(&attr))
		SKIP(return, "perf_event_paranoid allows nothing");

	ring = open_ring(attr, 0, -1);
	sample = sampled_nap(&ring);
	EXPECT_GE(sample.period, WAIT_MS * MS / 2);
	expect_only_user(_metadata, &sample);
}

TEST_F(offcpu, bad_attributes)
{
	struct perf_event_attr attr;

	attr = offcpu_attr(1000);
	attr.freq = 1;
	EXPECT_EQ(open_error(attr, 0, -1), EINVAL);

	attr = offcpu_attr(MS);
	attr.sigtrap = 1;
	attr.remove_on_exec = 1;
	EXPECT_EQ(open_error(attr, 0, -1), EINVAL);

	attr = offcpu_attr(MS);
	attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
	EXPECT_EQ(open_error(attr, 0, -1), EOPNOTSUPP);
}

static struct perf_event_attr waker_attr(__u64 period)
{
	struct perf_event_attr attr = offcpu_attr(period);

	attr.config = PERF_COUNT_SW_WAKER;
	return attr;
}

static bool find_waker(struct ring *ring, __u64 wake_id, struct sample *sample)
{
	for (ring->tail = 0; next_sample(ring, sample);) {
		if (sample->wake_id == wake_id)
			return true;
	}
	return false;
}

TEST_F(offcpu, waker)
{
	struct child child = spawn(echo);
	struct ring wakes = open_ring(waker_attr(MS), 0, -1);
	struct ring waits = open_ring(offcpu_attr(MS), child.pid, -1);
	struct sample wake;

	nap();
	ping(&child);

	ASSERT_TRUE(find_waker(&wakes, longest(&waits, PERF_OFFCPU_SLEEPING).wait.wake_id, &wake));
	EXPECT_EQ(wake.tid, getpid());
	EXPECT_TRUE(chain_has(wake.ips, wake.nr_ips, "vfs_write"));
}

static int sockets[2];

static void echo_after_a_datagram(struct child *self)
{
	char byte;

	await(self);
	must(syscall(SYS_recvfrom, sockets[0], &byte, 1, 0, NULL, NULL) == 1);
	post(self);
	echo(self);
}

TEST_F(offcpu, waker_over_loopback)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	struct sample wait = {}, wake;
	struct ring wakes;

	for (int i = 0; i < 2; i++)
		sockets[i] = socket(AF_INET, SOCK_DGRAM, 0);
	if (bind(sockets[0], (void *)&address, size))
		SKIP(return, "no loopback interface");
	ASSERT_EQ(getsockname(sockets[0], (void *)&address, &size), 0);
	ASSERT_EQ(connect(sockets[1], (void *)&address, size), 0);

	/* The sender is not named if a tick raises a softirq of its own meanwhile. */
	wakes = open_ring(waker_attr(MS), 0, -1);
	for (int i = 0; i < 10 && wait.wait.waker != PERF_OFFCPU_WAKER_TASK; i++) {
		struct child child = spawn(echo_after_a_datagram);
		struct ring waits;

		post(&child);
		await_syscall(child.pid, SYS_recvfrom);
		waits = open_ring(offcpu_attr(MS), child.pid, -1);
		nap();
		ASSERT_EQ(write(sockets[1], "", 1), 1);
		await(&child);
		wait = longest(&waits, PERF_OFFCPU_SLEEPING);
	}

	EXPECT_EQ(wait.wait.waker, PERF_OFFCPU_WAKER_TASK);
	ASSERT_TRUE(find_waker(&wakes, wait.wait.wake_id, &wake));
	EXPECT_TRUE(chain_has(wake.ips, wake.nr_ips, "vfs_write"));
}

TEST_F(offcpu, timeout_is_told_on_request)
{
	struct perf_event_attr attr = offcpu_attr(MS);
	struct ring plain = open_ring(attr, 0, -1), told;

	attr.config1 = PERF_OFFCPU_CAUSES;
	told = open_ring(attr, 0, -1);
	EXPECT_EQ(sampled_nap(&told).wait.flags, PERF_OFFCPU_TIMED_OUT);
	EXPECT_EQ(sampled_nap(&plain).wait.flags, 0);
}

static void poll_for_a_timer(struct child *self)
{
	struct itimerspec when = { .it_value.tv_nsec = 4 * WAIT_MS * MS };
	struct pollfd timer = { timerfd_create(CLOCK_MONOTONIC, 0), POLLIN };

	await(self);
	must(!timerfd_settime(timer.fd, 0, &when, NULL));
	post(self);
	poll(&timer, 1, 6 * WAIT_MS);
	post(self);
	await(self);
}

/* An interrupt wakes the child, which gets no CPU until its own timer has expired too. */
TEST_F(offcpu, timer_after_the_wakeup_is_no_timeout)
{
	struct perf_event_attr attr = offcpu_attr(MS);
	struct child child = spawn(poll_for_a_timer);
	struct sample sample;
	struct ring ring;

	attr.config1 = PERF_OFFCPU_CAUSES;
	ring = open_ring(attr, child.pid, -1);
	if (sched_setscheduler(child.pid, SCHED_FIFO, &(struct sched_param){ 1 }) ||
	    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 2 }))
		SKIP(return, "no right to real-time priority");
	post(&child);
	await(&child);
	nap();
	for (__u64 end = now() + 8 * WAIT_MS * MS; now() < end;)
		;
	await(&child);

	sample = longest(&ring, PERF_OFFCPU_SLEEPING);
	if (sample.wait.blocked < 5 * WAIT_MS * MS)
		EXPECT_EQ(sample.wait.flags, 0);
	EXPECT_GT(sample.period, 0);
}

static void exit_after_a_nap(struct child *self)
{
	await(self);
	nap();
}

TEST_F(offcpu, waker_that_exits)
{
	struct perf_event_attr waker = waker_attr(MS), waiter = offcpu_attr(MS);
	struct child child = spawn(exit_after_a_nap);
	struct sample wait, wake;
	struct ring wakes, waits;

	waker.config1 = PERF_OFFCPU_CAUSES;
	waiter.config1 = PERF_OFFCPU_CAUSES;
	wakes = open_ring(waker, child.pid, -1);
	waits = open_ring(waiter, 0, -1);
	post(&child);
	ASSERT_EQ(waitpid(child.pid, NULL, 0), child.pid);

	wait = longest(&waits, PERF_OFFCPU_SLEEPING);
	EXPECT_EQ(wait.wait.waker, PERF_OFFCPU_WAKER_EXITING);
	EXPECT_EQ(wait.wait.flags, 0);
	ASSERT_TRUE(find_waker(&wakes, wait.wait.wake_id, &wake));
	EXPECT_EQ(wake.tid, child.pid);
}

TEST_F(offcpu, waker_samples_the_same_short_waits)
{
	struct child child = spawn(echo);
	struct ring wakes = open_ring(waker_attr(10 * MS), 0, -1);
	struct ring waits = open_ring(offcpu_attr(10 * MS), child.pid, -1);
	int paired = 0, nr_wakes = 0;
	struct sample wait, wake;

	/* The two events see different parts of the first wait. */
	ping(&child);
	while (next_sample(&waits, &wait))
		;

	for (__u64 end = count_of(waits.fd) + 300 * MS; count_of(waits.fd) < end; usleep(100)) {
		post(&child);
		await(&child);
	}

	while (next_sample(&waits, &wait)) {
		if (wait.wait.blocked) {
			EXPECT_TRUE(find_waker(&wakes, wait.wait.wake_id, &wake));
			paired++;
		}
	}
	for (wakes.tail = 0; next_sample(&wakes, &wake);)
		nr_wakes++;

	EXPECT_GT(paired, 0);
	EXPECT_LT(nr_wakes, count_of(wakes.fd));
}

TEST_F(offcpu, waker_of_a_task_it_may_not_see)
{
	struct perf_event_attr attr = waker_attr(1);
	struct child theirs = spawn(echo), ours, secret;
	struct sample sample;
	struct ring ring;

	if (!become_user_of(&attr))
		SKIP(return, "perf_event_paranoid allows nothing");
	ours = spawn(echo);
	secret = spawn(turn_secret);
	post(&secret);
	await(&secret);
	usleep(20000);
	ring = open_ring(attr, 0, -1);

	post(&theirs);
	post(&secret);
	EXPECT_EQ(count_of(ring.fd), 0);

	post(&ours);
	EXPECT_EQ(count_of(ring.fd), 1);
	ASSERT_TRUE(next_sample(&ring, &sample));
	expect_only_user(_metadata, &sample);
}

/* What 20 events lose between them while a child is woken and naps are taken. */
static __u64 lost_by_a_crowd(struct perf_event_attr attr)
{
	struct child child = spawn(echo);
	__u64 values[2], lost = 0;
	int fds[20];

	attr.read_format = PERF_FORMAT_LOST;
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = open_event(&attr, 0, -1, -1);
	post(&child);
	for (int i = 0; i < 5; i++)
		nap();
	for (int i = 0; i < ARRAY_SIZE(fds); i++) {
		must(read(fds[i], values, sizeof(values)) == sizeof(values));
		lost += values[1];
	}
	return lost;
}

TEST_F(offcpu, samples_of_a_wait_are_bounded)
{
	EXPECT_GE(lost_by_a_crowd(offcpu_attr(1)), 20 - 16);
}

TEST_F(offcpu, waker_does_little_under_the_lock)
{
	struct perf_event_attr attr = waker_attr(1);

	EXPECT_GE(lost_by_a_crowd(attr), 20 - 16);

	attr.sample_type |= PERF_SAMPLE_STACK_USER;
	attr.sample_stack_user = 4096;
	EXPECT_EQ(open_error(attr, 0, -1), EINVAL);
}

static struct perf_event_attr user_clock_attr(bool fold)
{
	return (struct perf_event_attr){
		.type		= PERF_TYPE_SOFTWARE,
		.config		= PERF_COUNT_SW_TASK_CLOCK,
		.sample_period	= MS,
		.sample_type	= PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN,
		.exclude_kernel	= 1,
		.fold_kernel	= fold,
	};
}

TEST_F(offcpu, fold_kernel)
{
	struct ring folded = open_ring(user_clock_attr(true), 0, -1);
	struct ring plain = open_ring(user_clock_attr(false), 0, -1);
	int fd = open("/dev/zero", O_RDONLY), nr_folded = 0, nr_plain = 0;
	static char buffer[1 << 20];
	struct sample sample;

	for (__u64 end = now() + 10000 * MS; nr_folded < 100 && now() < end;) {
		ASSERT_EQ(read(fd, buffer, sizeof(buffer)), sizeof(buffer));
		for (; next_sample(&folded, &sample); nr_folded++)
			expect_only_user(_metadata, &sample);
	}
	while (next_sample(&plain, &sample))
		nr_plain++;

	EXPECT_GE(nr_folded, 100);
	EXPECT_LT(nr_plain, nr_folded / 2);
}

TEST_F(offcpu, fold_kernel_bad_attributes)
{
	struct perf_event_attr attr;

	attr = user_clock_attr(true);
	attr.exclude_kernel = 0;
	EXPECT_EQ(open_error(attr, 0, -1), EINVAL);

	attr = user_clock_attr(true);
	attr.config = PERF_COUNT_SW_PAGE_FAULTS;
	EXPECT_EQ(open_error(attr, 0, -1), EINVAL);
}

TEST_HARNESS_MAIN
