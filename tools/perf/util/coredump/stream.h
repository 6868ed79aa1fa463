/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_COREDUMP_STREAM_H
#define __PERF_COREDUMP_STREAM_H

#include <stddef.h>
#include <linux/types.h>

struct core_stream;

struct core_stream *core_stream__new(int fd);
void core_stream__delete(struct core_stream *stream);
size_t core_stream__read(struct core_stream *stream, u64 offset, void *buf, size_t size);
u8 *core_stream__load(struct core_stream *stream, u64 offset, u64 size, size_t *loaded);
const char *core_stream__error(const struct core_stream *stream);

#endif /* __PERF_COREDUMP_STREAM_H */
