// SPDX-License-Identifier: GPL-2.0
/*
 * Open events with remove_on_exec on a task that is about to exec. A kernel
 * that lets the exec remove a half-made event crashes, or reports a corrupt list.
 *
 * Both tasks share a CPU, and the target has the higher priority. If it wakes
 * while an open holds its exec_update_lock, it waits for that lock, and then
 * preempts the opener at the very point where the lock is dropped.
 */
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <linux/perf_event.h>

#include "kselftest_harness.h"

#define NR_EXECS	300

static int nap_and_exec(int left)
{
	char next[16];

	if (!left)
		return 0;

	snprintf(next, sizeof(next), "%d", left - 1);
	usleep(1000 + left * 37 % 1000);
	execl("/proc/self/exe", "open_exec_race", "--exec", next, NULL);
	return 1;
}

static int open_event(pid_t pid)
{
	struct perf_event_attr attr = {
		.size		= sizeof(attr),
		.type		= PERF_TYPE_SOFTWARE,
		.config		= PERF_COUNT_SW_DUMMY,
		.exclude_kernel	= 1,
		.remove_on_exec	= 1,
	};

	return syscall(__NR_perf_event_open, &attr, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

FIXTURE(race) {
};

FIXTURE_SETUP(race)
{
}

FIXTURE_TEARDOWN(race)
{
}

TEST_F_TIMEOUT(race, exec_finds_the_event_on_its_owners_list, 280)
{
	struct sched_param real_time = { .sched_priority = 1 };
	int status, nr_opened = 0;
	cpu_set_t cpus;
	pid_t target;

	/* The first event of all is slow to open, so keep one. */
	ASSERT_LE(0, open_event(0));

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	ASSERT_EQ(0, sched_setaffinity(0, sizeof(cpus), &cpus));

	target = fork();
	ASSERT_LE(0, target);
	if (!target)
		_exit(nap_and_exec(NR_EXECS));

	if (sched_setscheduler(target, SCHED_FIFO, &real_time))
		TH_LOG("without a real-time priority the race is seldom met");

	while (!waitpid(target, &status, WNOHANG)) {
		int fd = open_event(target);

		nr_opened += fd >= 0 && !close(fd);
	}
	EXPECT_EQ(0, status);
	EXPECT_GT(nr_opened, 0);
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "--exec"))
		return nap_and_exec(atoi(argv[2]));
	return test_harness_run(argc, argv);
}
