// SPDX-License-Identifier: GPL-2.0
/*
 * Derive a frame's rules by following its instructions to a "ret". That needs
 * no symbols, and so serves stripped and generated code.
 *
 * The danger is a call that does not return, since what follows it is other
 * code. So each callee is searched for a "ret" of its own, and paths with fewer
 * calls in doubt go first. A path past such a call counts only if the function
 * had a frame at that call, as it would not if the path had run on into the
 * next function, and if the other paths that are found agree.
 */
#include "x86-flow.h"

#include <stdlib.h>
#include <string.h>
#include <linux/bitops.h>
#include <linux/hash.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>

#include "rules.h"
#include "util/hashmap-int.h"

enum {
	/* Instructions for one search, and for a second opinion once it has an answer. */
	MAX_STEPS	= 16384,
	MAX_EXTRA_STEPS	= 256,
	/* Paths that wait for their turn. */
	MAX_PATHS	= 128,
	NO_CALL		= INT32_MIN,
};

struct path {
	u32			at;
	/* The highest stack pointer, less that at the start, at a call that is in doubt. */
	s32			doubt;
	/* The last change to the stack was to restore one of the caller's registers. */
	bool			in_epilogue;
	struct x86_state	state;
};

struct search {
	const struct unwind_code *code;
	struct x86_seen		*seen;
	/* The start is a function's, and the question is only whether it returns. */
	bool			of_callee;
	int			steps_left;

	/* @result is the verdict on the start as a callee; if it is 0 or more, @rules are set. */
	int			result;
	struct unwind_rules	*rules;

	/* A ring: branches are put at its head, and calls at its tail. */
	unsigned int		head, nr_paths;
	struct path		paths[MAX_PATHS];
};

struct unwind_flow *unwind_flow__new(void)
{
	struct unwind_flow *flow = zalloc(sizeof(*flow));

	if (flow)
		hashmap_int__init(&flow->callees);
	return flow;
}

void unwind_flow__delete(struct unwind_flow *flow)
{
	if (!flow)
		return;

	hashmap__clear(&flow->callees);
	free(flow->near.is_start);
	free(flow->near.edges);
	free(flow->whole.is_start);
	free(flow->whole.edges);
	free(flow);
}

/* A path ends for want of knowledge, so there may be a "ret" that is not found. */
static void give_up(struct search *search)
{
	search->result = max_t(int, search->result, X86_MAY_RETURN);
}

static bool is_new(struct search *search, u32 at)
{
	struct x86_seen *seen = search->seen;
	u32 i = hash_32(at, X86_SEEN_BITS);

	for (; seen->keys[i]; i = (i + 1) % ARRAY_SIZE(seen->keys)) {
		if (seen->keys[i] == at + 1)
			return false;
	}
	if (seen->nr == X86_MAX_SEEN) {
		give_up(search);
		return false;
	}
	seen->keys[i] = at + 1;
	seen->nr++;
	return true;
}

static void postpone(struct search *search, const struct path *path, u32 at, bool to_tail)
{
	struct path *copy;

	if (search->nr_paths == MAX_PATHS) {
		give_up(search);
		return;
	}
	if (!to_tail)
		search->head--;
	copy = &search->paths[(search->head + (to_tail ? search->nr_paths : 0)) % MAX_PATHS];
	search->nr_paths++;
	*copy = *path;
	copy->at = at;
}

static void doubt_call(struct path *path)
{
	const struct x86_value *sp = &path->state.regs[X86_SP];

	path->doubt = max(path->doubt, sp->base == X86_SP && !sp->loads ? sp->offset[0] :
								       NO_CALL + 1);
}

