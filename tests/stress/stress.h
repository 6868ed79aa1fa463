/* SPDX-License-Identifier: GPL-2.0 */
#ifndef STRESS_H
#define STRESS_H

#include <stdbool.h>
#include <stdint.h>
#include <linux/perf_coredump.h>
#include <linux/perf_offcpu.h>

/* What has been seen to happen, and to be right. The first few are also kinds of event. */
enum tally {
	CLOCK,
	CYCLES,
	PAGE_FAULT,
	SWITCH,
	WATCHPOINT,
	WAIT,
	WAKER,
	TARGET,
	NR_KINDS,
	IN_SAMPLE = NR_KINDS,
	STAND_ALONE,
	DELTA,
	UNFINISHED,
	TRACE,
	HISTORY,
	LOST,
	KILLED,
	HOTPLUG,
	FAULT,
	NR_TALLIES,
};

#define NR_TRACEPOINTS	4

struct machine {
	int	nr_cpus;
	int	pt_type;
	struct tracepoint {
		int	id;
		int	pid_offset;
	} tracepoints[NR_TRACEPOINTS];
};

struct perf_event_attr;
struct mirror;
union record;

/* main.c */
extern struct machine machine;
void count(enum tally tally);

/* recorder.c */
void record_victim(int milliseconds);

/* check.c; NR_KINDS is for a ring that any event may write to. */
void check_record(const struct perf_event_attr *attr, enum tally kind, struct mirror *mirror,
		  union record *record);
void check_history(const struct perf_coredump_history *head, size_t size);
void check_unfinished(const struct perf_offcpu_read *request);

/* cores.c */
bool check_cores(void);

#endif
