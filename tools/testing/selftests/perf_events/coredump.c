// SPDX-License-Identifier: GPL-2.0
/*
 * Intel PT in core dumps. Each test has a child crash as an ordinary user, and
 * reads its core. Root is needed only to say where the cores go.
 */
#define _GNU_SOURCE

#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <linux/capability.h>

#include "kselftest_harness.h"
#include "coredump_core.h"

#define KB		1024ULL
#define MB		(KB * KB)
#define PAGE		(4 * KB)
#define SMALL		(8 * KB)
#define DEFAULT		(64 * KB)
/* Nobody else's locked memory is charged to this user. */
#define USER		64321
#define OTHER_USER	64322
#define SWITCH		"/proc/sys/kernel/perf_event_coredump"
#define CGROUP		"/sys/fs/cgroup/perf_coredump"
#define NR_STEPS	8
#define STEP_SIZE	16

/* A child has no harness to report to. */
#define must(condition) ({ if (!(condition)) child_fails(__LINE__); })

static const char * const sysctls[] = {
	"/proc/sys/kernel/core_pattern",
	"/proc/sys/kernel/core_uses_pid",
	"/proc/sys/kernel/core_pipe_limit",
	"/proc/sys/kernel/perf_event_paranoid",
	"/proc/sys/fs/suid_dumpable",
};

enum { CORE_PATTERN, CORE_USES_PID, CORE_PIPE_LIMIT, PARANOID, SUID_DUMPABLE };

static int pt_type;
static struct core core;
static uint64_t targets[MB];

/* NR_STEPS functions that only return, and a place to crash */
extern const char steps[], crash_site[];
asm(".pushsection .text\n"
	"steps:\n"
	".rept 8\n ret\n .fill 15, 1, 0xcc\n .endr\n"
	"crash_site: ud2\n"
	".popsection");

static void child_fails(int line)
{
	fprintf(stderr, "# The child failed at line %d: %m\n", line);
	_exit(1);
}

static void crash(void)
{
	((void (*)(void))crash_site)();
}

static const char *step(uint64_t index)
{
	return steps + (index * index * 0x9e3779b97f4a7c15 >> 61) * STEP_SIZE;
}

static void take_steps(long first, long count)
{
	for (long i = first; i < first + count; i++)
		((void (*)(void))step(i))();
}

/* How many steps the trace shows, if they are the last of @total and end in crash(); or -1 */
static long steps_in_trace(const struct thread *thread, long total)
{
	uint64_t stop = 0;
	long left = decode_targets(thread, targets, &stop), found = 0;

	if (left < 0 || stop != (uintptr_t)crash_site)
		return -1;

	while (left--) {
		if (targets[left] - (uintptr_t)steps >= NR_STEPS * STEP_SIZE)
			continue;
		if (++found > total || targets[left] != (uintptr_t)step(total - found))
			return -1;
	}

	return found;
}

static bool read_text(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY);
	ssize_t len = read(fd, text, size - 1);

	close(fd);
	text[len > 0 ? len : 0] = '\0';

	return len > 0;
}

static bool write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	bool done = write(fd, text, strlen(text)) == strlen(text);

	close(fd);

	return done;
}

static long read_number(const char *path, const char *key)
{
	char text[8192], *found;

	if (!read_text(path, text, sizeof(text)))
		return -1;
	found = strstr(text, key);

	return found ? atol(found + strlen(key)) : -1;
}

static struct perf_event_attr pt_attr(void)
{
	return (struct perf_event_attr){
		.type		= pt_type,
		.size		= sizeof(struct perf_event_attr),
		.disabled	= 1,
		.exclude_kernel	= 1,
	};
}

static int open_event(struct perf_event_attr attr, pid_t pid, int cpu)
{
	return syscall(SYS_perf_event_open, &attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static int arm_fd(int fd, uint64_t size)
{
	return fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_COREDUMP, &size) ? errno : 0;
}

/* Return 0 or an errno. */
static int arm_with(struct perf_event_attr attr, pid_t pid, int cpu, uint64_t size)
{
	int fd = open_event(attr, pid, cpu), err = arm_fd(fd, size);

	close(fd);

	return err;
}

static int arm(pid_t pid, uint64_t size)
{
	return arm_with(pt_attr(), pid, -1, size);
}

static void set_limit(int resource, rlim_t value)
{
	struct rlimit limit;

	must(!getrlimit(resource, &limit));
	limit.rlim_cur = value;
	must(!setrlimit(resource, &limit));
}

static void become_user(void)
{
	must(!setresgid(USER, USER, USER) && !setresuid(USER, USER, USER));
	must(!prctl(PR_SET_DUMPABLE, 1));
}

static void start_armed(uint64_t size)
{
	become_user();
	must(!arm(0, size));
}

/* Go to the nth of the CPUs that this process began with. */
static void migrate(int n)
{
	static cpu_set_t allowed;
	cpu_set_t one;
	int cpu = -1;

	if (!CPU_COUNT(&allowed))
		must(!sched_getaffinity(0, sizeof(allowed), &allowed));

	for (n %= CPU_COUNT(&allowed); n >= 0; n -= !!CPU_ISSET(cpu, &allowed))
		cpu++;

	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	must(!sched_setaffinity(0, sizeof(one), &one));
}

static pthread_t start_thread(void *(*function)(void *), void *arg)
{
	pthread_attr_t attr;
	pthread_t thread;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, PTHREAD_STACK_MIN + PAGE);
	must(!pthread_create(&thread, &attr, function, arg));

	return thread;
}