static void reach_return(struct search *search, struct path *path, const struct x86_op *op)
{
	const struct unwind_arch *arch = search->code->arch;
	const struct x86_value *sp = &path->state.regs[X86_SP];
	int word = x86_word_size(arch);
	struct unwind_rules rules, *first = search->rules;
	bool on_sp;

	if (!x86_state__at_return(&path->state, &rules)) {
		if (path->doubt == NO_CALL)
			give_up(search);
		return;
	}

	/* A jump is no tail call while one of the caller's registers is still to be restored. */
	if (op->kind == X86_JUMP_INDIRECT &&
	    hweight64(rules.same) + rules.nr - 1 < hweight64(arch->preserved)) {
		give_up(search);
		return;
	}

	on_sp = rules.cfa.how == RULE_REG && rules.cfa.column == arch->sp;
	if (search->of_callee) {
		if (!on_sp || rules.cfa.offset != word)
			return;
		/* A tail call may not return, and V8's code drops any number of arguments. */
		if (op->kind != X86_RET || sp->base != X86_SP || sp->loads || sp->offset[0]) {
			give_up(search);
			return;
		}
		search->result = op->disp;
		search->steps_left = 0;
	} else if (on_sp && rules.cfa.offset - word <= path->doubt) {
		return;
	} else if (path->doubt == NO_CALL && op->kind != X86_JUMP_INDIRECT) {
		memcpy(first, &rules, unwind_rules__size(&rules));
		search->result = 0;
		search->steps_left = 0;
	} else if (search->result < 0) {
		memcpy(first, &rules, unwind_rules__size(&rules));
		search->result = 0;
		search->steps_left = min_t(int, search->steps_left, MAX_EXTRA_STEPS);
	} else if (first->cfa.column == rules.cfa.column &&
		   memcmp(&first->cfa, &rules.cfa, sizeof(rules.cfa))) {
		search->result = X86_MAY_RETURN;
		search->steps_left = 0;
	}
}

/* What the symbols say of the call at @at. */
static int callee_by_name(const struct unwind_code *code, u32 at, const struct x86_op *call)
{
	u32 next = at + call->size;

	if (code->label(code, next) != LABEL_NONE ||
	    (call->kind == X86_CALL && code->label(code, next + call->disp) == LABEL_NO_RETURN))
		return X86_NEVER_RETURNS;
	return X86_MAY_RETURN;
}

/*
 * On i386, a function that returns a structure drops the pointer to it. If the
 * callee is not known, that shows in the stack's alignment at the next call or "ret".
 */
static int bytes_dropped(const struct unwind_code *code, u32 at, bool ask_callees)
{
	int word = x86_word_size(code->arch);
	u32 moved = 0;

	for (int i = 0; word == 4 && i < X86_MAX_AHEAD; i++) {
		struct x86_op op = x86_op_at(code, at);
		int callee = X86_MAY_RETURN;

		if (op.kind == X86_CALL && ask_callees)
			callee = x86_flow__callee(code, at, &op);
		if (op.kind == X86_RET)
			moved += word;
		if (op.kind == X86_RET || (x86_op__is_call(&op) && callee < 0))
			return (moved + word) % X86_STACK_ALIGN ? 0 : word;

		if (op.kind == X86_PUSH || op.kind == X86_POP)
			moved += op.kind == X86_POP ? word : -word;
		else if (op.kind == X86_MOVE && op.dst == X86_SP && op.src == X86_SP)
			moved += op.disp;
		else if (op.kind == X86_CALL)
			moved += callee;
		else if (op.kind > X86_JUMP || op.kind == X86_LEAVE || op.clobbers & BIT(X86_SP) ||
			 (op.kind != X86_STORE && op.dst == X86_SP))
			break;
		at += op.size + (op.kind == X86_JUMP ? op.disp : 0);
	}
	return 0;
}

static void apply_call(struct x86_state *state, int dropped, u16 clobbers)
{
	x86_state__apply(state, &(struct x86_op){
		.kind = X86_MOVE, .dst = X86_SP, .src = X86_SP, .disp = dropped,
		.clobbers = clobbers,
	});
}

/* Apply the instruction at @at. A call destroys all that the ABI lets it. */
void x86_flow__step(const struct unwind_code *code, struct x86_state *state, u32 at,
		    const struct x86_op *op)
{
	int callee;

	if (!x86_op__is_call(op)) {
		x86_state__apply(state, op);
		return;
	}
	callee = x86_flow__callee(code, at, op);
	apply_call(state, callee < 0 ? bytes_dropped(code, at + op->size, true) : callee,
		   ~(x86_preserved(code->arch) | BIT(X86_SP)));
}

