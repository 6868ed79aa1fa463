// SPDX-License-Identifier: GPL-2.0
/*
 * stress SECONDS SEED: use all of the series' kernel interfaces at once.
 *
 * Lanes run one recording after another, half of them as an ordinary user,
 * while CPUs go off and on. The seed fixes every choice, though not how the
 * tasks interleave. It runs as root, in a folder that has the victims.
 */
#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "luck.h"
#include "stress.h"

#define NR_LANES	4
#define NOBODY		65534
#define HANG_SECONDS	240
/* How much longer it goes on for what has yet to happen */
#define EXTRA_SECONDS	600

static const struct {
	const char	*name;
	bool		root_only;
} tallies[NR_TALLIES] = {
	[CLOCK]		= { "clock samples" },
	[CYCLES]	= { "samples of cycles" },
	[PAGE_FAULT]	= { "page fault samples" },
	[SWITCH]	= { "context switch samples", true },
	[WATCHPOINT]	= { "watchpoint samples" },
	[WAIT]		= { "samples of waits" },
	[WAKER]		= { "samples of wakers" },
	[TARGET]	= { "samples of target tasks", true },
	[IN_SAMPLE]	= { "stacks in samples" },
	[STAND_ALONE]	= { "stand-alone chunks" },
	[DELTA]		= { "delta-coded chunks" },
	[UNFINISHED]	= { "stacks of unfinished waits" },
	[TRACE]		= { "traces in cores" },
	[HISTORY]	= { "samples in histories" },
	[LOST]		= { "full rings" },
	[KILLED]	= { "killed recorders" },
	[HOTPLUG]	= { "CPUs taken offline", true },
	[FAULT]		= { "injected faults" },
};

static struct shared {
	unsigned long	counts[2][NR_TALLIES];	/* of root, and of the user */
	bool		stop;
	bool		failed;
} *shared;

__thread uint64_t luck;
struct machine machine;
static bool is_user;

void count(enum tally tally)
{
	__atomic_add_fetch(&shared->counts[is_user][tally], 1, __ATOMIC_RELAXED);
}

static void die(const char *what)
{
	ksft_exit_fail_perror(what);
}

static bool write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	bool written = write(fd, text, strlen(text)) > 0;

	close(fd);
	return written;
}

static int read_number(const char *path)
{
	FILE *file = fopen(path, "r");
	char text[16];

	if (!file || !fgets(text, sizeof(text), file))
		die(path);
	fclose(file);
	return atoi(text);
}

static struct tracepoint read_tracepoint(const char *name)
{
	struct tracepoint tracepoint = {};
	char path[64], line[256];
	FILE *file;

	sprintf(path, "/sys/kernel/tracing/events/sched/sched_%s/format", name);
	file = fopen(path, "r");
	while (file && fgets(line, sizeof(line), file)) {
		if (sscanf(line, "ID: %d", &tracepoint.id) != 1 &&
		    sscanf(line, " field:pid_t pid; offset:%d", &tracepoint.pid_offset) == 1)
			break;
	}
	if (!tracepoint.pid_offset)
		die(path);
	fclose(file);
	return tracepoint;
}

static void probe_machine(void)
{
	static const char * const names[NR_TRACEPOINTS] = {
		"waking", "wakeup", "wakeup_new", "stat_sleep",
	};

	machine.nr_cpus = sysconf(_SC_NPROCESSORS_ONLN);
	machine.pt_type = read_number("/sys/bus/event_source/devices/intel_pt/type");
	for (int i = 0; i < NR_TRACEPOINTS; i++)
		machine.tracepoints[i] = read_tracepoint(names[i]);
}

static void run_recorder(int milliseconds)
{
	rlim_t bytes = 64 * 1024 << roll(10);
	struct rlimit memlock = { bytes, bytes };

	setpgid(0, 0);
	if (is_user && (setrlimit(RLIMIT_MEMLOCK, &memlock) || setgroups(0, NULL) ||
			setgid(NOBODY) || setuid(NOBODY) || prctl(PR_SET_DUMPABLE, 1)))
		die("cannot become a user");
	record_victim(milliseconds);
	_exit(0);
}

static void on_hang(int signal)
{
	static const char text[] = "# A recording does not end; the console has the blocked tasks.\n";

	shared->failed = write(1, text, sizeof(text) - 1);
	/* Let every message through, then show what each CPU runs and who is blocked. */
	write_file("/proc/sysrq-trigger", "_9lw");
	_exit(1);
}

