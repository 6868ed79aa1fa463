// SPDX-License-Identifier: GPL-2.0
/*
 * Derive the rules of code that comes to no "ret": a thread's main loop, the
 * way to abort(), a jump through a table.
 *
 * Go back along the jumps that lead to the pc, up to an instruction whose rules
 * are known: a branch whose other side does return, or the function's entry.
 * Then run the instructions from there to the pc.
 */
#include "x86-flow.h"

#include <stdlib.h>
#include <string.h>
#include <linux/bitmap.h>
#include <linux/kernel.h>
#include <linux/sizes.h>
#include <linux/zalloc.h>

#include "rules.h"

enum {
	/* How far from the pc the first listing reaches, and the largest segment to list whole. */
	NEAR		= SZ_4K,
	MAX_SEGMENT	= SZ_64M,
	/* Instructions to go back over. */
	MAX_NODES	= 4096,
	/* The longest instruction that is decoded. */
	MAX_OP_SIZE	= 15,
};

struct trace {
	const struct unwind_code	*code;
	const struct x86_listing	*listing;
	/* The listing's offset in the segment. */
	u32				first;
	struct x86_seen			dead_ends;
	/* Instructions that lead to the pc, which is the first; each by way of @next. */
	unsigned int			nr;
	struct node {
		u32	at;
		u32	next;
	}				nodes[MAX_NODES];
	DECLARE_BITMAP(has_node, 1 << 16);
};

static int compare_edges(const void *left, const void *right)
{
	const struct x86_edge *a = left, *b = right;

	return a->to != b->to ? (a->to > b->to ? 1 : -1) : (a->from > b->from ? 1 : -1);
}

/* A decoder that begins inside an instruction, or in data, soon falls into step. */
static int list_code(struct x86_listing *listing, const struct unwind_code *code, u32 first,
		     u32 size)
{
	const u8 *bytes = code->pc - code->before + first;

	zfree(&listing->is_start);
	zfree(&listing->edges);
	/* A jump has at least two bytes. Room that is not used is never touched. */
	*listing = (struct x86_listing){
		.is_start = bitmap_zalloc(size),
		.edges = malloc((size / 2 + 1) * sizeof(*listing->edges)),
	};
	if (!listing->is_start || !listing->edges)
		return -1;

	for (u32 at = 0, next; at < size; at = next) {
		struct x86_op op = x86_op_at(code, first + at);
		struct x86_edge edge;

		next = at + op.size;
		/* A linker pads between sections with any number of zeros. */
		while (!x86_op__goes_on(&op) && next < size && !bytes[next])
			next++;
		__set_bit(at, listing->is_start);
		edge = (struct x86_edge){ .to = at + op.size + op.disp, .from = at };
		if (op.kind >= X86_ADDRESS && op.kind <= X86_JUMP && edge.to < size)
			listing->edges[listing->nr_edges++] = edge;
	}
	qsort(listing->edges, listing->nr_edges, sizeof(*listing->edges), compare_edges);
	listing->start = bytes;
	listing->size = size;
	return 0;
}

static int use_listing(struct trace *trace, struct x86_listing *listing, u32 first, u32 size)
{
	const struct unwind_code *code = trace->code;

	trace->listing = listing;
	trace->first = first;
	trace->nr = 0;
	memset(&trace->dead_ends, 0, sizeof(trace->dead_ends));
	memset(trace->has_node, 0, sizeof(trace->has_node));
	if (listing->start == code->pc - code->before + first && listing->size == size)
		return 0;
	return list_code(listing, code, first, size);
}

/* Set @from to the @n'th instruction that names @at. Return: false if there are fewer. */
static bool edge_to(const struct trace *trace, u32 at, size_t n, u32 *from)
{
	const struct x86_listing *listing = trace->listing;
	size_t low = 0, high = listing->nr_edges;

	while (low < high) {
		size_t mid = low + (high - low) / 2;

		if (listing->edges[mid].to < at - trace->first)
			low = mid + 1;
		else
			high = mid;
	}
	if (low + n >= listing->nr_edges || listing->edges[low + n].to != at - trace->first)
		return false;
	*from = trace->first + listing->edges[low + n].from;
	return true;
}

static bool is_named_by(const struct trace *trace, u32 at, enum x86_kind kind)
{
	u32 from;

	for (size_t n = 0; edge_to(trace, at, n, &from); n++) {
		if (x86_op_at(trace->code, from).kind == kind)
			return true;
	}
	return false;
}

/* Move @at to the instruction that ends there. */
static bool step_back(const struct trace *trace, u32 *at, struct x86_op *op)
{
	for (u32 size = 1; size <= MAX_OP_SIZE && size <= *at - trace->first; size++) {
		if (test_bit(*at - size - trace->first, trace->listing->is_start)) {
			*at -= size;
			*op = x86_op_at(trace->code, *at);
			return op->size == size;
		}
	}
	return false;
}

/* Can @at be reached from the instruction before it, which is then put in @from? */
static bool is_run_into(const struct trace *trace, u32 at, u32 *from)
{
	const struct unwind_code *code = trace->code;
	struct x86_op op;
	u32 jump;

	if (!step_back(trace, &at, &op))
		return false;

	*from = at;
	/* These are padding, unless something leads to them. */
	for (int i = 0; op.kind == X86_NOP && i < X86_MAX_AHEAD; i++) {
		if (edge_to(trace, at, 0, &jump) || code->label(code, at) != LABEL_NONE)
			return true;
		if (!step_back(trace, &at, &op))
			return false;
	}
	return x86_op__goes_on(&op) && !(x86_op__is_call(&op) &&
	       x86_flow__callee(code, at, &op) == X86_NEVER_RETURNS);
}

