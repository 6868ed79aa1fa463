/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_USTACK_H
#define __PERF_USTACK_H

#include <stdio.h>
#include <linux/perf_ustack.h>
#include <linux/types.h>

struct callchain_param;
struct evlist;
struct evsel;
struct perf_event_attr;
union perf_event;

/* The most that fits in a sample, and what a kernel that always dumps in full gets. */
#define USTACK_SAMPLE_MAX	65528
#define USTACK_FIXED_SIZE	8192

/* config.c */
int ustack__parse_bytes(const char *str, u64 *bytes);
int ustack__parse_size(const char *str, u32 *size);
int ustack__check_size(struct callchain_param *param);
void evsel__config_ustack(struct evsel *evsel, const struct callchain_param *param);
void evlist__config_ustack(struct evlist *evlist);
void perf_event_attr__clear_ustack(struct perf_event_attr *attr);

/* ring.c */
unsigned int evlist__ustack_ring_pages(struct evlist *evlist);
int ustack__parse_dict_size(const char *str, struct callchain_param *param);
void evlist__ustack_new_dicts(struct evlist *evlist);
bool evlist__ustack_drop_dicts(struct evlist *evlist);
bool evsel__ustack_warn_lost(struct evsel *evsel, u64 lost);

/* record.c */
int ustack_record__swap(union perf_event *event, bool sample_id_all);
void ustack_record__fprintf(const union perf_event *event, size_t id_size, FILE *fp);
void ustack_record__synthesize(union perf_event *event, const struct perf_stack_chunk *chunk,
			       const u64 *regs, const void *bytes);

/* join.c */
struct sample_stage *ustack_join__new(void);

#endif /* __PERF_USTACK_H */
