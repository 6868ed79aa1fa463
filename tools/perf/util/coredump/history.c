// SPDX-License-Identifier: GPL-2.0
/*
 * Reduce the decoded samples of a thread to its last steps, and to the calls
 * that were still open when it stopped.
 */
#include "history.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "util/addr_location.h"
#include "util/event.h"
#include "util/map.h"
#include "util/sample.h"
#include "util/symbol.h"
#include "util/thread.h"
#include "util/util.h"

/* How many open calls one return or jump is believed to abandon */
#define MAX_UNWOUND	1024
#define RET_IMM_SIZE	3

struct symbol *thread__symbol_at(struct thread *thread, u64 ip, u64 *offset)
{
	struct addr_location al;
	struct symbol *sym;

	addr_location__init(&al);
	sym = thread__find_symbol(thread, PERF_RECORD_MISC_USER, ip, &al);
	if (sym && offset)
		*offset = al.addr - sym->start;
	addr_location__exit(&al);

	return sym;
}

static bool is_mapped(struct thread *thread, u64 ip)
{
	struct addr_location al;
	bool mapped;

	addr_location__init(&al);
	mapped = thread__find_map(thread, PERF_RECORD_MISC_USER, ip, &al);
	addr_location__exit(&al);

	return mapped;
}

static struct step *steps__last(struct steps *steps)
{
	return steps->count ? &steps->at[steps->count - 1] : NULL;
}

static int steps__add(struct steps *steps, const struct step *step)
{
	if (realloc_array_as_needed(steps->at, steps->room, steps->count, NULL))
		return -ENOMEM;
	steps->at[steps->count++] = *step;

	return 0;
}

void history__exit(struct history *history)
{
	free(history->steps.at);
	free(history->open.at);
}

void history__reset(struct history *history, const struct core_show_opts *opts)
{
	history__exit(history);
	*history = (struct history){ .view = opts->view, .wanted = opts->count, .in_kernel = true };
}

static int add(struct history *history, struct step *step)
{
	struct steps *steps = &history->steps;
	struct step *last = steps__last(steps);

	step->depth = history->depth;
	step->times = 1;
	if (last && last->kind == step->kind && last->from == step->from && last->to == step->to) {
		step->number = last->number;
		last->times++;
		return 0;
	}

	if (history->wanted && steps->count == 2 * history->wanted) {
		memcpy(steps->at, steps->at + history->wanted, history->wanted * sizeof(*step));
		steps->count = history->wanted;
	}
	step->number = history->total++;

	return steps__add(steps, step);
}

static int add_branch(struct history *history, struct step *step)
{
	return history->view == CORE_VIEW_INSNS ? 0 : add(history, step);
}

int history__add_insn(struct history *history, const struct perf_sample *sample)
{
	return add(history, &(struct step){ .kind = STEP_INSN, .from = sample->ip });
}

int history__add_gap(struct history *history, u64 ip)
{
	struct step *last = steps__last(&history->steps);

	/* Any of the open calls may return unseen. */
	history->open.count = 0;
	history->in_kernel = true;
	history->stop = 0;

	if (last && last->kind == STEP_GAP)
		return 0;

	return add(history, &(struct step){ .kind = STEP_GAP, .from = ip });
}

static int enter(struct history *history, struct step *step)
{
	int err = add_branch(history, step);

	history->depth++;

	return err ?: steps__add(&history->open, step);
}

static void leave(struct history *history, size_t calls)
{
	history->depth -= calls;
	history->open.count -= calls < history->open.count ? calls : history->open.count;
}

/* 0 if no open call has this return address: it was overwritten, or the call is too old. */
static size_t calls_ended_by_return(const struct steps *open, u64 to)
{
	for (size_t n = 1; n <= open->count && n <= MAX_UNWOUND; n++) {
		const struct step *call = &open->at[open->count - n];

		if (call->from + call->length == to)
			return n;
	}

	return 0;
}

