/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_MAPPED_FILE_H
#define __PERF_MAPPED_FILE_H

#include <stdbool.h>
#include <sys/types.h>
#include <linux/compiler.h>

struct build_id;
struct perf_record_mmap2;

#define FD_PATH_SIZE	sizeof("/proc/self/fd/2147483647")

char *fd__path(int fd, char path[FD_PATH_SIZE]);
int fd__read_build_id(int fd, struct build_id *bid);

int mapped_file__open_path(const struct perf_record_mmap2 *event, pid_t pid, const char *name);
int mapped_file__open(const struct perf_record_mmap2 *event);
int mapped_file__read_build_id(const struct perf_record_mmap2 *event, struct build_id *bid);

#ifdef HAVE_LIBELF_SUPPORT
int mapped_file__rebuild(const struct perf_record_mmap2 *event);
#else
static inline int mapped_file__rebuild(const struct perf_record_mmap2 *event __maybe_unused)
{
	return -1;
}
#endif

#endif /* __PERF_MAPPED_FILE_H */
