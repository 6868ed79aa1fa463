// SPDX-License-Identifier: GPL-2.0
/* Hold every stack that comes out of the kernel against the witness in its registers. */
#include "stress.h"
#include "user_chunk.h"
#include "witness.h"

/* The fields of one word before and after the TID, up to the call chain */
#define BEFORE_TID	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP)
#define AFTER_TID	(PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | \
			 PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)
#define ID_AFTER_TID	(PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
			 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
/* That of a task that has been reaped */
#define NO_TID		UINT32_MAX

/* What is known of a recent kernel entry. Its sample and its dump come in either order. */
static struct entry {
	struct perf_stack_key	key;
	struct witness		witness;
	uint32_t		sampled_tid;
	enum tally		kind;
} entries[4096];

static void insist(bool condition, const char *fault)
{
	if (!condition)
		ksft_exit_fail_msg("%s\n", fault);
}

/* Return: the witness, or one without a frame. */
static struct witness find_witness(uint64_t abi, const uint64_t *regs, uint32_t tid)
{
	struct witness witness;

	memcpy(&witness, &regs[PERF_REG_X86_R12], sizeof(witness));
	if (abi != PERF_SAMPLE_REGS_ABI_64 ||
	    witness.seal != (witness.frame ^ witness.number ^ witness.tid ^ SEAL))
		return (struct witness){};

	insist(tid == witness.tid || tid == NO_TID, "the registers are another task's");
	return witness;
}

static void check_bytes(const struct witness *witness, uint64_t addr, const char *bytes,
			uint64_t size, enum tally tally)
{
	uint64_t start = addr > witness->frame ? (addr + 7) & -8 : witness->frame, at;

	for (at = start; at + 8 <= addr + size && at < witness->frame + witness->nr_lines * LINE;
	     at += 8)
		insist(is_planted(bytes + (at - addr), at, 8, line_seed(witness, at, witness->step)),
		       "a stack has wrong bytes");
	if (at > start)
		count(tally);
}

static struct entry *find_entry(const struct perf_stack_key *key)
{
	struct entry *entry = &entries[pattern(key->cookie, 0) >> 52];

	if (memcmp(&entry->key, key, sizeof(*key)))
		*entry = (struct entry){ .key = *key };
	return entry;
}

static void join(struct entry *entry)
{
	if (!entry->witness.frame || !entry->sampled_tid)
		return;

	insist(entry->sampled_tid == entry->witness.tid || entry->sampled_tid == NO_TID,
	       "a sample has the key of another task's dump");
	if (entry->kind < NR_KINDS)
		count(entry->kind);
	entry->sampled_tid = 0;
}

/* A tracepoint's data starts with its id, and names the target. */
static void check_target(const char *raw, uint32_t tid)
{
	for (int i = 0; i < NR_TRACEPOINTS; i++) {
		if (*(const uint16_t *)raw == machine.tracepoints[i].id)
			insist(tid == *(const uint32_t *)(raw + machine.tracepoints[i].pid_offset) ||
			       tid == NO_TID, "a sample is not of the tracepoint's target");
	}
}

static void check_sample(const struct perf_event_attr *attr, enum tally kind,
			 const union record *record)
{
	const uint64_t *word = &record->words[1], *end = &record->words[record->header.size / 8];
	uint64_t type = attr->sample_type, regs[64] = {};
	struct sample sample = {};
	struct perf_stack_key key;
	const char *raw = NULL;
	struct witness witness;

	word += __builtin_popcountll(type & BEFORE_TID);
	sample.tid = *word++ >> 32;
	word += __builtin_popcountll(type & AFTER_TID);
	if (type & PERF_SAMPLE_CALLCHAIN)
		word += 1 + *word;
	if (word < end && (type & PERF_SAMPLE_RAW)) {
		raw = (const char *)word + 4;
		word += (4 + (uint32_t)*word) / 8;
	}
	insist(word < end, "a sample is too short");
	if (raw && kind == TARGET)
		check_target(raw, sample.tid);

	sample.abi = *word++;
	if (sample.abi)
		word = parse_regs(word, attr->sample_regs_user, sample.regs);
	sample.size = *word++;
	if (sample.size) {
		insist(sample.size / 8 < end - word, "a dump does not fit its sample");
		sample.stack = (const char *)word;
		word += sample.size / 8;
		sample.dyn_size = *word++;
	}
	if ((type & PERF_SAMPLE_REGS_INTR) && *word++)
		word = parse_regs(word, attr->sample_regs_intr, regs);
	word += !!(type & PERF_SAMPLE_CGROUP);
	insist(word == end && sample.dyn_size <= sample.size, "a sample's fields do not add up");

	witness = find_witness(sample.abi, sample.regs, sample.tid);
	if (sample_key(&sample, &key)) {
		struct entry *entry = find_entry(&key);

		entry->sampled_tid = sample.tid;
		entry->kind = kind;
		join(entry);
	} else if (witness.frame) {
		check_bytes(&witness, sample.regs[SP_REG], sample.stack, sample.dyn_size, IN_SAMPLE);
		if (kind < NR_KINDS)
			count(kind);
	}
}

