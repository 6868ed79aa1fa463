/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_COREDUMP_H
#define __PERF_COREDUMP_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <linux/types.h>

#include "util/build-id.h"

struct core_file;
union perf_event;

/**
 * struct core_arm_opts - what to keep of a process
 * @size:	of each thread's trace, and of its history; 0 for the default
 * @span_ms:	how far back the history should reach; 0 for none, if there is Intel PT
 */
struct core_arm_opts {
	u64	size;
	u32	span_ms;
};

#define CORE_DEFAULT_SPAN_MS	10000

/* start.c */
void coredump__save_environment(void);
int coredump__run(const char **argv, struct core_arm_opts opts);
int coredump__attach(pid_t pid, struct core_arm_opts opts);
int coredump__detach(pid_t pid);

/**
 * struct core_mapping - code, as perf is to find it
 * @start:	its address
 * @size:	its size
 * @pgoff:	its offset in the file
 * @name:	the file's path, or just a name if it is in the build ID cache
 * @bid:	the file's build ID, if it has one
 */
struct core_mapping {
	u64		start;
	u64		size;
	u64		pgoff;
	char		*name;
	struct build_id	bid;
};

/**
 * struct core_code - all the code of a core
 * @mappings:	where it is
 * @nr_mappings: their number
 * @cache:	the user's build ID cache
 * @scratch:	a directory that stands in for @cache, or NULL
 */
struct core_code {
	struct core_mapping	*mappings;
	size_t			nr_mappings;
	char			*cache;
	char			*scratch;
};

/* code.c */
int core_code__init(struct core_code *code, const struct core_file *core, bool keep);
void core_code__exit(struct core_code *code);

/* export.c */
void core_mapping__synthesize(const struct core_mapping *mapping, u32 pid, union perf_event *event);
int coredump__write_data(const struct core_file *core, const struct core_code *code,
			 const size_t *lengths, int fd);
int coredump__export(const struct core_file *core, const char *path, bool history);

enum core_view {
	CORE_VIEW_CALLS,
	CORE_VIEW_BRANCHES,
	CORE_VIEW_INSNS,
};

/**
 * struct core_show_opts - what to show
 * @view:	in how much detail
 * @count:	how many steps of each thread, or 0 for all
 * @tid:	of which thread, or 0 for the one that took the signal
 * @all:	of every thread instead
 */
struct core_show_opts {
	enum core_view	view;
	unsigned int	count;
	unsigned int	tid;
	bool		all;
};

/* show.c */
int coredump__show(const struct core_file *core, const struct core_show_opts *opts);

#endif /* __PERF_COREDUMP_H */
