/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The notes that carry hardware traces in a core dump.
 * See Documentation/userspace-api/perf_coredump.rst.
 */
#ifndef _UAPI_LINUX_PERF_COREDUMP_H
#define _UAPI_LINUX_PERF_COREDUMP_H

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

#endif /* _UAPI_LINUX_PERF_COREDUMP_H */