static void *do_nothing(void *arg)
{
	return NULL;
}

static void *report_and_sleep(void *pipe_fd)
{
	must(write((long)pipe_fd, "", 1) == 1);
	for (;;)
		pause();

	return NULL;
}

/* Each has been in user space by the time the next starts. */
static void start_sleepers(int count)
{
	int fds[2];
	char byte;

	must(!pipe(fds));
	while (count--) {
		start_thread(report_and_sleep, (void *)(long)fds[1]);
		must(read(fds[0], &byte, 1) == 1);
	}
}

static void fork_and_wait(void)
{
	long pid = syscall(SYS_fork);

	if (!pid)
		syscall(SYS_exit, 0);
	must(pid > 0 && syscall(SYS_wait4, pid, NULL, 0, NULL) == pid);
}

static int count_threads(enum perf_coredump_status status)
{
	int count = 0;

	for (int i = 0; i < core.nr_threads; i++)
		count += core.threads[i].note.status == status;

	return count;
}

static bool dumps_core(pid_t child)
{
	int status;

	return waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WCOREDUMP(status);
}

/* Wait for the child's core, and parse it into the global one. */
static bool load_core(pid_t child)
{
	static void *file;
	struct stat st;
	int fd;

	if (file)
		munmap(file, core.size);
	file = NULL;

	fd = dumps_core(child) ? open("core", O_RDONLY) : -1;
	if (fd < 0 || fstat(fd, &st))
		return false;

	file = mmap(NULL, st.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	close(fd);
	unlink("core");

	return file != MAP_FAILED && parse_core(&core, file, st.st_size);
}

/* Run the statements in a child, which then crashes, and load its core. */
#define CRASH_AFTER(...) ({		\
	pid_t child = fork();		\
					\
	if (!child) {			\
		__VA_ARGS__;		\
		crash();		\
	}				\
	ASSERT_TRUE(load_core(child));	\
	child;				\
})

FIXTURE(coredump) {
	char	dir[32];
	char	saved_switch[8];
	char	saved[ARRAY_SIZE(sysctls)][256];
};

FIXTURE_SETUP(coredump)
{
	struct rlimit no_limit = { RLIM_INFINITY, RLIM_INFINITY }, memlock = { 8 * MB, 8 * MB };
	char pattern[64];
	int err;

	pt_type = read_number("/sys/bus/event_source/devices/intel_pt/type", "");
	if (pt_type < 0)
		SKIP(return, "This machine has no Intel PT");
	if (geteuid())
		SKIP(return, "Only root can set core_pattern");

	err = arm(0, 1);
	if (err == ENOTTY)
		SKIP(return, "The kernel lacks CONFIG_PERF_COREDUMP");
	if (err == EBUSY)
		SKIP(return, "Something else is using Intel PT");
	if (read_text(SWITCH, self->saved_switch, sizeof(self->saved_switch)))
		EXPECT_TRUE(write_text(SWITCH, "1"));

	ASSERT_EQ(0, setrlimit(RLIMIT_CORE, &no_limit));
	ASSERT_EQ(0, setrlimit(RLIMIT_MEMLOCK, &memlock));

	/* A file system of its own, where set-id bits count */
	strcpy(self->dir, "/tmp/perf_coredump.XXXXXX");
	ASSERT_TRUE(!!mkdtemp(self->dir));
	ASSERT_EQ(0, mount("none", self->dir, "tmpfs", 0, "mode=0777"));
	ASSERT_EQ(0, chdir(self->dir));

	for (int i = 0; i < ARRAY_SIZE(sysctls); i++)
		ASSERT_TRUE(read_text(sysctls[i], self->saved[i], sizeof(self->saved[i])));
	snprintf(pattern, sizeof(pattern), "%s/core", self->dir);
	EXPECT_TRUE(write_text(sysctls[CORE_PATTERN], pattern));
	EXPECT_TRUE(write_text(sysctls[CORE_USES_PID], "0"));
	EXPECT_TRUE(write_text(sysctls[PARANOID], "2"));
	EXPECT_TRUE(write_text(sysctls[SUID_DUMPABLE], "2"));
}

FIXTURE_TEARDOWN_PARENT(coredump)
{
	for (int i = ARRAY_SIZE(sysctls); i--;)
		EXPECT_TRUE(write_text(sysctls[i], self->saved[i]));
	write_text(SWITCH, self->saved_switch);
	EXPECT_EQ(0, umount2(self->dir, MNT_DETACH));
	EXPECT_EQ(0, rmdir(self->dir));
	rmdir(CGROUP);
}

