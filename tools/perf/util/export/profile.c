// SPDX-License-Identifier: GPL-2.0
/* Gather samples into tables in which each name, frame and stack stands once. */
#include "profile.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "export.h"
#include "util/addr_location.h"
#include "util/callchain-frames.h"
#include "util/dso.h"
#include "util/evsel.h"
#include "util/map.h"
#include "util/offcpu/offcpu.h"
#include "util/sample.h"
#include "util/strbuf.h"
#include "util/symbol.h"
#include "util/thread.h"
#include "util/util.h"

/* The add_*() return an index, or -1 if there was no memory. */
static int add_words(struct table *table, const int *words, size_t size)
{
	struct row *row = table__findnew(table, words, size);

	return row ? (int)row->index : -1;
}

static int add_string(struct export_profile *profile, const char *text)
{
	struct strbuf clean = STRBUF_INIT;
	const char *at = text;
	struct row *row;
	locale_t utf8;
	int err = 0;

	while (*at >= ' ' && *at <= '~')
		at++;

	utf8 = *at ? newlocale(LC_CTYPE_MASK, "C.UTF-8", 0) : 0;
	if (*at) {
		locale_t old = uselocale(utf8);

		for (at = text; *at && !err; ) {
			wchar_t c;
			ssize_t size = mbrtowc(&c, at, strlen(at), &(mbstate_t){});

			if (size > 0 && c >= ' ' && c != 0x7f && c <= 0x10ffff) {
				err = strbuf_add(&clean, at, size);
				at += size;
			} else {
				err = strbuf_addf(&clean, "\\x%02x", (u8)*at++);
			}
		}
		uselocale(old);
		text = clean.buf;
	}
	if (utf8)
		freelocale(utf8);

	row = err ? NULL : table__findnew(&profile->strings, text, strlen(text) + 1);
	strbuf_release(&clean);
	return row ? (int)row->index : -1;
}

static int add_frame(struct export_profile *profile, const char *name, const char *path,
		     enum frame_kind kind)
{
	int key[] = { add_string(profile, name), add_string(profile, path), kind };

	return (key[0] | key[1]) < 0 ? -1 : add_words(&profile->frames, key, sizeof(key));
}

static int add_symbol(struct export_profile *profile, struct symbol *sym, struct map *map)
{
	struct dso *dso = map ? map__dso(map) : NULL;
	const void *key[] = { sym, dso ? RC_CHK_ACCESS(dso) : NULL };
	struct row *row = table__findnew(&profile->symbols, key, sizeof(key));
	char unknown[PATH_MAX] = "[unknown]";
	int frame;

	if (!row || row->count)
		return row ? (int)row->count - 1 : -1;

	if (sym && dso && !strcmp(dso__name(dso), "[wait]")) {
		frame = add_frame(profile, sym->name, "",
				  strcmp(sym->name, "[on CPU]") ? KIND_WAIT : KIND_STATE);
	} else {
		if (dso)
			snprintf(unknown, sizeof(unknown), "[unknown: %s]", dso__short_name(dso));
		frame = add_frame(profile, sym ? sym->name : unknown,
				  dso ? map__dsoname(map, /*print_off=*/false) : "",
				  dso && dso__kernel(dso) ? KIND_KERNEL : KIND_CODE);
	}
	row->count = frame + 1;
	return frame;
}

static int add_call(struct export_profile *profile, int caller, int frame, bool inlined)
{
	int key[] = { caller, frame, inlined };

	return (caller | frame) < 0 ? -1 : add_words(&profile->stacks, key, sizeof(key));
}

static int add_stack(struct export_profile *profile, const struct callchain_frames *frames,
		     const struct addr_location *al)
{
	int stack = 0;

	if (frames->cut)
		stack = add_call(profile, 0, add_frame(profile, callchain_cut__name(frames->cut),
						       "", KIND_CUT), false);
	for (size_t i = 0; i < frames->nr; i++) {
		struct symbol *sym = frames->at[i].sym;

		stack = add_call(profile, stack, add_symbol(profile, sym, frames->at[i].map),
				 sym && symbol__inlined(sym));
	}
	return stack ?: add_call(profile, 0, add_symbol(profile, al->sym, al->map), false);
}