static void add_node(struct trace *trace, u32 at, u32 next)
{
	/* The bitmap may take a new node for an old one, which loses only that way to the pc. */
	if (trace->nr < MAX_NODES && !__test_and_set_bit((u16)at, trace->has_node))
		trace->nodes[trace->nr++] = (struct node){ at, next };
}

/* Run from node @i, where @known hold, to the pc. Without them, it is a function's entry. */
static bool run_to_pc(const struct trace *trace, u32 i, const struct unwind_rules *known,
		      struct unwind_rules *rules)
{
	const struct unwind_code *code = trace->code;
	struct x86_state state;

	x86_state__init(&state, code->arch);
	if (known && !x86_state__assume(&state, known))
		return false;

	for (; i; i = trace->nodes[i].next) {
		struct x86_op op = x86_op_at(code, trace->nodes[i].at);

		x86_flow__step(code, &state, trace->nodes[i].at, &op);
	}
	return x86_state__since_entry(&state, rules);
}

/*
 * Nothing is seen to lead to node @i. It may be a function whose address is taken,
 * or a case of a switch. The former begins with a return address on an aligned
 * stack, and so moves the stack pointer before its first call, on the way to the pc or past it.
 * One that only passes its call on is known by the code that takes its address.
 */
static bool begins_as_function(const struct trace *trace, u32 i)
{
	const struct unwind_code *code = trace->code;
	u32 start = trace->nodes[i].at, at = start;
	const struct x86_value *sp;
	struct x86_state state;

	x86_state__init(&state, code->arch);
	sp = &state.regs[X86_SP];
	for (int ahead = 0; ahead < X86_MAX_AHEAD; ahead += !i) {
		struct x86_op op = x86_op_at(code, at);

		if (sp->base != X86_SP || sp->loads || sp->offset[0] > 0)
			return false;
		if (op.kind >= X86_JUMP_INDIRECT)
			return op.kind == X86_JUMP_INDIRECT && !sp->offset[0] &&
			       is_named_by(trace, start, X86_ADDRESS);
		if (x86_op__is_call(&op) &&
		    !((sp->offset[0] - x86_word_size(code->arch)) % X86_STACK_ALIGN))
			return true;
		/* Calls of known functions, such as those that fetch the pc, need no alignment. */
		if (x86_op__is_call(&op) && x86_flow__callee(code, at, &op) < 0)
			return false;

		x86_flow__step(code, &state, at, &op);
		if (i) {
			i = trace->nodes[i].next;
			at = trace->nodes[i].at;
		} else {
			at += op.size + (op.kind == X86_JUMP ? op.disp : 0);
		}
	}
	return false;
}

static bool trace_back(struct trace *trace, bool is_last_try, struct unwind_rules *rules)
{
	const struct unwind_code *code = trace->code;
	struct unwind_rules known;
	u32 at = code->before;
	struct x86_op op;

	/* The frame of a return address is as it was at the call. */
	if (!code->interrupted && !(step_back(trace, &at, &op) && x86_op__is_call(&op)))
		return false;

	add_node(trace, at, 0);
	for (u32 i = 0; i < trace->nr; i++) {
		enum unwind_label label;
		size_t nr_jumps = 0;
		u32 from;

		at = trace->nodes[i].at;
		label = code->label(code, at);
		if (label == LABEL_START_UP) {
			memset(rules, 0, offsetof(struct unwind_rules, regs));
			return true;
		}
		if ((label != LABEL_NONE && label != LABEL_PART) ||
		    is_named_by(trace, at, X86_CALL))
			return run_to_pc(trace, i, NULL, rules);

		if (x86_op_at(code, at).kind == X86_BRANCH &&
		    x86_flow__to_return(code, at, false, &trace->dead_ends, &known) &&
		    run_to_pc(trace, i, &known, rules))
			return true;

		for (size_t n = 0; edge_to(trace, at, n, &from); n++) {
			if (x86_op_at(code, from).kind == X86_ADDRESS)
				continue;
			add_node(trace, from, i);
			nr_jumps++;
		}
		if (label == LABEL_NONE && is_run_into(trace, at, &from))
			add_node(trace, from, i);
		else if (is_last_try && !code->generated && !nr_jumps && label == LABEL_NONE &&
			 begins_as_function(trace, i))
			return run_to_pc(trace, i, NULL, rules);
	}
	return false;
}

/* Derive the rules at a frame's pc from the instructions before it. */
bool x86_flow__backward(const struct unwind_code *code, struct unwind_rules *rules)
{
	struct x86_listing *near = &(*code->flow)->near, *whole = &(*code->flow)->whole;
	u32 size = code->before + code->after, block = round_down(code->before, NEAR);
	u32 first = block - min_t(u32, block, NEAR);
	bool may_list_whole, found;
	struct trace *trace;

	/* Any word may be tried as a return address, which is no reason to list a segment. */
	if (!code->interrupted && !code->arch->follows_call(code))
		return false;

	trace = malloc(sizeof(*trace));
	if (!trace)
		return false;

	/* Only a function's cold part is far from what leads to it. Listing all is slow. */
	may_list_whole = size <= MAX_SEGMENT &&
			 (!whole->start || (whole->start == code->pc - code->before &&
					    whole->size == size));
	trace->code = code;
	found = !use_listing(trace, near, first, min_t(u32, size - first, 3 * NEAR)) &&
		trace_back(trace, /*is_last_try=*/!may_list_whole, rules);
	if (!found && may_list_whole)
		found = !use_listing(trace, whole, 0, size) &&
			trace_back(trace, /*is_last_try=*/true, rules);
	free(trace);
	return found;
}
