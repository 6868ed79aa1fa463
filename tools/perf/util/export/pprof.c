// SPDX-License-Identifier: GPL-2.0
/* pprof's format: the protocol buffer of its profile.proto, in gzip. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>
#ifdef HAVE_ZLIB_SUPPORT
#include <zlib.h>
#endif

#include "profile.h"
#include "util/strbuf.h"

/* The numbers of the fields that are used. An id is an index plus 1. */
enum { SAMPLE_TYPE = 1, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING, DEFAULT_SAMPLE_TYPE = 14 };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_STRING, LABEL_NUMBER };
enum { ID = 1, MAPPING_FILENAME = 5, MAPPING_HAS_FUNCTIONS = 7 };
enum { LOCATION_MAPPING = 2, LOCATION_LINE = 4, LINE_FUNCTION = 1, FUNCTION_NAME = 2 };

/* These follow the profile's own strings. */
enum { SAMPLES, COUNT, NANOSECONDS, COMM, PID, TID };
static const char * const words[] = { "samples", "count", "nanoseconds", "comm", "pid", "tid" };

struct encoder {
	const struct export_profile	*profile;
	/* The whole, one of its fields, and one of that field's. */
	struct strbuf			out, field, inner;
	/* A location is a frame and those inlined into it, innermost first; a mapping is a path. */
	struct table			locations, mappings;
	u32				*frames;
	bool				failed;
};

static void put_varint(struct encoder *enc, struct strbuf *buf, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		enc->failed |= strbuf_addch(buf, value | 0x80);
	enc->failed |= strbuf_addch(buf, value);
}

static void put_number(struct encoder *enc, struct strbuf *buf, int field, u64 value)
{
	put_varint(enc, buf, field << 3);
	put_varint(enc, buf, value);
}

static void put_bytes(struct encoder *enc, struct strbuf *buf, int field, const char *bytes,
		      size_t size)
{
	put_varint(enc, buf, field << 3 | 2);
	put_varint(enc, buf, size);
	enc->failed |= strbuf_add(buf, bytes, size);
}

/* Move @message into @buf. */
static void put_message(struct encoder *enc, struct strbuf *buf, int field, struct strbuf *message)
{
	put_bytes(enc, buf, field, message->buf, message->len);
	message->len = 0;
}

static u64 id_of(struct encoder *enc, struct table *table, const u32 *key, size_t nr)
{
	struct row *row = table__findnew(table, key, nr * sizeof(*key));

	enc->failed |= !row;
	if (row)
		row->count = nr;
	return row ? row->index + 1 : 0;
}

static void put_type(struct encoder *enc, u64 name, int unit)
{
	put_number(enc, &enc->field, TYPE_NAME, name);
	put_number(enc, &enc->field, TYPE_UNIT, enc->profile->strings.nr + unit);
	put_message(enc, &enc->out, SAMPLE_TYPE, &enc->field);
}

static void put_label(struct encoder *enc, int key, int field, u64 value)
{
	put_number(enc, &enc->inner, LABEL_KEY, enc->profile->strings.nr + key);
	put_number(enc, &enc->inner, field, value);
	put_message(enc, &enc->field, SAMPLE_LABEL, &enc->inner);
}

static void put_sample(struct encoder *enc, const struct row *total)
{
	const struct export_profile *profile = enc->profile;
	const u32 *track = key_at(&profile->tracks, total->key[TOTAL_TRACK]), *stack;
	size_t nr = 0;

	for (u32 at = total->key[TOTAL_STACK]; at; at = stack[STACK_CALLER]) {
		stack = key_at(&profile->stacks, at);
		enc->frames[nr++] = stack[STACK_FRAME];
		if (stack[STACK_INLINED] && stack[STACK_CALLER])
			continue;
		put_varint(enc, &enc->inner, id_of(enc, &enc->locations, enc->frames, nr));
		nr = 0;
	}
	put_message(enc, &enc->field, SAMPLE_LOCATION, &enc->inner);

	put_varint(enc, &enc->inner, total->count);
	for (size_t event = 0; event < profile->events.nr; event++)
		put_varint(enc, &enc->inner, event == track[TRACK_EVENT] ? total->period : 0);
	put_message(enc, &enc->field, SAMPLE_VALUE, &enc->inner);

	put_label(enc, COMM, LABEL_STRING, track[TRACK_COMM]);
	put_label(enc, PID, LABEL_NUMBER, (int)track[TRACK_PID]);
	put_label(enc, TID, LABEL_NUMBER, (int)track[TRACK_TID]);
	put_message(enc, &enc->out, SAMPLE, &enc->field);
}

