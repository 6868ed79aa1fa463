// SPDX-License-Identifier: GPL-2.0
/*
 * Arm a process, so that its core dump will hold a trace or a history of each
 * thread, or disarm it.
 */
#include <dirent.h>
#include <dwarf-regs.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <api/fs/fs.h>
#include <linux/capability.h>
#include <linux/kernel.h>
#include <linux/perf_coredump.h>
#include <linux/perf_event.h>
#include <linux/string.h>

#include "coredump.h"
#include "perf-sys.h"
#include "util/debug.h"
#include "util/event.h"
#include "util/intel-pt.h"
#include "util/perf_regs.h"

#define DEFAULT_SIZE		(64 * 1024)
#define MIN_HISTORY_SIZE	(16 * 1024)

/* The exit statuses of env(1) and its kind */
enum {
	EXIT_NOT_ARMED		= 125,
	EXIT_CANNOT_EXECUTE	= 126,
	EXIT_NOT_FOUND		= 127,
};

static int open_thread(int type, pid_t tid)
{
	/* A config of 0 asks for the kernel's default, or for a clock that never runs. */
	struct perf_event_attr attr = {
		.type		= type,
		.size		= PERF_ATTR_SIZE_VER0,
		.disabled	= 1,
		.exclude_kernel	= 1,
		.exclude_hv	= 1,
	};
	int fd = sys_perf_event_open(&attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/* Any thread stands for the process, and the first may have exited. */
static int open_process(int type, pid_t pid)
{
	int fd = open_thread(type, pid);
	struct dirent *entry;
	char path[PATH_MAX];
	DIR *dir;

	if (fd != -ESRCH)
		return fd;

	snprintf(path, sizeof(path), "%s/%d/task", procfs__mountpoint(), pid);
	dir = opendir(path);
	if (!dir)
		return fd;

	while (fd == -ESRCH && (entry = readdir(dir))) {
		if (atoi(entry->d_name) > 0)
			fd = open_thread(type, atoi(entry->d_name));
	}
	closedir(dir);

	return fd;
}

static const char *open_error(int err)
{
	switch (err) {
	case -EBUSY:
		return "something else is using Intel PT";
	case -EACCES:
	case -EPERM:
		return perf_event_paranoid() > 2 ? "kernel.perf_event_paranoid is above 2" :
		       "you may not observe it";
	default:
		return strerror(-err);
	}
}

static const char *ioctl_error(int err)
{
	switch (err) {
	case -ENOTTY:
	case -EOPNOTSUPP:
		return "this kernel cannot put traces or histories in core dumps (CONFIG_PERF_COREDUMP)";
	case -EEXIST:
		return "it is armed already";
	case -ENOENT:
		return "it is not armed";
	case -EPERM:
		return "kernel.perf_event_coredump is 0";
	case -EACCES:
		return "you may not attach to it (see kernel.yama.ptrace_scope)";
	case -EINVAL:
		return "the kernel refuses this process or this size of buffer";
	default:
		return strerror(-err);
	}
}

/* The rest of the first line of a file in /proc that begins with @key */
static bool read_proc(const char *file, pid_t pid, const char *key, char *value, size_t size)
{
	char path[PATH_MAX], line[PATH_MAX];
	bool found = false;
	FILE *fp;

	if (pid)
		snprintf(path, sizeof(path), "%s/%d/%s", procfs__mountpoint(), pid, file);
	else
		snprintf(path, sizeof(path), "%s/%s", procfs__mountpoint(), file);
	fp = fopen(path, "re");
	if (!fp)
		return false;

	while (!found && fgets(line, sizeof(line), fp))
		found = !strncmp(line, key, strlen(key));
	fclose(fp);

	if (found) {
		line[strcspn(line, "\n")] = '\0';
		snprintf(value, size, "%s", line + strlen(key));
	}

	return found;
}

/* A filter of system calls may kill its process for trying, so let a child try. */
static bool is_filtered(void)
{
	sighandler_t handler;
	char mode[16] = "0";
	int status = 0;
	pid_t child;

	read_proc("status", getpid(), "Seccomp:", mode, sizeof(mode));
	if (!atoi(mode))
		return false;

	handler = signal(SIGCHLD, SIG_DFL);
	child = fork();
	if (!child) {
		/* It is to leave no core. The kernel's own answer to no attr is EFAULT. */
		prctl(PR_SET_DUMPABLE, 0);
		_exit(sys_perf_event_open(NULL, 0, -1, -1, 0) < 0 && errno != EFAULT);
	}
	if (child > 0)
		waitpid(child, &status, 0);
	signal(SIGCHLD, handler);

	return status;
}

static int arm_with(int type, pid_t pid, const struct core_arm_opts *opts, const char **why)
{
	struct perf_coredump_config config = {
		.trace_size	= opts->size,
		.regs_mask	= opts->span_ms ? perf_user_reg_mask(EM_HOST) : 0,
		.history_size	= max_t(u64, opts->size ?: DEFAULT_SIZE, MIN_HISTORY_SIZE),
		.span_ms	= opts->span_ms,
	};
	int fd = open_process(type, pid), err = 0;

	if (fd < 0) {
		*why = open_error(fd);
		return fd == -EPERM ? -EACCES : fd;
	}

	if (ioctl(fd, opts->span_ms ? PERF_EVENT_IOC_SET_HISTORY : PERF_EVENT_IOC_SET_COREDUMP,
		  &config)) {
		err = -errno;
		*why = ioctl_error(err);
	}
	close(fd);

	return err;
}

/* Return: for how many of a trace and a history the process is armed, or an error. */
static int arm(pid_t pid, struct core_arm_opts opts, const char **why)
{
	const char *no_pt = "this machine has no Intel Processor Trace";
	bool asked = opts.span_ms;
	char state[32];
	int type, err;

	if (is_filtered()) {
		*why = "a filter of system calls forbids perf_event_open(). Arm it from outside, as with systemd's 'ExecStartPost=+perf coredump attach $MAINPID'";
		return -ECANCELED;
	}

	/* Opening would fail as if the PMU were somebody else's. */
	if (read_proc("status", pid, "CoreTrace:", state, sizeof(state))) {
		*why = ioctl_error(-EEXIST);
		return -EEXIST;
	}

	if (!sysfs__read_int("bus/event_source/devices/" INTEL_PT_PMU_NAME "/type", &type)) {
		err = arm_with(type, pid, &opts, why);
		if (err != -EBUSY || !asked)
			return err ?: 1 + asked;
		no_pt = *why;
	} else if (asked) {
		no_pt = NULL;
	}

	opts.span_ms = opts.span_ms ?: CORE_DEFAULT_SPAN_MS;
	err = arm_with(PERF_TYPE_SOFTWARE, pid, &opts, why);
	if (!err && no_pt)
		pr_warning("Keeping a history of the last %g s, and no trace: %s.\n",
			   opts.span_ms / 1000.0, no_pt);
	if (err == -ENOTTY && !asked)
		*why = "this machine has no Intel Processor Trace, and this kernel keeps no histories (CONFIG_PERF_COREDUMP)";

	return err ?: 1;
}

static void check_core_file(pid_t pid, const char *pattern)
{
	const char *slash = strrchr(pattern, '/');
	int len = slash ? slash + 1 - pattern : 0;
	char dir[PATH_MAX * 2];

	/* Only the crash will tell what its specifiers stand for. */
	if (memchr(pattern, '%', len))
		return;

	snprintf(dir, sizeof(dir), "%s/%d/%s/%.*s", procfs__mountpoint(), pid,
		 pattern[0] == '/' ? "root" : "cwd", len, pattern);
	if (access(dir, W_OK | X_OK))
		pr_warning("Warning: there will be no core: kernel.core_pattern is '%s', and its directory cannot be written (%m).\n",
			   pattern);
}

static void check_core_pipe(const char *pattern)
{
	char program[PATH_MAX] = "";
	const char *name;

	name = sscanf(pattern, "| %4095s", program) == 1 ? strrchr(program, '/') : NULL;

	/* The program is looked up in the first mount namespace, which need not be ours. */
	if (!name || !strcmp(name, "/false") || !strcmp(name, "/true"))
		pr_warning("Warning: there will be no core: kernel.core_pattern is '%s'.\n",
			   pattern);
	else if (!strchr(program, '%') && access(program, F_OK) && errno == ENOENT)
		pr_warning("Warning: there may be no core: kernel.core_pattern runs %s, which is not here.\n",
			   program);
}

static void check_core(pid_t pid, u64 size)
{
	char pattern[PATH_MAX], uses_pid[16] = "0";
	struct rlimit limit;
	bool is_file;

	if (!read_proc("sys/kernel/core_pattern", 0, "", pattern, sizeof(pattern)) ||
	    prlimit(pid, RLIMIT_CORE, NULL, &limit))
		return;
	read_proc("sys/kernel/core_uses_pid", 0, "", uses_pid, sizeof(uses_pid));

	/*
	 * The kernel leaves the limit to a handler, which learns it from %c; 1 stops
	 * a pipe. systemd's then keeps no core, but others, such as apport, do.
	 */
	is_file = pattern[0] != '|' && pattern[0] != '@';
	if ((is_file || (strstr(pattern, "%c") && strstr(pattern, "systemd-coredump"))) ?
	    limit.rlim_cur < (rlim_t)getpagesize() : pattern[0] == '|' && limit.rlim_cur == 1)
		pr_warning("Warning: there will be no core: RLIMIT_CORE is %llu. See 'ulimit -c', or systemd's LimitCORE=.\n",
			   (unsigned long long)limit.rlim_cur);
	else if (is_file && limit.rlim_cur < size)
		pr_warning("Warning: RLIMIT_CORE is %llu bytes, less than one thread's trace.\n",
			   (unsigned long long)limit.rlim_cur);

	if (!pattern[0] && !atoi(uses_pid))
		pr_warning("Warning: there will be no core: kernel.core_pattern is empty.\n");
	else if (pattern[0] == '|')
		check_core_pipe(pattern);
	else if (is_file)
		check_core_file(pid, pattern);
}

static void check_memlock(pid_t pid, u64 size)
{
	char caps[32] = "0", threads[32] = "1";
	struct rlimit limit;
	unsigned long long room;

	read_proc("status", pid, "CapEff:", caps, sizeof(caps));
	read_proc("status", pid, "Threads:", threads, sizeof(threads));
	if (strtoull(caps, NULL, 16) & 1ULL << CAP_IPC_LOCK ||
	    prlimit(pid, RLIMIT_MEMLOCK, NULL, &limit))
		return;

	room = limit.rlim_cur / (size + getpagesize());
	if (room < strtoull(threads, NULL, 10))
		pr_warning("Warning: RLIMIT_MEMLOCK leaves room to trace %llu threads. See -m, 'ulimit -l', or systemd's LimitMEMLOCK=.\n",
			   room);
}

static void check_limits(pid_t pid, u64 size, int nr_buffers)
{
	check_core(pid, size ?: DEFAULT_SIZE);
	check_memlock(pid, nr_buffers * (size ?: DEFAULT_SIZE));
}

static char **original_environment;

/* perf is about to put its own directories in PATH, and more. A command is to see none of it. */
void coredump__save_environment(void)
{
	size_t count = 0;

	while (environ[count])
		count++;
	original_environment = memdup(environ, (count + 1) * sizeof(*environ));
}

/* Return an exit status, unless the command has taken this process over. */
int coredump__run(const char **argv, struct core_arm_opts opts)
{
	const char *why;
	sigset_t blocked;
	int err;

	err = arm(getpid(), opts, &why);
	if (err > 0) {
		check_limits(getpid(), opts.size, err);
	} else if (err == -EBUSY || err == -EEXIST || err == -EPERM || err == -ECANCELED) {
		/* A service must start though somebody is profiling, or tracing is turned off. */
		pr_warning("Warning: running %s without arming it: %s.\n", argv[0], why);
	} else {
		pr_err("Cannot arm %s: %s.\n", argv[0], why);
		return EXIT_NOT_ARMED;
	}

	environ = original_environment ?: environ;
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGWINCH);
	sigprocmask(SIG_UNBLOCK, &blocked, NULL);

	execvp(argv[0], (char **)argv);
	err = errno;
	pr_err("Cannot run %s: %m.\n", argv[0]);

	return err == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

int coredump__attach(pid_t pid, struct core_arm_opts opts)
{
	const char *why;
	int err = arm(pid, opts, &why);

	if (err < 0)
		pr_err("Cannot arm process %d: %s.\n", pid, why);
	else
		check_limits(pid, opts.size, err);

	return min(err, 0);
}

int coredump__detach(pid_t pid)
{
	/* Any event names the process, and Intel PT is taken. */
	int fd = open_process(PERF_TYPE_SOFTWARE, pid), err = 0;

	if (fd < 0) {
		pr_err("Cannot disarm process %d: %s.\n", pid, open_error(fd));
		return fd;
	}

	if (ioctl(fd, PERF_EVENT_IOC_CLEAR_COREDUMP, 0)) {
		err = -errno;
		pr_err("Cannot disarm process %d: %s.\n", pid,
		       err == -ENOTTY ? "this kernel cannot do that" : ioctl_error(err));
	}
	close(fd);

	return err;
}
