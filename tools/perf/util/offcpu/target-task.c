// SPDX-License-Identifier: GPL-2.0
/* The event term target-task: sample the task that a tracepoint is about. */
#include <string.h>
#include <linux/kernel.h>
#include <perf/cpumap.h>

#include "offcpu.h"
#include "util/callchain.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/perf_api_probe.h"
#include "util/ustack/ustack.h"

#define TARGET_SAMPLE_TYPES								\
	(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN |	\
	 PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_STREAM_ID |	\
	 PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |		\
	 PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_CGROUP)

/* Only the target itself can read its user stack, so have it do that when it next runs. */
void evlist__config_target_task(struct evlist *evlist, const struct callchain_param *callchain)
{
	struct callchain_param deferred = { .defer_stack = true };
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		struct perf_event_attr *attr = &evsel->core.attr;

		if (!attr->target_task)
			continue;

		/* The term call-graph=dwarf asks for these. A tracepoint has neither. */
		evsel__reset_sample_bit(evsel, ADDR);
		evsel__reset_sample_bit(evsel, DATA_SRC);

		if (attr->sample_type & PERF_SAMPLE_STACK_USER) {
			/* Only the user asks for less than a sample can hold, perhaps by a term. */
			if (attr->sample_stack_user < USTACK_SAMPLE_MAX)
				deferred.dump_size = attr->sample_stack_user;
			else
				deferred.dump_size = callchain ? callchain->dump_size : 0;

			if (!attr->defer_stack && perf_can_defer_stack())
				evsel__config_ustack(evsel, &deferred);
		} else if (evsel__has_callchain(evsel) && !attr->exclude_callchain_user) {
			attr->defer_callchain = 1;
			evlist__get_tracking_event(evlist)->core.attr.defer_output = 1;
		}
	}
}

static bool has_target(struct evsel *evsel)
{
	static const char * const names[] = {
		"waking", "wakeup", "wakeup_new",
		"stat_wait", "stat_sleep", "stat_iowait", "stat_blocked",
	};
	const char *name = evsel__name(evsel), *prefix = "sched:sched_";

	if (evsel->core.attr.type != PERF_TYPE_TRACEPOINT || strncmp(name, prefix, strlen(prefix)))
		return false;

	name += strlen(prefix);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (strcspn(name, ":/") == strlen(names[i]) &&
		    !strncmp(name, names[i], strlen(names[i])))
			return true;
	}
	return false;
}

/* Say why the kernel has refused an event with the term. */
const char *evsel__target_task_error(struct evsel *evsel)
{
	const struct perf_event_attr *attr = &evsel->core.attr;

	if (attr->exclude_kernel)
		return "target-task needs the right to profile the kernel, and no :u or --all-user.";
	if (!has_target(evsel))
		return "target-task is for sched:sched_{waking,wakeup,wakeup_new} and sched:sched_stat_{wait,sleep,iowait,blocked}.";
	if (perf_cpu_map__has_any_cpu(evsel->core.cpus))
		return "target-task needs a ring for each CPU, so it cannot be used with --per-thread.";
	if (evsel->cgrp)
		return "target-task cannot be used with a cgroup.";
	if (attr->freq)
		return "target-task cannot be used with a frequency.";
	if (evsel__leader(evsel)->core.attr.type != PERF_TYPE_TRACEPOINT)
		return "The leader of a group with target-task must be a tracepoint.";
	if (attr->sample_type & ~TARGET_SAMPLE_TYPES)
		return "target-task cannot be used with sample fields that describe the running task, such as --intr-regs or :S.";
	return "This kernel does not support target-task.";
}
