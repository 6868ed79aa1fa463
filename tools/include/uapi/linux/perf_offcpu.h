/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * Time off CPU: PERF_COUNT_SW_OFFCPU_TIME and PERF_COUNT_SW_WAKER.
 * See Documentation/userspace-api/perf_offcpu.rst.
 */
#ifndef _UAPI_LINUX_PERF_OFFCPU_H
#define _UAPI_LINUX_PERF_OFFCPU_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* Why a task left the CPU. */
enum perf_offcpu_state {
	PERF_OFFCPU_RUNNABLE		= 0,	/* it did not block */
	PERF_OFFCPU_SLEEPING		= 1,	/* blocked, and not counted as load */
	PERF_OFFCPU_UNINTERRUPTIBLE	= 2,	/* blocked in state D */
	PERF_OFFCPU_IOWAIT		= 3,	/* blocked, and counted as iowait */
	PERF_OFFCPU_STOPPED		= 4,	/* by a signal, a tracer or a freezer */
};

/* What woke it. */
enum perf_offcpu_waker {
	PERF_OFFCPU_WAKER_NONE		= 0,
	PERF_OFFCPU_WAKER_TASK		= 1,
	PERF_OFFCPU_WAKER_INTERRUPT	= 2,	/* hard, or a softirq that is no task's own */
	PERF_OFFCPU_WAKER_KTHREAD	= 3,
	PERF_OFFCPU_WAKER_EXITING	= 4,	/* a task on its way out */
};

/*
 * In attr.config1 of both events: also tell of timeouts and of exits. A task
 * then takes a PERF_COUNT_SW_WAKER sample as it begins to exit, and all the
 * waits that it ends from there on have the wake id of that sample. And it
 * samples only the wakeups of tasks that have events, so others pay nothing.
 */
#define PERF_OFFCPU_CAUSES		0x01

/* Only PERF_EVENT_IOC_OFFCPU_READ sets these. */
#define PERF_OFFCPU_UNFINISHED		0x01	/* the task was still waiting */
#define PERF_OFFCPU_NO_STACK		0x02	/* its address space was locked */
/* With PERF_OFFCPU_CAUSES: the timeout of the wait ended it. */
#define PERF_OFFCPU_TIMED_OUT		0x04

/**
 * struct perf_offcpu_wait - PERF_SAMPLE_RAW of PERF_COUNT_SW_OFFCPU_TIME
 * @blocked:	nanoseconds in @state
 * @runnable:	nanoseconds waiting for a CPU after that
 * @wake_id:	what PERF_SAMPLE_RAW starts with in the waker's
 *		PERF_COUNT_SW_WAKER sample, or 0 if no task was the waker
 * @state:	an enum perf_offcpu_state; PERF_OFFCPU_RUNNABLE if @blocked is 0
 * @waker:	an enum perf_offcpu_waker; PERF_OFFCPU_WAKER_NONE if @blocked is 0
 * @flags:	see above
 *
 * The two times are those that the sample stands for. Its period is their sum.
 */
struct perf_offcpu_wait {
	__u64	blocked;
	__u64	runnable;
	__u64	wake_id;
	__u16	state;
	__u16	waker;
	__u32	flags;
};

/* List the tasks of all CPUs, and not only those of the event's. */
#define PERF_OFFCPU_LIST_ANY_CPU	0x02

/**
 * struct perf_offcpu_list - the argument of PERF_EVENT_IOC_OFFCPU_LIST
 * @tids:	address of an array of __u32
 * @nr:		in: its length. Out, also with ENOSPC: the number of tasks
 * @flags:	zero or PERF_OFFCPU_LIST_ANY_CPU
 */
struct perf_offcpu_list {
	__u64	tids;
	__u32	nr;
	__u32	flags;
};

/* perf_offcpu_segment::flags */
#define PERF_OFFCPU_STACK_TRUNCATED	0x01	/* a size limit cut this stack here */
#define PERF_OFFCPU_STACK_FOREIGN	0x02	/* from a stack whose top is not known */

/*
 * Contiguous user stack. Its bytes follow, and then zeroes up to a multiple of
 * 8. Segments do not overlap. One of size 0 only carries its flags.
 */
struct perf_offcpu_segment {
	__u64	addr;
	__u32	size;
	__u32	flags;
};

/**
 * struct perf_offcpu_read - the argument of PERF_EVENT_IOC_OFFCPU_READ
 * @tid:	in: the task
 * @flags:	in: must be zero
 * @regs_mask:	in: the user registers to read, as in sample_regs_user, or 0
 * @stack_size:	in: the most to read of each user stack, or 0
 * @foreign_size: in: the most to read of one whose top is not known
 * @data:	in: address of the buffer
 * @size:	in: its size. Out, also with ENOSPC: the size of the data
 * @wait:	out: the exact times of the wait while the event was enabled
 * @time:	out: the event's clock when the task was read
 * @cgroup:	out: as PERF_SAMPLE_CGROUP, if the event has that
 * @cookie:	out: that of earlier samples whose deferred stack or call chain
 *		the task has yet to write, or 0
 * @pid:	out: the task's process
 * @cpu:	out: the CPU that it was last on, or is queued on
 * @abi:	out: an enum perf_sample_regs_abi; without user context, NONE
 * @nr_ips:	out: the length of the call chain
 *
 * A wait that ends after the event is disabled has no sample. To miss none,
 * read the tasks before disabling it too, and drop each result for which the
 * ring turns out to have a sample of that task that is later than @time.
 *
 * The data is::
 *
 *	u64				ips[nr_ips];
 *	{ u64				regs[weight(regs_mask)];
 *	  { struct perf_offcpu_segment	segment;
 *	    char			bytes[]; } to the end
 *	} && abi != PERF_SAMPLE_REGS_ABI_NONE
 */
struct perf_offcpu_read {
	__u32			tid;
	__u32			flags;
	__u64			regs_mask;
	__u32			stack_size;
	__u32			foreign_size;
	__u64			data;
	__u64			size;
	struct perf_offcpu_wait	wait;
	__u64			time;
	__u64			cgroup;
	__u64			cookie;
	__u32			pid;
	__u32			cpu;
	__u32			abi;
	__u32			nr_ips;
};

#define PERF_EVENT_IOC_OFFCPU_LIST	_IOWR('$', 15, struct perf_offcpu_list)
#define PERF_EVENT_IOC_OFFCPU_READ	_IOWR('$', 16, struct perf_offcpu_read)

#endif /* _UAPI_LINUX_PERF_OFFCPU_H */
