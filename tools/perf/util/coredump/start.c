// SPDX-License-Identifier: GPL-2.0
/*
 * Arm a process, so that its core dump will hold a trace of each thread, or disarm it.
 */
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <api/fs/fs.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <linux/string.h>

#include "coredump.h"
#include "perf-sys.h"
#include "util/debug.h"
#include "util/event.h"
#include "util/intel-pt.h"

#define DEFAULT_SIZE	(64 * 1024)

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
		return "this kernel cannot put traces in core dumps (CONFIG_PERF_COREDUMP)";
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

static int arm(pid_t pid, u64 size, const char **why)
{
	int type, fd, err = 0;
	char state[32];

	if (sysfs__read_int("bus/event_source/devices/" INTEL_PT_PMU_NAME "/type", &type)) {
		*why = "this machine has no Intel Processor Trace";
		return -ENODEV;
	}

	/* Opening would fail as if the PMU were somebody else's. */
	if (read_proc("status", pid, "CoreTrace:", state, sizeof(state))) {
		*why = ioctl_error(-EEXIST);
		return -EEXIST;
	}

	fd = open_process(type, pid);
	if (fd < 0) {
		*why = open_error(fd);
		return fd == -EPERM ? -EACCES : fd;
	}

	if (ioctl(fd, PERF_EVENT_IOC_SET_COREDUMP, &size)) {
		err = -errno;
		*why = ioctl_error(err);
	}
	close(fd);

	return err;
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

	/* The kernel leaves the limit to a handler, which learns it from %c; 1 stops a pipe. */
	is_file = pattern[0] != '|' && pattern[0] != '@';
	if ((is_file || strstr(pattern, "%c")) ? limit.rlim_cur < (rlim_t)getpagesize() :
	    pattern[0] == '|' && limit.rlim_cur == 1)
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

static void check_limits(pid_t pid, u64 size)
{
	check_core(pid, size ?: DEFAULT_SIZE);
	check_memlock(pid, size ?: DEFAULT_SIZE);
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
int coredump__run(const char **argv, u64 size)
{
	const char *why;
	sigset_t blocked;
	int err;

	err = arm(getpid(), size, &why);
	if (!err) {
		check_limits(getpid(), size);
	} else if (err == -EBUSY || err == -EEXIST || err == -EPERM) {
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

int coredump__attach(pid_t pid, u64 size)
{
	const char *why;
	int err = arm(pid, size, &why);

	if (err)
		pr_err("Cannot arm process %d: %s.\n", pid, why);
	else
		check_limits(pid, size);

	return err;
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
