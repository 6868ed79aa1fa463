// SPDX-License-Identifier: GPL-2.0
/*
 * A tool in front of report or script that shows waits. For wall-clock time it
 * ends each chain in the state of the thread, and it goes on from there to the
 * waker. The tool behind it does not see wakers' samples as such.
 */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>
#include <subcmd/parse-options.h>

#include "path.h"
#include "util/data.h"
#include "util/debug.h"
#include "util/env.h"
#include "util/event.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/machine.h"
#include "util/maps.h"
#include "util/sample.h"
#include "util/session.h"
#include "util/symbol.h"
#include "util/thread.h"
#include "util/time-utils.h"
#include "util/tool.h"

/* A thread is idle if it ran for less than one part in this many of its time. */
#define IDLE_RATIO	1000

struct offcpu_view {
	struct delegate_tool		front;
	const struct offcpu_view_opts	*opts;
	struct callchain_frames		frames;
	/* In a pipe, the events are not known until the first sample. */
	bool				checked;
	bool				has_wakers;
	struct evsel			*waits, *clock;
	struct timeline			timeline;
	/* The most time that a sample has stood for, without being of just that time. */
	u64				coarsest;
	/* The command that perf record started. */
	struct timeline_thread		*command;
};

/* The waker's frames are labels, so that the wait does not count as time in those functions. */
static int add_waker(struct callchain_frames *frames, struct machine *machine,
		     const struct offcpu_wait *wait)
{
	const struct offcpu_waker *waker = wait->waker;
	int err;

	if (!waker)
		return callchain_frames__add_label(frames, machine, "[%s]",
						   offcpu_wait__ending(wait));

	err = callchain_frames__add_label(frames, machine, "[woken by %s]", waker->comm);
	for (size_t i = waker->frames.nr; i-- && !err;) {
		struct symbol *sym = waker->frames.at[i].sym;

		err = callchain_frames__add_label(frames, machine, "<- %s",
						  sym ? sym->name : "[unknown]");
	}
	if (waker->frames.cut && !err)
		err = callchain_frames__add_label(frames, machine, "<- %s",
						  callchain_cut__name(waker->frames.cut));
	return err;
}

/* End a chain in the frame that its time counts for. */
static int offcpu_view__add_state(const struct offcpu_view_opts *opts,
				  struct callchain_frames *frames, struct machine *machine,
				  const char *state)
{
	bool named = opts->by_function && frames->nr;
	int err = callchain_frames__add_label(frames, machine, "%s%s[%s]",
					      named ? callchain_frames__function(frames) : "",
					      named ? " " : "", state);

	frames->self = frames->nr;
	return err;
}

/* Note a sample of wall-clock time. Return: 1 if it is kept for later, 0, or -ENOMEM. */
static int account(struct offcpu_view *view, const struct perf_sample *sample,
		   struct machine *machine)
{
	struct timeline_thread *thread = timeline__thread(&view->timeline, machine, sample->pid,
							  sample->tid);
	struct timeline_part part = {
		.start	= sample->time - min(sample->time, sample->period),
		.end	= sample->time,
		.frames	= sample->frames,
	};

	if (!thread)
		return -ENOMEM;
	if (perf_time__ranges_skip_sample(view->opts->ranges, view->opts->nr_ranges, sample->time))
		return 0;

	thread->first = min(thread->first, part.start);
	thread->last = max(thread->last, part.end);
	thread->sampled += sample->period;
	thread->on_cpu += sample->wait ? 0 : sample->period;
	return view->opts->hide_idle ? timeline__keep(&view->timeline, thread, part) ?: 1 : 0;
}

/* Give the tool a sample for the time on CPU, or for all or a part of a wait. */
static int deliver(struct offcpu_view *view, union perf_event *event, struct perf_sample sample,
		   struct machine *machine, struct offcpu_wait *wait)
{
	const struct offcpu_view_opts *opts = view->opts;
	const struct perf_tool *tool = view->front.delegate;
	struct callchain_frames *frames = sample.frames;
	struct ip_callchain no_callchain = {};
	size_t own_frames = frames->nr;
	int err = 0;

