// SPDX-License-Identifier: GPL-2.0
/*
 * The Firefox Profiler's processed format, version 60: tables as JSON, a column at a time.
 * It upgrades older versions as it reads them.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <linux/kernel.h>
#include <linux/time64.h>

#include "profile.h"
#include "util/util.h"

/* The profiler draws a sample for this long, and then nothing until the next. */
#define INTERVAL	NSEC_PER_MSEC

/* A sample where it is drawn. One that covers a long time gets a second point near its end. */
struct point {
	u32	track;
	u32	stack;
	s64	time;
	u64	weight;
	/* For how long from here the thread was on a CPU. */
	s64	running;
};

static void begin_column(FILE *fp, const char *name)
{
	fprintf(fp, ",\"%s\":[", name);
}

static void put_constant(FILE *fp, const char *name, size_t nr, const char *value)
{
	begin_column(fp, name);
	for (size_t i = 0; i < nr; i++)
		fprintf(fp, i ? ",%s" : "%s", value);
	putc(']', fp);
}

/* Write one word of each key, from row @first on, plus @add. What comes out as -1 is null. */
static void put_words(FILE *fp, const char *name, const struct table *table, size_t first,
		      int word, int add)
{
	begin_column(fp, name);
	for (size_t i = first; i < table->nr; i++) {
		int value = word < 0 ? (int)i : (int)key_at(table, i)[word] + add;

		fputs(i > first ? "," : "", fp);
		if (value < 0)
			fputs("null", fp);
		else
			fprintf(fp, "%d", value);
	}
	putc(']', fp);
}

/* Each frame is a function, and each path a resource. */
static int put_shared(const struct export_profile *profile, FILE *fp)
{
	static const char * const no_place[] = {
		"nativeSymbol", "innerWindowID", "line", "column",
	};
	const struct table *frames = &profile->frames;
	struct table paths;
	int err = 0;

	fputs("\"shared\":{\"stringArray\":[", fp);
	for (size_t i = 0; i < profile->strings.nr; i++) {
		fputs(i ? "," : "", fp);
		fputs_json(string_at(profile, i), fp);
	}

	fprintf(fp, "],\n\"stackTable\":{\"length\":%zu", profile->stacks.nr - 1);
	put_words(fp, "frame", &profile->stacks, 1, STACK_FRAME, 0);
	put_words(fp, "prefix", &profile->stacks, 1, STACK_CALLER, -1);

	fprintf(fp, "},\n\"frameTable\":{\"length\":%zu", frames->nr);
	put_words(fp, "func", frames, 0, -1, 0);
	put_words(fp, "category", frames, 0, FRAME_KIND, 0);
	put_constant(fp, "subcategory", frames->nr, "0");
	put_constant(fp, "address", frames->nr, "-1");
	put_constant(fp, "inlineDepth", frames->nr, "0");
	for (size_t i = 0; i < ARRAY_SIZE(no_place); i++)
		put_constant(fp, no_place[i], frames->nr, "null");

	fprintf(fp, "},\n\"funcTable\":{\"length\":%zu", frames->nr);
	put_words(fp, "name", frames, 0, FRAME_NAME, 0);
	put_constant(fp, "isJS", frames->nr, "false");
	put_constant(fp, "relevantForJS", frames->nr, "false");
	put_constant(fp, "source", frames->nr, "null");
	put_constant(fp, "lineNumber", frames->nr, "null");
	put_constant(fp, "columnNumber", frames->nr, "null");

	table__init(&paths);
	begin_column(fp, "resource");
	for (size_t i = 0; i < frames->nr; i++) {
		const u32 *path = &key_at(frames, i)[FRAME_PATH];
		struct row *row = *path ? table__findnew(&paths, path, sizeof(*path)) : NULL;

		err = *path && !row ? -ENOMEM : err;
		fprintf(fp, i ? ",%d" : "%d", row ? (int)row->index : -1);
	}

	fprintf(fp, "]},\n\"resourceTable\":{\"length\":%zu", paths.nr);
	put_words(fp, "name", &paths, 0, 0, 0);
	put_constant(fp, "lib", paths.nr, "null");
	put_constant(fp, "host", paths.nr, "null");
	put_constant(fp, "type", paths.nr, "0");
	table__exit(&paths);

	fputs("},\n\"nativeSymbols\":{\"length\":0,\"libIndex\":[],\"address\":[],", fp);
	fputs("\"name\":[],", fp);
	fputs("\"functionSize\":[]},\"sources\":{\"length\":0,\"uuid\":[],\"filename\":[]}}", fp);
	return err;
}

static bool is_time(const struct export_profile *profile, u32 track)
{
	u32 event = key_at(&profile->tracks, track)[TRACK_EVENT];

	return key_at(&profile->events, event)[EVENT_IS_TIME];
}

static int compare_points(const void *left, const void *right)
{
	const struct point *a = left, *b = right;

	if (a->track != b->track)
		return a->track < b->track ? -1 : 1;
	return (a->time > b->time) - (a->time < b->time);
}

