/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _LINUX_PERF_COREDUMP_H
#define _LINUX_PERF_COREDUMP_H

#include <linux/errno.h>
#include <linux/types.h>
#include <uapi/linux/perf_coredump.h>

struct coredump_params;
struct linux_binprm;
struct page;
struct perf_event;
struct perf_event_attr;
struct seq_file;
struct task_struct;

#define PERF_COREDUMP_MAX_INFO_SIZE	256

/**
 * struct perf_coredump_ops - what an AUX PMU supplies to trace for core dumps
 * @format:	the enum perf_coredump_format of the description and the trace
 * @info_size:	size of the description, at most PERF_COREDUMP_MAX_INFO_SIZE
 * @configure:	fill in the defaults of an attr. Return -EINVAL if a buffer of
 *		the given size could not be decoded with that configuration.
 * @describe:	fill in the zeroed description, when a process dumps core
 * @prepare:	set up the result of pmu::setup_aux() for a thread that shares
 *		CPUs with other traced ones, and is decoded without them. Call
 *		perf_coredump_charge() for the driver's own pages. Return 0 or its error.
 * @wrapped:	whether the stopped buffer, which began as zeroes, holds data at
 *		or above the given offset of its head
 *
 * All are called in process context.
 */
struct perf_coredump_ops {
	u32	format;
	u32	info_size;
	int	(*configure)(struct perf_event_attr *attr, size_t size);
	void	(*describe)(void *info);
	int	(*prepare)(void *aux);
	bool	(*wrapped)(void *aux, size_t head);
};

#ifdef CONFIG_PERF_COREDUMP

int perf_coredump_arm(struct perf_event *event, unsigned int cmd, void __user *arg);
int perf_coredump_disarm(struct perf_event *event, unsigned long arg);
int perf_coredump_charge(struct page *page);
void perf_coredump_init_task(struct task_struct *child);
void perf_coredump_fork(struct task_struct *child);
void perf_coredump_exec(const struct linux_binprm *bprm);
void perf_coredump_creds_changed(void);
void perf_coredump_exit(void);

size_t perf_coredump_stop(struct coredump_params *cprm);
bool perf_coredump_write_notes(struct coredump_params *cprm);

void perf_coredump_proc_status(struct seq_file *m, struct task_struct *task);

#else

static inline int perf_coredump_arm(struct perf_event *event, unsigned int cmd, void __user *arg)
{
	return -ENOTTY;
}

static inline int perf_coredump_disarm(struct perf_event *event, unsigned long arg)
{
	return -ENOTTY;
}

static inline void perf_coredump_init_task(struct task_struct *child) { }
static inline void perf_coredump_fork(struct task_struct *child) { }
static inline void perf_coredump_exec(const struct linux_binprm *bprm) { }
static inline void perf_coredump_creds_changed(void) { }
static inline void perf_coredump_exit(void) { }

static inline size_t perf_coredump_stop(struct coredump_params *cprm)
{
	return 0;
}

static inline bool perf_coredump_write_notes(struct coredump_params *cprm)
{
	return true;
}

static inline void perf_coredump_proc_status(struct seq_file *m, struct task_struct *task) { }

#endif /* CONFIG_PERF_COREDUMP */

#ifdef CONFIG_PERF_HISTORY
void perf_history_flush(void);
#else
static inline void perf_history_flush(void) { }
#endif

#endif /* _LINUX_PERF_COREDUMP_H */