	sample.wait = wait;
	sample.callchain = sample.callchain ?: &no_callchain;

	if (opts->wall_clock) {
		if (wait)
			sample.period = wait->raw.blocked + wait->raw.runnable;
		if (opts->for_hists)
			sample.evsel = view->waits;

		if (wait || !opts->by_function)
			err = offcpu_view__add_state(opts, frames, machine,
						     wait ? offcpu_wait__state(wait) : "on CPU");
	}
	if (view->has_wakers && wait && wait->raw.blocked) {
		wait->print_waker = !opts->wall_clock && !opts->for_hists;
		if (!wait->print_waker && !err)
			err = add_waker(frames, machine, wait);
	}

	if (opts->wall_clock && !err)
		err = account(view, &sample, machine);
	err = err ?: tool->sample(tool, event, &sample, machine);
	callchain_frames__truncate(frames, own_frames);
	return min(err, 0);
}

static int deliver_parts(struct offcpu_view *view, union perf_event *event,
			 const struct perf_sample *sample, struct machine *machine)
{
	struct offcpu_wait blocked, runnable = {};

	if (!sample->wait)
		return deliver(view, event, *sample, machine, NULL);

	blocked = *sample->wait;
	if (!view->opts->wall_clock || !blocked.raw.blocked || !blocked.raw.runnable)
		return deliver(view, event, *sample, machine, &blocked);

	runnable.raw.runnable = blocked.raw.runnable;
	runnable.raw.flags = blocked.raw.flags;
	blocked.raw.runnable = 0;
	return deliver(view, event, *sample, machine, &blocked) ?:
	       deliver(view, event, *sample, machine, &runnable);
}

/* Cut the time from @start to @end down to range @i. Return: how much is left. */
static u64 clip(const struct offcpu_view_opts *opts, int i, u64 start, u64 *end)
{
	if (opts->nr_ranges) {
		start = max(start, opts->ranges[i].start);
		*end = min_t(u64, *end, opts->ranges[i].end ?: UINT64_MAX);
	}
	return *end > start ? *end - start : 0;
}

static int deliver_clipped(struct offcpu_view *view, union perf_event *event,
			   const struct perf_sample *sample, struct machine *machine)
{
	const struct offcpu_view_opts *opts = view->opts;
	int err = 0;

	if (opts->critical_path)
		return critical_path__add_sample(&view->timeline, sample, machine);
	if (!sample->wait || !opts->nr_ranges)
		return deliver_parts(view, event, sample, machine);

	for (int i = 0; i < opts->nr_ranges && !err; i++) {
		struct offcpu_wait wait = *sample->wait;
		struct perf_sample part = *sample;
		u64 woken = part.time - min_t(u64, part.time, wait.raw.runnable);

		wait.raw.runnable = clip(opts, i, woken, &part.time);
		wait.raw.blocked = clip(opts, i, woken - min_t(u64, woken, wait.raw.blocked),
					&woken);
		if (!wait.raw.blocked)
			wait.raw.state = PERF_OFFCPU_RUNNABLE;

		part.period = wait.raw.blocked + wait.raw.runnable;
		part.wait = &wait;
		if (part.period)
			err = deliver_parts(view, event, &part, machine);
	}
	return err;
}

static int check_events(struct offcpu_view *view, struct evlist *evlist)
{
	struct evsel *evsel;

	view->checked = true;
	evlist__for_each_entry(evlist, evsel) {
		const struct perf_event_attr *attr = &evsel->core.attr;

		if (perf_event_attr__is_wait(attr) && (attr->sample_type & PERF_SAMPLE_RAW))
			view->waits = view->waits ?: evsel;
		if (perf_event_attr__is_clock(attr))
			view->clock = view->clock ?: evsel;
		view->has_wakers |= perf_event_attr__is_waker(attr) && view->opts->wakers;
	}

	/* A wait that is held for its waker, or until the end, may outlast its thread. */
	symbol_conf.keep_exited_threads |= view->has_wakers || view->opts->wall_clock;

	if (!view->opts->wall_clock)
		return 0;

	if (view->opts->critical_path && !(view->waits && view->has_wakers && view->clock)) {
		pr_err("--critical-path needs a recording made with 'perf record --wakers', of a clock and the waits.\n");
		return -EINVAL;
	}
	if (!view->waits) {
		pr_err("--wall-clock needs a recording made with 'perf record --off-cpu=kernel'.\n");
		return -EINVAL;
	}
	if (!view->clock)
		pr_warning("Time on CPU is left out, as neither cpu-clock nor task-clock was recorded.\n");

	if (view->opts->for_hists || view->opts->critical_path) {
		free(view->waits->name);
		view->waits->name = strdup(view->opts->critical_path ? "critical-path" :
								       "wall-clock");
	}
	return 0;
}