/* Return: how many there are, by track and time. A sample is taken at the end of its period. */
static size_t make_points(const struct export_profile *profile, struct point *points)
{
	size_t nr = 0;

	for (size_t i = 0; i < profile->nr_samples; i++) {
		const struct export_sample *sample = &profile->samples[i];
		s64 span = is_time(profile, sample->track) ? sample->period : 0;

		points[nr++] = (struct point){
			sample->track, sample->stack, sample->time - span, sample->period,
			sample->off_cpu ? 0 : span,
		};
		if (span > 2 * INTERVAL)
			points[nr++] = (struct point){
				sample->track, sample->stack, sample->time - INTERVAL, 0,
				sample->off_cpu ? 0 : INTERVAL,
			};
	}
	qsort(points, nr, sizeof(*points), compare_points);
	return nr;
}

static void put_samples(FILE *fp, const struct point *points, size_t nr, bool timed)
{
	fprintf(fp, ",\n\"samples\":{\"length\":%zu,\"weightType\":\"%s\"", nr,
		timed ? "tracing-ms" : "samples");
	begin_column(fp, "stack");
	for (size_t i = 0; i < nr; i++)
		fprintf(fp, i ? ",%u" : "%u", points[i].stack - 1);
	fputs("],\"time\":[", fp);
	for (size_t i = 0; i < nr; i++)
		fprintf(fp, i ? ",%.15g" : "%.15g", points[i].time / 1e6);
	fputs("],\"weight\":[", fp);
	for (size_t i = 0; i < nr; i++)
		fprintf(fp, i ? ",%.15g" : "%.15g", points[i].weight / (timed ? 1e6 : 1));
	if (timed) {
		fputs("],\"threadCPUDelta\":[0", fp);
		for (size_t i = 1; i < nr; i++)
			fprintf(fp, ",%" PRId64,
				min(points[i - 1].running, points[i].time - points[i - 1].time));
	}
	fputs("]}", fp);
}

/* A thread that has several names or events has a track for each, whose ids must differ. */
static int put_thread(const struct export_profile *profile, FILE *fp, struct table *tids,
		      const struct point *points, size_t nr)
{
	const u32 *track = key_at(&profile->tracks, points->track);
	const u32 *event = key_at(&profile->events, track[TRACK_EVENT]);
	struct row *tid = table__findnew(tids, &track[TRACK_TID], sizeof(u32));
	char *name;

	if (!tid || asprintf(&name, profile->events.nr > 1 ? "%s [%s]" : "%s",
			     string_at(profile, track[TRACK_COMM]),
			     string_at(profile, event[EVENT_NAME])) < 0)
		return -ENOMEM;

	fputs("{\"name\":", fp);
	fputs_json(name, fp);
	free(name);
	fprintf(fp, ",\"pid\":\"%d\",\"tid\":\"%d", (int)track[TRACK_PID], (int)track[TRACK_TID]);
	if (tid->count++)
		fprintf(fp, ".%" PRIu64, tid->count);
	fprintf(fp, "\",\"isMainThread\":%s,\"processType\":\"default\",\"pausedRanges\":[],",
		track[TRACK_PID] == track[TRACK_TID] && tid->count == 1 ? "true" : "false");
	fputs("\"processStartupTime\":0,\"processShutdownTime\":null,", fp);
	fputs("\"registerTime\":0,\"unregisterTime\":null,", fp);
	fputs("\"markers\":{\"length\":0,\"data\":[],", fp);
	fputs("\"name\":[],\"startTime\":[],\"endTime\":[],\"phase\":[],\"category\":[]}", fp);
	put_samples(fp, points, nr, event[EVENT_IS_TIME]);
	putc('}', fp);
	return 0;
}

static void put_meta(const struct export_profile *profile, FILE *fp)
{
	static const char * const categories[][2] = {
		[KIND_CODE]	= { "User", "yellow" },
		[KIND_KERNEL]	= { "Kernel", "orange" },
		[KIND_CUT]	= { "Cut", "red" },
		[KIND_WAIT]	= { "Wait", "lightblue" },
		[KIND_STATE]	= { "Other", "grey" },
	};

	fputs("\"meta\":{\"preprocessedProfileVersion\":60,\"version\":33,\"product\":", fp);
	fputs_json(string_at(profile, profile->title), fp);
	fputs(",\"interval\":1,\"startTime\":0,\"processType\":0,\"stackwalk\":1,", fp);
	fputs("\"symbolicated\":true,\"markerSchema\":[],\"usesOnlyOneStackType\":true,", fp);
	fputs("\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",", fp);
	fputs("\"threadCPUDelta\":\"ns\"}", fp);
	begin_column(fp, "categories");
	for (size_t i = 0; i < ARRAY_SIZE(categories); i++)
		fprintf(fp, "%s{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
			i ? "," : "", categories[i][0], categories[i][1]);
	fputs("]},\n", fp);
}

int export_profile__write_firefox(const struct export_profile *profile, FILE *fp)
{
	struct point *points = calloc(profile->nr_samples, 2 * sizeof(*points));
	struct table tids;
	size_t nr, end;
	int err;

	if (!points)
		return -ENOMEM;

	fputs("{\"libs\":[],", fp);
	put_meta(profile, fp);
	err = put_shared(profile, fp);

	table__init(&tids);
	nr = make_points(profile, points);
	begin_column(fp, "threads");
	for (size_t start = 0; start < nr && !err; start = end) {
		for (end = start; end < nr && points[end].track == points[start].track; )
			end++;
		fputs(start ? ",\n" : "\n", fp);
		err = put_thread(profile, fp, &tids, points + start, end - start);
	}
	fputs("]}\n", fp);

	table__exit(&tids);
	free(points);
	return err;
}
