/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_MOVED_TEXT_H
#define __PERF_MOVED_TEXT_H

#include <stdbool.h>

struct map;
struct perf_record_mmap2;
struct thread;

bool thread__is_moved_text(struct thread *thread, struct map *map);
void mmap2__restore_moved_text(struct perf_record_mmap2 *event, struct perf_record_mmap2 *last);

#endif /* __PERF_MOVED_TEXT_H */
