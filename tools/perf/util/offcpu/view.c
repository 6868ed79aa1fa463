// SPDX-License-Identifier: GPL-2.0
/*
 * A tool in front of report or script that shows waits. For wall-clock time it
 * ends each chain in the state of the thread, and it goes on from there to the
 * waker. The tool behind it does not see wakers' samples as such.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>

#include "internal.h"
#include "util/data.h"
#include "util/debug.h"
#include "util/event.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/sample.h"
#include "util/session.h"
#include "util/symbol.h"
#include "util/tool.h"

struct offcpu_view {
	struct delegate_tool		front;
	const struct offcpu_view_opts	*opts;
	struct callchain_frames		frames;
	/* In a pipe, the events are not known until the first sample. */
	bool				checked;
	bool				has_wakers;
	struct evsel			*waits, *clock;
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

		err = callchain_frames__add_label(frames, machine, "[%s]",
						  wait ? offcpu_wait__state(wait) : "on CPU");
		frames->self = frames->nr;
	}
	if (view->has_wakers && wait && wait->raw.blocked) {
		wait->print_waker = !opts->wall_clock && !opts->for_hists;
		if (!wait->print_waker && !err)
			err = add_waker(frames, machine, wait);
	}

	err = err ?: tool->sample(tool, event, &sample, machine);
	callchain_frames__truncate(frames, own_frames);
	return err;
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

	/* A wait that is held for its waker may outlast its thread. */
	symbol_conf.keep_exited_threads |= view->has_wakers;

	if (!view->opts->wall_clock)
		return 0;

	if (!view->waits) {
		pr_err("--wall-clock needs a recording made with 'perf record --off-cpu=kernel'.\n");
		return -EINVAL;
	}
	if (!view->clock)
		pr_warning("Time on CPU is left out, as neither cpu-clock nor task-clock was recorded.\n");

	if (view->opts->for_hists) {
		free(view->waits->name);
		view->waits->name = strdup("wall-clock");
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
	if (!view->opts->wall_clock && !(sample->wait && view->has_wakers))
		return view->front.delegate->sample(view->front.delegate, event, sample, machine);

	/* The two clocks would count the same time. A pipe may name one too late. */
	if (!sample->wait && (!view->clock || !perf_event_attr__is_clock(attr) ||
			      attr->config != view->clock->core.attr.config))
		return 0;

	if (sample->frames)
		return deliver_parts(view, event, sample, machine);

	err = callchain_frames__resolve(&view->frames, sample, machine, view->opts->max_stack);
	sample->frames = &view->frames;
	err = err ?: deliver_parts(view, event, sample, machine);
	sample->frames = NULL;
	callchain_frames__truncate(&view->frames, 0);
	view->frames.cut = CUT_NONE;
	return err;
}

/* As perf_session__process_events(), with the view in front of @tool, the session's own. */
int offcpu_view__process_events(struct perf_session *session, struct perf_tool *tool,
				const struct offcpu_view_opts *opts)
{
	struct offcpu_view view = { .opts = opts };
	int err;

	if (!perf_data__is_pipe(session->data)) {
		err = check_events(&view, session->evlist);
		if (err || !view.waits)
			return err ?: perf_session__process_events(session);
	}

	delegate_tool__init(&view.front, tool);
	view.front.tool.sample = view_sample;
	view.front.tool.waits = opts;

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
	session->tool = tool;
	callchain_frames__exit(&view.frames);
	return err;
}
