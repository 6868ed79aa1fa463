// SPDX-License-Identifier: GPL-2.0
/*
 * Read parts of a file in one pass, whether it is a pipe, compressed with zstd,
 * or neither. A core can be far larger than the little that is needed of it.
 */
#include "stream.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/stat.h>
#include <linux/kernel.h>
#ifdef HAVE_ZSTD_SUPPORT
#include <zstd.h>
#endif

#define CHUNK_SIZE	((size_t)64 * 1024)

struct core_stream {
	int		fd;
	bool		seekable;
	const char	*error;
	/* The offset of the next byte, after decompression */
	u64		pos;
	/* Read from the file, and not yet used */
	size_t		in_pos, in_size;
	u8		in[CHUNK_SIZE];
	u8		skipped[CHUNK_SIZE];
#ifdef HAVE_ZSTD_SUPPORT
	void		*zstd;
#endif
};

/* Return false at the end of the file, or after an error. */
static bool read_more(struct core_stream *stream)
{
	ssize_t len;

	if (stream->in_pos == stream->in_size) {
		stream->in_pos = 0;
		stream->in_size = 0;
	}

	do {
		len = read(stream->fd, stream->in + stream->in_size, CHUNK_SIZE - stream->in_size);
	} while (len < 0 && errno == EINTR);

	if (len < 0)
		stream->error = strerror(errno);
	else
		stream->in_size += len;

	return len > 0;
}

#ifdef HAVE_ZSTD_SUPPORT
static void begin_zstd(struct core_stream *stream)
{
	stream->zstd = ZSTD_createDStream();
	if (!stream->zstd)
		stream->error = strerror(ENOMEM);
}

static size_t decompress(struct core_stream *stream, void *buf, size_t size)
{
	ZSTD_outBuffer out = { buf, size, 0 };

	do {
		ZSTD_inBuffer in = { stream->in, stream->in_size, stream->in_pos };
		size_t ret = ZSTD_decompressStream(stream->zstd, &out, &in);

		stream->in_pos = in.pos;
		if (ZSTD_isError(ret))
			stream->error = "the zstd data is damaged";
	} while (!out.pos && !stream->error &&
		 (stream->in_pos < stream->in_size || read_more(stream)));

	return out.pos;
}
#else
static void begin_zstd(struct core_stream *stream)
{
	stream->error = "this perf was built without zstd; pipe the core through zstdcat";
}
#endif

/* Read at least one of the next @size bytes, if there is one. */
static size_t next_bytes(struct core_stream *stream, void *buf, size_t size)
{
	if (stream->error)
		return 0;

#ifdef HAVE_ZSTD_SUPPORT
	if (stream->zstd)
		return decompress(stream, buf, size);
#endif

	if (stream->in_pos == stream->in_size && !read_more(stream))
		return 0;

	size = min(size, stream->in_size - stream->in_pos);
	memcpy(buf, stream->in + stream->in_pos, size);
	stream->in_pos += size;

	return size;
}

static bool skip_to(struct core_stream *stream, u64 offset)
{
	size_t buffered = stream->in_size - stream->in_pos;

	if (offset < stream->pos || offset > INT64_MAX)
		return false;

	if (stream->seekable && offset - stream->pos > buffered) {
		if (lseek(stream->fd, offset - stream->pos - buffered, SEEK_CUR) < 0)
			return false;
		stream->in_pos = stream->in_size;
		stream->pos = offset;
	}

	while (stream->pos < offset) {
		size_t len = next_bytes(stream, stream->skipped,
					min_t(u64, offset - stream->pos, CHUNK_SIZE));

		if (!len)
			return false;
		stream->pos += len;
	}

	return true;
}

struct core_stream *core_stream__new(int fd)
{
	static const u8 zstd_magic[] = { 0x28, 0xb5, 0x2f, 0xfd };
	struct core_stream *stream = calloc(1, sizeof(*stream));
	struct stat st;

	if (!stream)
		return NULL;

	stream->fd = fd;
	while (stream->in_size < sizeof(zstd_magic) && read_more(stream))
		;

	if (!memcmp(stream->in, zstd_magic, sizeof(zstd_magic)))
		begin_zstd(stream);
	else
		stream->seekable = !fstat(fd, &st) && S_ISREG(st.st_mode);

	return stream;
}

void core_stream__delete(struct core_stream *stream)
{
#ifdef HAVE_ZSTD_SUPPORT
	ZSTD_freeDStream(stream->zstd);
#endif
	free(stream);
}

/* Return how many of the bytes could be read. What was passed over cannot be. */
size_t core_stream__read(struct core_stream *stream, u64 offset, void *buf, size_t size)
{
	size_t done = 0;

	if (!skip_to(stream, offset))
		return 0;

	while (done < size) {
		size_t len = next_bytes(stream, buf + done, size - done);

		if (!len)
			break;
		done += len;
	}
	stream->pos += done;

	return done;
}

/* Read into new memory, which grows only as data comes: @size may be a lie. */
u8 *core_stream__load(struct core_stream *stream, u64 offset, u64 size, size_t *loaded)
{
	size_t room = 0;
	u8 *buf = NULL;

	for (*loaded = 0; *loaded == room && room < size;) {
		u8 *larger;

		room = min_t(u64, size, (u64)room * 2 + CHUNK_SIZE);
		larger = room > *loaded ? realloc(buf, room) : NULL;
		if (!larger) {
			stream->error = strerror(ENOMEM);
			break;
		}
		buf = larger;
		*loaded += core_stream__read(stream, offset + *loaded, buf + *loaded,
					     room - *loaded);
	}

	return buf;
}

/* Why a read was short, or NULL if the file just ended. */
const char *core_stream__error(const struct core_stream *stream)
{
	return stream->error;
}
