/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_COREDUMP_SAMPLES_H
#define __PERF_COREDUMP_SAMPLES_H

#include <stdio.h>

#include "coredump.h"
#include "file.h"
#include "util/env.h"
#include "util/machine.h"

struct evlist;
struct evsel;
struct perf_sample;

/**
 * struct core_unwinder - turns the samples in a core's histories into call chains
 * @core: the core
 * @env: what the core says of its machine
 * @machine: has the process and its code
 * @with_dump: describes a sample before it is unwound
 * @with_chain: and after
 * @mapped: the code that was mapped while any history was kept, the latest first
 * @nr_mapped: how much of that there is
 */
struct core_unwinder {
	const struct core_file		*core;
	struct perf_env			env;
	struct machine			machine;
	struct evsel			*with_dump, *with_chain;
	struct perf_coredump_mapped	*mapped;
	size_t				nr_mapped;
};

/* @sample has the ids, the ip and the chain of @head. */
typedef int (*core_sample_cb_t)(void *arg, const struct perf_coredump_sample *head,
				struct perf_sample *sample);

/* samples.c */
int core_unwinder__init(struct core_unwinder *unwinder, const struct core_file *core,
			const struct core_code *code);
void core_unwinder__exit(struct core_unwinder *unwinder);
int core_unwinder__for_each(struct core_unwinder *unwinder, const struct core_thread *thread,
			    core_sample_cb_t cb, void *arg);

/* samples-show.c */
int core_samples__fprintf(const struct core_file *core, const struct core_code *code,
			  const struct core_show_opts *opts, FILE *fp);

/* samples-export.c */
typedef void (*core_put_t)(void *arg, const void *data, size_t size);

struct evlist *core_samples__new_evlist(u64 sample_type, u64 first_id);
int core_samples__write(const struct core_file *core, const struct core_code *code,
			struct evlist *evlist, core_put_t put, void *arg);

#endif /* __PERF_COREDUMP_SAMPLES_H */
