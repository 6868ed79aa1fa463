/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _LINUX_PERF_OFFCPU_TYPES_H
#define _LINUX_PERF_OFFCPU_TYPES_H

#include <linux/types.h>

/**
 * struct perf_offcpu_task - a task's current or last time off CPU
 * @left:	when it left the CPU
 * @woken:	when it was woken, or 0 if it has not been since @left
 * @short_time:	adds up the waits that were too short for a sample of their own,
 *		for the events without CAP_PERFMON and for those with it
 * @waker_pid:	the task that was running where it was woken
 * @state:	the enum perf_offcpu_state that it was woken from
 * @waker:	the enum perf_offcpu_waker that did it
 * @timed_out:	its timeout has expired since @left
 *
 * Only kept up while an event needs it; see kernel/events/offcpu.c.
 */
struct perf_offcpu_task {
	u64	left;
	u64	woken;
	u64	short_time[2];
	pid_t	waker_pid;
	u8	state;
	u8	waker;
	bool	timed_out;
};

#endif /* _LINUX_PERF_OFFCPU_TYPES_H */
