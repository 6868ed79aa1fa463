/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_LIVE_CONVERT_H
#define __PERF_LIVE_CONVERT_H

#include <stdbool.h>
#include <stddef.h>
#include <linux/sizes.h>

struct evlist;
struct kept_files;
struct live_converter;
struct perf_env;
union perf_event;

/* The most that is given to a live_write_t at once. */
#define LIVE_WRITE_SIZE	SZ_256K

/* Takes whole records, in the converter's thread. Return: 0, or an error that it has reported. */
typedef int (*live_write_t)(void *arg, void *records, size_t size);

struct live_converter *live_converter__new(struct evlist *evlist, struct perf_env *env,
					   struct kept_files *files, live_write_t write, void *arg);
void live_converter__delete(struct live_converter *converter);

int live_converter__push(struct live_converter *converter, union perf_event *event);
bool live_converter__caught_up(struct live_converter *converter);
int live_converter__end_round(struct live_converter *converter, bool flush);
void live_converter__set_attrs(struct live_converter *converter, struct evlist *evlist,
			       bool converted);

#endif /* __PERF_LIVE_CONVERT_H */