TEST_F(coredump, bad_sizes)
{
	EXPECT_EQ(EINVAL, arm(0, 1));
	EXPECT_EQ(EINVAL, arm(0, PAGE));
	EXPECT_EQ(EINVAL, arm(0, 3 * PAGE));
	EXPECT_EQ(EINVAL, arm(0, 128 * MB));
	EXPECT_EQ(EINVAL, arm(0, 1ULL << 32));
	EXPECT_EQ(0, arm(0, 64 * MB));
}

/* Arm with a good event, but for one field. */
#define ARM_CHANGED(field, value) ({			\
	struct perf_event_attr attr = pt_attr();	\
							\
	attr.field = (value);				\
	arm_with(attr, 0, -1, 0);			\
})

TEST_F(coredump, bad_events)
{
	EXPECT_EQ(EINVAL, ARM_CHANGED(exclude_kernel, 0));
	EXPECT_EQ(EINVAL, ARM_CHANGED(exclude_user, 1));
	EXPECT_EQ(EINVAL, ARM_CHANGED(inherit, 1));
	EXPECT_EQ(EINVAL, ARM_CHANGED(disabled, 0));
	EXPECT_EQ(EOPNOTSUPP, ARM_CHANGED(type, PERF_TYPE_SOFTWARE));

	EXPECT_EQ(EINVAL, arm_with(pt_attr(), 0, sched_getcpu(), 0));
	EXPECT_EQ(EINVAL, arm_with(pt_attr(), -1, sched_getcpu(), 0));
}

TEST_F(coredump, sync_period_must_fit)
{
	struct perf_event_attr attr = pt_attr();

	if (read_number("/sys/bus/event_source/devices/intel_pt/caps/psb_cyc", "") != 1)
		SKIP(return, "The period of PSB packets is fixed");

	/* One every 16 KiB */
	attr.config = 3 << 24;
	EXPECT_EQ(EINVAL, arm_with(attr, 0, -1, 32 * KB));
	CRASH_AFTER(must(!arm_with(attr, 0, -1, 64 * KB)));
	EXPECT_EQ(attr.config, core.attr.config);
}

TEST_F(coredump, arm_twice)
{
	int fd = open_event(pt_attr(), 0, -1);

	EXPECT_EQ(-1, ioctl(fd, PERF_EVENT_IOC_SET_COREDUMP, NULL));
	EXPECT_EQ(EFAULT, errno);

	/* A thread without a buffer leaves the PMU free to be opened. */
	become_user();
	set_limit(RLIMIT_MEMLOCK, 0);
	EXPECT_EQ(0, arm_fd(fd, 0));
	EXPECT_EQ(ESRCH, arm_fd(fd, 0));
	EXPECT_EQ(EEXIST, arm(0, 0));
}

TEST_F(coredump, descriptor_gives_no_right_to_arm)
{
	int fd = open_event(pt_attr(), getppid(), -1);

	ASSERT_GE(fd, 0);
	become_user();
	EXPECT_EQ(EACCES, arm_fd(fd, 0));
}

TEST_F(coredump, not_armed)
{
	int nr_notes;

	CRASH_AFTER(become_user());
	EXPECT_EQ(0, core.nr_process_notes);
	nr_notes = core.nr_other_notes;

	CRASH_AFTER(start_armed(0));
	EXPECT_EQ(nr_notes, core.nr_other_notes);
}

static bool status_has(const char *line)
{
	char text[8192];

	return read_text("/proc/thread-self/status", text, sizeof(text)) && strstr(text, line);
}

TEST_F(coredump, proc_status)
{
	EXPECT_FALSE(status_has("CoreTrace:"));

	set_limit(RLIMIT_MEMLOCK, DEFAULT + PAGE);
	start_armed(0);
	EXPECT_TRUE(status_has("\nCoreTrace:\ttraced\n"));
	CRASH_AFTER(must(status_has("\nCoreTrace:\tmemlock\n")));
}

TEST_F(coredump, description)
{
	const struct perf_coredump_thread *note = &core.threads[0].note;
	unsigned int regs[4];
	uint64_t before;
	pid_t child;

	/* The clock is that of the crash, however long ago the arming was. */
	start_armed(0);
	before = __builtin_ia32_rdtsc();
	child = CRASH_AFTER(prctl(PR_SET_NAME, "doomed"));

	ASSERT_EQ(1, core.nr_threads);
	EXPECT_EQ(PERF_COREDUMP_FORMAT_INTEL_PT, core.process.format);
	EXPECT_EQ(DEFAULT, core.process.buffer_size);
	EXPECT_EQ(pt_type, core.attr.type);
	/* tsc and noretcomp */
	EXPECT_EQ(1 << 10 | 1 << 11, core.attr.config);
	EXPECT_TRUE(!!core.attr.exclude_kernel);

	for (int i = 0; i < 2; i++) {
		__cpuid_count(0x14, i, regs[0], regs[1], regs[2], regs[3]);
		EXPECT_EQ(0, memcmp(regs, core.pt.caps[i], sizeof(regs)));
	}
	EXPECT_EQ(read_number("/proc/cpuinfo", "cpu family\t:"), core.pt.family);
	EXPECT_EQ(read_number("/proc/cpuinfo", "model\t\t:"), core.pt.model);
	EXPECT_EQ(read_number("/proc/cpuinfo", "stepping\t:"), core.pt.stepping);
	EXPECT_LE(core.pt.tsc - before, __builtin_ia32_rdtsc() - before);

	EXPECT_EQ(child, note->tid);
	EXPECT_EQ(PERF_COREDUMP_TRACED, note->status);
	EXPECT_STREQ("doomed", note->comm);
}

