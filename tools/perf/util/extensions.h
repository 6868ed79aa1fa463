/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_EXTENSIONS_H
#define __PERF_EXTENSIONS_H

#include <linux/types.h>

struct evlist;
struct perf_event_attr;

/* Starts HEADER_EXTENSIONS, whose own number another perf may use for something else. */
#define PERF_EXTENSIONS_MAGIC	0x54584550U

/* A part of the ABI that a file must name to rely on, and the version that this perf writes. */
struct perf_extension {
	const char	*name;
	u32		version;
	bool		(*used)(const struct perf_event_attr *attr);
};

/* Sets of extensions are masks of indices into this, which ends in a NULL name. */
extern const struct perf_extension perf_extensions[];

u32 evlist__extensions(struct evlist *evlist);
void evlist__check_extensions(struct evlist *evlist, u32 named);
int perf_extensions__add(u32 *named, const char *name, u32 version);
u32 evlist__attr_size_for_file(struct evlist *evlist);
void perf_event_attr__prepare_for_file(struct perf_event_attr *attr);

#endif /* __PERF_EXTENSIONS_H */
