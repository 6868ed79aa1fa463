// SPDX-License-Identifier: GPL-2.0
/* Parse a thread's NT_PERF_HISTORY note. It is not trusted; the samples before any damage stay. */
#include <string.h>
#include <linux/bits.h>
#include <linux/kernel.h>

#include "file.h"

/* Longer than any uptime, and short enough that sums of such times do not overflow. */
#define MAX_TIME	BIT_ULL(61)

static size_t regs_size(const struct core_thread *thread)
{
	return __builtin_popcountll(thread->history.regs_mask) * sizeof(u64);
}

/* Move to the next older sample, or from a zeroed @sample to the newest. */
bool core_thread__next_sample(const struct core_thread *thread, struct core_sample *sample)
{
	const u8 *at = sample->end ?: thread->samples;

	if (!at || at == thread->samples + thread->samples_size)
		return false;

	memcpy(&sample->head, at, sizeof(sample->head));
	sample->regs = at + thread->history.sample_size;
	sample->runs = sample->regs + regs_size(thread);
	sample->end = at + sample->head.size;
	return true;
}

static const char *check_sample(const struct core_thread *thread, const u8 *at, size_t left,
				u64 *most_stack)
{
	u64 runs = (u64)thread->history.sample_size + regs_size(thread), covered = 0;
	struct perf_coredump_sample head;
	struct perf_coredump_run run;

	if (left < runs)
		return "a history ends within a sample";

	memcpy(&head, at, sizeof(head));
	if (head.size < runs || head.size > left)
		return "a sample of a history has a bad size";
	if (head.time > MAX_TIME || head.running > head.time || head.blocked > head.time ||
	    head.runnable > head.time || head.running + head.blocked + head.runnable > head.time)
		return "a sample of a history has bad times";

	for (; runs < head.size; runs += sizeof(run) + run.size) {
		if (head.size - runs < sizeof(run))
			return "a sample of a history has a bad size";

		memcpy(&run, at + runs, sizeof(run));
		if (run.size > head.size - runs - sizeof(run) ||
		    (u64)run.offset + run.size > head.stack_size)
			return "a sample of a history has bytes outside its stack";
		covered += run.size;
	}

	/* What is in no run comes from the sample after. */
	if (head.stack_size > *most_stack + covered || head.stack_addr > UINT64_MAX - UINT32_MAX)
		return "a sample of a history lacks some of its stack";
	*most_stack = head.stack_size;
	return NULL;
}

/* Take the samples of a note whose version is known. Return: what is wrong with it, or NULL. */
const char *core_thread__set_history(struct core_thread *thread, const u8 *note, size_t size)
{
	struct perf_coredump_history head;
	const char *damage = NULL;
	u64 most_stack = 0;

	if (size < sizeof(head))
		return "the note of a thread's history is too short";

	memcpy(&head, note, sizeof(head));
	if (head.size < sizeof(head) || head.size > size ||
	    head.sample_size < sizeof(struct perf_coredump_sample))
		return "the note of a thread's history is malformed";

	head.comm[sizeof(head.comm) - 1] = '\0';
	make_printable(head.comm);
	thread->history = head;
	thread->samples = note + head.size;
	size = min_t(u64, size - head.size, head.data_size);

	while (thread->samples_size < head.data_size) {
		const u8 *at = thread->samples + thread->samples_size;
		u32 sample_size;

		damage = check_sample(thread, at, size - thread->samples_size, &most_stack);
		if (damage)
			break;

		memcpy(&sample_size, at, sizeof(sample_size));
		thread->samples_size += sample_size;
	}
	return damage;
}

/* NULL if the thread has a sample */
const char *core_thread__why_no_history(const struct core_thread *thread)
{
	if (!thread->history.version)
		return "its note is missing or cannot be read";
	if (thread->history.status != PERF_COREDUMP_TRACED)
		return core_status__explain(thread->history.status, 0);

	return thread->samples_size ? NULL :
	       "it ran too briefly for a sample, or the size limit of the core left no room";
}