static void put_location(struct encoder *enc, const struct row *location)
{
	const u32 *path = &key_at(&enc->profile->frames, location->key[0])[FRAME_PATH];

	put_number(enc, &enc->field, ID, location->index + 1);
	if (*path)
		put_number(enc, &enc->field, LOCATION_MAPPING, id_of(enc, &enc->mappings, path, 1));
	for (size_t i = 0; i < location->count; i++) {
		put_number(enc, &enc->inner, LINE_FUNCTION, location->key[i] + 1);
		put_message(enc, &enc->field, LOCATION_LINE, &enc->inner);
	}
	put_message(enc, &enc->out, LOCATION, &enc->field);
}

static void put_profile(struct encoder *enc)
{
	const struct export_profile *profile = enc->profile;
	const struct table *events = &profile->events;

	put_type(enc, profile->strings.nr + SAMPLES, COUNT);
	for (size_t i = 0; i < events->nr; i++)
		put_type(enc, key_at(events, i)[EVENT_NAME],
			 key_at(events, i)[EVENT_IS_TIME] ? NANOSECONDS : COUNT);
	put_number(enc, &enc->out, DEFAULT_SAMPLE_TYPE,
		   key_at(events, export_profile__main_event(profile))[EVENT_NAME]);

	for (size_t i = 0; i < profile->totals.nr; i++)
		put_sample(enc, profile->totals.rows[i]);
	for (size_t i = 0; i < enc->locations.nr; i++)
		put_location(enc, enc->locations.rows[i]);

	/* That a mapping has its functions keeps pprof from looking for the binary. */
	for (size_t i = 0; i < enc->mappings.nr; i++) {
		put_number(enc, &enc->field, ID, i + 1);
		put_number(enc, &enc->field, MAPPING_FILENAME, *key_at(&enc->mappings, i));
		put_number(enc, &enc->field, MAPPING_HAS_FUNCTIONS, true);
		put_message(enc, &enc->out, MAPPING, &enc->field);
	}
	for (size_t i = 0; i < profile->frames.nr; i++) {
		put_number(enc, &enc->field, ID, i + 1);
		put_number(enc, &enc->field, FUNCTION_NAME,
			   key_at(&profile->frames, i)[FRAME_NAME]);
		put_message(enc, &enc->out, FUNCTION, &enc->field);
	}
	for (size_t i = 0; i < profile->strings.nr + ARRAY_SIZE(words); i++) {
		const char *text = i < profile->strings.nr ? string_at(profile, i) :
							     words[i - profile->strings.nr];

		put_bytes(enc, &enc->out, STRING, text, strlen(text));
	}
}

#ifdef HAVE_ZLIB_SUPPORT
static int write_packed(const struct strbuf *buf, FILE *fp)
{
	z_stream stream = { .next_in = (u8 *)buf->buf, .avail_in = buf->len };
	u8 out[BUFSIZ];
	int status;

	/* The 16 asks for gzip's header. */
	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, 8, 0))
		return -ENOMEM;
	do {
		stream.next_out = out;
		stream.avail_out = sizeof(out);
		status = deflate(&stream, Z_FINISH);
		fwrite(out, 1, sizeof(out) - stream.avail_out, fp);
	} while (status == Z_OK);
	deflateEnd(&stream);
	return 0;
}
#else
static int write_packed(const struct strbuf *buf, FILE *fp)
{
	fwrite(buf->buf, 1, buf->len, fp);
	return 0;
}
#endif

int export_profile__write_pprof(const struct export_profile *profile, FILE *fp)
{
	struct encoder enc = {
		.profile = profile, .out = STRBUF_INIT, .field = STRBUF_INIT, .inner = STRBUF_INIT,
		.frames = calloc(profile->stacks.nr, sizeof(u32)),
	};
	int err;

	table__init(&enc.locations);
	table__init(&enc.mappings);
	if (enc.frames)
		put_profile(&enc);
	err = !enc.frames || enc.failed ? -ENOMEM : write_packed(&enc.out, fp);

	table__exit(&enc.locations);
	table__exit(&enc.mappings);
	strbuf_release(&enc.out);
	strbuf_release(&enc.field);
	strbuf_release(&enc.inner);
	free(enc.frames);
	return err;
}
