/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_EVENTS_OFFCPU_H
#define _KERNEL_EVENTS_OFFCPU_H

#include <linux/perf_event.h>
#include <linux/perf_offcpu.h>
#include <uapi/linux/perf_offcpu.h>

/* offcpu.c */
extern struct pmu perf_offcpu_pmu;

void perf_offcpu_fork(struct task_struct *child);
struct perf_offcpu_wait perf_offcpu_unfinished(struct perf_event *event, struct task_struct *p);
struct perf_offcpu_wait perf_offcpu_last_wait(u64 since);
void __perf_offcpu_toggle(struct perf_event *event, bool enable);

/* Call before any event changes between enabled and disabled. */
static inline void perf_offcpu_toggle(struct perf_event *event, bool enable)
{
	if (static_branch_unlikely(&perf_offcpu_key))
		__perf_offcpu_toggle(event, enable);
}

/* offcpu_read.c */
#ifdef CONFIG_HAVE_PERF_TASK_CALLCHAIN

long perf_offcpu_ioctl(struct perf_event *event, unsigned int cmd, void __user *arg);

#else

static inline long perf_offcpu_ioctl(struct perf_event *event, unsigned int cmd, void __user *arg)
{
	return -EOPNOTSUPP;
}

#endif

#endif /* _KERNEL_EVENTS_OFFCPU_H */
