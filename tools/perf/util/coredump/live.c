// SPDX-License-Identifier: GPL-2.0
/* Read from a process that is alive what its core would hold, without stopping or waking it. */
#include <dirent.h>
#include <dwarf-regs.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/ioctl.h>
#include <api/fs/fs.h>
#include <linux/bitops.h>
#include <linux/kernel.h>
#include <linux/perf_offcpu.h>
#include <linux/sizes.h>

#include "coredump.h"
#include "file.h"
#include "perf-sys.h"
#include "util/debug.h"
#include "util/namespaces.h"
#include "util/perf_regs.h"
#include "util/symbol.h"
#include "util/util.h"

#define STACK_SIZE	SZ_1M
#define FOREIGN_SIZE	SZ_8K
/* There may be two stacks, and what describes them. */
#define WAIT_SIZE	(3 * STACK_SIZE)

/*
 * The wait that a thread is in has no sample yet. Make one in @to, of WAIT_SIZE
 * bytes, which can go before the others since it is whole. Return: its size, or 0.
 */
static size_t read_wait(int fd, const struct perf_coredump_history *history, u32 tid, void *to)
{
	size_t regs_size = hweight64(history->regs_mask) * sizeof(u64);
	struct perf_coredump_sample *sample = to;
	struct perf_offcpu_read request = {
		.tid = tid, .regs_mask = history->regs_mask, .stack_size = STACK_SIZE,
		.foreign_size = FOREIGN_SIZE, .data = (uintptr_t)(sample + 1),
		.size = WAIT_SIZE - sizeof(*sample),
	};
	struct perf_coredump_run *run = (void *)(sample + 1) + regs_size;
	struct perf_offcpu_segment segment = {};

	if (!history->left || ioctl(fd, PERF_EVENT_IOC_OFFCPU_READ, &request) || !request.abi)
		return 0;

	/* The first segment is of the stack that the thread is on. */
	if (request.size >= regs_size + sizeof(segment))
		memcpy(&segment, run, sizeof(segment));
	*run = (struct perf_coredump_run){ .size = round_down(segment.size, sizeof(u64)) };
	memmove(run + 1, (void *)run + sizeof(segment), run->size);

	*sample = (struct perf_coredump_sample){
		.size		= (void *)(run + 1) + run->size - to,
		.abi		= request.abi,
		.flags		= PERF_COREDUMP_SAMPLE_UNFINISHED,
		.time		= history->now,
		.stack_addr	= segment.addr,
		.stack_size	= run->size,
		.state		= request.wait.state,
	};
	*(request.wait.blocked ? &sample->blocked : &sample->runnable) =
		history->now - min(history->now, history->left);
	return sample->size;
}

static int read_history(int fd, struct core_thread *thread, void *scratch)
{
	struct perf_coredump_read request = {};
	struct perf_coredump_history *history;
	size_t wait_size;
	u8 *note = NULL;

	while (ioctl(fd, PERF_EVENT_IOC_READ_HISTORY, &request)) {
		int err = -errno;

		free(note);
		note = err == -ENOSPC ? malloc(request.size += SZ_64K) : NULL;
		if (!note)
			return err == -ENOSPC ? -ENOMEM : err;
		request.data = (uintptr_t)note;
	}

	history = (void *)note;
	wait_size = history->sample_size == sizeof(struct perf_coredump_sample) ?
		    read_wait(fd, history, thread->tid, scratch) : 0;
	thread->own_note = malloc(request.size + wait_size);
	if (thread->own_note) {
		history->data_size += wait_size;
		memcpy(mempcpy(mempcpy(thread->own_note, note, history->size), scratch, wait_size),
		       note + history->size, request.size - history->size);
		core_thread__set_history(thread, thread->own_note, request.size + wait_size);
	}
	free(note);
	return thread->own_note ? 0 : -ENOMEM;
}

static int read_thread(struct core_thread *thread, void *scratch)
{
	struct perf_event_attr attr = {
		.type		= PERF_TYPE_SOFTWARE,
		.size		= sizeof(attr),
		.config		= PERF_COUNT_SW_OFFCPU_TIME,
		.exclude_kernel	= 1,
		.exclude_hv	= 1,
	};
	int fd = sys_perf_event_open(&attr, thread->tid, -1, -1, PERF_FLAG_FD_CLOEXEC), err;

	if (fd < 0)
		return errno == ENOENT ? -EOPNOTSUPP : -errno;

	err = read_history(fd, thread, scratch);
	close(fd);
	return err;
}