static void check_chunk(const struct perf_event_attr *attr, struct mirror *mirror,
			union record *record)
{
	static struct chunk chunk;
	struct entry *entry;

	/* The decoder expects the sample_id to end with the TID. */
	record->header.size -= 8 * __builtin_popcountll(attr->sample_type & ID_AFTER_TID);
	if (!decode_chunk(mirror, record, &chunk))
		return;

	entry = find_entry(&chunk.head.key);
	if (!chunk.head.index) {
		entry->witness = find_witness(chunk.abi, chunk.regs, chunk.tid);
		join(entry);
	}
	if (entry->witness.frame) {
		insist(chunk.tid == entry->witness.tid, "a dump is of two tasks");
		check_bytes(&entry->witness, chunk.head.addr, chunk.bytes, chunk.head.size,
			    chunk.head.flags & PERF_STACK_DELTA ? DELTA : STAND_ALONE);
	}
}

void check_record(const struct perf_event_attr *attr, enum tally kind, struct mirror *mirror,
		  union record *record)
{
	if (record->header.type == PERF_RECORD_SAMPLE)
		check_sample(attr, kind, record);
	else if (record->header.type == PERF_RECORD_STACK_DEFERRED)
		check_chunk(attr, mirror, record);
	else if (record->header.type == PERF_RECORD_LOST)
		count(LOST);
}

void check_unfinished(const struct perf_offcpu_read *request)
{
	const uint64_t *data = (const uint64_t *)request->data, *end = data + request->size / 8;
	struct witness witness;
	uint64_t regs[64] = {};

	data += request->nr_ips;
	if (request->abi)
		data = parse_regs(data, request->regs_mask, regs);
	witness = find_witness(request->abi, regs, request->tid);

	while (data < end) {
		const struct perf_offcpu_segment *segment = (const void *)data;

		data += (sizeof(*segment) + segment->size + 7) / 8;
		if (data <= end && witness.frame)
			check_bytes(&witness, segment->addr, (const char *)(segment + 1),
				    segment->size, UNFINISHED);
	}
	insist(data == end, "the parts of an unfinished wait do not add up");
}

void check_history(const struct perf_coredump_history *head, size_t size)
{
	const char *at = (const char *)(head + 1), *end = (const char *)head + size;
	uint64_t later = UINT64_MAX;

	insist(head->size + head->data_size == size, "a history has the wrong size");
	while (at < end) {
		const struct perf_coredump_sample *sample = (const void *)at;
		const char *next = at + sample->size;

		insist(sample->size >= sizeof(*sample) && next <= end, "a history's sample is cut");
		insist(sample->time >= head->since && sample->time <= later,
		       "a history is out of order");
		later = sample->time;

		at += sizeof(*sample) + 8 * __builtin_popcountll(head->regs_mask);
		while (at < next) {
			const struct perf_coredump_run *run = (const void *)at;

			insist(run->offset + run->size <= sample->stack_size,
			       "a run is outside its stack");
			at += sizeof(*run) + run->size;
		}
		insist(at == next, "the parts of a history's sample do not add up");
		count(HISTORY);
	}
}
