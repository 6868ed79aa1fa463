// SPDX-License-Identifier: GPL-2.0
/* Set up "perf record --off-cpu" with the kernel's own events. bpf_off_cpu.c is the other way. */
#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <linux/perf_offcpu.h>
#include <linux/time64.h>
#include <subcmd/parse-options.h>

#include "perf-sys.h"
#include "offcpu.h"
#include "util/callchain.h"
#include "util/cgroup.h"
#include "util/debug.h"
#include "util/event.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/perf_api_probe.h"
#include "util/off_cpu.h"
#include "util/pmus.h"
#include "util/record.h"
#include "util/ustack/ustack.h"

/* Of both the clock and the waits, so that their samples weigh the same. */
#define DEFAULT_PERIOD	NSEC_PER_MSEC

/* The fields that mean something for a wait. */
#define WAIT_SAMPLE_TYPES								\
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |	\
	 PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |	\
	 PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CGROUP)

#ifdef HAVE_BPF_SKEL
static const bool have_bpf = true;
#else
static const bool have_bpf;
#endif

int offcpu__parse_method(const struct option *opt, const char *str, int unset)
{
	struct offcpu_opts *offcpu = opt->value;

	if (unset) {
		offcpu->method = OFFCPU_NONE;
	} else if (!str) {
		offcpu->method = OFFCPU_BEST;
	} else if (!strcmp(str, "kernel")) {
		offcpu->method = OFFCPU_KERNEL;
	} else if (!strcmp(str, "bpf")) {
		offcpu->method = OFFCPU_BPF;
	} else {
		pr_err("--off-cpu takes 'kernel' or 'bpf', not '%s'.\n", str);
		return -1;
	}
	return 0;
}

/* Return: 0, or the errno with which the kernel refuses the event. */
static int probe(void)
{
	struct perf_event_attr attr = {
		.size		= sizeof(attr),
		.type		= PERF_TYPE_SOFTWARE,
		.config		= PERF_COUNT_SW_OFFCPU_TIME,
		.disabled	= 1,
		.exclude_kernel	= 1,
		.exclude_hv	= 1,
	};
	int fd = sys_perf_event_open(&attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return errno;
	close(fd);
	return 0;
}

/* Settle on none, the kernel or BPF. Return: 0, or -1 if what was asked for cannot be had. */
int offcpu__choose_method(struct offcpu_opts *offcpu)
{
	if (offcpu->wakers && offcpu->method == OFFCPU_BPF) {
		pr_err("--wakers cannot be used with --off-cpu=bpf.\n");
		return -1;
	}
	if (offcpu->wakers)
		offcpu->method = OFFCPU_KERNEL;

	if (offcpu->method == OFFCPU_BPF && !have_bpf) {
		pr_err("--off-cpu=bpf needs a perf that was built with BUILD_BPF_SKEL=1.\n");
		return -1;
	}
	if (offcpu->method == OFFCPU_NONE || offcpu->method == OFFCPU_BPF)
		return 0;

	/* Opening the events will explain any other error. */
	if (probe() != ENOENT) {
		offcpu->method = OFFCPU_KERNEL;
	} else if (offcpu->method == OFFCPU_KERNEL) {
		pr_err("This kernel has no off-CPU event, which %s needs.\n",
		       offcpu->wakers ? "--wakers" : "--off-cpu=kernel");
		return -1;
	} else if (have_bpf) {
		offcpu->method = OFFCPU_BPF;
	} else {
		pr_warning("Ignoring --off-cpu: this kernel has no off-CPU event, and perf was built without BUILD_BPF_SKEL=1.\n");
		offcpu->method = OFFCPU_NONE;
	}
	return 0;
}

static struct evsel *add_event(struct evlist *evlist, u64 config, const char *name,
			       struct cgroup *cgroup)
{
	struct perf_event_attr attr = {
		.size		= sizeof(attr),
		.type		= PERF_TYPE_SOFTWARE,
		.config		= config,
		.sample_period	= DEFAULT_PERIOD,
	};
	struct evsel *evsel;

	/* Not left to evsel__fallback(), which would rename the event. */
	if (!perf_event_paranoid_check(1)) {
		attr.exclude_kernel = 1;
		attr.exclude_hv = 1;
	}

	evsel = evsel__new_idx(&attr, evlist__nr_entries(evlist));
	if (!evsel)
		return NULL;

	evsel->pmu = perf_pmus__find_by_type(PERF_TYPE_SOFTWARE);
	evsel->cgrp = cgroup__get(cgroup);
	evsel->name = strdup(name);
	evlist__add(evlist, evsel);
	return evsel->name ? evsel : NULL;
}

static bool has_waits_of(struct evlist *evlist, struct cgroup *cgroup)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (perf_event_attr__is_wait(&evsel->core.attr) && evsel->cgrp == cgroup)
			return true;
	}
	return false;
}

/* Call this in place of adding the default event. Return: 0 or -ENOMEM. */
int offcpu__add_events(struct offcpu_opts *offcpu, struct evlist *evlist, struct record_opts *opts,
		       struct callchain_param *callchain)
{
	bool by_cgroup = false;
	struct evsel *evsel;