static int add_track(struct export_profile *profile, struct perf_sample *sample,
		     struct thread *thread)
{
	const struct perf_event_attr *attr = &sample->evsel->core.attr;
	int event[] = {
		add_string(profile, evsel__name(sample->evsel)),
		perf_event_attr__is_clock(attr) || perf_event_attr__is_wait(attr) ||
		evsel__is_offcpu_event(sample->evsel),
	};
	int track[] = {
		event[0] < 0 ? -1 : add_words(&profile->events, event, sizeof(event)),
		add_string(profile, thread__comm_str(thread) ?: ""), sample->pid, sample->tid,
	};

	if ((track[0] | track[1]) < 0)
		return -1;

	profile->events.rows[track[0]]->count++;
	return add_words(&profile->tracks, track, sizeof(track));
}

/* Add a sample, which has been resolved to @al. Return: 0 or -ENOMEM. */
int export__sample(struct export *export, struct perf_sample *sample, struct addr_location *al,
		   struct machine *machine, int max_stack)
{
	struct export_profile *profile = export->profile;
	struct callchain_frames frames = {};
	struct row *total = NULL;
	int key[2];

	if (!callchain_frames__resolve(&frames, sample, machine, max_stack)) {
		key[TOTAL_TRACK] = add_track(profile, sample, al->thread);
		key[TOTAL_STACK] = add_stack(profile, &frames, al);
		if ((key[0] | key[1]) >= 0)
			total = table__findnew(&profile->totals, key, sizeof(key));
	}
	callchain_frames__exit(&frames);
	if (!total)
		return -ENOMEM;

	total->count++;
	total->period += sample->period;
	if (!profile->keep_samples)
		return 0;

	if (realloc_array_as_needed(profile->samples, profile->max_samples, profile->nr_samples,
				    NULL))
		return -ENOMEM;
	profile->samples[profile->nr_samples++] = (struct export_sample){
		key[TOTAL_TRACK], key[TOTAL_STACK], sample->time, sample->period, sample->wait,
	};
	return 0;
}

struct export_profile *export_profile__new(const char *title)
{
	struct export_profile *profile = calloc(1, sizeof(*profile));
	/* No call has this key. */
	const int empty[] = { 0, 0, -1 };
	int name = -1;

	if (!profile)
		return NULL;

	for (size_t i = 0; i < ARRAY_SIZE(profile->all); i++)
		table__init(&profile->all[i]);

	if (!add_string(profile, "") && !add_words(&profile->stacks, empty, sizeof(empty)))
		name = add_string(profile, title);
	if (name < 0) {
		export_profile__delete(profile);
		return NULL;
	}
	profile->title = name;
	return profile;
}

void export_profile__delete(struct export_profile *profile)
{
	for (size_t i = 0; i < ARRAY_SIZE(profile->all); i++)
		table__exit(&profile->all[i]);
	free(profile->samples);
	free(profile);
}

/* The event to show first: the one with the most samples. */
size_t export_profile__main_event(const struct export_profile *profile)
{
	size_t best = 0;

	for (size_t i = 1; i < profile->events.nr; i++) {
		if (profile->events.rows[i]->count > profile->events.rows[best]->count)
			best = i;
	}
	return best;
}

/* Write one of the profile's strings so that it can stand in a page's script element too. */
void fputs_json(const char *text, FILE *fp)
{
	putc('"', fp);
	for (; *text; text++) {
		if (strchr("\"\\<", *text))
			fprintf(fp, "\\u%04x", *text);
		else
			putc(*text, fp);
	}
	putc('"', fp);
}