static int view_sample(const struct perf_tool *tool, union perf_event *event,
		       struct perf_sample *sample, struct machine *machine)
{
	struct offcpu_view *view = container_of(tool, struct offcpu_view, front.tool);
	const struct perf_event_attr *attr = &sample->evsel->core.attr;
	int err = view->checked ? 0 : check_events(view, sample->evsel->evlist);

	if (err || perf_event_attr__is_waker(attr))
		return err;

	/* With nothing to add to a chain, leave it to the tool, its filters and its options. */
	if (!view->opts->wall_clock &&
	    !(sample->wait && (view->has_wakers || view->opts->nr_ranges)))
		return view->front.delegate->sample(view->front.delegate, event, sample, machine);

	/* The two clocks would count the same time. A pipe may name one too late. */
	if (!sample->wait && (!view->clock || !perf_event_attr__is_clock(attr) ||
			      attr->config != view->clock->core.attr.config))
		return 0;

	if (sample->wait && !(sample->wait->raw.flags & OFFCPU_ESTIMATED))
		view->coarsest = max(view->coarsest, (u64)attr->sample_period);
	else
		view->coarsest = max(view->coarsest, sample->period);

	if (sample->frames)
		return deliver_clipped(view, event, sample, machine);

	err = callchain_frames__resolve(&view->frames, sample, machine, view->opts->max_stack);
	sample->frames = &view->frames;
	err = err ?: deliver_clipped(view, event, sample, machine);
	sample->frames = NULL;
	callchain_frames__truncate(&view->frames, 0);
	view->frames.cut = CUT_NONE;
	return err;
}

static int view_fork(const struct perf_tool *tool, union perf_event *event,
		     struct perf_sample *sample, struct machine *machine)
{
	struct offcpu_view *view = container_of(tool, struct offcpu_view, front.tool);
	int err = view->front.delegate->fork(view->front.delegate, event, sample, machine);

	/* Threads that were there before are announced by a record too. */
	if (err || !view->opts->wall_clock || (event->header.misc & PERF_RECORD_MISC_FORK_EXEC))
		return err;
	return timeline__fork(&view->timeline, machine, &event->fork);
}

static int view_comm(const struct perf_tool *tool, union perf_event *event,
		     struct perf_sample *sample, struct machine *machine)
{
	struct offcpu_view *view = container_of(tool, struct offcpu_view, front.tool);
	int err = view->front.delegate->comm(view->front.delegate, event, sample, machine);

	if (!view->command && !strcmp(event->comm.comm, "perf-exec"))
		view->command = timeline__thread(&view->timeline, machine, event->comm.pid,
						 event->comm.tid);
	else if (view->command && !view->command->born &&
		 thread__tid(view->command->thread) == (pid_t)event->comm.tid)
		view->command->born = sample->time;
	return err;
}

static int view_exit(const struct perf_tool *tool, union perf_event *event,
		     struct perf_sample *sample, struct machine *machine)
{
	struct offcpu_view *view = container_of(tool, struct offcpu_view, front.tool);
	struct timeline_thread *thread = timeline__thread(&view->timeline, machine, event->fork.pid,
							  event->fork.tid);

	if (!thread)
		return -ENOMEM;

	thread->died = event->fork.time;
	return view->front.delegate->exit(view->front.delegate, event, sample, machine);
}

