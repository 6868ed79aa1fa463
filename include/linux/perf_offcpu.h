/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The scheduler's hooks for PERF_COUNT_SW_OFFCPU_TIME.
 */
#ifndef _LINUX_PERF_OFFCPU_H
#define _LINUX_PERF_OFFCPU_H

#include <linux/jump_label.h>
#include <linux/percpu.h>
#include <linux/rcupdate.h>
#include <linux/sched.h>
#include <linux/sched/clock.h>

#ifdef CONFIG_PERF_EVENTS

DECLARE_STATIC_KEY_FALSE(perf_offcpu_key);
DECLARE_PER_CPU(u64, perf_offcpu_arrival);
extern atomic_t perf_offcpu_wide_events;

void __perf_offcpu_waking(struct task_struct *p);
void __perf_offcpu_sched_in(void);
void __perf_offcpu_raise_softirq(void);
void __perf_offcpu_exit(void);

static __always_inline bool perf_history_is_kept(struct task_struct *p)
{
#ifdef CONFIG_PERF_HISTORY
	return rcu_access_pointer(p->perf_coredump.history);
#else
	return false;
#endif
}

/* Whether an event may be watching @p. Other tasks should not pay for it. */
static __always_inline bool perf_offcpu_watches(struct task_struct *p)
{
	return static_branch_unlikely(&perf_offcpu_key) &&
	       (READ_ONCE(p->perf_event_ctxp) || perf_history_is_kept(p) ||
		atomic_read(&perf_offcpu_wide_events));
}

static inline void perf_offcpu_sched_out(struct task_struct *prev)
{
	if (perf_offcpu_watches(prev)) {
		u64 now = local_clock();

		WRITE_ONCE(prev->perf_offcpu.left, now);
		WRITE_ONCE(prev->perf_offcpu.woken, 0);
		WRITE_ONCE(prev->perf_offcpu.timed_out, false);
		/* Unless the next task has events to start, its wait ends here. */
		__this_cpu_write(perf_offcpu_arrival, now);
	}
}

/* With p->pi_lock held, in the context of whoever wakes @p. */
static __always_inline void perf_offcpu_waking(struct task_struct *p)
{
	if (perf_offcpu_watches(p) || perf_offcpu_watches(current))
		__perf_offcpu_waking(p);
}

/* With current's events scheduled in, and no runqueue lock held. */
static __always_inline void perf_offcpu_sched_in(void)
{
	if (perf_offcpu_watches(current))
		__perf_offcpu_sched_in();
}

/* With interrupts disabled, before the softirq is marked as pending. */
static __always_inline void perf_offcpu_raise_softirq(void)
{
	if (static_branch_unlikely(&perf_offcpu_key))
		__perf_offcpu_raise_softirq();
}

/* Before the timer that @p set for its own sleep wakes it, unless something else has. */
static __always_inline void perf_offcpu_timeout(struct task_struct *p)
{
	if (perf_offcpu_watches(p) && !READ_ONCE(p->perf_offcpu.woken))
		WRITE_ONCE(p->perf_offcpu.timed_out, true);
}

/* While current can still ask for a deferred dump. */
static __always_inline void perf_offcpu_exit(void)
{
	if (perf_offcpu_watches(current))
		__perf_offcpu_exit();
}

#else

static inline void perf_offcpu_timeout(struct task_struct *p) { }
static inline void perf_offcpu_exit(void) { }
static inline void perf_offcpu_raise_softirq(void) { }
static inline void perf_offcpu_sched_out(struct task_struct *prev) { }
static inline void perf_offcpu_waking(struct task_struct *p) { }
static inline void perf_offcpu_sched_in(void) { }

#endif /* CONFIG_PERF_EVENTS */
#endif /* _LINUX_PERF_OFFCPU_H */