static int read_threads(struct core_file *core, int proc)
{
	DIR *dir = fdopendir(openat(proc, "task", O_RDONLY | O_CLOEXEC));
	void *scratch = malloc(WAIT_SIZE);
	int err = !dir ? -ESRCH : scratch ? 0 : -ENOMEM;
	struct dirent *entry;
	size_t room = 0;

	while (!err && (entry = readdir(dir))) {
		struct core_thread *thread;

		if (atoi(entry->d_name) <= 0)
			continue;
		err = realloc_array_as_needed(core->threads, room, core->nr_threads, NULL);
		if (err)
			break;

		thread = &core->threads[core->nr_threads++];
		thread->tid = atoi(entry->d_name);
		err = read_thread(thread, scratch);
		core->has_history |= !err;

		/* It has no history, or has exited. */
		if (err == -ENOENT || err == -ESRCH)
			err = 0;
	}
	if (dir)
		closedir(dir);
	free(scratch);
	return err ?: core->has_history ? 0 : -ENOENT;
}

/* As in a core: the first page of a file, for its build ID, and code that has no file. */
static int read_segment(struct core_segment *segment, int mem)
{
	size_t size = segment->path ? (segment->pgoff ? 0 : (size_t)getpagesize()) :
		      segment->exec ? min_t(u64, segment->size, SZ_1M) : 0;
	ssize_t got;

	if (!size)
		return 0;

	segment->data = malloc(size);
	if (!segment->data)
		return -ENOMEM;

	got = pread(mem, segment->data, size, segment->start);
	segment->data_size = max_t(ssize_t, got, 0);
	segment->dumped = segment->data_size;
	return 0;
}

static int read_segments(struct core_file *core, int proc)
{
	int mem = openat(proc, "mem", O_RDONLY | O_CLOEXEC), err = 0;
	char name[PATH_MAX], *line, *rest;
	size_t size, room = 0;

	/* The paths point into this. */
	snprintf(name, sizeof(name), "%s/%u/maps", procfs__mountpoint(), core->pid);
	if (filename__read_str(name, (char **)&core->notes, &size))
		err = -EACCES;

	for (rest = (char *)core->notes; !err && (line = strsep(&rest, "\n")); ) {
		struct core_segment *segment;
		u64 start, end, pgoff;
		char mode[5];
		int path = 0;

		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n", &start, &end,
			   mode, &pgoff, &path) != 4)
			continue;
		err = realloc_array_as_needed(core->segments, room, core->nr_segments, NULL);
		if (err)
			break;

		segment = &core->segments[core->nr_segments++];
		*segment = (struct core_segment){
			.start = start, .size = end - start, .pgoff = pgoff, .exec = mode[2] == 'x',
			.path = line[path] == '/' ? line + path : NULL,
		};
		if (!strcmp(line + path, "[vdso]"))
			core->vdso = start;
		err = read_segment(segment, mem);
	}
	close(mem);
	return err;
}

static void find_root(struct core_file *core)
{
	struct nsinfo *nsi = symbol_conf.symfs[0] ? NULL : nsinfo__new(core->pid);

	if (nsi && nsinfo__need_setns(nsi))
		scnprintf(core->root, sizeof(core->root), "/proc/%u/root", core->pid);
	nsinfo__put(nsi);
}

static const char *why_not(int err)
{
	switch (err) {
	case -ENOENT:
		return "it keeps none, or has not run since 'perf coredump attach --history'.\n"
		       "'perf record --off-cpu -p PID' shows where it waits now";
	case -ENOTTY:
	case -EOPNOTSUPP:
		return "this kernel keeps no histories (CONFIG_PERF_COREDUMP)";
	case -EACCES:
	case -EPERM:
		return "you may not attach to it (see kernel.yama.ptrace_scope)";
	default:
		return strerror(-err);
	}
}

/* As core_file__read(), for a process that has a history. */
int core_file__read_process(struct core_file *core, pid_t pid)
{
	char path[PATH_MAX];
	int proc, err;

	*core = (struct core_file){
		.name = "The process", .pid = pid, .machine = EM_HOST, .pac_mask = perf_pac_mask(),
		.alive = true, .is_64_bit = sizeof(long) == sizeof(u64),
	};
	snprintf(path, sizeof(path), "%s/%d", procfs__mountpoint(), pid);
	proc = open(path, O_PATH | O_CLOEXEC);
	err = read_threads(core, proc) ?: read_segments(core, proc);
	close(proc);
	if (err) {
		pr_err("Cannot read the history of process %d: %s.\n", pid, why_not(err));
		core_file__exit(core);
		return err;
	}

	/* Under /proc, the ids are those of this namespace, and the main thread comes first. */
	memcpy(core->comm, core->threads[0].history.comm, sizeof(core->comm));
	core_file__sort_threads(core);
	find_root(core);
	return 0;
}
