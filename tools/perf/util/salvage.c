// SPDX-License-Identifier: GPL-2.0
/* Find out how much of a perf.data file that has lost its end can still be read. */
#include "salvage.h"

#include <byteswap.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <linux/bitmap.h>
#include <linux/sizes.h>
#include <perf/event.h>

#include "../perf.h"
#include "debug.h"
#include "header.h"
#include "session.h"

/* A compressed record holds at most one ring, whose size is lost with the features. */
#define ASSUMED_RING_SIZE	SZ_32M

static bool damaged;

/* A command may show what is left of a damaged file, but must not report success. */
void salvage__note_damage(void)
{
	damaged = true;
}

bool salvage__saw_damage(void)
{
	return damaged;
}

static bool read_u64(const struct perf_header *header, int fd, u64 offset, u64 *value)
{
	if (pread(fd, value, sizeof(*value), offset) != sizeof(*value))
		return false;
	if (header->needs_swap)
		*value = bswap_64(*value);
	return true;
}

/* Forget the first feature whose section is not whole, and all that follow it. */
static bool drop_cut_features(struct perf_header *header, int fd, u64 file_size)
{
	u64 entry = header->feat_offset, offset, size;
	bool cut = false;
	int feat;

	for_each_set_bit(feat, header->adds_features, HEADER_FEAT_BITS) {
		cut = cut || !read_u64(header, fd, entry, &offset) ||
		      !read_u64(header, fd, entry + sizeof(offset), &size) ||
		      offset > file_size || size > file_size - offset;
		if (cut)
			perf_header__clear_feat(header, feat);
		entry += sizeof(struct perf_file_section);
	}
	return cut;
}

/* Return: where the last whole record before @end stops. */
static u64 scan_records(struct perf_header *header, int fd, u64 end, bool *compressed)
{
	u64 offset = header->data_offset;
	struct perf_event_header record;

	while (offset < end && pread(fd, &record, sizeof(record), offset) == sizeof(record)) {
		u64 payload = 0;

		if (header->needs_swap)
			perf_event_header__bswap(&record);
		if (record.type == PERF_RECORD_AUXTRACE &&
		    !read_u64(header, fd, offset + sizeof(record), &payload))
			break;
		if (record.size < sizeof(record) || record.size > end - offset ||
		    payload > end - offset - record.size)
			break;

		*compressed |= record.type == PERF_RECORD_COMPRESSED ||
			       record.type == PERF_RECORD_COMPRESSED2;
		offset += record.size + payload;
	}
	return offset;
}

/**
 * perf_header__salvage - make a header describe what is left of a truncated file
 * @header: as read from the file, before its features are
 * @fd: the file
 * @path: its name, for the warning
 *
 * Return: true if the file is truncated, which the user has then been told.
 */
bool perf_header__salvage(struct perf_header *header, int fd, const char *path)
{
	bool compressed = false;
	struct stat st;
	u64 size, end;

	if (fstat(fd, &st) || !S_ISREG(st.st_mode) || (u64)st.st_size <= header->data_offset)
		return false;

	/* The recorder was killed, or could not write, before it got to fill the header in. */
	size = st.st_size;
	if (!header->data_size) {
		if (perf_header__has_feat(header, HEADER_DIR_FORMAT))
			return false;
		bitmap_zero(header->adds_features, HEADER_FEAT_BITS);
		header->data_size = size - header->data_offset;
		header->feat_offset = size + 1;
	}
	if (!drop_cut_features(header, fd, size) && header->feat_offset <= size)
		return false;

	end = scan_records(header, fd, min(size, header->feat_offset), &compressed);
	pr_warning("%s is truncated: reading %" PRIu64 " of its %" PRIu64 " bytes of records.\n",
		   path, end - header->data_offset, header->data_size);
	header->data_size = end - header->data_offset;
	salvage__note_damage();

	if (!perf_header__has_feat(header, HEADER_NRCPUS))
		header->env.nr_cpus_avail = MAX_NR_CPUS;
	if (compressed && !perf_header__has_feat(header, HEADER_COMPRESSED)) {
		header->env.comp_type = PERF_COMP_ZSTD;
		header->env.comp_mmap_len = ASSUMED_RING_SIZE;
	}
	return true;
}
