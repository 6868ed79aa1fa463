/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_DSO_FETCH_H
#define __PERF_DSO_FETCH_H

#include <stdbool.h>
#include <linux/compiler.h>

struct dso;

#ifdef HAVE_DEBUGINFOD_SUPPORT
bool dso__fetch(struct dso *dso, bool is_debug);
#else
static inline bool dso__fetch(struct dso *dso __maybe_unused, bool is_debug __maybe_unused)
{
	return false;
}
#endif

#endif /* __PERF_DSO_FETCH_H */
