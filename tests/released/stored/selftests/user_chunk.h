/* SPDX-License-Identifier: GPL-2.0 */
/* A decoder of PERF_RECORD_STACK_DEFERRED, written from the uapi header and not from perf. */
#ifndef __SELFTESTS_USER_CHUNK_H
#define __SELFTESTS_USER_CHUNK_H

#include <stdlib.h>
#include <linux/perf_ustack.h>

#include "user_ring.h"

/* The copy of one ring's dictionary. */
struct mirror {
	struct perf_stack_delta	last;
	char			*data;
	bool			redirected;	/* a record may be in another ring */
};

struct chunk {
	struct perf_stack_chunk	head;
	uint32_t		tid;
	uint64_t		abi;
	uint64_t		regs[64];
	unsigned int		nr_written;	/* lines */
	const char		*bytes;		/* those at head.addr */
	char			lines[64 * KIB + 2 * PERF_STACK_LINE];
};

static inline struct perf_event_attr defer_attr(uint32_t size)
{
	struct perf_event_attr attr = fault_attr(size);

	attr.exact_stack = 1;
	attr.defer_stack = 1;
	attr.sample_stack_foreign = 16;
	return attr;
}

static inline bool can_defer(void)
{
	int err = open_errno(defer_attr(MIB));

	return err != EINVAL && err != EOPNOTSUPP;
}

static inline int set_dict(struct ring *ring, unsigned long size)
{
	return ioctl(ring->fd, PERF_EVENT_IOC_STACK_DICT, size) ? errno : 0;
}

/* Return: whether the sample holds a key, and nothing else of the task. */
static inline bool sample_key(const struct sample *sample, struct perf_stack_key *key)
{
	if (sample->size != sizeof(*key) || sample->dyn_size || sample->abi)
		return false;
	memcpy(key, sample->stack, sizeof(*key));
	return true;
}

static inline void require(bool condition, const char *fault)
{
	if (!condition)
		ksft_exit_fail_msg("stack record: %s\n", fault);
}

/* A record that is dropped takes no number, so a ring's reader sees no gaps. */
static inline bool follow(struct mirror *mirror, const struct perf_stack_delta *delta)
{
	if (delta->seq) {
		if (mirror->redirected &&
		    (!mirror->data || delta->dict_id != mirror->last.dict_id ||
		     delta->seq != mirror->last.seq + 1))
			return false;

		require(mirror->data && delta->dict_id == mirror->last.dict_id &&
			delta->dict_size == mirror->last.dict_size, "unknown dictionary");
		require(delta->seq == mirror->last.seq + 1, "gap in the sequence");
	} else {
		require(!mirror->data || delta->dict_id != mirror->last.dict_id, "id reused");
		free(mirror->data);
		mirror->data = calloc(1, delta->dict_size);
		require(mirror->data, "no memory for its dictionary");
	}
	mirror->last = *delta;
	return true;
}

/*
 * For an event whose sample_id is just PERF_SAMPLE_TID. A malformed record fails the test.
 * Return: false if it needs an earlier one that went to another ring.
 */
static inline bool decode_chunk(struct mirror *mirror, const union record *record,
				struct chunk *chunk)
{
	const char *at = (const char *)&record->words[1];
	const uint64_t *changed = NULL;
	struct perf_stack_delta delta = {};
	size_t skipped, nr_lines;

	memcpy(&chunk->head, at, sizeof(chunk->head));
	at += sizeof(chunk->head);
	skipped = chunk->head.addr % PERF_STACK_LINE;
	nr_lines = (skipped + chunk->head.size + PERF_STACK_LINE - 1) / PERF_STACK_LINE;

	if (chunk->head.flags & PERF_STACK_DELTA) {
		memcpy(&delta, at, sizeof(delta));
		at += sizeof(delta);
		if (!follow(mirror, &delta))
			return false;
	}
	if (!chunk->head.index) {
		const uint64_t *word = (const uint64_t *)at;

		chunk->abi = word[0];
		at = (const char *)parse_regs(&word[2], word[1], chunk->regs);
	}
	if (chunk->head.flags & PERF_STACK_DELTA) {
		changed = (const uint64_t *)at;
		at += (nr_lines + 63) / 64 * 8;
	}

	chunk->nr_written = 0;
	for (size_t n = 0; n < nr_lines; n++) {
		char *line = chunk->lines + n * PERF_STACK_LINE, *kept = line;

		if (changed)
			kept = mirror->data +
			       (delta.offset + n * PERF_STACK_LINE) % delta.dict_size;
		if (!changed || changed[n / 64] & BIT64(n % 64)) {
			memcpy(kept, at, PERF_STACK_LINE);
			at += PERF_STACK_LINE;
			chunk->nr_written++;
		}
		if (changed)
			memcpy(line, kept, PERF_STACK_LINE);
	}
	chunk->bytes = chunk->lines + skipped;

	for (size_t i = 0; i < skipped; i++)
		require(!chunk->lines[i], "bytes below the chunk");
	for (size_t i = skipped + chunk->head.size; i < nr_lines * PERF_STACK_LINE; i++)
		require(!chunk->lines[i], "bytes above the chunk");

	memcpy(&chunk->tid, at + 4, sizeof(chunk->tid));
	require(at + 8 == (const char *)record + record->header.size, "wrong size");
	return true;
}

#endif /* __SELFTESTS_USER_CHUNK_H */
