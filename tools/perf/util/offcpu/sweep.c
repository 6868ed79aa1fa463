// SPDX-License-Identifier: GPL-2.0
/**
 * DOC: Waits that have not ended when recording does
 *
 * The kernel samples a wait when it ends, and only if the event is enabled
 * then. So whenever an off-CPU event is disabled, each task that it watches is
 * read, and a sample is written for the wait that the task was in.
 *
 * A task that wakes between the two would lose that wait, however long it was.
 * So the tasks are also read just before. Such an early snapshot is written if
 * the task is not found in a wait afterwards, unless the rings show that it
 * woke in time to take the sample itself.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <internal/lib.h>
#include <internal/xyarray.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>
#include <perf/threadmap.h>

#include "internal.h"
#include "util/debug.h"
#include "util/event.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/intlist.h"
#include "util/mmap.h"
#include "util/sample.h"

/* A ring, and where its head was before the early snapshots. */
struct ring_mark {
	struct perf_mmap	*map;
	u64			head;
};

struct offcpu_sweep {
	struct evsel		*evsel;
	uid_t			uid;
	/* The snapshots that have yet to be written. */
	struct list_head	due;

	/* While the event is being disabled: TIDs, with their early snapshots. */
	struct intlist		*early;
	struct intlist		*found;
	struct ring_mark	*marks;
	int			nr_marks;

	unsigned int		nr_denied, nr_locked;
	int			err;
};

typedef void (*visit_t)(struct offcpu_sweep *sweep, int fd, u64 id, u32 tid);

static bool is_wanted(struct offcpu_sweep *sweep, u32 tid)
{
	char path[32];
	struct stat st;

	if (sweep->uid == (uid_t)-1)
		return true;

	snprintf(path, sizeof(path), "/proc/%u", tid);
	return !stat(path, &st) && st.st_uid == sweep->uid;
}

static void visit_tasks_of(struct offcpu_sweep *sweep, int fd, u64 id, u32 flags, visit_t visit)
{
	struct perf_offcpu_list list = { .flags = flags };
	u32 *tids = NULL;

	while (ioctl(fd, PERF_EVENT_IOC_OFFCPU_LIST, &list)) {
		int err = errno;

		free(tids);
		list.nr += list.nr / 2;
		tids = err == ENOSPC ? calloc(list.nr, sizeof(*tids)) : NULL;
		if (!tids) {
			sweep->err = err == ENOSPC ? -ENOMEM : -err;
			return;
		}
		list.tids = (uintptr_t)tids;
	}

	for (u32 i = 0; i < list.nr && !sweep->err; i++) {
		if (is_wanted(sweep, tids[i]))
			visit(sweep, fd, id, tids[i]);
	}
	free(tids);
}

static void visit_tasks(struct offcpu_sweep *sweep, visit_t visit)
{
	struct perf_evsel *core = &sweep->evsel->core;
	/* The array is wider, with stale entries, if a thread exited while events were opened. */
	int nr_threads = perf_thread_map__nr(core->threads);
	int nr_cpus = xyarray__max_x(core->fd), *first = xyarray__entry(core->fd, 0, 0);
	struct perf_offcpu_list probe = { .flags = PERF_OFFCPU_LIST_ANY_CPU };

	/* If every CPU is recorded, one event can list the tasks of all. */
	if (first && nr_cpus == sysconf(_SC_NPROCESSORS_ONLN) &&
	    (!ioctl(*first, PERF_EVENT_IOC_OFFCPU_LIST, &probe) || errno == ENOSPC))
		nr_cpus = 1;
	else
		probe.flags = 0;

	for (int cpu = 0; cpu < nr_cpus; cpu++) {
		for (int thread = 0; thread < nr_threads && !sweep->err; thread++) {
			struct perf_sample_id *sid = xyarray__entry(core->sample_id, cpu, thread);
			int *fd = xyarray__entry(core->fd, cpu, thread);

			if (sid && *fd >= 0)
				visit_tasks_of(sweep, *fd, sid->id, probe.flags, visit);
		}
	}
}

