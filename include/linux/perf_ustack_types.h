/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _LINUX_PERF_USTACK_TYPES_H
#define _LINUX_PERF_USTACK_TYPES_H

#include <linux/types.h>

/**
 * struct perf_ustack_requests - who has asked for a dump of a task's user context
 * @cookie:	the kernel entry of that context
 * @ip:		its instruction pointer
 * @sp:		its stack pointer
 * @pid:	the task's id, which exec may change
 * @slots:	the recorders without CAP_PERFMON, and those with it
 *
 * See kernel/events/ustack_request.c.
 */
struct perf_ustack_requests {
	u64		cookie;
	unsigned long	ip;
	unsigned long	sp;
	pid_t		pid;
	u32		slots[2][16];
};

#endif /* _LINUX_PERF_USTACK_TYPES_H */
