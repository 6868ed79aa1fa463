/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_USTACK_RECORD_H
#define __PERF_USTACK_RECORD_H

#include <stdio.h>
#include <linux/perf_ustack.h>
#include <linux/types.h>

union perf_event;

/**
 * struct ustack_record - a PERF_RECORD_STACK_DEFERRED whose sizes have been checked
 * @chunk: its fixed part
 * @delta: NULL if the record stands alone
 * @regs: abi, mask and values; NULL unless it is the first record of its dump
 * @changed: with @delta, the bitmap of the lines that are present
 * @lines: the lines that are present
 * @nr_lines: the number of lines that the chunk overlaps
 * @nr_present: the number in @lines
 * @restricted: whether its event was denied more than a sample could hold
 */
struct ustack_record {
	const struct perf_stack_chunk	*chunk;
	const struct perf_stack_delta	*delta;
	const u64			*regs;
	const u64			*changed;
	const char			*lines;
	unsigned int			nr_lines;
	unsigned int			nr_present;
	bool				restricted;
};

const char *ustack_record__parse(struct ustack_record *record, const union perf_event *event,
				 size_t id_size);
int ustack_record__swap(union perf_event *event, bool sample_id_all);
void ustack_record__fprintf(const union perf_event *event, size_t id_size, FILE *fp);

#endif /* __PERF_USTACK_RECORD_H */