/* Give the tool a sample that the recording does not have as such. */
static int make_sample(struct offcpu_view *view, struct thread *thread, u64 start, u64 end,
		       const struct callchain_frames *frames)
{
	const struct perf_tool *tool = view->front.delegate;
	struct ip_callchain no_callchain = {};
	struct callchain_frames copy = *frames;
	union perf_event event = {
		.header = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof(event.header) },
	};
	struct perf_sample sample = {
		.evsel		= view->waits,
		.cpumode	= PERF_RECORD_MISC_USER,
		.pid		= thread__pid(thread),
		.tid		= thread__tid(thread),
		.cpu		= -1,
		.time		= end,
		.period		= end - start,
		.ip		= frames->nr ? frames->at[(frames->self ?: frames->nr) - 1].ip : 0,
		.callchain	= &no_callchain,
		.frames		= &copy,
	};

	copy.self = copy.self ?: copy.nr;
	return tool->sample(tool, &event, &sample, maps__machine(thread__maps(thread)));
}

/*
 * A clock's tick that comes late stands for one period all the same, a CPU may
 * have no events, and records get lost. Show what that leaves of a thread's
 * time. But each CPU's clock, and the short waits, may be up to a period behind.
 */
static int add_missing(struct offcpu_view *view, struct timeline_thread *thread, int nr_cpus)
{
	u64 span = 0, end = 0;
	int err;

	for (int i = 0; i < (view->opts->nr_ranges ?: 1); i++) {
		u64 last = thread->died ?: thread->last;
		u64 time = clip(view->opts, i, thread->born ?: thread->first, &last);

		span += time;
		end = time ? last : end;
	}
	if (!view->clock || !thread->sampled ||
	    span <= thread->sampled + (nr_cpus + 2) * view->coarsest)
		return 0;

	err = offcpu_view__add_state(view->opts, &view->frames,
				     maps__machine(thread__maps(thread->thread)), "not sampled") ?:
	      make_sample(view, thread->thread, end - (span - thread->sampled), end, &view->frames);
	callchain_frames__truncate(&view->frames, 0);
	return err;
}

static int end_wall_clock(struct offcpu_view *view, struct perf_session *session)
{
	struct timeline_thread *thread;
	unsigned int nr_idle = 0;
	int err = 0;

	list_for_each_entry(thread, &view->timeline.threads, node) {
		if (view->opts->hide_idle && thread->on_cpu < thread->sampled / IDLE_RATIO) {
			nr_idle++;
			continue;
		}
		for (size_t i = 0; i < thread->nr_parts && !err; i++)
			err = make_sample(view, thread->thread, thread->parts[i].start,
					  thread->parts[i].end, thread->parts[i].frames);
		err = err ?: add_missing(view, thread, perf_session__env(session)->nr_cpus_online);
	}
	if (nr_idle)
		pr_info("Left out %u idle threads.\n", nr_idle);
	return err;
}

/* Without a command, the main thread will do if there is only one process. */
static struct timeline_thread *find_root(struct offcpu_view *view)
{
	struct timeline_thread *thread, *root = NULL;
	pid_t tid = view->opts->tid;
	int nr_found = 0;

	/* With -p, the command only says for how long. */
	if (!tid && view->command && view->command->nr_parts)
		return view->command;

	list_for_each_entry(thread, &view->timeline.threads, node) {
		if (thread__tid(thread->thread) == (tid ?: thread__pid(thread->thread)) &&
		    (tid || (!thread->creator && thread->nr_parts))) {
			root = root ?: thread;
			nr_found++;
		}
	}
	if (tid && !root)
		pr_err("The recording has no thread %d.\n", tid);
	else if (!tid && nr_found != 1)
		pr_err("The recording is not of one command. Name a thread, as in --critical-path=TID.\n");
	return tid || nr_found == 1 ? root : NULL;
}

static int deliver_step(struct offcpu_view *view, const struct path_step *step)
{
	struct thread *thread = step->thread->thread;
	struct callchain_frames *frames = &view->frames;
	const struct timeline_part *part = &step->part;
	struct offcpu_view_opts opts = {
		.by_function = view->opts->by_function && part->frames->nr,
	};
	int err = path_step__frames(step, frames);

	if (part->what && !err)
		err = offcpu_view__add_state(&opts, frames, maps__machine(thread__maps(thread)),
					     part->what);
	err = err ?: make_sample(view, thread, part->start, part->end, frames);
	callchain_frames__truncate(frames, 0);
	frames->cut = CUT_NONE;
	return err;
}