static void wander(long count, int moves)
{
	for (int i = 0; i < moves; i++) {
		migrate(i);
		take_steps(i * (count / moves), count / moves);
	}
}

TEST_F(coredump, nearly_empty)
{
	CRASH_AFTER(start_armed(0), wander(12, 4));
	EXPECT_EQ(0, core.threads[0].note.flags);
	EXPECT_LT(core.threads[0].note.data_size, SMALL);
	EXPECT_EQ(12, steps_in_trace(core.threads, 12));
}

static void spin(long branches)
{
	while (branches--)
		asm volatile("");
}

/* Interrupts add packets too, so it takes some tries to hit the last byte. */
TEST_F_TIMEOUT(coredump, exactly_full, 300)
{
	const struct thread *thread = core.threads;
	const long count = 500, branches_per_byte = 6;
	long padding = 0;

	for (int try = 0; try < 1000; try++) {
		long found;

		CRASH_AFTER(start_armed(SMALL), wander(count, 2), spin(padding));
		found = steps_in_trace(thread, count);
		ASSERT_GT(found, 0);

		if (!thread->note.flags) {
			ASSERT_EQ(count, found);
			ASSERT_LT(thread->note.data_size, SMALL);
			padding += (SMALL - thread->note.data_size) * branches_per_byte;
			continue;
		}

		ASSERT_EQ(SMALL, thread->note.data_size);
		if (first_psb(thread) == thread->trace && found == count)
			return;
		padding -= padding < 100 ? padding : 100;
	}
	SKIP(return, "No trace had exactly the size of its buffer");
}

TEST_F(coredump, wrapped_many_times)
{
	CRASH_AFTER(start_armed(0), wander(400000, 200));
	EXPECT_EQ(PERF_COREDUMP_FLAG_WRAPPED, core.threads[0].note.flags);
	EXPECT_EQ(DEFAULT, core.threads[0].note.data_size);
	/* A step is two TIP packets and at most one TNT. */
	EXPECT_GT(steps_in_trace(core.threads, 400000), (long)DEFAULT / 16);
}

/* Each child restarts the CPU's count towards the next PSB before its parent can reach it. */
static void take_short_turns(int count)
{
	migrate(0);
	for (int i = 0; i < count; i++) {
		fork_and_wait();
		take_steps(i, 1);
	}
}

TEST_F_TIMEOUT(coredump, short_turns_have_sync_points, 280)
{
	CRASH_AFTER(start_armed(SMALL), take_short_turns(400));
	EXPECT_EQ(PERF_COREDUMP_FLAG_WRAPPED, core.threads[0].note.flags);
	EXPECT_GT(steps_in_trace(core.threads, 400), 10);
}

static void *step_and_crash(void *arg)
{
	take_steps(0, 20);
	crash();

	return NULL;
}

TEST_F(coredump, threads)
{
	pid_t child = CRASH_AFTER(start_armed(0), start_sleepers(62),
				  pthread_join(start_thread(step_and_crash, NULL), NULL));

	EXPECT_EQ(64, count_threads(PERF_COREDUMP_TRACED));
	EXPECT_NE(child, core.threads[0].note.tid);
	EXPECT_EQ(20, steps_in_trace(core.threads, 20));
}

TEST_F(coredump, fork_starts_afresh)
{
	start_armed(0);
	take_steps(100, 5);
	CRASH_AFTER(take_steps(0, 20));
	EXPECT_EQ(20, steps_in_trace(core.threads, 20));
}

TEST_F(coredump, attach)
{
	int ready[2], go[2];
	pid_t child;
	char byte;

	become_user();
	ASSERT_EQ(0, pipe(ready) || pipe(go));

	child = fork();
	if (!child) {
		start_sleepers(2);
		must(write(ready[1], "", 1) == 1 && read(go[0], &byte, 1) == 1);
		start_sleepers(3);
		step_and_crash(NULL);
	}
	ASSERT_EQ(1, read(ready[0], &byte, 1));
	EXPECT_EQ(0, arm(child, 0));
	ASSERT_EQ(1, write(go[1], "", 1));

	ASSERT_TRUE(load_core(child));
	EXPECT_EQ(20, steps_in_trace(core.threads, 20));
	/* The first two are traced only if they had not yet gone to sleep. */
	EXPECT_GE(count_threads(PERF_COREDUMP_TRACED), 4);
	EXPECT_EQ(6, count_threads(PERF_COREDUMP_TRACED) +
		     count_threads(PERF_COREDUMP_NOT_STARTED));
}

