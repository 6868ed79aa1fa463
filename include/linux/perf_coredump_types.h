/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _LINUX_PERF_COREDUMP_TYPES_H
#define _LINUX_PERF_COREDUMP_TYPES_H

#include <linux/types.h>

struct perf_buffer;
struct perf_coredump_template;
struct perf_event;
struct perf_history;

/**
 * struct perf_coredump_task - a thread's part in tracing for core dumps
 * @template:	how to trace the thread, or NULL if it is not armed
 * @event:	the kernel's event that traces it, if any
 * @rb:		the buffer, once a core dump has ended @event
 * @work:	creates @event, or disarms the thread, on the way to user space
 * @status:	an enum perf_coredump_status, which says why there is no @event
 * @error:	the errno behind @status
 * @queued:	@work has been added, and has not begun
 * @dumping:	the thread has begun to write the notes of a core
 * @sample_queued: @sample_work has been added, and has not begun
 * @sample_work: adds a sample to @history, on the way to user space
 * @history_status: an enum perf_coredump_status, which says why there is no @history
 * @dump_share:	the most that each thread's note may hold, in the core that this one writes
 * @dump_time:	when the thread began to write the notes of a core
 * @history:	its recent samples and waits, if it keeps any
 *
 * Part of task_struct, so that clone() has nothing to allocate.
 */
struct perf_coredump_task {
	struct perf_coredump_template	*template;
	struct perf_event		*event;
	struct perf_buffer		*rb;
	struct callback_head		work;
	u16				status;
	u16				error;
	bool				queued;
	bool				dumping;
#ifdef CONFIG_PERF_HISTORY
	bool				sample_queued;
	struct callback_head		sample_work;
#endif
	u16				history_status;
	u32				dump_share;
	u64				dump_time;
	struct perf_history __rcu	*history;
};

#endif /* _LINUX_PERF_COREDUMP_TYPES_H */
