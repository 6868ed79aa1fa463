// SPDX-License-Identifier: GPL-2.0
/* Ask the kernel for the best kind of user stack dump that it has. */
#include <dwarf-regs.h>
#include <errno.h>
#include <stdlib.h>
#include <linux/bits.h>
#include <linux/kernel.h>
#include <linux/perf_ustack.h>
#include <linux/sizes.h>

#include "ustack.h"
#include "util/callchain.h"
#include "util/debug.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/perf_api_probe.h"
#include "util/pmu.h"
#include "util/units.h"

/* What a deferred dump holds if the user gave no size. */
#define DEFERRED_SIZE		SZ_1M
#define ARM64_VG		BIT_ULL(46)

/* Parse a number that may end in K or M. Return: 0 or -EINVAL. */
int ustack__parse_bytes(const char *str, u64 *bytes)
{
	struct parse_tag tags[] = {
		{ 'K', SZ_1K }, { 'k', SZ_1K }, { 'M', SZ_1M }, { 'm', SZ_1M }, {}
	};
	char *end;

	*bytes = strtoull(str, &end, 0);
	if (end == str || (*end && end[1]))
		return -EINVAL;
	if (*end)
		*bytes = parse_tag_value(str, tags);
	return *bytes > UINT32_MAX ? -EINVAL : 0;
}

int ustack__parse_size(const char *str, u32 *size)
{
	u64 bytes;

	if (ustack__parse_bytes(str, &bytes) || !bytes || bytes > PERF_STACK_MAX_SIZE) {
		pr_err("callchain: Incorrect stack dump size (max %d, or 64M with defer): %s\n",
		       USTACK_SAMPLE_MAX, str);
		return -EINVAL;
	}
	*size = round_up(bytes, sizeof(u64));
	return 0;
}

int ustack__check_size(struct callchain_param *param)
{
	/* That is only a word more than the most. */
	if (!param->defer_stack && param->dump_size == SZ_64K)
		param->dump_size = USTACK_SAMPLE_MAX;
	if (param->defer_stack || param->dump_size <= USTACK_SAMPLE_MAX)
		return 0;

	pr_err("callchain: Incorrect stack dump size (max %d): for more, use 'dwarf,%u,defer'\n",
	       USTACK_SAMPLE_MAX, param->dump_size);
	return -EINVAL;
}

static void config_deferred(struct evsel *evsel, u32 size)
{
	struct perf_event_attr *attr = &evsel->core.attr;
	u32 foreign = DIV_ROUND_UP(size ?: USTACK_FIXED_SIZE, SZ_1K);

	/* The dump is of the interrupt, so be precise only if told to, not wherever possible. */
	evsel->precise_max = false;

	attr->exact_stack = 1;
	attr->defer_stack = 1;
	attr->linked_stacks = perf_can_link_stacks();
	attr->sample_stack_user = size ?: DEFERRED_SIZE;
	attr->sample_stack_foreign = min_t(u32, foreign, UINT16_MAX);
}

void perf_event_attr__clear_ustack(struct perf_event_attr *attr)
{
	attr->exact_stack = 0;
	attr->defer_stack = 0;
	attr->linked_stacks = 0;
	attr->sample_stack_foreign = 0;
}

/**
 * evsel__config_ustack - set the size and the kind of an event's stack dumps
 * @evsel: the event
 * @param: its options; dump_size is 0 if the user gave none
 *
 * A size from the user caps every dump. Without one, a stack whose top the
 * kernel knows may fill the sample, and any other gets a modest guess.
 */
void evsel__config_ustack(struct evsel *evsel, const struct callchain_param *param)
{
	struct perf_event_attr *attr = &evsel->core.attr;
	u32 size = param->dump_size;

	/* No dump reaches the file, so take the best that there is. */
	if (param->convert && !size && !perf_can_dump_exact_stack())
		size = USTACK_SAMPLE_MAX;

	if (param->defer_stack || (param->convert && perf_can_defer_stack())) {
		if (perf_can_defer_stack()) {
			config_deferred(evsel, size);
			return;
		}
		pr_warning_once("This kernel cannot defer stack dumps; using plain --call-graph dwarf.\n");
	} else if (size > USTACK_SAMPLE_MAX) {
		pr_warning_once("Stack dumps over %d bytes need --call-graph dwarf,defer.\n",
				USTACK_SAMPLE_MAX);
	}

	size = min_t(u32, size, USTACK_SAMPLE_MAX);
	perf_event_attr__clear_ustack(attr);
	attr->sample_stack_user = size ?: USTACK_FIXED_SIZE;

	if (perf_can_dump_exact_stack()) {
		attr->exact_stack = 1;
		attr->linked_stacks = perf_can_link_stacks();
		attr->sample_stack_foreign = DIV_ROUND_UP(attr->sample_stack_user, SZ_1K);
		if (!size)
			attr->sample_stack_user = USTACK_SAMPLE_MAX;
	} else if (EM_HOST == EM_AARCH64 && !(evsel->pmu && evsel->pmu->is_core)) {
		/* Such a kernel lets only the CPU's own events have it. */
		attr->sample_regs_user &= ~ARM64_VG;
	}
}

/*
 * Events share a deferred dump only if they ask for the same one, so give them
 * all the most that any asks for. Its records are joined by thread and by time.
 */
void evlist__config_ustack(struct evlist *evlist)
{
	struct perf_event_attr most = {};
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		struct perf_event_attr *attr = &evsel->core.attr;

		/* Leader sampling takes the dump away from the other members of a group. */
		if (!(attr->sample_type & PERF_SAMPLE_STACK_USER))
			perf_event_attr__clear_ustack(attr);
		if (!attr->defer_stack)
			continue;

		most.defer_stack = 1;
		most.sample_regs_user |= attr->sample_regs_user;
		most.sample_stack_user = max(most.sample_stack_user, attr->sample_stack_user);
		most.sample_stack_foreign = max(most.sample_stack_foreign,
						attr->sample_stack_foreign);
	}
	if (!most.defer_stack)
		return;

	evlist__for_each_entry(evlist, evsel) {
		struct perf_event_attr *attr = &evsel->core.attr;

		evsel__set_sample_bit(evsel, TID);
		evsel__set_sample_bit(evsel, TIME);

		/* A thread may leave the kernel where, or when, only this event is enabled. */
		if (evsel->tracking && evsel__is_dummy_event(evsel)) {
			evsel__set_sample_bit(evsel, REGS_USER);
			evsel__set_sample_bit(evsel, STACK_USER);
			config_deferred(evsel, 0);
		}
		if (attr->defer_stack) {
			attr->sample_regs_user = most.sample_regs_user;
			attr->sample_stack_user = most.sample_stack_user;
			attr->sample_stack_foreign = most.sample_stack_foreign;
		}
	}
}
