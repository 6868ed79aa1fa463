// SPDX-License-Identifier: GPL-2.0
/* Read the sample of a wait, and put it into words. */
#include <byteswap.h>
#include <inttypes.h>
#include <string.h>
#include <linux/kernel.h>

#include "internal.h"
#include "util/callchain.h"
#include "util/evsel.h"
#include "util/evsel_fprintf.h"
#include "util/sample.h"
#include "util/symbol_conf.h"

/* Return: whether @sample is of a wait. */
bool offcpu_wait__parse(struct offcpu_wait *wait, const struct perf_sample *sample)
{
	struct perf_offcpu_wait *raw = &wait->raw;

	if (!perf_event_attr__is_wait(&sample->evsel->core.attr) || sample->raw_size < sizeof(*raw))
		return false;

	*wait = (struct offcpu_wait){};
	memcpy(raw, sample->raw_data, sizeof(*raw));
	/* The wake id is only ever compared. */
	if (sample->evsel->needs_swap) {
		raw->blocked = bswap_64(raw->blocked);
		raw->runnable = bswap_64(raw->runnable);
		raw->state = bswap_16(raw->state);
		raw->waker = bswap_16(raw->waker);
		raw->flags = bswap_32(raw->flags);
	}
	return true;
}

const char *offcpu_state__name(unsigned int state)
{
	static const char * const names[] = {
		[PERF_OFFCPU_RUNNABLE]		= "runnable",
		[PERF_OFFCPU_SLEEPING]		= "sleeping",
		[PERF_OFFCPU_UNINTERRUPTIBLE]	= "uninterruptible",
		[PERF_OFFCPU_IOWAIT]		= "I/O",
		[PERF_OFFCPU_STOPPED]		= "stopped",
	};

	return state < ARRAY_SIZE(names) ? names[state] : "unknown state";
}

const char *offcpu_wait__state(const struct offcpu_wait *wait)
{
	return offcpu_state__name(wait->raw.state);
}

/* How a wait ended, for when there is no sample of its waker. */
const char *offcpu_wait__ending(const struct offcpu_wait *wait)
{
	switch (wait->raw.waker) {
	case PERF_OFFCPU_WAKER_NONE:
		return "not woken";
	case PERF_OFFCPU_WAKER_INTERRUPT:
		return "woken by an interrupt";
	case PERF_OFFCPU_WAKER_KTHREAD:
		return "woken by a kernel thread";
	case PERF_OFFCPU_WAKER_EXITING:
		return "woken by a task as it exited";
	default:
		return "woken by a task that was not recorded, or that you may not see";
	}
}

/* Print the state of a sample's thread, if the sample is of a wait. */
void sample__fprintf_wait(const struct perf_sample *sample, FILE *fp)
{
	const struct offcpu_wait *wait = sample->wait;

	if (!wait)
		return;

	fputs(offcpu_wait__state(wait), fp);
	if (wait->raw.blocked && wait->raw.runnable)
		fprintf(fp, ", then runnable for %" PRIu64 " ns", (u64)wait->raw.runnable);
	fputs(wait->raw.flags & PERF_OFFCPU_UNFINISHED ? ", unfinished " : " ", fp);
}

/* Print its waker, below its call chain. */
void sample__fprintf_waker(struct perf_sample *sample, struct thread *thread,
			   unsigned int print_opts, FILE *fp)
{
	struct callchain_cursor *cursor = get_tls_callchain_cursor();
	const struct offcpu_wait *wait = sample->wait;

	if (!wait || !wait->print_waker)
		return;

	if (!wait->waker) {
		fprintf(fp, "    %s\n", offcpu_wait__ending(wait));
		return;
	}

	fprintf(fp, "    woken by %s, thread %d\n", wait->waker->comm, (int)wait->waker->tid);
	callchain_cursor_rewind(cursor);
	if (!callchain_frames__replay(&wait->waker->frames, thread, cursor, NULL))
		sample__fprintf_callchain(sample, 0, print_opts, cursor,
					  symbol_conf.bt_stop_list, fp);
}
