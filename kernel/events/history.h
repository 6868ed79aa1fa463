/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_EVENTS_HISTORY_H
#define _KERNEL_EVENTS_HISTORY_H

#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/perf_coredump.h>
#include <linux/perf_event.h>
#include <linux/perf_offcpu.h>

/**
 * struct perf_history - a thread's recent past
 * @ref:	one for the thread, and one for each user outside siglock
 * @rcu:	lets the tick and the scheduler use it while the thread is being disarmed
 * @node:	for whoever has taken it from the thread
 * @user:	whose locked memory pays for it
 * @config:	as it was armed
 * @since:	when it began
 * @interval:	the least time that the next sample may stand for
 * @ran:	the thread's CPU time that samples already stand for
 * @short_waits: adds up the waits that were shorter than @interval
 * @longest:	the longest wait in @due
 * @due:	the times of the sample that is to be taken on the way to user space
 * @mapped:	as in the note; guarded by siglock
 * @lock:	guards the rest
 * @samples:	newest first
 * @bytes:	the sum of their sizes
 *
 * The thread alone uses @interval to @due, with interrupts disabled.
 */
struct perf_history {
	struct kref			ref;
	struct rcu_head			rcu;
	struct list_head		node;
	struct user_struct		*user;
	struct perf_coredump_config	config;
	u64				since;

	u64				interval;
	u64				ran;
	u64				short_waits;
	u64				longest;
	struct perf_coredump_sample	due;

	struct perf_coredump_mapped	mapped[PERF_COREDUMP_NR_MAPPED];

	struct mutex			lock;	/* see above */
	struct list_head		samples;
	size_t				bytes;
};

/* The registers and the runs follow @head. */
struct perf_history_sample {
	struct list_head		node;
	struct perf_coredump_sample	head;
};

static inline struct perf_coredump_run *perf_history_runs(struct perf_history *history,
							  struct perf_coredump_sample *head)
{
	return (void *)(head + 1) + hweight64(history->config.regs_mask) * sizeof(u64);
}

#ifdef CONFIG_PERF_HISTORY

int perf_history_check(const struct perf_coredump_config *config);
struct perf_history *perf_history_create(const struct perf_coredump_config *config);
struct perf_history *perf_history_get(struct task_struct *task);
void perf_history_put(struct perf_history *history);
void __perf_history_tick(void);
void __perf_history_mmap(struct vm_area_struct *vma);
void __perf_history_sched_in(void);

size_t perf_history_note_size(struct coredump_params *cprm, struct task_struct *task,
			      size_t limit);
bool perf_history_write_note(struct coredump_params *cprm, struct task_struct *task, size_t limit);
int perf_history_read(struct perf_event *event, struct perf_coredump_read __user *arg);

static inline void perf_history_tick(void)
{
	if (unlikely(perf_history_is_kept(current)))
		__perf_history_tick();
}

static inline void perf_history_sched_in(void)
{
	if (unlikely(perf_history_is_kept(current)))
		__perf_history_sched_in();
}

static inline void perf_history_mmap(struct vm_area_struct *vma)
{
	if (unlikely(READ_ONCE(current->perf_coredump.template)))
		__perf_history_mmap(vma);
}

#else

static inline int perf_history_check(const struct perf_coredump_config *config)
{
	return -EOPNOTSUPP;
}

static inline struct perf_history *perf_history_create(const struct perf_coredump_config *config)
{
	return NULL;
}

static inline size_t perf_history_note_size(struct coredump_params *cprm, struct task_struct *task,
					    size_t limit)
{
	return 0;
}

static inline bool perf_history_write_note(struct coredump_params *cprm, struct task_struct *task,
					   size_t limit)
{
	return true;
}

static inline int perf_history_read(struct perf_event *event, struct perf_coredump_read __user *arg)
{
	return -EOPNOTSUPP;
}

static inline void perf_history_put(struct perf_history *history) { }
static inline void perf_history_mmap(struct vm_area_struct *vma) { }
static inline void perf_history_tick(void) { }
static inline void perf_history_sched_in(void) { }

#endif /* CONFIG_PERF_HISTORY */
#endif /* _KERNEL_EVENTS_HISTORY_H */