static bool copy_self(mode_t mode)
{
	int from = open("/proc/self/exe", O_RDONLY), to = creat("program", 0);
	bool done = sendfile(to, from, NULL, INT_MAX) > 0 && !fchmod(to, mode);

	close(from);

	return !close(to) && done;
}

static void execute_copy(void)
{
	must(!execl("./program", "program", "--crash", NULL));
}

TEST_F(coredump, exec_starts_afresh)
{
	ASSERT_TRUE(copy_self(0755));
	CRASH_AFTER(start_armed(MB), take_steps(0, MB), execute_copy());
	EXPECT_EQ(1, count_threads(PERF_COREDUMP_TRACED));
	EXPECT_EQ(0, core.threads[0].note.flags);
	EXPECT_TRUE(core.threads[0].trace == first_psb(core.threads));
}

TEST_F(coredump, setuid_exec_disarms)
{
	ASSERT_TRUE(copy_self(04755));
	CRASH_AFTER(start_armed(0), execute_copy());
	EXPECT_EQ(0, core.nr_process_notes);
}

TEST_F(coredump, unreadable_exec_disarms)
{
	ASSERT_TRUE(copy_self(0711));
	CRASH_AFTER(start_armed(0), execute_copy());
	EXPECT_EQ(0, core.nr_process_notes);
}

/* Raising a capability that was already permitted is secure, yet leaves the process dumpable. */
TEST_F(coredump, secure_exec_disarms)
{
	struct vfs_cap_data caps = {
		.magic_etc = VFS_CAP_REVISION_2 | VFS_CAP_FLAGS_EFFECTIVE,
		.data[0].permitted = 1 << CAP_NET_RAW,
	};

	ASSERT_TRUE(copy_self(0755));
	if (setxattr("program", "security.capability", &caps, sizeof(caps), 0))
		SKIP(return, "tmpfs has no extended attributes");

	CRASH_AFTER(prctl(PR_SET_KEEPCAPS, 1), start_armed(0), execute_copy());
	EXPECT_EQ(0, core.nr_process_notes);
}

TEST_F(coredump, not_dumpable)
{
	pid_t child;

	/* With suid_dumpable at 2, this leaves a core for root. */
	CRASH_AFTER(must(!arm(0, 0)), start_sleepers(1), must(!setresgid(USER, USER, USER)));
	ASSERT_EQ(2, count_threads(PERF_COREDUMP_NOT_DUMPABLE));
	EXPECT_EQ(0, core.threads[0].note.data_size + core.threads[1].note.data_size);

	child = fork();
	if (!child) {
		start_armed(0);
		must(!prctl(PR_SET_DUMPABLE, 0));
		crash();
	}
	EXPECT_FALSE(dumps_core(child));
	EXPECT_EQ(-1, access("core", F_OK));
}

TEST_F_TIMEOUT(coredump, memlock_used_up, 300)
{
	CRASH_AFTER(set_limit(RLIMIT_MEMLOCK, 3 * (DEFAULT + PAGE)), start_armed(0),
		    start_sleepers(1002));
	EXPECT_EQ(3, count_threads(PERF_COREDUMP_TRACED));
	EXPECT_EQ(1000, count_threads(PERF_COREDUMP_MEMLOCK));

	CRASH_AFTER(set_limit(RLIMIT_MEMLOCK, DEFAULT + PAGE - 1), start_armed(0));
	EXPECT_EQ(1, count_threads(PERF_COREDUMP_MEMLOCK));
	EXPECT_EQ(EPERM, core.threads[0].note.error);
}

/* 1 GiB is shared out among the threads, and each keeps the end of its trace. */
TEST_F_TIMEOUT(coredump, notes_are_bounded, 300)
{
	CRASH_AFTER(set_limit(RLIMIT_MEMLOCK, 2 * MB + PAGE), start_armed(2 * MB),
		    start_sleepers(1023), take_steps(0, 200000));
	EXPECT_EQ(MB, core.threads[0].note.data_size);
	EXPECT_EQ(PERF_COREDUMP_FLAG_WRAPPED, core.threads[0].note.flags);
	EXPECT_GT(steps_in_trace(core.threads, 200000), (long)MB / 16);
}

TEST_F(coredump, memlock_is_per_user)
{
	set_limit(RLIMIT_MEMLOCK, DEFAULT + PAGE);
	start_armed(0);
	CRASH_AFTER();
	EXPECT_EQ(1, count_threads(PERF_COREDUMP_MEMLOCK));
}

