/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_EXPORT_PROFILE_H
#define __PERF_EXPORT_PROFILE_H

#include <stdbool.h>
#include <stdio.h>
#include <linux/types.h>

#include "util/hashmap.h"

/* A row is found by its key, and others refer to it by its index. */
struct row {
	u64	count;
	u64	period;
	u32	index;
	u32	key[];
};

struct table {
	struct hashmap	by_key;
	struct row	**rows;
	size_t		nr, max;
};

void table__init(struct table *table);
void table__exit(struct table *table);
struct row *table__findnew(struct table *table, const void *key, size_t size);

/* The words of each table's keys. A name or a path is the index of a string. */
enum { EVENT_NAME, EVENT_IS_TIME };
enum { TRACK_EVENT, TRACK_COMM, TRACK_PID, TRACK_TID };
enum { FRAME_NAME, FRAME_PATH, FRAME_KIND };
enum { STACK_CALLER, STACK_FRAME, STACK_INLINED };
enum { TOTAL_TRACK, TOTAL_STACK };

enum frame_kind { KIND_CODE, KIND_KERNEL, KIND_CUT, KIND_WAIT, KIND_STATE };

struct export_sample {
	u32	track;
	u32	stack;
	u64	time;
	u64	period;
	bool	off_cpu;
};

/* String 0 is empty, and stack 0 has no frames. Strings are UTF-8 with no control characters. */
struct export_profile {
	union {
		/* In @symbols, a symbol and its DSO lead to a frame: the row's count, less 1. */
		struct {
			struct table strings, events, tracks, frames, stacks, totals, symbols;
		};
		struct table	all[7];
	};
	u32			title;
	bool			keep_samples;
	struct export_sample	*samples;
	size_t			nr_samples, max_samples;
};

static inline const u32 *key_at(const struct table *table, size_t index)
{
	return table->rows[index]->key;
}

static inline const char *string_at(const struct export_profile *profile, size_t index)
{
	return (const char *)key_at(&profile->strings, index);
}

struct export_profile *export_profile__new(const char *title);
void export_profile__delete(struct export_profile *profile);
size_t export_profile__main_event(const struct export_profile *profile);
void fputs_json(const char *text, FILE *fp);

/* These return 0 or -ENOMEM, and leave errors of output in @fp. */
int export_profile__write_folded(const struct export_profile *profile, FILE *fp);
int export_profile__write_html(const struct export_profile *profile, FILE *fp);
int export_profile__write_pprof(const struct export_profile *profile, FILE *fp);
int export_profile__write_firefox(const struct export_profile *profile, FILE *fp);

#endif /* __PERF_EXPORT_PROFILE_H */
