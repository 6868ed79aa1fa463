/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_EVENTS_COREDUMP_H
#define _KERNEL_EVENTS_COREDUMP_H

#include <linux/kref.h>
#include <linux/perf_coredump.h>
#include <linux/perf_event.h>
#include <linux/sched/signal.h>

/**
 * struct perf_coredump_template - how the threads of armed processes are traced
 * @ref:	one for each armed thread
 * @rcu:	lets clone() find it while the parent is being disarmed
 * @uid:	the real user of the thread that was named for arming
 * @euid:	its effective user
 * @module:	holds @ops in place
 * @ops:	the PMU's, or NULL if there is only a history
 * @nr_pages:	size of each thread's buffer
 * @config:	of each thread's history; with a size of 0 there is none
 * @attr:	of each thread's event
 *
 * It does not change once a thread points to it.
 */
struct perf_coredump_template {
	struct kref			ref;
	struct rcu_head			rcu;
	kuid_t				uid;
	kuid_t				euid;
	struct module			*module;
	const struct perf_coredump_ops	*ops;
	unsigned int			nr_pages;
	struct perf_coredump_config	config;
	struct perf_event_attr		attr;
};

struct perf_buffer *perf_coredump_end_event(struct perf_event *event);
size_t perf_coredump_note_size(size_t name_size, size_t desc_size);
bool perf_coredump_begin_note(struct coredump_params *cprm, const char *name, u32 type,
			      size_t desc_size);

/* Only a task itself replaces its signal handlers. */
static inline spinlock_t *current_siglock(void)
{
	return &rcu_dereference_protected(current->sighand, true)->siglock;
}

#endif /* _KERNEL_EVENTS_COREDUMP_H */