static int end_critical_path(struct offcpu_view *view)
{
	const struct offcpu_view_opts *opts = view->opts;
	struct timeline_thread *root = find_root(view);
	struct critical_path path;
	int err;

	if (!root)
		return -EINVAL;

	err = critical_path__init(&path, &view->timeline, view->coarsest);
	for (int i = opts->nr_ranges ?: 1; i-- && !err; ) {
		u64 end = root->died ?: root->last;
		u64 length = clip(opts, i, root->born ?: root->first, &end);

		err = critical_path__walk(&path, root, end - length, end);
	}
	if (!err && !path.nr_steps) {
		pr_err("Thread %d has no samples%s.\n", thread__tid(root->thread),
		       opts->nr_ranges ? " in that time" : "");
		err = -ENODATA;
	}
	if (!err && opts->summary)
		err = critical_path__fprintf(&path, opts->summary);

	for (size_t i = path.nr_steps; i-- && !err; )
		err = deliver_step(view, &path.steps[i]);
	critical_path__exit(&path);
	return err;
}

int offcpu_view__parse_path(const struct option *opt, const char *str, int unset)
{
	struct offcpu_view_opts *opts = opt->value;
	char *end = NULL;
	long tid = str ? strtol(str, &end, 10) : 0;

	if (str && (*end || tid <= 0 || tid > INT_MAX)) {
		pr_err("--critical-path takes a thread's id, not '%s'.\n", str);
		return -1;
	}
	opts->critical_path = !unset;
	opts->wall_clock |= !unset;
	opts->tid = tid;
	return 0;
}

/* @arg is the first argument that is no option. Return: 0, or -EINVAL if it looks like a thread. */
int offcpu_view__check_path(const struct offcpu_view_opts *opts, const char *arg)
{
	const char *tid = arg && !arg[strspn(arg, "0123456789")] ? arg : symbol_conf.tid_list_str;

	if (!opts->critical_path || opts->tid || !tid)
		return 0;

	pr_err("For the path of that thread, write --critical-path=%s.\n", tid);
	return -EINVAL;
}

/* As perf_session__process_events(), with the view in front of @tool, the session's own. */
int offcpu_view__process_events(struct perf_session *session, struct perf_tool *tool,
				const struct offcpu_view_opts *opts)
{
	struct offcpu_view view = { .opts = opts };
	int err;

	if (opts->hide_idle && !opts->wall_clock) {
		pr_err("--hide-idle needs --wall-clock.\n");
		return -EINVAL;
	}

	if (!perf_data__is_pipe(session->data)) {
		err = check_events(&view, session->evlist);
		if (err || !view.waits)
			return err ?: perf_session__process_events(session);
	}

	delegate_tool__init(&view.front, tool);
	view.front.tool.sample = view_sample;
	view.front.tool.fork = view_fork;
	if (opts->wall_clock) {
		view.front.tool.comm = view_comm;
		view.front.tool.exit = view_exit;
	}
	view.front.tool.waits = opts;
	timeline__init(&view.timeline);

	/* The session knows these handlers by their addresses. They do not use their tool. */
	if (tool->lost == perf_event__process_lost)
		view.front.tool.lost = tool->lost;
	if (tool->lost_samples == perf_event__process_lost_samples)
		view.front.tool.lost_samples = tool->lost_samples;
	if (tool->aux == perf_event__process_aux)
		view.front.tool.aux = tool->aux;
	view.front.tool.compressed = tool->compressed;

	session->tool = &view.front.tool;
	err = perf_session__process_events(session);
	if (!err && opts->wall_clock && view.waits)
		err = opts->critical_path ? end_critical_path(&view) :
					    end_wall_clock(&view, session);
	session->tool = tool;
	timeline__exit(&view.timeline);
	callchain_frames__exit(&view.frames);
	return err;
}
