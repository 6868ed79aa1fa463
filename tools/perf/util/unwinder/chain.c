// SPDX-License-Identifier: GPL-2.0
/* Chains of frames that keep enough evidence to tell whether they still hold. */
#include "chain.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>

#include "step.h"

/* A frame's entry in the log. @data holds the known registers, then the words. */
struct frame_state {
	u64	pc;
	u64	known;
	u16	nr_regs;
	u16	nr_words;
	bool	interrupted;
	bool	sp_guessed;
	u64	data[];
};

#define STATE_HEAD	(sizeof(struct frame_state) / sizeof(u64))
#define STATE_MAX	(STATE_HEAD + 3 * UNWIND_MAX_REGS)

/* How many frames' slots to fetch ahead, and how far those usually reach below the CFA. */
#define PREFETCH_FRAMES	64
#define PREFETCH_REACH	56

static struct frame_state *state_of(const struct unwind_chain *chain, u32 i)
{
	return (struct frame_state *)&chain->log[chain->frames[i].state];
}

static u32 state_size(const struct frame_state *state)
{
	return STATE_HEAD + state->nr_regs + 2 * state->nr_words;
}

void unwind_chain__exit(struct unwind_chain *chain)
{
	free(chain->frames);
	free(chain->log);
	memset(chain, 0, sizeof(*chain));
}

size_t unwind_chain__footprint(const struct unwind_chain *chain)
{
	return chain->max_frames * sizeof(*chain->frames) + chain->max_log * sizeof(*chain->log);
}

/* Keep the first @nr frames. */
void unwind_chain__truncate(struct unwind_chain *chain, u32 nr)
{
	if (nr < chain->nr) {
		chain->log_used = chain->frames[nr].state;
		chain->nr = nr;
	}
}

static void *grow(void *array, u32 *max, u64 needed, size_t size)
{
	needed += needed / 2;
	if (needed != (u32)needed)
		return NULL;

	array = reallocarray(array, needed, size);
	if (array)
		*max = needed;
	return array;
}

static int reserve(struct unwind_chain *chain, u64 frames, u64 log)
{
	void *array;

	if (unlikely(chain->nr + frames > chain->max_frames)) {
		array = grow(chain->frames, &chain->max_frames, chain->nr + frames,
			     sizeof(*chain->frames));
		if (!array)
			return -ENOMEM;
		chain->frames = array;
	}
	if (unlikely(chain->log_used + log > chain->max_log)) {
		array = grow(chain->log, &chain->max_log, chain->log_used + log, sizeof(u64));
		if (!array)
			return -ENOMEM;
		chain->log = array;
	}
	return 0;
}

/* Add a frame that has these registers, for the caller to fill in. */
struct unwind_frame *unwind_chain__add(struct unwind_chain *chain, const struct unwind_regs *regs)
{
	struct frame_state *state;
	unsigned int nr = 0;

	if (reserve(chain, 1, STATE_MAX))
		return NULL;

	chain->frames[chain->nr] = (struct unwind_frame){ .state = chain->log_used };
	state = state_of(chain, chain->nr);
	for (u64 left = regs->known; left; left &= left - 1)
		state->data[nr++] = regs->val[__builtin_ctzll(left)];
	state->pc = regs->pc;
	state->known = regs->known;
	state->nr_regs = nr;
	state->nr_words = 0;
	state->interrupted = regs->interrupted;
	state->sp_guessed = regs->sp_guessed;

	chain->log_used += state_size(state);
	return &chain->frames[chain->nr++];
}

/* Note the step that was taken from the frame last added. */
void unwind_chain__log_step(struct unwind_chain *chain, const struct unwind_step *step)
{
	struct frame_state *state = state_of(chain, chain->nr - 1);

	if (!step->repeatable || !step->climbed)
		return;

	chain->frames[chain->nr - 1].repeatable = true;
	state->nr_words = step->nr_words;
	memcpy(&chain->log[chain->log_used], step->words, step->nr_words * sizeof(step->words[0]));
	chain->log_used += 2 * step->nr_words;
}

int unwind_chain__add_reversed(struct unwind_chain *chain, const struct unwind_chain *from)
{
	if (reserve(chain, from->nr, from->log_used))
		return -ENOMEM;

	for (u32 i = from->nr; i--; ) {
		const struct frame_state *state = state_of(from, i);

		chain->frames[chain->nr] = from->frames[i];
		chain->frames[chain->nr++].state = chain->log_used;
		memcpy(&chain->log[chain->log_used], state, state_size(state) * sizeof(u64));
		chain->log_used += state_size(state);
	}
	return 0;
}

void unwind_chain__regs(const struct unwind_chain *chain, u32 i, struct unwind_regs *regs)
{
	const struct frame_state *state = state_of(chain, i);
	const u64 *val = state->data;

	regs->pc = state->pc;
	regs->interrupted = state->interrupted;
	regs->sp_guessed = state->sp_guessed;
	regs->known = state->known;
	for (u64 left = state->known; left; left &= left - 1)
		regs->val[__builtin_ctzll(left)] = *val++;
}

bool unwind_chain__has_regs(const struct unwind_chain *chain, u32 i,
			    const struct unwind_regs *regs)
{
	const struct frame_state *state = state_of(chain, i);
	const u64 *val = state->data;

	if (state->pc != regs->pc || state->known != regs->known ||
	    state->interrupted != regs->interrupted || state->sp_guessed != regs->sp_guessed)
		return false;

	for (u64 left = state->known; left; left &= left - 1) {
		if (regs->val[__builtin_ctzll(left)] != *val++)
			return false;
	}
	return true;
}

/**
 * unwind_chain__nr_intact - check an earlier chain against a new stack
 * @chain: a chain of one frame or more, outermost first
 * @stack: the new stack
 *
 * Return: N, such that unwinding @stack from the registers of any of the first
 * N frames would pass through the frames before it.
 */
u32 unwind_chain__nr_intact(const struct unwind_chain *chain, struct unwind_stack *stack)
{
	u64 val;
	u32 i;

	/* The new stack is not in the cache, and the frames will mostly be where they were. */
	unwind_stack__read_word(stack, chain->frames[chain->nr / 2].sp, &val);
	for (i = 0; i < chain->nr && i < PREFETCH_FRAMES; i++) {
		unwind_stack__prefetch(stack, chain->frames[i].sp - 1);
		unwind_stack__prefetch(stack, chain->frames[i].sp - PREFETCH_REACH);
	}

	for (i = 1; i < chain->nr && chain->frames[i].repeatable; i++) {
		const struct frame_state *state = state_of(chain, i);
		const u64 *word = &state->data[state->nr_regs];

		for (unsigned int left = state->nr_words; left; left--, word += 2) {
			if (!unwind_stack__read_word(stack, word[0], &val) || val != word[1])
				return i;
		}
	}
	return i;
}
