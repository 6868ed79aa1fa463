// SPDX-License-Identifier: GPL-2.0
/* Write the histories of a core as "perf record --wakers --convert-callchain" would have. */
#include "samples.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <internal/evlist.h>
#include <linux/kernel.h>
#include <linux/perf_offcpu.h>

#include "util/event.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/off_cpu.h"
#include "util/offcpu/offcpu.h"
#include "util/sample.h"
#include "util/synthetic-events.h"

enum { CLOCK, WAITS, WAKERS, NR_EVENTS };

struct writer {
	struct evlist		*evlist;
	struct evsel		*events[NR_EVENTS];
	union perf_event	*event;
	core_put_t		put;
	void			*arg;
	u64			nr_wakes;
};

/* Return: the events, whose ids count up from @first_id, or NULL. */
struct evlist *core_samples__new_evlist(u64 sample_type, u64 first_id)
{
	static const struct {
		u64		config;
		const char	*name;
	} events[NR_EVENTS] = {
		[CLOCK]		= { PERF_COUNT_SW_TASK_CLOCK, "task-clock" },
		[WAITS]		= { PERF_COUNT_SW_OFFCPU_TIME, OFFCPU_EVENT },
		[WAKERS]	= { PERF_COUNT_SW_WAKER, "waker" },
	};
	struct evlist *evlist = evlist__new();

	for (int i = 0; evlist && i < NR_EVENTS; i++) {
		struct perf_event_attr attr = {
			.type		= PERF_TYPE_SOFTWARE,
			.size		= sizeof(attr),
			.config		= events[i].config,
			.sample_period	= 1,
			.sample_type	= sample_type | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
					  (i == CLOCK ? 0 : PERF_SAMPLE_RAW),
			.sample_id_all	= 1,
			.exclude_kernel	= 1,
			.exclude_hv	= 1,
		};
		struct evsel *evsel = evsel__new_idx(&attr, i);

		if (evsel) {
			evlist__add(evlist, evsel);
			evsel->name = strdup(events[i].name);
		}
		if (!evsel || !evsel->name || perf_evsel__alloc_id(&evsel->core, 1, 1)) {
			evlist__put(evlist);
			return NULL;
		}
		perf_evlist__id_add(evlist__core(evlist), &evsel->core, 0, 0, first_id + i);
	}
	return evlist;
}

static void put_sample(struct writer *writer, int kind, struct perf_sample sample, u64 time,
		       u64 period, const void *raw, size_t raw_size)
{
	const struct perf_evsel *evsel = &writer->events[kind]->core;
	char padded[sizeof(struct perf_offcpu_wait) + sizeof(u32)] = {};
	struct evlist *evlist = writer->evlist;

	sample.id = evsel->id[0];
	sample.time = time;
	sample.period = period;
	sample.raw_data = raw ? memcpy(padded, raw, raw_size) : NULL;
	sample.raw_size = raw_size + sizeof(u32);

	writer->event->header = (struct perf_event_header){
		PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
		perf_event__sample_event_size(&sample, evsel->attr.sample_type, 0, 0),
	};
	perf_event__synthesize_sample(writer->event, evsel->attr.sample_type, 0, 0, &sample);
	writer->put(writer->arg, writer->event, writer->event->header.size);

	if (!evlist__first_sample_time(evlist) || time - period < evlist__first_sample_time(evlist))
		evlist__set_first_sample_time(evlist, time - period);
	if (time > evlist__last_sample_time(evlist))
		evlist__set_last_sample_time(evlist, time);
}

static int put_samples(void *arg, const struct perf_coredump_sample *head,
		       struct perf_sample *sample)
{
	struct perf_offcpu_wait wait = {
		.blocked = head->blocked, .runnable = head->runnable,
		.state = head->state, .waker = head->waker,
	};
	u64 waited = wait.blocked + wait.runnable;
	struct ip_callchain no_chain = {};
	struct writer *writer = arg;

	if (head->running)
		put_sample(writer, CLOCK, *sample, head->time - waited, head->running, NULL, 0);
	if (!waited)
		return 0;

	wait.flags |= head->flags & PERF_COREDUMP_SAMPLE_SHORT ? OFFCPU_ESTIMATED : 0;
	wait.flags |= head->flags & PERF_COREDUMP_SAMPLE_TIMED_OUT ? PERF_OFFCPU_TIMED_OUT : 0;
	if (head->flags & PERF_COREDUMP_SAMPLE_UNFINISHED) {
		wait.flags |= PERF_OFFCPU_UNFINISHED;
		wait.waker = PERF_OFFCPU_WAKER_NONE;
	} else if (head->waker_tid) {
		/* A history says who the waker was, but not where. */
		struct perf_sample waker = {
			.pid = sample->pid, .tid = head->waker_tid, .callchain = &no_chain,
		};

		wait.wake_id = ++writer->nr_wakes;
		put_sample(writer, WAKERS, waker, head->time - wait.runnable, 1, &wait.wake_id,
			   sizeof(wait.wake_id));
	}
	put_sample(writer, WAITS, *sample, head->time, waited, &wait, sizeof(wait));
	return 0;
}

/* Hand the samples of all threads to @put, in no order. Return: 0 or -ENOMEM. */
int core_samples__write(const struct core_file *core, const struct core_code *code,
			struct evlist *evlist, core_put_t put, void *arg)
{
	struct writer writer = {
		.evlist = evlist, .event = malloc(PERF_SAMPLE_MAX_SIZE), .put = put, .arg = arg,
	};
	struct core_unwinder unwinder;
	struct evsel *evsel;
	int err = core_unwinder__init(&unwinder, core, code) ?: writer.event ? 0 : -ENOMEM;

	evlist__for_each_entry(evlist, evsel)
		writer.events[evsel->core.idx] = evsel;
	for (size_t i = 0; i < core->nr_threads && !err; i++)
		err = core_unwinder__for_each(&unwinder, &core->threads[i], put_samples, &writer);

	core_unwinder__exit(&unwinder);
	free(writer.event);
	return err;
}