static void take_early(struct offcpu_sweep *sweep, int fd, u64 id, u32 tid)
{
	struct offcpu_snapshot *snapshot = offcpu_snapshot__take(sweep->evsel, fd, id, tid);
	struct int_node *node;

	/* A short wait may end without a sample and still have been counted. */
	if (!snapshot || offcpu_snapshot__time(snapshot) < sweep->evsel->core.attr.sample_period) {
		free(snapshot);
		return;
	}

	node = intlist__findnew(sweep->early, tid);
	if (!node) {
		free(snapshot);
		sweep->err = -ENOMEM;
		return;
	}
	free(node->priv);
	node->priv = snapshot;
}

static void mark_rings(struct offcpu_sweep *sweep)
{
	struct evlist *evlist = sweep->evsel->evlist;
	struct mmap *maps = sweep->evsel->core.attr.write_backward ?
			    evlist__overwrite_mmap(evlist) : evlist__mmap(evlist);

	for (int i = 0; maps && i < evlist__core(evlist)->nr_mmaps; i++) {
		struct perf_mmap *map = &maps[i].core;

		/* A ring is unmapped once its tasks have exited. */
		if (refcount_inc_not_zero(&map->refcnt))
			sweep->marks[sweep->nr_marks++] = (struct ring_mark){
				map, perf_mmap__read_head(map)
			};
	}
}

static void before_disable(struct offcpu_sweep *sweep)
{
	sweep->early = intlist__new(NULL);
	sweep->found = intlist__new(NULL);
	sweep->marks = calloc(evlist__core(sweep->evsel->evlist)->nr_mmaps, sizeof(*sweep->marks));
	if (!sweep->early || !sweep->found || !sweep->marks)
		sweep->err = -ENOMEM;
	if (sweep->err)
		return;

	mark_rings(sweep);
	visit_tasks(sweep, take_early);
}

/* Forget a task's early snapshot, if it was taken before @time. */
static void drop_early(struct offcpu_sweep *sweep, u32 tid, u64 time)
{
	struct int_node *node = intlist__find(sweep->early, tid);
	struct offcpu_snapshot *snapshot = node ? node->priv : NULL;

	if (snapshot && snapshot->read.time <= time)
		zfree(&node->priv);
}

static void copy_from_ring(void *to, struct perf_mmap *map, u64 offset, size_t size)
{
	const char *data = map->base + page_size;
	size_t start = offset & map->mask, first = min(size, map->mask + 1 - start);

	memcpy(to, data + start, first);
	memcpy(to + first, data, size - first);
}

/* Look at what has come into a ring since it was marked, without consuming it. */
static void drop_sampled(struct offcpu_sweep *sweep, struct ring_mark *mark,
			 union perf_event *event)
{
	struct perf_mmap *map = mark->map;
	u64 head = perf_mmap__read_head(map);
	u64 offset = map->overwrite ? head : mark->head;
	u64 end = map->overwrite ? mark->head : head;
	struct perf_sample sample;
	struct int_node *node;

	/* If some of it is gone, rather miss a wait than have it twice. */
	if (end - offset > (u64)map->mask + 1) {
		intlist__for_each_entry(node, sweep->early)
			zfree(&node->priv);
		return;
	}

	for (; (s64)(end - offset) > 0; offset += event->header.size) {
		copy_from_ring(event, map, offset, sizeof(event->header));
		if (event->header.size < sizeof(event->header) || event->header.size > end - offset)
			return;
		if (event->header.type != PERF_RECORD_SAMPLE)
			continue;

		copy_from_ring(event, map, offset, event->header.size);
		if (evlist__event2evsel(sweep->evsel->evlist, event) != sweep->evsel)
			continue;

		if (!evsel__parse_sample(sweep->evsel, event, &sample))
			drop_early(sweep, sample.tid, sample.time);
		perf_sample__exit(&sample);
	}
}

static void take_late(struct offcpu_sweep *sweep, int fd, u64 id, u32 tid)
{
	struct offcpu_snapshot *snapshot;

	/* A runnable task may move, and be listed by two CPUs. */
	if (intlist__has_entry(sweep->found, tid))
		return;

	snapshot = offcpu_snapshot__take(sweep->evsel, fd, id, tid);
	if (!snapshot) {
		if (errno == EACCES)
			sweep->nr_denied++;
		else if (errno == EAGAIN)
			sweep->nr_locked++;
		else if (errno != EBUSY && errno != ESRCH)
			sweep->err = -errno;
		return;
	}

	/* This wait began after the event was disabled. */
	if (!offcpu_snapshot__time(snapshot)) {
		free(snapshot);
		return;
	}

	drop_early(sweep, tid, UINT64_MAX);
	list_add_tail(&snapshot->node, &sweep->due);
	sweep->err = intlist__add(sweep->found, tid);
}

