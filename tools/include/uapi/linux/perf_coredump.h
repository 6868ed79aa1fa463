/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The notes that carry hardware traces and histories in a core dump.
 * See Documentation/userspace-api/perf_coredump.rst.
 */
#ifndef _UAPI_LINUX_PERF_COREDUMP_H
#define _UAPI_LINUX_PERF_COREDUMP_H

#include <linux/ioctl.h>
#include <linux/types.h>

/*
 * Raised only by a change that an old reader would misread. New fields go at
 * the end of a structure and raise its size instead.
 */
#define PERF_COREDUMP_VERSION		1

enum perf_coredump_format {
	PERF_COREDUMP_FORMAT_INTEL_PT	= 1,	/* struct perf_coredump_intel_pt */
};

/**
 * struct perf_coredump_process - the start of the NT_PERF_PROCESS note
 * @version:	PERF_COREDUMP_VERSION
 * @size:	size of this structure
 * @format:	an enum perf_coredump_format
 * @nr_threads:	number of NT_PERF_THREAD notes that follow
 * @buffer_size: size of each thread's buffer
 * @attr_size:	size of the struct perf_event_attr that follows this structure
 * @info_size:	size of the description of the hardware that follows the attr
 */
struct perf_coredump_process {
	__u32	version;
	__u32	size;
	__u32	format;
	__u32	nr_threads;
	__u64	buffer_size;
	__u32	attr_size;
	__u32	info_size;
};

/**
 * enum perf_coredump_status - whether a thread has a trace, or why not
 * @PERF_COREDUMP_TRACED:	it has
 * @PERF_COREDUMP_NOT_STARTED:	it has not been in user space since it was armed
 * @PERF_COREDUMP_MEMLOCK:	the user had reached RLIMIT_MEMLOCK
 * @PERF_COREDUMP_NO_MEMORY:	the system or the memory cgroup had no room
 * @PERF_COREDUMP_BUSY:		another user had the PMU
 * @PERF_COREDUMP_NOT_DUMPABLE:	the process is not dumpable by its owner
 * @PERF_COREDUMP_FAILED:	something else; see the error
 */
enum perf_coredump_status {
	PERF_COREDUMP_TRACED		= 0,
	PERF_COREDUMP_NOT_STARTED	= 1,
	PERF_COREDUMP_MEMLOCK		= 2,
	PERF_COREDUMP_NO_MEMORY		= 3,
	PERF_COREDUMP_BUSY		= 4,
	PERF_COREDUMP_NOT_DUMPABLE	= 5,
	PERF_COREDUMP_FAILED		= 6,
};

/* Older data was overwritten, so the trace may begin inside a packet. */
#define PERF_COREDUMP_FLAG_WRAPPED	(1U << 0)
/* The hardware did not trace for some time, as Intel PT may not once VMX is on. */
#define PERF_COREDUMP_FLAG_PARTIAL	(1U << 1)

/**
 * struct perf_coredump_thread - the start of an NT_PERF_THREAD note
 * @version:	PERF_COREDUMP_VERSION
 * @size:	size of this structure
 * @tid:	the thread, as in its NT_PRSTATUS note
 * @status:	an enum perf_coredump_status
 * @error:	the errno with which tracing failed to start, or 0
 * @flags:	PERF_COREDUMP_FLAG_*
 * @data_size:	bytes of trace that follow this structure, oldest first
 * @comm:	the thread's name
 */
struct perf_coredump_thread {
	__u32	version;
	__u32	size;
	__u32	tid;
	__u32	status;
	__u32	error;
	__u32	flags;
	__u64	data_size;
	char	comm[16];
};

/**
 * struct perf_coredump_intel_pt - what a decoder of Intel PT needs to know
 * @caps:	EAX, EBX, ECX and EDX of CPUID leaf 0x14, subleaves 0 and 1
 * @family:	processor family
 * @model:	processor model
 * @stepping:	processor stepping
 * @max_nonturbo_ratio: the highest core to bus ratio without turbo
 * @tsc_art_num: numerator of the ratio of the TSC to the crystal clock, or 0
 * @tsc_art_den: its denominator
 * @time_mult:	as in struct perf_event_mmap_page; 0 if the TSC is not perf's clock
 * @time_shift:	as in struct perf_event_mmap_page
 * @time_zero:	as in struct perf_event_mmap_page
 * @tsc:	the TSC at the time of the dump; packets lack its top byte
 */
struct perf_coredump_intel_pt {
	__u32	caps[2][4];
	__u32	family;
	__u32	model;
	__u32	stepping;
	__u32	max_nonturbo_ratio;
	__u32	tsc_art_num;
	__u32	tsc_art_den;
	__u32	time_mult;
	__u32	time_shift;
	__u64	time_zero;
	__u64	tsc;
};

