/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_MMAP_WATCH_H
#define __PERF_MMAP_WATCH_H

struct evlist;
struct kept_files;
struct mmap_watch;

struct mmap_watch *mmap_watch__start(struct evlist *recorded, struct kept_files *files);
void mmap_watch__stop(struct mmap_watch *watch);

#endif /* __PERF_MMAP_WATCH_H */