static void after_disable(struct offcpu_sweep *sweep)
{
	union perf_event *event = malloc(PERF_SAMPLE_MAX_SIZE);
	struct int_node *node;

	if (!event)
		sweep->err = -ENOMEM;

	for (int i = 0; i < sweep->nr_marks; i++) {
		if (!sweep->err)
			drop_sampled(sweep, &sweep->marks[i], event);
		perf_mmap__put(sweep->marks[i].map);
	}
	free(event);
	zfree(&sweep->marks);
	sweep->nr_marks = 0;

	visit_tasks(sweep, take_late);

	if (sweep->early) {
		intlist__for_each_entry(node, sweep->early) {
			struct offcpu_snapshot *snapshot = node->priv;

			if (snapshot)
				list_add_tail(&snapshot->node, &sweep->due);
		}
	}
	intlist__delete(sweep->early);
	intlist__delete(sweep->found);
}

/* Call this before and after disabling the group of @leader, or all events if that is NULL. */
void evlist__sweep_offcpu(struct evlist *evlist, const char *leader, bool disabled)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (evsel->offcpu_sweep && !evsel->disabled &&
		    (!leader || evsel__name_is(evsel__leader(evsel), leader)))
			(disabled ? after_disable : before_disable)(evsel->offcpu_sweep);
	}
}

/* Read the unfinished waits of @uid, or of all users if -1, whenever events are disabled. */
int evlist__start_offcpu_sweeps(struct evlist *evlist, uid_t uid)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (!perf_event_attr__is_wait(&evsel->core.attr))
			continue;

		evsel->offcpu_sweep = malloc(sizeof(*evsel->offcpu_sweep));
		if (!evsel->offcpu_sweep)
			return -ENOMEM;

		*evsel->offcpu_sweep = (struct offcpu_sweep){ .evsel = evsel, .uid = uid };
		INIT_LIST_HEAD(&evsel->offcpu_sweep->due);
	}
	return 0;
}

/* Hand the records of the waits that have been read to @process. */
void evlist__write_offcpu_sweeps(struct evlist *evlist, const struct perf_tool *tool,
				 perf_event__handler_t process)
{
	struct offcpu_snapshot *snapshot, *next;
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		struct offcpu_sweep *sweep = evsel->offcpu_sweep;
		int err = 0;

		if (!sweep)
			continue;

		list_for_each_entry_safe(snapshot, next, &sweep->due, node) {
			err = err ?: offcpu_snapshot__write(snapshot, evsel, tool, process);
			free(snapshot);
		}
		INIT_LIST_HEAD(&sweep->due);
		sweep->err = sweep->err ?: err;
	}
}

/* Tell the user what was missed. Return: 0, or -1 if the output is incomplete for an error. */
int evlist__end_offcpu_sweeps(struct evlist *evlist)
{
	unsigned int nr_denied = 0, nr_locked = 0;
	struct evsel *evsel;
	int err = 0;

	evlist__for_each_entry(evlist, evsel) {
		if (!evsel->offcpu_sweep)
			continue;

		nr_denied += evsel->offcpu_sweep->nr_denied;
		nr_locked += evsel->offcpu_sweep->nr_locked;
		err = err ?: evsel->offcpu_sweep->err;
		zfree(&evsel->offcpu_sweep);
	}

	if (nr_denied)
		pr_warning("%u unfinished waits are missing: reading one needs CAP_PERFMON or the right to ptrace (see kernel.yama.ptrace_scope).\n",
			   nr_denied);
	if (nr_locked)
		pr_warning("%u unfinished waits are missing, as their processes were in exec.\n",
			   nr_locked);

	if (err == -EOPNOTSUPP) {
		pr_warning("Unfinished waits are missing: this architecture cannot read them.\n");
	} else if (err) {
		errno = -err;
		pr_err("Failed to record the unfinished waits: %m\n");
		return -1;
	}
	return 0;
}
