// SPDX-License-Identifier: GPL-2.0-only
/*
 * Intel PT's part in tracing for core dumps.
 */
#include <linux/bitfield.h>
#include <linux/list.h>
#include <linux/mm.h>
#include <linux/perf_coredump.h>
#include <linux/perf_event.h>
#include <linux/processor.h>
#include <linux/sched/clock.h>
#include <linux/sizes.h>
#include <linux/string.h>

#include <asm/intel_pt.h>
#include <asm/msr-index.h>
#include <asm/timer.h>
#include <asm/tsc.h>

#include "pt.h"

/*
 * What precedes the first PSB packet of a wrapped buffer cannot be decoded, and
 * the hardware keeps to the period of those packets only on average.
 */
#define MIN_PSB_PERIODS	4

static int pt_coredump_configure(struct perf_event_attr *attr, size_t size)
{
	/*
	 * Timestamps relate the threads to each other. Without return
	 * compression, each return gives a decoder that has lost its way, as in
	 * code that was unmapped since, an address to go on from.
	 */
	if (!attr->config)
		attr->config = RTIT_CTL_TSC_EN | RTIT_CTL_DISRETC;

	if (size / MIN_PSB_PERIODS < SZ_2K << FIELD_GET(RTIT_CTL_PSB_FREQ, attr->config))
		return -EINVAL;

	return 0;
}

static void pt_coredump_describe(void *data)
{
	struct perf_coredump_intel_pt *info = data;
	struct cyc2ns_data clock;

	static_assert(sizeof(*info) <= PERF_COREDUMP_MAX_INFO_SIZE);
	/* A further subleaf needs a further field at the end of the description. */
	static_assert(sizeof(info->caps) == sizeof(pt_pmu.caps));
	memcpy(info->caps, pt_pmu.caps, sizeof(info->caps));

	info->family = boot_cpu_data.x86;
	info->model = boot_cpu_data.x86_model;
	info->stepping = boot_cpu_data.x86_stepping;
	info->max_nonturbo_ratio = pt_pmu.max_nonturbo_ratio;
	info->tsc_art_num = pt_pmu.tsc_art_num;
	info->tsc_art_den = pt_pmu.tsc_art_den;
	info->tsc = rdtsc();

	if (!using_native_sched_clock() || !sched_clock_stable())
		return;

	cyc2ns_read_begin(&clock);
	info->time_mult = clock.cyc2ns_mul;
	info->time_shift = clock.cyc2ns_shift;
	info->time_zero = clock.cyc2ns_offset + __sched_clock_offset;
	cyc2ns_read_end();
}

/*
 * The count of bytes that triggers a PSB belongs to the CPU. Of two threads that
 * take turns on it, one can get all the PSBs and leave the other's buffer with
 * none. So have the driver begin each of the thread's turns with one.
 */
static int pt_coredump_prepare(void *aux)
{
	struct pt_buffer *buf = aux;
	struct list_head *table;

	buf->coredump = true;

	/* Each ToPA table is a page, which holds its own list entry. */
	list_for_each(table, &buf->tables) {
		int err = perf_coredump_charge(virt_to_page(table));

		if (err)
			return err;
	}

	return 0;
}

/*
 * Nothing tells when the hardware wraps. But zeroes are PAD packets: if there is
 * nothing else above the head, leaving that part out loses nothing.
 */
static bool pt_coredump_wrapped(void *aux, size_t head)
{
	struct pt_buffer *buf = aux;
	size_t offset = offset_in_page(head);

	for (unsigned long i = head >> PAGE_SHIFT; i < buf->nr_pages; i++, offset = 0) {
		if (memchr_inv(buf->data_pages[i] + offset, 0, PAGE_SIZE - offset))
			return true;
	}

	return false;
}

const struct perf_coredump_ops pt_coredump_ops = {
	.format		= PERF_COREDUMP_FORMAT_INTEL_PT,
	.info_size	= sizeof(struct perf_coredump_intel_pt),
	.configure	= pt_coredump_configure,
	.describe	= pt_coredump_describe,
	.prepare	= pt_coredump_prepare,
	.wrapped	= pt_coredump_wrapped,
};
