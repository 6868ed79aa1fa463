/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_COREDUMP_H
#define __PERF_COREDUMP_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <linux/types.h>

#include "util/build-id.h"

struct core_file;

/* coredump-arm.c */
void coredump__save_environment(void);
int coredump__run(const char **argv, u64 size);
int coredump__attach(pid_t pid, u64 size);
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

/* coredump-code.c */
int core_code__init(struct core_code *code, const struct core_file *core, bool keep);
void core_code__exit(struct core_code *code);

/* coredump-export.c */
int coredump__write_data(const struct core_file *core, const struct core_code *code,
			 const size_t *lengths, int fd);
int coredump__export(const struct core_file *core, const char *path);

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

/* coredump-show.c */
int coredump__show(const struct core_file *core, const struct core_show_opts *opts);

#endif /* __PERF_COREDUMP_H */
