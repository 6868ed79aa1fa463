// SPDX-License-Identifier: GPL-2.0
/* A flame graph in one page: flamegraph.html, followed by the profile's tables as JSON. */
#include <inttypes.h>

#include "profile.h"

asm(
	".pushsection .rodata\n"
	"flamegraph_html: .incbin \"util/export/flamegraph.html\"\n"
	".byte 0\n"
	".popsection");
extern const char flamegraph_html[] __attribute__((visibility("hidden")));

static void write_table(FILE *fp, const char *name, const struct table *table, int nr_words,
			bool with_sums)
{
	fprintf(fp, ",\n\"%s\":[", name);
	for (size_t i = 0; i < table->nr; i++) {
		const struct row *row = table->rows[i];

		fputs(i ? ",[" : "[", fp);
		for (int word = 0; word < nr_words; word++)
			fprintf(fp, word ? ",%d" : "%d", (int)row->key[word]);
		if (with_sums)
			fprintf(fp, ",%" PRIu64 ",%" PRIu64, row->count, row->period);
		putc(']', fp);
	}
	putc(']', fp);
}

int export_profile__write_html(const struct export_profile *profile, FILE *fp)
{
	fprintf(fp, "%s<script id=\"profile\" type=\"application/json\">", flamegraph_html);
	fprintf(fp, "{\"title\":%u,\"mainEvent\":%zu,\"strings\":[", profile->title,
		export_profile__main_event(profile));
	for (size_t i = 0; i < profile->strings.nr; i++) {
		fputs(i ? "," : "", fp);
		fputs_json(string_at(profile, i), fp);
	}
	putc(']', fp);

	write_table(fp, "events", &profile->events, EVENT_IS_TIME + 1, false);
	write_table(fp, "tracks", &profile->tracks, TRACK_TID + 1, false);
	write_table(fp, "frames", &profile->frames, FRAME_KIND + 1, false);
	write_table(fp, "stacks", &profile->stacks, STACK_INLINED + 1, false);
	write_table(fp, "totals", &profile->totals, TOTAL_STACK + 1, true);
	fputs("}</script>\n", fp);
	return 0;
}
