/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_OFFCPU_INTERNAL_H
#define __PERF_OFFCPU_INTERNAL_H

#include <linux/list.h>
#include <linux/perf_offcpu.h>

#include "offcpu.h"
#include "util/callchain-frames.h"

/* What PERF_EVENT_IOC_OFFCPU_READ said of one task. */
struct offcpu_snapshot {
	struct list_head	node;
	struct perf_offcpu_read	read;
	/* Of the event that was asked. */
	u64			id;
	u64			data[];
};

static inline u64 offcpu_snapshot__time(const struct offcpu_snapshot *snapshot)
{
	return snapshot->read.wait.blocked + snapshot->read.wait.runnable;
}

struct offcpu_snapshot *offcpu_snapshot__take(struct evsel *evsel, int fd, u64 id, u32 tid);
int offcpu_snapshot__write(const struct offcpu_snapshot *snapshot, struct evsel *evsel,
			   const struct perf_tool *tool, perf_event__handler_t process);

struct offcpu_waker {
	u32			pid, tid;
	char			*comm;
	struct callchain_frames	frames;
};

/**
 * struct offcpu_wait - what a sample of a wait points to
 * @raw: as the kernel wrote it, in this machine's byte order
 * @waker: the task that ended it, if that has a sample
 * @print_waker: whether to tell how it ended below its call chain
 */
struct offcpu_wait {
	struct perf_offcpu_wait		raw;
	const struct offcpu_waker	*waker;
	bool				print_waker;
};

bool offcpu_wait__parse(struct offcpu_wait *wait, const struct perf_sample *sample);
const char *offcpu_wait__state(const struct offcpu_wait *wait);
const char *offcpu_wait__ending(const struct offcpu_wait *wait);

#endif /* __PERF_OFFCPU_INTERNAL_H */
