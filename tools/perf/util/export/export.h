/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_EXPORT_H
#define __PERF_EXPORT_H

#include <stdbool.h>

struct addr_location;
struct export_profile;
struct machine;
struct perf_sample;

enum export_format {
	EXPORT_FOLDED,
	EXPORT_HTML,
	EXPORT_PPROF,
	EXPORT_FIREFOX,
	EXPORT_NR_FORMATS,
};

struct export {
	/* Where each format goes, if it is wanted. */
	const char		*paths[EXPORT_NR_FORMATS];
	struct export_profile	*profile;
};

bool export__wanted(const struct export *export);
int export__begin(struct export *export, const char *recording);
int export__sample(struct export *export, struct perf_sample *sample, struct addr_location *al,
		   struct machine *machine, int max_stack);
int export__end(struct export *export, int err);

#endif /* __PERF_EXPORT_H */
