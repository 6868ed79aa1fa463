// SPDX-License-Identifier: GPL-2.0
/* Call chains that can be kept, extended with labels, and handed to a tool later. */
#include "callchain-frames.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <linux/string.h>

#include "addr_location.h"
#include "callchain.h"
#include "dso.h"
#include "event.h"
#include "machine.h"
#include "map.h"
#include "sample.h"
#include "sort.h"
#include "symbol.h"
#include "thread.h"
#include "util.h"

static int set_frame(struct callchain_frames *frames, size_t i, u64 ip,
		     const struct map_symbol *ms, const char *srcline)
{
	if (realloc_array_as_needed(frames->at, frames->max, i, NULL))
		return -ENOMEM;

	frames->at[i] = (struct callchain_frame){ ip, map__get(ms->map), ms->sym, srcline };
	frames->nr = max(frames->nr, i + 1);
	return 0;
}

static int resolve(struct callchain_frames *frames, struct perf_sample *sample,
		   struct thread *thread, int max_stack)
{
	struct callchain_cursor *cursor = get_tls_callchain_cursor();
	struct callchain_cursor_node *node;
	struct addr_location al;
	int err = 0;

	if (!sample->callchain) {
		addr_location__init(&al);
		thread__find_symbol(thread, sample->cpumode, sample->ip, &al);
		err = set_frame(frames, 0, sample->ip,
				&(struct map_symbol){ .map = al.map, .sym = al.sym }, NULL);
		addr_location__exit(&al);
		return err;
	}

	/* The sample counts even if its chain cannot be had. */
	if (thread__resolve_callchain(thread, cursor, sample, NULL, NULL, max_stack))
		return cursor ? 0 : -ENOMEM;

	frames->cut = cursor->cut;
	node = cursor->first;
	for (u64 i = 0; i < cursor->nr && !err; i++, node = node->next) {
		u64 depth = callchain_param.order == ORDER_CALLEE ? cursor->nr - 1 - i : i;

		/* The outermost node of a cut chain is its label. */
		if (depth || !frames->cut)
			err = set_frame(frames, depth - !!frames->cut, node->ip, &node->ms,
					node->srcline);
	}
	return err;
}

/* Fill empty frames from a sample. Return: 0 or -ENOMEM. */
int callchain_frames__resolve(struct callchain_frames *frames, struct perf_sample *sample,
			      struct machine *machine, int max_stack)
{
	struct thread *thread;
	int err;

	thread = machine__findnew_thread(machine, sample->pid, sample->tid);
	err = thread ? resolve(frames, sample, thread, max_stack) : -ENOMEM;
	thread__put(thread);
	return err;
}

/* Add the frames of @more at the inner end. Return: 0 or -ENOMEM. */
int callchain_frames__append(struct callchain_frames *frames, const struct callchain_frames *more)
{
	int err = 0;

	for (const struct callchain_frame *frame = more->at; frame < more->at + more->nr && !err;
	     frame++)
		err = set_frame(frames, frames->nr, frame->ip,
				&(struct map_symbol){ .map = frame->map, .sym = frame->sym },
				frame->srcline);
	return err;
}

/* Add a frame at the inner end. Return: 0 or -ENOMEM. */
int callchain_frames__add_label(struct callchain_frames *frames, struct machine *machine,
				const char *fmt, ...)
{
	struct map_symbol ms;
	va_list args;
	char *name;
	int err;

	va_start(args, fmt);
	err = vasprintf(&name, fmt, args);
	va_end(args);
	if (err < 0)
		return -ENOMEM;

	err = machine__wait_label(machine, name, &ms);
	free(name);
	return err ?: set_frame(frames, frames->nr, ms.sym->start, &ms, NULL);
}

static bool is_plumbing(const struct dso *dso)
{
	static const char * const libraries[] = {
		"libc.so", "libc-", "libpthread", "libstdc++", "ld-", "[vdso", "[core-vdso",
	};

	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
		if (strstarts(dso__short_name(dso), libraries[i]))
			return true;
	}
	return dso__kernel(dso);
}

/* Name the innermost function that is the program's, and not the system's. Or else any. */
const char *callchain_frames__function(const struct callchain_frames *frames)
{
	const char *any = NULL;

	for (size_t i = frames->nr; i--; ) {
		const struct callchain_frame *frame = &frames->at[i];

		if (!frame->sym || !frame->map)
			continue;
		if (!is_plumbing(map__dso(frame->map)))
			return frame->sym->name;
		any = any ?: frame->sym->name;
	}
	return any ?: "[unknown]";
}

void callchain_frames__truncate(struct callchain_frames *frames, size_t nr)
{
	while (frames->nr > nr)
		map__zput(frames->at[--frames->nr].map);
	frames->self = 0;
}

void callchain_frames__exit(struct callchain_frames *frames)
{
	callchain_frames__truncate(frames, 0);
	free(frames->at);
}

/* Append the frames to a cursor, as thread__resolve_callchain() would. */
int callchain_frames__replay(const struct callchain_frames *frames, struct thread *thread,
			     struct callchain_cursor *cursor, struct symbol **parent)
{
	bool callees_first = callchain_param.order == ORDER_CALLEE;
	int err = callees_first ? 0 : callchain_cursor__append_cut(cursor, thread, frames->cut);

	for (size_t i = 0; i < frames->nr && !err; i++) {
		struct callchain_frame *frame = &frames->at[callees_first ? frames->nr - 1 - i : i];
		struct map_symbol ms = { .thread = thread, .map = frame->map, .sym = frame->sym };

		if (perf_hpp_list.parent && parent && !*parent && frame->sym &&
		    !regexec(&parent_regex, frame->sym->name, 0, NULL, 0))
			*parent = frame->sym;

		err = callchain_cursor_append(cursor, frame->ip, &ms, false, NULL, 0, 0, 0,
					      frame->srcline);
	}
	if (callees_first && !err)
		err = callchain_cursor__append_cut(cursor, thread, frames->cut);
	return err;
}

/* Point @al at the frame that the sample counts for. @frames may be NULL. */
void callchain_frames__locate(const struct callchain_frames *frames, struct addr_location *al)
{
	const struct callchain_frame *frame;

	if (!frames || !frames->self)
		return;

	frame = &frames->at[frames->self - 1];
	map__put(al->map);
	al->map = map__get(frame->map);
	al->sym = frame->sym;
	al->addr = al->map ? map__map_ip(al->map, frame->ip) : frame->ip;
	al->level = al->map && dso__kernel(map__dso(al->map)) ? 'k' : '.';
}