/* longjmp() and exceptions jump into the middle of a function that made an open call. */
static size_t calls_ended_by_jump(const struct steps *open, u64 start, u64 size)
{
	for (size_t n = 1; n <= open->count && n <= MAX_UNWOUND; n++) {
		if (open->at[open->count - n].from - start < size)
			return n;
	}

	return 0;
}

static bool is_plt(const struct symbol *sym)
{
	return strstr(sym->name, "@plt") || !strcmp(sym->name, ".plt");
}

/* Let "main calls puts@plt, which jumps to puts" read "main calls puts". */
static bool skip_plt(struct history *history, struct thread *thread, const struct step *jump,
		     const struct symbol *from)
{
	struct step *last = steps__last(&history->steps), *call = steps__last(&history->open);

	if (!from || !is_plt(from) || !last || last->times > 1 ||
	    thread__symbol_at(thread, last->to, NULL) != from)
		return false;

	last->to = jump->to;
	if (call && call->number == last->number)
		call->to = jump->to;

	return true;
}

static int add_jump(struct history *history, struct thread *thread, struct step *step)
{
	u64 offset = 0;
	struct symbol *from = thread__symbol_at(thread, step->from, NULL);
	struct symbol *to = thread__symbol_at(thread, step->to, &offset);
	int err;

	/* Among calls, show only a jump that leaves its function: a tail call. */
	if (history->view == CORE_VIEW_CALLS &&
	    ((from == to && (to || is_mapped(thread, step->to))) ||
	     (to && !is_plt(to) && skip_plt(history, thread, step, from))))
		return 0;

	err = add_branch(history, step);
	if (to && from != to && offset && !(from && strstr(from->name, ".cold")))
		leave(history, calls_ended_by_jump(&history->open, step->to - offset,
						   to->end - to->start));

	return err;
}

static int add_return(struct history *history, struct thread *thread, struct step *step)
{
	size_t calls = calls_ended_by_return(&history->open, step->to);
	u64 offset;
	int err;

	/* The lazy binding of i386 enters the function with "ret $12". */
	if (!calls && step->length == RET_IMM_SIZE &&
	    thread__symbol_at(thread, step->to, &offset) && !offset) {
		step->kind = STEP_JUMP;

		return add_branch(history, step);
	}

	step->kind = STEP_RETURN;
	err = add_branch(history, step);
	leave(history, calls ?: 1);

	return err;
}

static int resume(struct history *history, struct thread *thread, u64 to)
{
	struct step step = { .kind = STEP_DIVERTED, .from = history->stop, .to = to };
	bool lost = !history->in_kernel;
	u64 offset;

	/* The decoder passes over code that it cannot read without an error. */
	if (lost) {
		int err = history__add_gap(history, history->stop);

		if (err)
			return err;
	}

	history->in_kernel = false;
	history->stop = to;
	if (lost || !history->total || to - step.from <= MAX_SYSCALL_SKIP ||
	    steps__last(&history->steps)->kind == STEP_GAP)
		return 0;

	/* A signal handler returns as if it had been called. */
	if (thread__symbol_at(thread, to, &offset) && !offset)
		return enter(history, &step);

	return add_branch(history, &step);
}

int history__add_branch(struct history *history, struct thread *thread,
			const struct perf_sample *sample)
{
	struct step step = { .from = sample->ip, .to = sample->addr, .length = sample->insn_len };

	if (sample->flags & PERF_IP_FLAG_TRACE_BEGIN)
		return resume(history, thread, step.to);

	if (sample->flags & PERF_IP_FLAG_TRACE_END) {
		history->in_kernel = true;
		history->stop = step.from;
		step.kind = STEP_SYSCALL;

		return sample->flags & PERF_IP_FLAG_ASYNC ? 0 : add_branch(history, &step);
	}

	history->in_kernel = false;
	history->stop = step.to;

	if (sample->flags & PERF_IP_FLAG_RETURN)
		return add_return(history, thread, &step);

	/* A call to the next instruction only fetches its address. */
	if (sample->flags & PERF_IP_FLAG_CALL && step.to != step.from + step.length) {
		step.kind = STEP_CALL;

		return enter(history, &step);
	}

	step.kind = STEP_JUMP;

	return add_jump(history, thread, &step);
}
