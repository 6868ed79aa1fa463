/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_OFFCPU_H
#define __PERF_OFFCPU_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>
#include <linux/perf_event.h>

#include "util/synthetic-events.h"

struct callchain_param;
struct evlist;
struct evsel;
struct option;
struct perf_session;
struct perf_time_interval;
struct record_opts;
struct sample_stage;
struct thread;

/* In the flags of a wait that perf has written: its times stand for many short ones. */
#define OFFCPU_ESTIMATED	0x80000000

enum offcpu_method {
	OFFCPU_NONE,
	OFFCPU_BEST,
	OFFCPU_KERNEL,
	OFFCPU_BPF,
};

struct offcpu_opts {
	enum offcpu_method	method;
	bool			wakers;
	/* Whether the events were left to offcpu__add_events(). */
	bool			own_clock;
};

struct offcpu_view_opts {
	/* Give the time on and off CPU alike, with the state at the end of each chain. */
	bool	wall_clock;
	/* Of that, leave out the threads that hardly ran. */
	bool	hide_idle;
	/* Give only the time that held up this thread, or if 0, the recorded command. */
	bool	critical_path;
	pid_t	tid;
	/* Where to sum that up, or NULL. */
	FILE	*summary;
	bool	wakers;
	/* For histograms: chains go on to the waker, and wall-clock time is one event. */
	bool	for_hists;
	/* Wall-clock time counts for a function, and not for the state. */
	bool	by_function;
	int	max_stack;
	/* Of --time. A wait counts for as much of it as is within them. */
	struct perf_time_interval *ranges;
	int	nr_ranges;
};

static inline bool perf_event_attr__is_wait(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_OFFCPU_TIME;
}

static inline bool perf_event_attr__is_waker(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_WAKER;
}

static inline bool perf_event_attr__is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE &&
	       (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
		attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* config.c */
int offcpu__parse_method(const struct option *opt, const char *str, int unset);
int offcpu__choose_method(struct offcpu_opts *offcpu);
int offcpu__add_events(struct offcpu_opts *offcpu, struct evlist *evlist, struct record_opts *opts,
		       struct callchain_param *callchain);
void offcpu__config_events(const struct offcpu_opts *offcpu, struct evlist *evlist,
			   const struct record_opts *opts, const struct callchain_param *callchain);
void evlist__warn_throttled(struct evlist *evlist);

/* target-task.c */
void evlist__config_target_task(struct evlist *evlist, const struct callchain_param *callchain);
const char *evsel__target_task_error(struct evsel *evsel);

/* sweep.c */
int evlist__start_offcpu_sweeps(struct evlist *evlist, uid_t uid);
void evlist__write_offcpu_sweeps(struct evlist *evlist, const struct perf_tool *tool,
				 perf_event__handler_t process);
int evlist__end_offcpu_sweeps(struct evlist *evlist);
void evlist__sweep_offcpu(struct evlist *evlist, const char *leader, bool disabled);

/* join.c */
struct sample_stage *offcpu_join__new(const struct offcpu_view_opts *opts,
				      struct sample_stage **lookout);

/* view.c */
int offcpu_view__parse_path(const struct option *opt, const char *str, int unset);
int offcpu_view__check_path(const struct offcpu_view_opts *opts, const char *arg);
int offcpu_view__process_events(struct perf_session *session, struct perf_tool *tool,
				const struct offcpu_view_opts *opts);

/* wait.c */
const char *offcpu_state__name(unsigned int state);
void sample__fprintf_wait(const struct perf_sample *sample, FILE *fp);
void sample__fprintf_waker(struct perf_sample *sample, struct thread *thread,
			   unsigned int print_opts, FILE *fp);

#endif /* __PERF_OFFCPU_H */
