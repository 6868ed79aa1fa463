/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Hooks that tell perf where each task's user stack is.
 */
#ifndef _LINUX_PERF_USTACK_H
#define _LINUX_PERF_USTACK_H

#include <linux/errno.h>
#include <linux/types.h>

struct kernel_clone_args;
struct task_struct;

#ifdef CONFIG_PERF_EVENTS

void perf_ustack_clone(struct task_struct *child, const struct kernel_clone_args *args);
void perf_ustack_exec_begin(void);
void perf_ustack_exec_end(bool secureexec);
void perf_ustack_disarm(void);
void perf_ustack_sigaltstack(unsigned long sp);
int perf_ustack_prctl_get(u64 __user *range);
int perf_ustack_prctl_set(unsigned long start, unsigned long size);

#else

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

#endif /* _LINUX_PERF_USTACK_H */
