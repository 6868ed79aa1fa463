/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _LINUX_PERF_COREDUMP_TYPES_H
#define _LINUX_PERF_COREDUMP_TYPES_H

#include <linux/types.h>

struct perf_buffer;
struct perf_coredump_template;
struct perf_event;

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
};

#endif /* _LINUX_PERF_COREDUMP_TYPES_H */
