// SPDX-License-Identifier: GPL-2.0
/* The parser of PERF_RECORD_STACK_DEFERRED. <linux/perf_ustack.h> has the layout. */
#include <byteswap.h>
#include <inttypes.h>
#include <string.h>
#include <linux/bitops.h>
#include <linux/kernel.h>
#include <linux/log2.h>
#include <perf/event.h>

#include "internal.h"
#include "util/memswap.h"

#define KNOWN_FLAGS	(PERF_STACK_LAST | PERF_STACK_TRUNCATED | PERF_STACK_LOST | \
			 PERF_STACK_FOREIGN | PERF_STACK_DELTA)

struct cursor {
	const char	*at;
	size_t		left;
};

/* Return: the next @size bytes, or NULL if the record ends before they do. */
static const void *take(struct cursor *cursor, size_t size)
{
	const char *field = cursor->at;

	if (size > cursor->left)
		return NULL;

	cursor->at += size;
	cursor->left -= size;
	return field;
}

static bool delta_is_valid(const struct perf_stack_delta *delta)
{
	return is_power_of_2(delta->dict_size) && delta->dict_size >= PERF_STACK_DICT_MIN &&
	       delta->dict_size <= PERF_STACK_DICT_MAX && delta->offset < delta->dict_size &&
	       delta->offset % PERF_STACK_LINE == 0;
}

static bool take_regs(struct ustack_record *record, struct cursor *cursor)
{
	const u64 *regs = take(cursor, 2 * sizeof(u64));

	record->regs = regs;
	return regs && (regs[0] == PERF_SAMPLE_REGS_ABI_32 || regs[0] == PERF_SAMPLE_REGS_ABI_64) &&
	       take(cursor, hweight64(regs[1]) * sizeof(u64));
}

static bool take_bitmap(struct ustack_record *record, struct cursor *cursor)
{
	unsigned int words = DIV_ROUND_UP(record->nr_lines, 64), tail = record->nr_lines % 64;

	record->changed = take(cursor, words * sizeof(u64));
	if (!record->changed || (tail && record->changed[words - 1] >> tail))
		return false;

	record->nr_present = 0;
	for (unsigned int i = 0; i < words; i++)
		record->nr_present += hweight64(record->changed[i]);
	return true;
}

/**
 * ustack_record__parse - find the fields of a record, and check them
 * @record: receives pointers into @event
 * @event: the record, in this machine's byte order
 * @id_size: the size of the sample_id at its end
 *
 * Return: NULL, or what is wrong with it.
 */
const char *ustack_record__parse(struct ustack_record *record, const union perf_event *event,
				 size_t id_size)
{
	struct cursor cursor = { (const char *)event, event->header.size };
	const struct perf_stack_chunk *chunk;

	*record = (struct ustack_record){};
	take(&cursor, sizeof(event->header));
	chunk = take(&cursor, sizeof(*chunk));
	if (!chunk)
		return "it is too short";
	if (chunk->flags & ~KNOWN_FLAGS)
		return "it has unknown flags";
	if (chunk->addr > UINT64_MAX - UINT16_MAX - PERF_STACK_LINE)
		return "its address is impossible";

	record->chunk = chunk;
	record->restricted = event->header.misc & PERF_RECORD_MISC_STACK_RESTRICTED;
	if (chunk->size)
		record->nr_lines = DIV_ROUND_UP(chunk->addr % PERF_STACK_LINE + chunk->size,
						PERF_STACK_LINE);
	record->nr_present = record->nr_lines;

	if (chunk->flags & PERF_STACK_DELTA) {
		record->delta = take(&cursor, sizeof(*record->delta));
		if (!record->delta || !delta_is_valid(record->delta) ||
		    record->nr_lines * PERF_STACK_LINE > record->delta->dict_size)
			return "its dictionary is impossible";
	}
	if (!chunk->index && !take_regs(record, &cursor))
		return "its registers are impossible";
	if (record->delta && !take_bitmap(record, &cursor))
		return "its bitmap does not match its size";

	record->lines = take(&cursor, record->nr_present * PERF_STACK_LINE);
	if (!record->lines || cursor.left != id_size)
		return "its lines do not match its size";
	return NULL;
}