/* Return: whether the recording went well, and all its tasks are gone. */
static bool run_recording(void)
{
	int milliseconds = 200 + roll(4000), status;
	bool cut = one_in(6);
	pid_t recorder;

	alarm(HANG_SECONDS);
	recorder = fork();
	if (recorder < 0)
		die("fork");
	if (!recorder)
		run_recorder(milliseconds);

	setpgid(recorder, recorder);
	if (cut) {
		usleep(roll(milliseconds) * 1000);
		kill(recorder, SIGKILL);
	}
	waitpid(recorder, &status, 0);
	if (status == SIGKILL)
		count(KILLED);

	/* The victims outlive their events a little. */
	usleep(roll(50000));
	kill(-recorder, SIGKILL);
	while (wait(NULL) > 0)
		;

	if (status && !(cut && status == SIGKILL)) {
		printf("# The recorder's wait status is %#x.\n", status);
		return false;
	}
	return check_cores();
}

static void run_lane(int lane, uint64_t seed)
{
	char folder[16];

	is_user = lane % 2;
	sprintf(folder, "lane%d", lane);
	if (mkdir(folder, 0) || chmod(folder, 0777) || chdir(folder))
		die(folder);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	signal(SIGALRM, on_hang);

	for (unsigned int round = 0; !shared->stop; round++) {
		luck = seed;
		luck = roll64() + (uint64_t)round * NR_LANES + lane;
		if (!run_recording()) {
			printf("# That was round %u of lane %d.\n", round, lane);
			exit(1);
		}
	}
	exit(0);
}

static void unplug_a_cpu(void)
{
	char path[64];

	sprintf(path, "/sys/devices/system/cpu/cpu%d/online", 1 + roll(machine.nr_cpus - 1));
	if (write_file(path, "0"))
		count(HOTPLUG);
	usleep(roll(500000));
	if (!write_file(path, "1"))
		die(path);
}

static bool is_expected(enum tally tally)
{
	return tally != FAULT || !access(FAIL_NTH, F_OK);
}

static bool has_happened(enum tally tally)
{
	return shared->counts[0][tally] && (shared->counts[1][tally] || tallies[tally].root_only);
}

static bool all_has_happened(void)
{
	for (int i = 0; i < NR_TALLIES; i++) {
		if (is_expected(i) && !has_happened(i))
			return false;
	}
	return true;
}

static void show_progress(time_t seconds)
{
	static time_t shown;

	if (seconds < shown + 60)
		return;

	shown = seconds;
	printf("# %ld s", seconds);
	for (int i = 0; i < NR_TALLIES; i++) {
		if (is_expected(i) && !has_happened(i))
			printf("; no %s yet", tallies[i].name);
	}
	printf("\n");
}

static void reap_lanes(int flags)
{
	int status;

	while (waitpid(-1, &status, flags) > 0)
		shared->failed |= !!status;
}

static void report(time_t seconds)
{
	int planned = 1;

	for (int i = 0; i < NR_TALLIES; i++)
		planned += is_expected(i);
	ksft_set_plan(planned);
	ksft_test_result(!shared->failed,
			 "no wrong stack byte, no malformed record or core, and no hang # %ld s\n",
			 seconds);
	for (int i = 0; i < NR_TALLIES; i++) {
		if (is_expected(i))
			ksft_test_result(has_happened(i), "%s # %lu as root, %lu as a user\n",
					 tallies[i].name, shared->counts[0][i],
					 shared->counts[1][i]);
	}
	ksft_finished();
}

int main(int argc, char **argv)
{
	time_t start = time(NULL), end;

	if (argc != 3) {
		fprintf(stderr, "usage: stress SECONDS SEED\n");
		return 2;
	}
	end = start + atol(argv[1]);
	luck = strtoull(argv[2], NULL, 0);
	setvbuf(stdout, NULL, _IOLBF, 0);
	probe_machine();
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		      -1, 0);
	if (shared == MAP_FAILED)
		die("mmap");

	for (int lane = 0; lane < NR_LANES; lane++) {
		if (!fork())
			run_lane(lane, luck);
	}
	while (!shared->failed && time(NULL) < end + (all_has_happened() ? 0 : EXTRA_SECONDS)) {
		usleep(roll(5000000));
		if (machine.nr_cpus > 1)
			unplug_a_cpu();
		reap_lanes(WNOHANG);
		show_progress(time(NULL) - start);
	}
	shared->stop = true;
	reap_lanes(0);
	report(time(NULL) - start);
}