TEST_F(coredump, memory_cgroup)
{
	write_text("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
	if (mkdir(CGROUP, 0755) || !write_text(CGROUP "/memory.max", "24M"))
		SKIP(return, "There is no memory controller in /sys/fs/cgroup");

	/* There is room for one buffer, and for the core if nothing else is charged. */
	CRASH_AFTER(must(write_text(CGROUP "/cgroup.procs", "0")), must(!arm(0, 16 * MB)),
		    start_sleepers(1));
	EXPECT_EQ(PERF_COREDUMP_TRACED, core.threads[0].note.status);
	EXPECT_EQ(1, count_threads(PERF_COREDUMP_NO_MEMORY));
	EXPECT_EQ(0, read_number(CGROUP "/memory.events", "oom_kill "));
}

/* The kernel memory of a new cgroup that holds a process of @count threads */
static long kernel_pages(bool armed, int count)
{
	long *pages = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child;

	if (mkdir(CGROUP, 0755))
		return -1;

	child = fork();
	if (!child) {
		must(write_text(CGROUP "/cgroup.procs", "0") && !(armed && arm(0, SMALL)));
		start_sleepers(count);
		*pages = read_number(CGROUP "/memory.stat", "\nkernel ") / (long)PAGE;
		_exit(0);
	}
	waitpid(child, NULL, 0);
	rmdir(CGROUP);

	return *pages;
}

TEST_F_TIMEOUT(coredump, every_page_is_charged_to_the_cgroup, 120)
{
	const int count = 400;
	long unarmed;

	write_text("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
	unarmed = kernel_pages(false, count);
	if (unarmed <= 0)
		SKIP(return, "There is no memory controller in /sys/fs/cgroup");

	/* The buffer, the control page and a ToPA table. The statistics lag a little. */
	EXPECT_GE(kernel_pages(true, count) - unarmed,
		  (long)(SMALL / PAGE + 2) * count - count / 2);
}

static void come_and_go(int count)
{
	while (count--) {
		pthread_join(start_thread(do_nothing, NULL), NULL);
		fork_and_wait();
	}
}

/* In KiB. Pages on the per-CPU lists are free, but not in MemFree. */
static long free_memory(void)
{
	long total = read_number("/proc/meminfo", "MemFree:"), pages;
	FILE *zones = fopen("/proc/zoneinfo", "r");
	char line[256];

	while (fgets(line, sizeof(line), zones)) {
		if (sscanf(line, " count: %ld", &pages) == 1)
			total += pages * PAGE / KB;
	}
	fclose(zones);

	return total;
}

static long lost_by_threads(long slack)
{
	long before = free_memory(), lost;

	come_and_go(5000);

	/* Most is freed after a grace period. */
	for (int i = 0; (lost = before - free_memory()) >= slack && i < 300; i++)
		usleep(100000);
	return lost;
}

TEST_F_TIMEOUT(coredump, memory_comes_back, 900)
{
	/* Less than the smallest object that could leak, 10000 times */
	const long slack = 1024;
	bool has_kasan = !system("grep -qw kasan_report /proc/kallsyms");

	/* Room for a few threads that are still exiting */
	set_limit(RLIMIT_MEMLOCK, 8 * (SMALL + PAGE));
	start_armed(SMALL);
	come_and_go(100);
	if (has_kasan)
		TH_LOG("KASAN holds on to freed memory, so only the account is checked");
	else
		EXPECT_LT(lost_by_threads(slack), slack);

	CRASH_AFTER(start_sleepers(7));
	EXPECT_EQ(7, count_threads(PERF_COREDUMP_TRACED));
}

TEST_F(coredump, cpu_wide_user_is_refused)
{
	CRASH_AFTER(must(!arm(0, 0)), must(open_event(pt_attr(), -1, sched_getcpu()) < 0),
		    must(errno == EBUSY), must(open_event(pt_attr(), 0, -1) < 0),
		    must(errno == EBUSY), take_steps(0, 20));
	EXPECT_EQ(20, steps_in_trace(core.threads, 20));

	/* The other way around, once the PMU is free again */
	ASSERT_GE(open_event(pt_attr(), -1, sched_getcpu()), 0);
	EXPECT_EQ(EBUSY, arm(0, 0));
}

TEST_F(coredump, inherited_user_comes_first)
{
	struct perf_event_attr attr = pt_attr();

	set_limit(RLIMIT_MEMLOCK, 0);
	start_armed(0);
	set_limit(RLIMIT_MEMLOCK, MB);
	attr.inherit = 1;
	ASSERT_GE(open_event(attr, 0, sched_getcpu()), 0);

	CRASH_AFTER();
	EXPECT_EQ(1, count_threads(PERF_COREDUMP_BUSY));
}

static void *breed(void *arg)
{
	for (;;)
		pthread_join(start_thread(do_nothing, NULL), NULL);

	return NULL;
}

TEST_F_TIMEOUT(coredump, crash_while_threads_come_and_go, 300)
{
	for (int i = 0; i < 50; i++) {
		CRASH_AFTER(start_armed(SMALL), start_thread(breed, NULL),
			    start_thread(breed, NULL), start_thread(breed, NULL), usleep(i * 200),
			    take_steps(0, 20));
		ASSERT_EQ(20, steps_in_trace(core.threads, 20));
		ASSERT_EQ(core.nr_threads, count_threads(PERF_COREDUMP_TRACED) +
					   count_threads(PERF_COREDUMP_NOT_STARTED));
	}
}

/* A thread that arming missed would go on to make only untraced ones. */
static void *relay(void *arg)
{
	char byte;

	pthread_detach(pthread_self());
	if (read((long)arg, &byte, 1) == 1)
		pthread_join(start_thread(step_and_crash, NULL), NULL);
	start_thread(relay, arg);

	return NULL;
}

TEST_F_TIMEOUT(coredump, attach_while_threads_come_and_go, 300)
{
	for (int i = 0; i < 30; i++) {
		pid_t child;
		int go[2];

		ASSERT_EQ(0, pipe2(go, O_NONBLOCK));
		child = fork();
		if (!child) {
			start_thread(relay, (void *)(long)go[0]);
			pause();
		}
		usleep(i * 300);
		EXPECT_EQ(0, arm(child, SMALL));
		ASSERT_EQ(1, write(go[1], "", 1));

		ASSERT_TRUE(load_core(child));
		ASSERT_EQ(20, steps_in_trace(core.threads, 20));
		close(go[0]);
		close(go[1]);
	}
}

static int open_dummy(pid_t pid, int cpu)
{
	struct perf_event_attr attr = pt_attr();

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;

	return open_event(attr, pid, cpu);
}

static int disarm_fd(int fd, long arg)
{
	int err = fd < 0 || ioctl(fd, PERF_EVENT_IOC_CLEAR_COREDUMP, arg) ? errno : 0;

	close(fd);

	return err;
}

static int disarm(pid_t pid)
{
	return disarm_fd(open_dummy(pid, -1), 0);
}

static bool pmu_is_free(void)
{
	int fd = open_event(pt_attr(), -1, sched_getcpu());

	return fd >= 0 && !close(fd);
}

/* A user's process with traced threads, stopped. It crashes when it is continued. */
static pid_t stopped_child(void)
{
	pid_t child = fork();

	if (!child) {
		start_armed(0);
		start_sleepers(3);
		raise(SIGSTOP);
		step_and_crash(NULL);
	}
	waitpid(child, NULL, WUNTRACED);

	return child;
}

TEST_F(coredump, sysctl_takes_the_pmu_back)
{
	pid_t child = stopped_child();

	EXPECT_FALSE(pmu_is_free());
	EXPECT_TRUE(write_text(SWITCH, "0"));
	EXPECT_TRUE(pmu_is_free());
	EXPECT_EQ(EPERM, arm(0, 0));
	EXPECT_FALSE(write_text(SWITCH, "2"));
	EXPECT_TRUE(write_text(SWITCH, "1"));

	/* The stopped child's buffers no longer count against its user. */
	CRASH_AFTER(set_limit(RLIMIT_MEMLOCK, DEFAULT + PAGE), start_armed(0),
		    must(!write_text(SWITCH, "0")));
	EXPECT_EQ(1, count_threads(PERF_COREDUMP_TRACED));

	kill(child, SIGCONT);
	ASSERT_TRUE(load_core(child));
	EXPECT_EQ(0, core.nr_process_notes);
}

TEST_F(coredump, disarm_and_arm_again)
{
	pid_t child = stopped_child(), other = stopped_child();

	EXPECT_EQ(0, disarm(child));
	EXPECT_EQ(ENOENT, disarm(child));
	EXPECT_FALSE(pmu_is_free());
	EXPECT_EQ(0, disarm(other));
	EXPECT_TRUE(pmu_is_free());

	kill(other, SIGCONT);
	EXPECT_TRUE(load_core(other));
	EXPECT_EQ(0, core.nr_process_notes);

	/* The thread has not run in between, so its work is still queued. */
	EXPECT_EQ(0, arm(child, 0));
	EXPECT_EQ(0, disarm(child));
	EXPECT_EQ(0, arm(child, SMALL));
	kill(child, SIGCONT);
	ASSERT_TRUE(load_core(child));
	EXPECT_EQ(SMALL, core.process.buffer_size);
	EXPECT_EQ(20, steps_in_trace(core.threads, 20));
}

TEST_F(coredump, who_may_disarm)
{
	pid_t child = stopped_child();
	int fd = open_dummy(child, -1);

	EXPECT_EQ(EINVAL, disarm_fd(open_dummy(child, -1), 1));
	EXPECT_EQ(EINVAL, disarm_fd(open_dummy(-1, sched_getcpu()), 0));

	CRASH_AFTER(must(!setresgid(OTHER_USER, OTHER_USER, OTHER_USER)),
		    must(!setresuid(OTHER_USER, OTHER_USER, OTHER_USER)),
		    must(disarm_fd(fd, 0) == EACCES));
	CRASH_AFTER(start_armed(0), must(!disarm(0)));
	EXPECT_EQ(0, core.nr_process_notes);

	kill(child, SIGCONT);
	ASSERT_TRUE(load_core(child));
	EXPECT_EQ(20, steps_in_trace(core.threads, 20));
}

/* As a login does that an armed daemon serves */
TEST_F(coredump, change_of_user_disarms)
{
	CRASH_AFTER(must(!arm(0, 0)), start_sleepers(2), become_user(),
		    must(!status_has("CoreTrace:")), must(!arm(0, SMALL)), take_steps(0, 20));
	EXPECT_EQ(SMALL, core.process.buffer_size);
	EXPECT_EQ(20, steps_in_trace(core.threads, 20));

	CRASH_AFTER(must(!arm(0, 0)), must(!seteuid(USER)), must(!seteuid(0)));
	EXPECT_EQ(0, core.nr_process_notes);

	CRASH_AFTER(must(!arm(0, 0)), must(!setresuid(USER, -1, -1)));
	EXPECT_EQ(0, core.nr_process_notes);

	CRASH_AFTER(must(!arm(0, 0)), take_steps(0, 20), must(!setuid(0)));
	EXPECT_EQ(20, steps_in_trace(core.threads, 20));
}

static pthread_barrier_t armed;

static void *be_another_user(void *arg)
{
	/* The C library would change every thread. */
	must(!syscall(SYS_setuid, USER));
	pthread_barrier_wait(&armed);
	pthread_barrier_wait(&armed);
	sched_yield();

	return (void *)status_has("CoreTrace:");
}

TEST_F(coredump, thread_of_another_user_is_not_traced)
{
	pthread_t thread;
	void *is_armed;

	pthread_barrier_init(&armed, NULL, 2);
	thread = start_thread(be_another_user, NULL);
	pthread_barrier_wait(&armed);
	EXPECT_EQ(0, arm(0, 0));
	pthread_barrier_wait(&armed);
	ASSERT_EQ(0, pthread_join(thread, &is_armed));
	EXPECT_FALSE(!!is_armed);
}

TEST_F_TIMEOUT(coredump, disarm_while_threads_come_and_go, 300)
{
	pid_t child;
	int go[2];

	ASSERT_EQ(0, pipe2(go, O_NONBLOCK));
	child = fork();
	if (!child) {
		start_thread(relay, (void *)(long)go[0]);
		pause();
	}

	/* A thread that was missed would pass its arming on, and the next call would fail. */
	for (int i = 0; i < 100; i++) {
		int err;

		/* A thread that is just making its event finds out a moment later. */
		while ((err = arm(child, SMALL)) == EBUSY)
			sched_yield();
		EXPECT_EQ(0, err);
		usleep(i * 50);
		err = i % 2 ? disarm(child) : !write_text(SWITCH, "0") || !write_text(SWITCH, "1");
		EXPECT_EQ(0, err);
		EXPECT_EQ(ENOENT, disarm(child));
	}

	ASSERT_EQ(1, write(go[1], "", 1));
	ASSERT_TRUE(load_core(child));
	EXPECT_EQ(0, core.nr_process_notes);
}

/* The core is larger than the pipes that it goes through. */
TEST_F(coredump, stuck_dump_does_not_hold_the_pmu)
{
	char pattern[128], byte;
	pid_t child;
	int fd;

	ASSERT_EQ(0, mkfifo("fifo", 0666));
	snprintf(pattern, sizeof(pattern), "|/bin/dd status=none of=%s/fifo", self->dir);
	ASSERT_TRUE(write_text(sysctls[CORE_PATTERN], pattern));

	child = fork();
	if (!child) {
		start_armed(MB);
		take_steps(0, MB);
		crash();
	}
	fd = open("fifo", O_RDONLY);
	ASSERT_EQ(1, read(fd, &byte, 1));
	EXPECT_TRUE(pmu_is_free());
	EXPECT_TRUE(write_text(SWITCH, "0"));

	while (read(fd, targets, sizeof(targets)) > 0)
		;
	EXPECT_TRUE(dumps_core(child));
}

TEST_F(coredump, pipe)
{
	char pattern[128];

	/* With a limit, the process waits for the program. */
	snprintf(pattern, sizeof(pattern), "|/bin/dd bs=64k status=none of=%s/core", self->dir);
	ASSERT_TRUE(write_text(sysctls[CORE_PATTERN], pattern));
	ASSERT_TRUE(write_text(sysctls[CORE_PIPE_LIMIT], "16"));

	CRASH_AFTER(start_armed(0), start_sleepers(3), take_steps(0, 30000));
	EXPECT_EQ(4, count_threads(PERF_COREDUMP_TRACED));
	EXPECT_GT(steps_in_trace(core.threads, 30000), (long)DEFAULT / 16);
}

TEST_F(coredump, notes_give_way_under_rlimit_core)
{
	CRASH_AFTER(start_armed(2 * MB), set_limit(RLIMIT_CORE, 2 * MB), take_steps(0, MB));
	EXPECT_EQ(core.segments_end, core.size);
	EXPECT_GT(core.threads[0].note.data_size, MB / 4);
	EXPECT_LT(core.threads[0].note.data_size, 2 * MB);
}

int main(int argc, char **argv)
{
	/* Even a program that asks to be dumped must not show a trace it should not have. */
	if (argc == 2 && !strcmp(argv[1], "--crash")) {
		prctl(PR_SET_DUMPABLE, 1);
		crash();
	}

	return test_harness_run(argc, argv);
}