/* Like those of a sample, the stack's bytes are swapped as 64-bit words. */
int ustack_record__swap(union perf_event *event, bool sample_id_all __maybe_unused)
{
	struct perf_stack_chunk *chunk = (void *)(&event->header + 1);
	char *end = (char *)event + event->header.size;
	char *rest = (char *)(chunk + 1);

	if (rest > end || event->header.size % sizeof(u64))
		return -1;

	mem_bswap_64(chunk, offsetof(struct perf_stack_chunk, size));
	chunk->size = bswap_16(chunk->size);
	chunk->flags = bswap_16(chunk->flags);
	chunk->index = bswap_32(chunk->index);

	if (chunk->flags & PERF_STACK_DELTA) {
		if ((size_t)(end - rest) < sizeof(struct perf_stack_delta))
			return -1;
		mem_bswap_32(rest, sizeof(struct perf_stack_delta));
		rest += sizeof(struct perf_stack_delta);
	}
	mem_bswap_64(rest, end - rest);
	return 0;
}

void ustack_record__fprintf(const union perf_event *event, size_t id_size, FILE *fp)
{
	static const char * const flags[] = { "last", "truncated", "lost", "foreign", "delta" };
	const struct perf_stack_chunk *chunk;
	struct ustack_record record;
	const char *damage = ustack_record__parse(&record, event, id_size);

	if (damage) {
		fprintf(fp, ": damaged: %s\n", damage);
		return;
	}

	chunk = record.chunk;
	fprintf(fp, ": cookie %#" PRIx64 " ip %#" PRIx64 " sp %#" PRIx64 "\n",
		(u64)chunk->key.cookie, (u64)chunk->key.ip, (u64)chunk->key.sp);
	fprintf(fp, "... chunk %u: %u bytes at %#" PRIx64 ", %u of %u lines", chunk->index,
		chunk->size, (u64)chunk->addr, record.nr_present, record.nr_lines);
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		if (chunk->flags & BIT(i))
			fprintf(fp, ", %s", flags[i]);
	}
	fputs(record.restricted ? ", restricted\n" : "\n", fp);

	if (record.delta)
		fprintf(fp, "... dictionary %u: size %u, seq %u, offset %#x\n",
			record.delta->dict_id, record.delta->dict_size, record.delta->seq,
			record.delta->offset);
	if (record.regs) {
		fprintf(fp, "... user regs: mask %#" PRIx64 " ABI %s\n", record.regs[1],
			record.regs[0] == PERF_SAMPLE_REGS_ABI_32 ? "32-bit" : "64-bit");
		for (unsigned int i = 0; i < (unsigned int)hweight64(record.regs[1]); i++)
			fprintf(fp, ".... %#018" PRIx64 "\n", record.regs[2 + i]);
	}
}

/**
 * ustack_record__synthesize - make a record that needs no dictionary, but for its sample id
 * @event: has room for it
 * @chunk: its fixed part
 * @regs: abi, mask and values, which only the first record of a dump takes
 * @bytes: the memory that @chunk describes
 */
void ustack_record__synthesize(union perf_event *event, const struct perf_stack_chunk *chunk,
			       const u64 *regs, const void *bytes)
{
	size_t head = chunk->addr % PERF_STACK_LINE;
	size_t lines_size = chunk->size ? round_up(head + chunk->size, PERF_STACK_LINE) : 0;
	void *next = mempcpy(&event->header + 1, chunk, sizeof(*chunk));

	if (!chunk->index)
		next = mempcpy(next, regs, (2 + hweight64(regs[1])) * sizeof(u64));
	memset(next, 0, lines_size);
	if (chunk->size)
		memcpy(next + head, bytes, chunk->size);

	event->header.type = PERF_RECORD_STACK_DEFERRED;
	event->header.misc = PERF_RECORD_MISC_USER;
	event->header.size = next + lines_size - (void *)event;
}
