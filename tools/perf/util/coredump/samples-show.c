// SPDX-License-Identifier: GPL-2.0
/* Tell from its history where each thread ran and waited. */
#include "samples.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>
#include <linux/perf_offcpu.h>
#include <linux/string.h>
#include <linux/time64.h>

#include "util/callchain.h"
#include "util/callchain-frames.h"
#include "util/hashmap.h"
#include "util/offcpu/offcpu.h"
#include "util/symbol.h"
#include "util/util.h"

enum {
	/* Unless all are asked for, a row has at least one part in this many of the time. */
	LEAST_SHARE	= 50,
	MAX_CALLERS	= 6,
	TEXT_SIZE	= 1024,
};

/* All the time that a thread ran in one function, or waited in one state and one chain. */
struct row {
	/* The state and the function; for a wait, then a newline and the chain */
	char	*what;
	/* The chain of its longest sample */
	char	*where;
	u64	longest;
	u64	time;
	u64	first, last;
};

struct table {
	struct machine	*machine;
	struct row	*rows;
	size_t		nr_rows, max_rows;
	struct hashmap	by_what;
	u64		oldest, newest, total;
};

static size_t hash_name(long name, void *ctx __maybe_unused)
{
	return str_hash((const char *)name);
}

static bool same_name(long a, long b, void *ctx __maybe_unused)
{
	return !strcmp((const char *)a, (const char *)b);
}

/* Name the frames around the program's innermost function, innermost first. */
static char *describe(const struct callchain_frames *frames)
{
	const char *function = callchain_frames__function(frames);
	size_t own = frames->nr, length = 0;
	char text[TEXT_SIZE] = "";

	while (own && (!frames->at[own - 1].sym || frames->at[own - 1].sym->name != function))
		own--;

	for (size_t i = own ? min(own + 1, frames->nr) : frames->nr, left = MAX_CALLERS; i && left;
	     i--, left--) {
		const struct symbol *sym = frames->at[i - 1].sym;

		length += scnprintf(text + length, sizeof(text) - length, "%s%s",
				    length ? " < " : "", sym ? sym->name : "[unknown]");
	}
	if (frames->cut)
		scnprintf(text + length, sizeof(text) - length, "%s%s", length ? " < " : "",
			  callchain_cut__name(frames->cut));
	make_printable(text);
	return strdup(text);
}

static int add(struct table *table, const struct callchain_frames *frames, const char *state,
	       u64 time, u64 end)
{
	/* A server waits for all things in one function, so there the callers tell more. */
	bool by_chain = !strstarts(state, "runn");
	char *what, *where;
	struct row *row;
	long index;

	if (!time)
		return 0;

	where = describe(frames);
	if (!where || asprintf(&what, "%s in %s\n%s", state, callchain_frames__function(frames),
			       by_chain ? where : "") < 0) {
		free(where);
		return -ENOMEM;
	}

	if (hashmap__find(&table->by_what, what, &index)) {
		free(what);
	} else {
		index = table->nr_rows;
		if (realloc_array_as_needed(table->rows, table->max_rows, table->nr_rows, NULL) ||
		    hashmap__add(&table->by_what, what, index)) {
			free(what);
			free(where);
			return -ENOMEM;
		}
		table->rows[table->nr_rows++] = (struct row){ .what = what, .last = end };
	}

	row = &table->rows[index];
	row->first = end - min(end, time);
	row->time += time;
	table->total += time;
	table->newest = max(table->newest, end);
	table->oldest = min(table->oldest, row->first);
	if (time > row->longest) {
		row->longest = time;
		free(row->where);
		row->where = where;
	} else {
		free(where);
	}
	return 0;
}

static int add_sample(void *arg, const struct perf_coredump_sample *head,
		      struct perf_sample *sample)
{
	struct callchain_frames frames = {};
	u64 woken = head->time - head->runnable;
	struct table *table = arg;
	int err;

	err = callchain_frames__resolve(&frames, sample, table->machine, CALLCHAIN_NO_LIMIT) ?:
	      add(table, &frames, "runnable", head->runnable, head->time) ?:
	      add(table, &frames, offcpu_state__name(head->state), head->blocked, woken) ?:
	      add(table, &frames, "running", head->running, woken - head->blocked);
	callchain_frames__exit(&frames);
	return err;
}

static double seconds_before(u64 now, u64 time)
{
	return (double)(now - min(now, time)) / NSEC_PER_SEC;
}

/* The rows were added as they last occurred, so end with the latest. */
static void print_table(const struct table *table, u64 now, bool all, FILE *fp)
{
	u64 rest = 0;

	fprintf(fp, ", its last %.2f s:\n", seconds_before(now, table->oldest));
	for (size_t i = table->nr_rows; i--; ) {
		const struct row *row = &table->rows[i];

		*strchr(row->what, '\n') = '\0';
		make_printable(row->what);
		if (!all && row->time < table->total / LEAST_SHARE) {
			rest += row->time;
			continue;
		}
		fprintf(fp, "  %6.2f s %s, from %.2f to %.2f s before the end\n%11s%s\n",
			(double)row->time / NSEC_PER_SEC, row->what,
			seconds_before(now, row->first), seconds_before(now, row->last),
			"", row->where);
	}
	if (rest >= NSEC_PER_SEC / 100)
		fprintf(fp, "  %6.2f s elsewhere; -n 0 shows all\n", (double)rest / NSEC_PER_SEC);
	if (now > table->newest + (now - table->oldest) / LEAST_SHARE + NSEC_PER_SEC / 100)
		fprintf(fp, "  %6.2f s since its last sample\n",
			seconds_before(now, table->newest));
}

static int print_thread(struct core_unwinder *unwinder, const struct core_thread *thread, bool all,
			FILE *fp)
{
	struct table table = { .machine = &unwinder->machine, .oldest = UINT64_MAX };
	const char *why = core_thread__why_no_history(thread);
	int err = 0;

	fprintf(fp, "\nThread %u (%s)", thread->tid,
		thread->history.version ? thread->history.comm : unwinder->core->comm);
	if (why) {
		fprintf(fp, " has no history: %s.\n", why);
		return 0;
	}

	hashmap__init(&table.by_what, hash_name, same_name, NULL);
	err = core_unwinder__for_each(unwinder, thread, add_sample, &table);
	if (!err)
		print_table(&table, thread->history.now, all, fp);

	for (size_t i = 0; i < table.nr_rows; i++) {
		free(table.rows[i].what);
		free(table.rows[i].where);
	}
	hashmap__clear(&table.by_what);
	free(table.rows);
	return err;
}

/* Return: 0, -ENODATA if none of the threads has a sample, or -ENOMEM. */
int core_samples__fprintf(const struct core_file *core, const struct core_code *code,
			  const struct core_show_opts *opts, FILE *fp)
{
	struct core_unwinder unwinder;
	int err = core_unwinder__init(&unwinder, core, code), result = -ENODATA;

	for (size_t i = 0; i < core->nr_threads && !err; i++) {
		const struct core_thread *thread = &core->threads[i];

		if (opts->tid && opts->tid != thread->tid)
			continue;

		err = print_thread(&unwinder, thread, !opts->count, fp);
		result = core_thread__why_no_history(thread) ? result : 0;
	}
	core_unwinder__exit(&unwinder);
	return err ?: result;
}
