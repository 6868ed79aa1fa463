// SPDX-License-Identifier: GPL-2.0
/* Folded stacks: "comm;outermost;...;innermost period", after the event if there are several. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "profile.h"

/* Put a name and a separator in front of @end, which may be NULL to measure them. */
static size_t prepend(char *end, size_t used, const char *name)
{
	size_t size = strlen(name);

	used += size + 1;
	for (size_t i = 0; end && i <= size; i++)
		end[i - used] = i == size ? ';' : name[i] == ';' ? ':' : name[i];
	return used;
}

static size_t fold(const struct export_profile *profile, const u32 *total, char *end)
{
	const u32 *track = key_at(&profile->tracks, total[TOTAL_TRACK]);
	size_t used = 0;

	for (u32 at = total[TOTAL_STACK]; at; at = key_at(&profile->stacks, at)[STACK_CALLER]) {
		const u32 *frame = key_at(&profile->frames,
					  key_at(&profile->stacks, at)[STACK_FRAME]);

		used = prepend(end, used, string_at(profile, frame[FRAME_NAME]));
	}
	used = prepend(end, used, string_at(profile, track[TRACK_COMM]));
	if (profile->events.nr > 1) {
		const u32 *event = key_at(&profile->events, track[TRACK_EVENT]);

		used = prepend(end, used, string_at(profile, event[EVENT_NAME]));
	}
	return used;
}

static int add_line(struct table *lines, const struct export_profile *profile,
		    const struct row *total)
{
	size_t size = fold(profile, total->key, NULL);
	char *text = malloc(size), *space;
	struct row *line;

	if (!text)
		return -ENOMEM;

	fold(profile, total->key, text + size);
	text[size - 1] = '\0';

	/* Two numbers at the end of a line would be taken for a comparison of two profiles. */
	space = strrchr(text, ' ');
	if (space && !space[1 + strspn(space + 1, "0123456789.")])
		*space = '_';

	line = table__findnew(lines, text, size);
	free(text);
	if (!line)
		return -ENOMEM;
	line->period += total->period;
	return 0;
}

int export_profile__write_folded(const struct export_profile *profile, FILE *fp)
{
	struct table lines;
	int err = 0;

	table__init(&lines);
	for (size_t i = 0; i < profile->totals.nr && !err; i++)
		err = add_line(&lines, profile, profile->totals.rows[i]);
	for (size_t i = 0; i < lines.nr && !err; i++)
		fprintf(fp, "%s %" PRIu64 "\n", (char *)lines.rows[i]->key, lines.rows[i]->period);
	table__exit(&lines);
	return err;
}
