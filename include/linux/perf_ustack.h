/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Hooks that tell perf where each task's user stack is.
 */
#ifndef _LINUX_PERF_USTACK_H
#define _LINUX_PERF_USTACK_H

#include <linux/errno.h>
#include <linux/sched.h>
#include <linux/types.h>
#include <linux/unwind_deferred.h>

struct kernel_clone_args;
struct perf_event;
struct perf_regs;

#ifdef CONFIG_PERF_EVENTS

void perf_ustack_clone(struct task_struct *child, const struct kernel_clone_args *args);
void perf_ustack_exec_begin(void);
void perf_ustack_exec_end(bool secureexec);
void perf_ustack_disarm(void);
void perf_ustack_sigaltstack(unsigned long sp);
int perf_ustack_prctl_get(u64 __user *range);
int perf_ustack_prctl_set(unsigned long start, unsigned long size);
u64 perf_task_reg_value(struct task_struct *task, int idx);
bool perf_user_regs_saved(struct pt_regs *regs);
void perf_event_regs_user(struct perf_event *event, struct perf_regs *regs_user,
			  struct pt_regs *regs);

static inline void perf_ustack_set_changing(bool changing)
{
	/* Only a sample that interrupts current can tell the order. */
	barrier();
	WRITE_ONCE(current->perf_regs_changing, changing);
	barrier();
}

#else

static inline void perf_ustack_set_changing(bool changing) { }
static inline void perf_ustack_clone(struct task_struct *child,
				     const struct kernel_clone_args *args) { }
static inline void perf_ustack_exec_begin(void) { }
static inline void perf_ustack_exec_end(bool secureexec) { }
static inline void perf_ustack_disarm(void) { }
static inline void perf_ustack_sigaltstack(unsigned long sp) { }

static inline int perf_ustack_prctl_get(u64 __user *range)
{
	return -EINVAL;
}

static inline int perf_ustack_prctl_set(unsigned long start, unsigned long size)
{
	return -EINVAL;
}

#endif /* CONFIG_PERF_EVENTS */

/* Bracket code that replaces the user registers of current, in a context that may fault. */
static inline void perf_ustack_change_begin(void)
{
	unwind_deferred_flush();
	perf_ustack_set_changing(true);
}

static inline void perf_ustack_change_end(void)
{
	perf_ustack_set_changing(false);
}

#endif /* _LINUX_PERF_USTACK_H */
