// SPDX-License-Identifier: GPL-2.0
/* Give events with user stack dumps the ring memory that they need and may have. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <internal/lib.h>
#include <linux/kernel.h>
#include <linux/log2.h>
#include <linux/perf_ustack.h>
#include <linux/sizes.h>
#include <perf/cpumap.h>
#include <perf/threadmap.h>

#include "ustack.h"
#include "internal.h"
#include "util/callchain.h"
#include "util/debug.h"
#include "util/event.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/perf_api_probe.h"
#include "util/mmap.h"

enum {
	/* The default ring holds eight of the largest samples. This holds 64. */
	RING_SIZE	= SZ_4M,
	/* A dictionary has room for the largest dump, and at least this. */
	DICT_SIZE	= SZ_1M,
	/* What a user without a limit locks, beyond the default rings. */
	TOTAL_SIZE	= SZ_256M,
};

int ustack__parse_dict_size(const char *str, struct callchain_param *param)
{
	u64 size;

	if (ustack__parse_bytes(str, &size) ||
	    (size && (!is_power_of_2(size) || size < PERF_STACK_DICT_MIN ||
		      size > PERF_STACK_DICT_MAX))) {
		pr_err("call-graph.dict-size must be 0, or a power of two from 64K to 64M: %s\n",
		       str);
		return -EINVAL;
	}
	param->dict_size = size;
	param->dict_size_set = true;
	return 0;
}

/* At least the number of rings that evlist__mmap_ex() will map. */
static unsigned int count_rings(struct evlist *evlist)
{
	struct perf_evlist *core = evlist__core(evlist);
	unsigned int nr = perf_cpu_map__nr(core->all_cpus);
	bool forward = false, backward = false;
	struct evsel *evsel;

	if (perf_cpu_map__has_any_cpu_or_is_empty(core->all_cpus))
		nr += perf_thread_map__nr(core->threads) - 1;

	evlist__for_each_entry(evlist, evsel) {
		backward |= evsel->core.attr.write_backward;
		forward |= !evsel->core.attr.write_backward;
	}
	return max(nr, 1U) * (forward && backward ? 2 : 1);
}

/* Ask the kernel, as CAP_IPC_LOCK counts for nothing in a user namespace. No page is touched. */
static bool may_lock(size_t size)
{
	void *area = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);

	return area != MAP_FAILED && !munmap(area, size);
}

/*
 * The memory that is sure to be there for each ring. perf_event_mlock_kb is
 * not counted, as the user's other recordings may have taken it.
 */
static u64 budget_per_ring(struct evlist *evlist)
{
	u64 total = TOTAL_SIZE;
	struct rlimit limit;

	if (perf_event_paranoid() >= 0 && !may_lock(total))
		total = getrlimit(RLIMIT_MEMLOCK, &limit) ? 0 : min_t(u64, total, limit.rlim_cur);
	return total / count_rings(evlist);
}

/* Return: the size to try first for each ring's dictionary, or 0 if none is of use. */
static u64 dict_size(struct evlist *evlist)
{
	struct evsel *evsel;
	u64 size = 0, budget;

	evlist__for_each_entry(evlist, evsel) {
		const struct perf_event_attr *attr = &evsel->core.attr;

		if (attr->defer_stack && !attr->write_backward)
			size = max_t(u64, DICT_SIZE, roundup_pow_of_two(attr->sample_stack_user));
	}
	if (!size)
		return 0;

	if (callchain_param.dict_size_set) {
		size = callchain_param.dict_size;
		budget = USTACK_MIRRORS_SIZE / count_rings(evlist);
	} else {
		/* All of a user's programs share the limit on these, so leave them half. */
		budget = budget_per_ring(evlist) / 2;
	}
	while (size > budget && size > PERF_STACK_DICT_MIN)
		size /= 2;
	return size;
}

static int set_dict(struct evlist *evlist, int ring, unsigned long size)
{
	struct mmap *maps = evlist__mmap(evlist);

	if (!maps || !maps[ring].core.base)
		return 0;
	return ioctl(maps[ring].core.fd, PERF_EVENT_IOC_STACK_DICT, size);
}

/* Give each ring an empty dictionary, as large as can be had. */
void evlist__ustack_new_dicts(struct evlist *evlist)
{
	u64 size = dict_size(evlist);
	int ring = 0;

	if (!size)
		return;

	while (ring < evlist__core(evlist)->nr_mmaps && size >= PERF_STACK_DICT_MIN) {
		if (set_dict(evlist, ring, size))
			size /= 2;
		else
			ring++;
	}
	if (size < PERF_STACK_DICT_MIN)
		pr_warning_once("Too little locked memory (ulimit -l): stacks are written in full.\n");
}

/* Make the records that follow stand alone. Return: whether earlier ones may not. */
bool evlist__ustack_drop_dicts(struct evlist *evlist)
{
	if (!dict_size(evlist))
		return false;

	for (int ring = 0; ring < evlist__core(evlist)->nr_mmaps; ring++)
		set_dict(evlist, ring, 0);
	return true;
}

/* Say what would have kept the records that an event with stack dumps lost. Return: if it did. */
bool evsel__ustack_warn_lost(struct evsel *evsel, u64 lost)
{
	const struct perf_event_attr *attr = &evsel->core.attr;

	if (!lost || !attr->exact_stack || attr->write_backward ||
	    (!attr->defer_stack && !perf_can_defer_stack()))
		return false;

	pr_warning("%s: %" PRIu64 " samples%s were lost; %s.\n", evsel__name(evsel), lost,
		   attr->defer_stack ? " or parts of stacks" : "",
		   attr->defer_stack ? "raise -m" : "try --call-graph dwarf,defer");
	return true;
}

/* Return: the data pages for each ring if the user named none, or UINT_MAX for the default. */
unsigned int evlist__ustack_ring_pages(struct evlist *evlist)
{
	bool wanted = callchain_param.convert;
	struct evsel *evsel;
	u64 budget, size;

	evlist__for_each_entry(evlist, evsel)
		wanted |= evsel->core.attr.exact_stack;
	if (!wanted)
		return UINT_MAX;

	/* The dictionary comes first: it saves more than a larger ring holds. */
	budget = budget_per_ring(evlist);
	budget -= min(budget, dict_size(evlist));
	for (size = RING_SIZE; size > evlist__mmap_size(UINT_MAX); size /= 2) {
		if (size + page_size <= budget)
			return size / page_size;
	}
	return UINT_MAX;
}