	/* Cycles could not be added to nanoseconds. */
	offcpu->own_clock = !evlist__nr_entries(evlist);
	if (offcpu->own_clock && target__has_cpu(&opts->target)) {
		evsel = add_event(evlist, PERF_COUNT_SW_CPU_CLOCK, "cpu-clock", NULL);
		if (!evsel)
			return -ENOMEM;
		evsel->core.attr.exclude_idle = 1;
	} else if (offcpu->own_clock) {
		if (!add_event(evlist, PERF_COUNT_SW_TASK_CLOCK, "task-clock", NULL))
			return -ENOMEM;
	}

	/* The filter of --uid goes to the events of the last -e. Join those, not replace them. */
	evlist__last(evlist)->cmdline_group_boundary = false;

	evlist__for_each_entry(evlist, evsel)
		by_cgroup |= !!evsel->cgrp;

	/* This also visits the events that it adds, and finds nothing to do for them. */
	evlist__for_each_entry(evlist, evsel) {
		if ((by_cgroup && !evsel->cgrp) || has_waits_of(evlist, evsel->cgrp))
			continue;

		if (!add_event(evlist, PERF_COUNT_SW_OFFCPU_TIME, OFFCPU_EVENT, evsel->cgrp) ||
		    (offcpu->wakers &&
		     !add_event(evlist, PERF_COUNT_SW_WAKER, "waker", evsel->cgrp)))
			return -ENOMEM;
	}

	/* There will be call chains in any case, so have those of call-graph.record-mode. */
	callchain->enabled |= callchain->record_mode == CALLCHAIN_DWARF;

	/* Waits are often at the same stack, which then costs next to nothing. */
	if (callchain->record_mode == CALLCHAIN_DWARF && perf_can_defer_stack())
		callchain->defer_stack = true;

	opts->sample_identifier = true;
	return 0;
}

/* A wait means little without a call chain, and a software event has no branch stack. */
static void need_callchain(struct evsel *evsel, const struct record_opts *opts)
{
	struct callchain_param fp = { .enabled = true, .record_mode = CALLCHAIN_FP };

	if (!evsel__has_callchain(evsel))
		evsel__config_callchain(evsel, opts, &fp);

	evsel__reset_sample_bit(evsel, BRANCH_STACK);
	evsel->core.attr.branch_sample_type = 0;
	if (evsel->core.attr.exclude_kernel)
		evsel->core.attr.exclude_callchain_kernel = 1;
}

/* Call this after evlist__config(), to undo what it takes from options such as -F and -d. */
void offcpu__config_events(const struct offcpu_opts *offcpu, struct evlist *evlist,
			   const struct record_opts *opts, const struct callchain_param *callchain)
{
	u64 period = opts->off_cpu_thresh_set ? opts->off_cpu_thresh_ns ?: 1 : DEFAULT_PERIOD;
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		struct perf_event_attr *attr = &evsel->core.attr;

		/* Wakers are joined to waits in the order of time. */
		evsel__set_sample_bit(evsel, TIME);

		/* Unless ":u" has left the kernel out, its time counts, seen or not. */
		if (perf_event_attr__is_clock(attr) && !attr->exclude_user &&
		    (offcpu->own_clock || !attr->exclude_kernel) && !perf_event_paranoid_check(1)) {
			attr->exclude_kernel = 1;
			attr->exclude_hv = 1;
			attr->fold_kernel = 1;
		}
		if (offcpu->own_clock && perf_event_attr__is_clock(attr))
			need_callchain(evsel, opts);
		if (!perf_event_attr__is_wait(attr) && !perf_event_attr__is_waker(attr))
			continue;

		need_callchain(evsel, opts);
		attr->config1 |= offcpu->wakers ? PERF_OFFCPU_CAUSES : 0;
		attr->freq = 0;
		attr->sample_period = period;
		evsel__set_sample_bit(evsel, PERIOD);
		evsel__set_sample_bit(evsel, RAW);
		attr->sample_type &= WAIT_SAMPLE_TYPES;
		evsel->sample_size = __evsel__sample_size(attr->sample_type);

		/* Where dumps cannot be deferred, these make do with frame pointers. */
		if (callchain->record_mode == CALLCHAIN_DWARF && !attr->defer_stack) {
			evsel__reset_sample_bit(evsel, STACK_USER);
			perf_event_attr__clear_ustack(attr);
			attr->exclude_callchain_user = 0;
		}
	}
}

/* Say why samples are missing, if the kernel throttled events for the time that they took. */
void evlist__warn_throttled(struct evlist *evlist)
{
	u32 times = evlist__stats(evlist)->nr_events[PERF_RECORD_THROTTLE];
	bool charged = false;
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		const struct perf_event_attr *attr = &evsel->core.attr;

		charged |= attr->defer_stack || attr->target_task ||
			   perf_event_attr__is_wait(attr) || perf_event_attr__is_waker(attr);
	}

	if (times && charged)
		pr_warning("Samples are missing: the kernel throttled them %u times. Take fewer, or raise kernel.perf_cpu_time_max_percent.\n",
			   times);
}
