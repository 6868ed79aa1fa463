/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_KEPT_FILES_H
#define __PERF_KEPT_FILES_H

#include <stdbool.h>
#include <sys/types.h>

struct dso;
struct dso_id;
struct kept_files;
struct machine;
struct perf_record_mmap2;

struct kept_files *kept_files__new(void);
void kept_files__delete(struct kept_files *files);

bool kept_files__add(struct kept_files *files, const struct perf_record_mmap2 *event,
		     const pid_t *ancestors);
bool kept_files__copy_some(struct kept_files *files);

void kept_files__lend(struct kept_files *files, const struct perf_record_mmap2 *event,
		      struct machine *machine);
bool kept_files__save(struct kept_files *files, struct machine *machine);

void dso__find_kept_file(struct dso *dso, const struct dso_id *id, struct machine *machine);

#endif /* __PERF_KEPT_FILES_H */
