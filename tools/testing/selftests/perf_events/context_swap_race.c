// SPDX-License-Identifier: GPL-2.0
/*
 * A hit of a tracepoint counts for the task that it is about, also while that
 * task swaps its inherited events with another's.
 *
 * A sleeper and a bystander take turns on one CPU. From another, the test wakes
 * the sleeper just as it leaves. The event counts only wakeups of the sleeper,
 * and with inherit_stat each task keeps its own count, so the bystander's is 0.
 */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <linux/futex.h>
#include <linux/perf_event.h>

#include "kselftest_harness.h"

#define NR_ROUNDS	20

struct read_record {
	struct perf_event_header	header;
	__u32				pid, tid;
	__u64				count;
};

static int *futex;

static int pin(pid_t pid, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return sched_setaffinity(pid, sizeof(set), &set);
}

static pid_t start_child(int cpu, bool sleeps)
{
	pid_t pid = fork();

	if (pid < 0)
		ksft_exit_fail_perror("fork");
	if (pid) {
		pin(pid, cpu);
		return pid;
	}

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;) {
		if (sleeps)
			syscall(__NR_futex, futex, FUTEX_WAIT, 0, NULL);
		else
			sched_yield();
	}
}

static void end_child(pid_t pid)
{
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

static void wake_for_a_second(void)
{
	for (time_t end = time(NULL) + 1; time(NULL) < end;)
		syscall(__NR_futex, futex, FUTEX_WAKE, 1);
}

/* Return: whether the bystander has reported its count. It does not if it ends with our event. */
static bool run_round(struct __test_metadata *_metadata, struct perf_event_attr *attr, int cpus[2])
{
	int fd = syscall(__NR_perf_event_open, attr, 0, cpus[0], -1, 0);
	struct perf_event_mmap_page *ring;
	const struct read_record *record;
	pid_t sleeper, bystander;
	char filter[32];
	bool reported;

	ASSERT_LE(0, fd);
	ring = mmap(NULL, 2 * getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	ASSERT_NE(MAP_FAILED, ring);

	sleeper = start_child(cpus[1], true);
	bystander = start_child(cpus[1], false);
	snprintf(filter, sizeof(filter), "pid == %d", sleeper);
	ASSERT_EQ(0, ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter));
	ASSERT_EQ(0, ioctl(fd, PERF_EVENT_IOC_ENABLE, 0));

	wake_for_a_second();
	end_child(bystander);

	record = (void *)ring + ring->data_offset;
	reported = ring->data_head;
	if (reported) {
		ASSERT_EQ(PERF_RECORD_READ, record->header.type);
		ASSERT_EQ(bystander, record->tid);
		ASSERT_EQ(0, record->count);
	}

	end_child(sleeper);
	munmap(ring, 2 * getpagesize());
	close(fd);
	return reported;
}

FIXTURE(race) {
};

FIXTURE_SETUP(race)
{
}

FIXTURE_TEARDOWN(race)
{
}

TEST_F_TIMEOUT(race, wakeup_counts_for_the_task_that_is_woken, 100)
{
	FILE *id = fopen("/sys/kernel/tracing/events/sched/sched_waking/id", "r");
	struct perf_event_attr attr = {
		.size		= sizeof(attr),
		.type		= PERF_TYPE_TRACEPOINT,
		.disabled	= 1,
		.inherit	= 1,
		.inherit_stat	= 1,
	};
	int cpus[2], nr_cpus = 0, nr_reported = 0;
	cpu_set_t allowed;

	if (geteuid() || !id || fscanf(id, "%llu", &attr.config) != 1)
		SKIP(return, "needs root and tracefs");

	ASSERT_EQ(0, sched_getaffinity(0, sizeof(allowed), &allowed));
	for (int cpu = 0; cpu < CPU_SETSIZE && nr_cpus < 2; cpu++) {
		if (CPU_ISSET(cpu, &allowed))
			cpus[nr_cpus++] = cpu;
	}
	if (nr_cpus < 2)
		SKIP(return, "needs two CPUs");

	futex = mmap(NULL, sizeof(*futex), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		     -1, 0);
	ASSERT_NE(MAP_FAILED, futex);
	ASSERT_EQ(0, pin(0, cpus[0]));

	for (int i = 0; i < NR_ROUNDS; i++)
		nr_reported += run_round(_metadata, &attr, cpus);
	EXPECT_GT(nr_reported, 0);
}

TEST_HARNESS_MAIN
