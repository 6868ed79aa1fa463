/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_UNWINDER_CHAIN_H
#define __PERF_UNWINDER_CHAIN_H

#include <stdbool.h>
#include <stddef.h>
#include <linux/types.h>

struct map;
struct symbol;
struct unwind_regs;
struct unwind_stack;
struct unwind_step;

/**
 * struct unwind_frame - one frame of a chain
 * @ip: an address within the frame's current instruction
 * @sp: its stack pointer
 * @map: holds @ip, or is NULL
 * @sym: its function, or NULL
 * @state: where its registers, and the words that led to its caller, are logged
 * @repeatable: those alone decided who its caller is
 * @doubtful: it is to be believed only if the chain goes on to the thread's entry
 * @anonymous: its code is in no file
 */
struct unwind_frame {
	u64		ip;
	u64		sp;
	struct map	*map;
	struct symbol	*sym;
	u32		state;
	bool		repeatable;
	bool		doubtful;
	bool		anonymous;
};

/* A list of frames, with the evidence for each. */
struct unwind_chain {
	struct unwind_frame	*frames;
	u32			nr;
	u32			max_frames;
	u64			*log;
	u32			log_used;
	u32			max_log;
};

void unwind_chain__exit(struct unwind_chain *chain);
size_t unwind_chain__footprint(const struct unwind_chain *chain);
void unwind_chain__truncate(struct unwind_chain *chain, u32 nr);

struct unwind_frame *unwind_chain__add(struct unwind_chain *chain, const struct unwind_regs *regs);
void unwind_chain__log_step(struct unwind_chain *chain, const struct unwind_step *step);
int unwind_chain__add_reversed(struct unwind_chain *chain, const struct unwind_chain *from);

void unwind_chain__regs(const struct unwind_chain *chain, u32 i, struct unwind_regs *regs);
bool unwind_chain__has_regs(const struct unwind_chain *chain, u32 i,
			    const struct unwind_regs *regs);
u32 unwind_chain__nr_intact(const struct unwind_chain *chain, struct unwind_stack *stack);

#endif /* __PERF_UNWINDER_CHAIN_H */
