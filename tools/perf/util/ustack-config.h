/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_USTACK_CONFIG_H
#define __PERF_USTACK_CONFIG_H

#include <linux/types.h>

struct callchain_param;
struct evlist;
struct evsel;
struct perf_event_attr;

/* The most that fits in a sample, and what a kernel that always dumps in full gets. */
#define USTACK_SAMPLE_MAX	65528
#define USTACK_FIXED_SIZE	8192

/* ustack-config.c */
bool ustack__can_defer(void);
int ustack__parse_bytes(const char *str, u64 *bytes);
int ustack__parse_size(const char *str, u32 *size);
int ustack__check_size(const struct callchain_param *param);
void evsel__config_ustack(struct evsel *evsel, const struct callchain_param *param);
void evlist__config_ustack(struct evlist *evlist);
void perf_event_attr__clear_ustack(struct perf_event_attr *attr);
void perf_event_attr__prepare_for_file(struct perf_event_attr *attr);

/* ustack-ring.c */
unsigned int evlist__ustack_ring_pages(struct evlist *evlist);
int ustack__set_dict_size(const char *str);
void evlist__ustack_new_dicts(struct evlist *evlist);
bool evlist__ustack_drop_dicts(struct evlist *evlist);
void evsel__ustack_warn_lost(const struct evsel *evsel, u64 lost);
void evlist__warn_throttled(struct evlist *evlist);

#endif /* __PERF_USTACK_CONFIG_H */