/* Follow a path up to its next call, and postpone the branches off it. */
static void follow(struct search *search, struct path *path)
{
	const struct unwind_code *code = search->code;

	for (bool resumed = true; search->steps_left-- > 0; resumed = false) {
		struct x86_op op = x86_op_at(code, path->at);
		u32 next = path->at + op.size;
		int callee;

		switch (op.kind) {
		case X86_CALL:
		case X86_CALL_INDIRECT:
			callee = search->of_callee ? callee_by_name(code, path->at, &op) :
						     x86_flow__callee(code, path->at, &op);
			if (callee == X86_NEVER_RETURNS)
				return;

			/* A function may return to some callers only. Padding then follows. */
			if (callee == X86_MAY_RETURN || x86_op_at(code, next).kind == X86_NOP) {
				if (!resumed && search->nr_paths) {
					postpone(search, path, path->at, /*to_tail=*/true);
					return;
				}
				doubt_call(path);
			}
			if (!is_new(search, path->at))
				return;
			if (callee < 0)
				callee = bytes_dropped(code, next, !search->of_callee);
			/* If the code goes on to use another register, it knows that to be left. */
			apply_call(&path->state, callee, BIT(X86_AX));
			path->in_epilogue = false;
			break;
		case X86_BRANCH:
		case X86_JUMP:
			if (!is_new(search, path->at))
				return;
			if (op.kind == X86_BRANCH) {
				path->in_epilogue = false;
				postpone(search, path, next + op.disp, /*to_tail=*/false);
				break;
			}
			next += op.disp;
			if (code->label(code, next) == LABEL_NO_RETURN)
				return;
			break;
		case X86_JUMP_INDIRECT:
			/* After an epilogue it is a tail call, and else perhaps a switch. */
			if (!path->in_epilogue) {
				give_up(search);
				return;
			}
			fallthrough;
		case X86_JUMP_GOT:
		case X86_RET:
			reach_return(search, path, &op);
			return;
		case X86_STOP:
			return;
		case X86_LEAVE:
		case X86_POP:
		case X86_PUSH:
			path->in_epilogue = op.kind == X86_LEAVE ||
					    x86_preserved(code->arch) & BIT(op.dst);
			break;
		default:
			break;
		}
		x86_state__apply(&path->state, &op);
		path->at = next;
	}
	give_up(search);
}

static int run(const struct unwind_code *code, u32 at, bool after_call, struct x86_seen *seen,
	       struct unwind_rules *rules)
{
	struct search search;
	struct path path;

	search.code = code;
	search.seen = seen;
	search.of_callee = !rules;
	search.steps_left = MAX_STEPS;
	search.result = X86_NEVER_RETURNS;
	search.rules = rules;
	search.head = 0;
	search.nr_paths = 0;

	path.at = at;
	path.doubt = after_call ? 0 : NO_CALL;
	path.in_epilogue = false;
	x86_state__init(&path.state, code->arch);
	if (after_call)
		apply_call(&path.state, bytes_dropped(code, at, true), 0);

	follow(&search, &path);
	while (search.nr_paths && search.steps_left > 0) {
		path = search.paths[search.head++ % MAX_PATHS];
		search.nr_paths--;
		follow(&search, &path);
	}
	return search.result;
}

/* Does the call at @at return? Return: X86_NEVER_RETURNS, X86_MAY_RETURN, or the bytes dropped. */
int x86_flow__callee(const struct unwind_code *code, u32 at, const struct x86_op *call)
{
	u32 target = at + call->size + call->disp;
	const u8 *key = code->pc - code->before + target;
	long verdict = callee_by_name(code, at, call);

	if (verdict == X86_NEVER_RETURNS || call->kind != X86_CALL ||
	    target >= code->before + code->after)
		return verdict;

	if (!hashmap__find(&(*code->flow)->callees, key, &verdict)) {
		struct x86_seen seen = {};

		verdict = run(code, target, /*after_call=*/false, &seen, /*rules=*/NULL);
		/* If there is no memory to keep it, it is found again. */
		hashmap__add(&(*code->flow)->callees, key, verdict);
	}
	return verdict;
}

/**
 * x86_flow__to_return - derive the rules at an instruction from those after it
 * @code: the segment
 * @at: the instruction's offset there
 * @after_call: it follows a call that may not return
 * @seen: branches not to follow, as earlier searches have; gains this search's
 * @rules: the result
 *
 * Return: whether there is one.
 */
bool x86_flow__to_return(const struct unwind_code *code, u32 at, bool after_call,
			 struct x86_seen *seen, struct unwind_rules *rules)
{
	return run(code, at, after_call, seen, rules) >= 0;
}

/* The same, for a frame's pc. */
bool x86_flow__forward(const struct unwind_code *code, struct unwind_rules *rules)
{
	struct x86_seen seen = {};
	u32 at = code->before;

	if (code->interrupted)
		return x86_flow__to_return(code, at, false, &seen, rules);

	/* Start at the call if it tells its target. */
	if (at >= 5 && code->pc[-5] == 0xe8 &&
	    at + x86_op_at(code, at - 5).disp < code->before + code->after)
		return x86_flow__to_return(code, at - 5, false, &seen, rules);
	return code->label(code, at) == LABEL_NONE &&
	       x86_flow__to_return(code, at, true, &seen, rules);
}