/**
 * struct perf_coredump_config - the argument of PERF_EVENT_IOC_SET_HISTORY
 * @trace_size:	as for PERF_EVENT_IOC_SET_COREDUMP, if the event's PMU can trace
 * @regs_mask:	the user registers in each sample, as in sample_regs_user
 * @history_size: the most bytes of samples that a thread keeps, 16 KiB to 64 MiB
 * @span_ms:	how far back they should reach, up to an hour
 */
struct perf_coredump_config {
	__u64	trace_size;
	__u64	regs_mask;
	__u32	history_size;
	__u32	span_ms;
};

/**
 * struct perf_coredump_mapped - code that samples before some time do not show
 * @time:	when a file was last mapped there for execution, or 0
 * @start:	the first address
 * @end:	the address after the last
 */
struct perf_coredump_mapped {
	__u64	time;
	__u64	start;
	__u64	end;
};

#define PERF_COREDUMP_NR_MAPPED		8

/**
 * struct perf_coredump_history - the start of an NT_PERF_HISTORY note
 * @version:	PERF_COREDUMP_VERSION
 * @size:	size of this structure
 * @tid:	the thread, as in its NT_PRSTATUS note
 * @status:	an enum perf_coredump_status
 * @sample_size: size of struct perf_coredump_sample
 * @flags:	zero
 * @since:	when the history began, in nanoseconds by perf's own clock
 * @now:	when it was read
 * @left:	if the thread is alive and off CPU, when it left; else 0
 * @regs_mask:	the user registers in each sample
 * @data_size:	bytes of samples that follow this structure, newest first
 * @comm:	the thread's name
 * @mapped:	oldest first; the first may span several mappings
 */
struct perf_coredump_history {
	__u32	version;
	__u32	size;
	__u32	tid;
	__u32	status;
	__u32	sample_size;
	__u32	flags;
	__u64	since;
	__u64	now;
	__u64	left;
	__u64	regs_mask;
	__u64	data_size;
	char	comm[16];
	struct perf_coredump_mapped mapped[PERF_COREDUMP_NR_MAPPED];
};

#define PERF_COREDUMP_SAMPLE_TRUNCATED	(1U << 0)	/* the stack is deeper than is kept */
#define PERF_COREDUMP_SAMPLE_SHORT	(1U << 1)	/* it stands for many short waits */
#define PERF_COREDUMP_SAMPLE_TIMED_OUT	(1U << 2)	/* the wait's timeout ended it */
#define PERF_COREDUMP_SAMPLE_UNFINISHED	(1U << 3)	/* the death of the process did */

/**
 * struct perf_coredump_sample - where a thread ran, or waited, or both
 * @size:	size of this structure, the registers and the runs that follow it
 * @abi:	an enum perf_sample_regs_abi
 * @flags:	PERF_COREDUMP_SAMPLE_*
 * @time:	when the time that it stands for ended
 * @running:	nanoseconds on CPU that it stands for
 * @blocked:	nanoseconds in @state
 * @runnable:	nanoseconds waiting for a CPU
 * @stack_addr:	the lowest address of its stack, a multiple of 8
 * @stack_size:	the bytes of stack from there, a multiple of 8
 * @waker_tid:	the thread that ended the wait, if it is of this process, or 0
 * @state:	an enum perf_offcpu_state
 * @waker:	an enum perf_offcpu_waker
 * @reserved:	zero
 *
 * Stack bytes that are in no run are those at the same addresses in the next
 * newer sample.
 */
struct perf_coredump_sample {
	__u32	size;
	__u16	abi;
	__u16	flags;
	__u64	time;
	__u64	running;
	__u64	blocked;
	__u64	runnable;
	__u64	stack_addr;
	__u32	stack_size;
	__u32	waker_tid;
	__u16	state;
	__u16	waker;
	__u32	reserved;
};

/* Contiguous stack, at stack_addr + offset. Its bytes follow. Both are multiples of 8. */
struct perf_coredump_run {
	__u32	offset;
	__u32	size;
};

/**
 * struct perf_coredump_read - the argument of PERF_EVENT_IOC_READ_HISTORY
 * @data:	address of a buffer for what the thread's note would hold
 * @size:	in: its size. Out, also with ENOSPC: the size of the data
 */
struct perf_coredump_read {
	__u64	data;
	__u64	size;
};

#define PERF_EVENT_IOC_SET_HISTORY	_IOW('$', 17, struct perf_coredump_config)
#define PERF_EVENT_IOC_READ_HISTORY	_IOWR('$', 18, struct perf_coredump_read)

#endif /* _UAPI_LINUX_PERF_COREDUMP_H */
