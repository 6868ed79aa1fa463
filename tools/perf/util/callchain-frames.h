/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_CALLCHAIN_FRAMES_H
#define __PERF_CALLCHAIN_FRAMES_H

#include <linux/compiler.h>
#include <linux/types.h>

#include "callchain-cut.h"

struct addr_location;
struct callchain_cursor;
struct machine;
struct map;
struct perf_sample;
struct symbol;
struct thread;

struct callchain_frame {
	u64		ip;
	struct map	*map;
	struct symbol	*sym;
	const char	*srcline;
};

/* A resolved chain, outermost frame first. It outlasts the dump and mappings it came from. */
struct callchain_frames {
	struct callchain_frame	*at;
	size_t			nr, max;
	enum callchain_cut	cut;
	/* If not 0, the sample counts for at[self - 1] and not for its IP. */
	size_t			self;
};

int callchain_frames__resolve(struct callchain_frames *frames, struct perf_sample *sample,
			      struct machine *machine, int max_stack);
int callchain_frames__append(struct callchain_frames *frames, const struct callchain_frames *more);
int callchain_frames__add_label(struct callchain_frames *frames, struct machine *machine,
				const char *fmt, ...) __printf(3, 4);
const char *callchain_frames__function(const struct callchain_frames *frames);
void callchain_frames__truncate(struct callchain_frames *frames, size_t nr);
void callchain_frames__exit(struct callchain_frames *frames);

int callchain_frames__replay(const struct callchain_frames *frames, struct thread *thread,
			     struct callchain_cursor *cursor, struct symbol **parent);
void callchain_frames__locate(const struct callchain_frames *frames, struct addr_location *al);

#endif /* __PERF_CALLCHAIN_FRAMES_H */
