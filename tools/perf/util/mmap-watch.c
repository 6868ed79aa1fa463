// SPDX-License-Identifier: GPL-2.0
/*
 * Learn of each executable mapping while its process is still there.
 *
 * perf record is woken only when a ring is half full, and does not parse what
 * it writes. So a thread has small rings of its own, which wake it for each
 * record. Whatever it has to wait for, the samples are drained regardless.
 */
#include "mmap-watch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#include <internal/lib.h>
#include <linux/zalloc.h>
#include <perf/mmap.h>
#include <perf/threadmap.h>

#include "debug.h"
#include "evlist.h"
#include "evsel.h"
#include "kept-files.h"
#include "mmap.h"

enum {
	RING_PAGES	= 8,
	NR_PARENTS	= 1024,
	NR_ANCESTORS	= 3,
	/* After so many wake-ups for no new file, take records in batches. */
	MAX_IDLE	= 256,
	BATCH_US	= 1000,
};

struct mmap_watch {
	struct kept_files	*files;
	struct evlist		*evlist;
	pthread_t		thread;
	int			wake[2];
	bool			done;
	/* By pid, modulo the size. A wrong parent does no harm, as files are verified. */
	pid_t			parents[NR_PARENTS];
};

static bool handle_event(struct mmap_watch *watch, const union perf_event *event)
{
	pid_t ancestors[NR_ANCESTORS + 1] = {};

	if (event->header.type == PERF_RECORD_FORK && event->fork.pid != event->fork.ppid)
		watch->parents[event->fork.pid % NR_PARENTS] = event->fork.ppid;
	if (event->header.type != PERF_RECORD_MMAP2)
		return false;

	for (u32 i = 0, pid = event->mmap2.pid; i < NR_ANCESTORS; pid = ancestors[i++])
		ancestors[i] = watch->parents[pid % NR_PARENTS];
	return kept_files__add(watch->files, &event->mmap2, ancestors);
}

/* Return: true if there was a new file. */
static bool drain(struct mmap_watch *watch)
{
	bool added = false;

	for (int i = 0; i < evlist__core(watch->evlist)->nr_mmaps; i++) {
		struct perf_mmap *ring = &evlist__mmap(watch->evlist)[i].core;
		union perf_event *event;

		if (perf_mmap__read_init(ring))
			continue;
		while ((event = perf_mmap__read_event(ring))) {
			added |= handle_event(watch, event);
			perf_mmap__consume(ring);
		}
		perf_mmap__read_done(ring);
	}
	return added;
}

static void *watch_thread(void *data)
{
	struct mmap_watch *watch = data;
	bool copying = false, done;
	int idle = 0;

	/* The main thread cannot enter a mount namespace while it shares its root. */
	unshare(CLONE_FS);

	do {
		evlist__poll(watch->evlist, copying ? 0 : -1);
		done = READ_ONCE(watch->done);
		idle = drain(watch) || copying ? 0 : idle + 1;
		evlist__filter_pollfd(watch->evlist, POLLERR | POLLHUP);
		copying = kept_files__copy_some(watch->files);
		if (idle > MAX_IDLE) {
			idle = MAX_IDLE;
			usleep(BATCH_US);
		}
	} while (!done);
	return NULL;
}

/* Watch the tasks and CPUs whose mappings @tracking records. */
static int open_rings(struct evlist *evlist, struct evsel *tracking)
{
	struct perf_event_attr attr = {
		.type			= PERF_TYPE_SOFTWARE,
		.config			= PERF_COUNT_SW_DUMMY,
		.size			= sizeof(attr),
		.inherit		= tracking->core.attr.inherit,
		.exclude_kernel		= 1,
		.exclude_hv		= 1,
		.mmap			= 1,
		.mmap2			= 1,
		.build_id		= tracking->core.attr.build_id,
		.watermark		= 1,
		.wakeup_watermark	= 1,
	};
	int nr = tracking->core.system_wide ? 1 : perf_thread_map__nr(tracking->core.threads);
	/* A copy, since threads that have exited are removed from it. */
	struct perf_thread_map *threads = perf_thread_map__new_array(nr, NULL);
	struct evsel *evsel = threads ? evsel__new(&attr) : NULL;
	int err = -ENOMEM;

	if (evsel) {
		for (int i = 0; i < nr && !tracking->core.system_wide; i++)
			perf_thread_map__set_pid(threads, i,
						 perf_thread_map__pid(tracking->core.threads, i));
		evsel->ignore_missing_thread = true;
		evlist__add(evlist, evsel);
		perf_evlist__set_maps(evlist__core(evlist), tracking->core.cpus, threads);
		err = evsel__open(evsel, evsel->core.cpus, evsel->core.threads);
	}
	perf_thread_map__put(threads);
	return err ?: evlist__do_mmap(evlist, RING_PAGES);
}

static int start_thread(struct mmap_watch *watch)
{
	sigset_t all, old;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_create(&watch->thread, NULL, watch_thread, watch);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return err;
}

static void mmap_watch__delete(struct mmap_watch *watch)
{
	close(watch->wake[0]);
	close(watch->wake[1]);
	evlist__put(watch->evlist);
	free(watch);
}

/* Add to @files what the tasks of @recorded map from now on. Return: NULL on failure. */
struct mmap_watch *mmap_watch__start(struct evlist *recorded, struct kept_files *files)
{
	struct mmap_watch *watch = zalloc(sizeof(*watch));

	if (!watch || pipe2(watch->wake, O_CLOEXEC)) {
		free(watch);
		return NULL;
	}

	watch->files = files;
	watch->evlist = evlist__new();
	if (!watch->evlist || open_rings(watch->evlist, evlist__get_tracking_event(recorded)) ||
	    evlist__add_pollfd(watch->evlist, watch->wake[0]) < 0 || start_thread(watch)) {
		mmap_watch__delete(watch);
		return NULL;
	}
	return watch;
}

void mmap_watch__stop(struct mmap_watch *watch)
{
	if (!watch)
		return;

	WRITE_ONCE(watch->done, true);
	if (writen(watch->wake[1], "", 1) == 1)
		pthread_join(watch->thread, NULL);
	mmap_watch__delete(watch);
}
