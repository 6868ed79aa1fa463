// SPDX-License-Identifier: GPL-2.0
/*
 * Find the other stacks that a call chain runs over: attr.linked_stacks.
 */
#include <linux/mm.h>
#include <linux/mmu_context.h>
#include <linux/perf_event.h>
#include <linux/ptrace.h>
#include <linux/uaccess.h>
#include <linux/unwind_user.h>

#include "internal.h"
#include "ustack.h"

/**
 * DOC: linked stacks
 *
 * A runtime such as Go's runs each of its tasks on a small stack that it cuts
 * from its heap, and leaves that stack for the thread's own to run its
 * scheduler, the vDSO or C. A frame pointer chain leads across. Following it
 * tells which memory holds live frames, and which is only the heap beside them.
 *
 * Small stacks cannot take signals, so such a thread has an alternate signal
 * stack. Other threads are not looked at.
 *
 * A frame pointer points at a *record*: the caller's frame pointer, then the
 * return address. Records that climb one stack in steps of up to 16 KiB are a
 * *run*. A register may point at anything, so a run counts only from its first
 * record that returns behind a call in the program's own text, and up to the
 * last that returns into that text. A record with a null frame pointer that
 * returns there, but not behind a call, was planted by the runtime as the
 * outermost: the *root*.
 *
 * - A run on another stack than the stack pointer's is a *link*. It is dumped
 *   from 1 KiB below its first record, as the switch may have left none, up to
 *   its last record, or to the top if that stack is a known one.
 * - A run just above a stack pointer on a foreign stack extends that dump. If
 *   it reaches a root the dump ends there, even short of sample_stack_foreign.
 * - Code without frame pointers has saved the register before using it. So if
 *   the chain has no root, 4 KiB are searched for words that point at a run of
 *   two records or more, and for records that point at a root: above the stack
 *   pointer of a foreign stack, or else at the top of the thread's own, where a
 *   call into C begins.
 * - A signal may interrupt code on the thread's own stack that has left no
 *   record there. So a handler's chain with a root gets the top 2 KiB of that.
 *
 * Only resident memory is followed, for sample_stack_user bytes of runs in all.
 * Below 64 KiB, that is under 2000 records. A restricted event gets none of this.
 */

enum {
	MAX_STEP	= SZ_16K,
	BELOW_RUN	= SZ_1K,
	/* A chain may be a loop. */
	MAX_RUNS	= 2 * PERF_STACK_MAX_LINKS,
	OWN_TOP_SIZE	= SZ_2K,
	SEARCH_SIZE	= SZ_4K,
	SEARCH_BLOCK	= 128,
	SEARCH_TRIES	= 64,
	/* A sample may be taken in an NMI, so for its 64 KiB a record counts as this many bytes. */
	MIN_STEP	= 64,
};

struct walk {
	const struct ustack_source *from;
	struct ustack_plan	*plan;
	struct ustack_range	text;
	unsigned long		sp;
	unsigned long		word_size;
	/* The top of the stack that @sp is on, or 0 if that is foreign. */
	unsigned long		sp_top;
	/* How many more bytes of runs may be followed. */
	long			budget;
	unsigned long		min_step;
	/* How many more words the search may follow. */
	int			tries;
	/* The chain has a root, and it passes through the task's own stack. */
	bool			rooted;
	bool			on_own;
};

struct run {
	/* From the first record that counts to the end of the last. */
	struct ustack_range	range;
	unsigned int		nr_records;
	bool			rooted;
	/* The frame pointer that leaves the run, or 0. */
	unsigned long		next;
};

static bool holds(struct ustack_range range, unsigned long addr)
{
	return range.start <= addr && addr < range.end;
}

/* Return: the top of the known stack that @addr is on, or 0. */
static unsigned long stack_top(struct walk *walk, unsigned long addr)
{
	struct ustack_range stack;

	return perf_ustack_find_in(walk->from->task, addr, &stack) ? stack.end : 0;
}

static bool read_current(struct mm_struct *mm, void *buf, unsigned long addr, unsigned long size)
{
	const void __user *from = (void __user *)addr;

	return access_ok(from, size) && !arch_perf_out_copy_user(buf, from, size);
}

static bool read_user(struct walk *walk, void *buf, unsigned long addr, unsigned long size)
{
	return walk->from->read(walk->from->mm, buf, addr, size);
}

static unsigned long word_at(struct walk *walk, const void *words, unsigned int n)
{
	return walk->word_size == sizeof(u32) ? ((u32 *)words)[n] : ((u64 *)words)[n];
}

static bool may_be_record(struct walk *walk, unsigned long fp)
{
	return fp >= PAGE_SIZE && IS_ALIGNED(fp, walk->word_size);
}

static void add_record(struct walk *walk, struct run *run, unsigned long fp, unsigned long ret)
{
	u8 code[8];

	if (!holds(walk->text, ret))
		return;

	if (!run->nr_records || !run->next) {
		if (!read_user(walk, code, ret - sizeof(code), sizeof(code)))
			return;
		if (!unwind_user_ends_in_call(code)) {
			if (run->next)
				return;
			run->rooted = true;
		}
	}

	if (!run->nr_records++)
		run->range.start = fp;
	run->range.end = fp + 2 * walk->word_size;
}

/* A frame pointer may point at a device's registers, which a read would disturb. */
static bool is_ram(struct walk *walk, unsigned long addr)
{
	struct page *page;

	/* Another task's memory is read through its pages. */
	if (walk->from->read != read_current)
		return true;

	guard(pagefault)();
	if (!get_user_page_fast_only(addr, 0, &page))
		return false;
	put_page(page);
	return true;
}

static struct run follow_run(struct walk *walk, unsigned long fp)
{
	unsigned long top = stack_top(walk, fp), ram = 0;
	struct run run = {};
	u64 record[2];

	while (may_be_record(walk, fp) && (top || (fp & PAGE_MASK) == ram || is_ram(walk, fp)) &&
	       read_user(walk, record, fp, 2 * walk->word_size)) {
		ram = fp & PAGE_MASK;
		run.next = word_at(walk, record, 0);
		add_record(walk, &run, fp, unwind_user_strip(word_at(walk, record, 1)));

		if (run.next < fp + 2 * walk->word_size || run.next - fp > MAX_STEP ||
		    stack_top(walk, run.next) != top)
			return run;

		/* Go one record further, so that the dump is seen to be cut. */
		if (walk->budget < 0)
			break;
		walk->budget -= max(run.next - fp, walk->min_step);
		fp = run.next;
	}

	run.next = 0;
	return run;
}

static void add_link(struct ustack_plan *plan, struct ustack_range range)
{
	for (unsigned int i = 0; i < plan->nr_links; i++) {
		struct ustack_range *link = &plan->links[i];

		if (range.start <= link->end && link->start <= range.end) {
			link->start = min(link->start, range.start);
			link->end = max(link->end, range.end);
			return;
		}
	}
	if (plan->nr_links < ARRAY_SIZE(plan->links))
		plan->links[plan->nr_links++] = range;
}

static void add_run(struct walk *walk, const struct run *run)
{
	struct ustack_range stack, range = run->range;
	struct ustack_range *live = &walk->plan->live;
	unsigned long bottom = 0;

	walk->rooted |= run->rooted;

	if (perf_ustack_find_in(walk->from->task, range.start, &stack)) {
		walk->on_own |= stack.end == walk->from->task->perf_ustack_top;
		if (stack.end == walk->sp_top)
			return;
		bottom = stack.start;
		range.end = min(stack.end, TASK_SIZE_MAX);
	} else if (!walk->sp_top && range.start - walk->sp <= MAX_STEP) {
		live->end = run->rooted ? range.end : max(live->end, range.end);
		return;
	}

	range.start -= min_t(unsigned long, range.start - bottom, BELOW_RUN);
	add_link(walk->plan, range);
}

static void follow_chain(struct walk *walk, struct run run)
{
	for (int i = 0; i < MAX_RUNS; i++) {
		if (run.nr_records)
			add_run(walk, &run);
		if (!run.next)
			break;
		run = follow_run(walk, run.next);
	}
}

/* Whether a word that the search found is worth a look at what it points to. */
static bool may_be_saved_fp(struct walk *walk, unsigned long word)
{
	struct mm_struct *mm = walk->from->mm;

	if (!may_be_record(walk, word) || word >= TASK_SIZE_MAX || stack_top(walk, word))
		return false;

	if (!walk->sp_top)
		return word - walk->sp <= MAX_STEP;

	/* The program's image and the C library's heap are where most other pointers go. */
	return !holds((struct ustack_range){ mm->start_code, mm->brk }, word);
}

/* Follow the words at @addr that are within @area. */
static void search_block(struct walk *walk, struct ustack_range area, unsigned long addr)
{
	u64 block[SEARCH_BLOCK / sizeof(u64)];

	if (!read_user(walk, block, addr, sizeof(block)))
		return;

	for (unsigned int n = 0; n < sizeof(block) / walk->word_size && walk->tries; n++) {
		unsigned long word = word_at(walk, block, n), slot = addr + n * walk->word_size;
		struct run run;

		if (!holds(area, slot) || !may_be_saved_fp(walk, word))
			continue;

		walk->tries--;
		run = follow_run(walk, word);
		/* The word may be the frame pointer in a record of its own. */
		if (run.nr_records >= 2 || (run.rooted && follow_run(walk, slot).nr_records))
			follow_chain(walk, run);
	}
}

/* What lies above the first root is another task's stack. */
static void search_foreign_stack(struct walk *walk)
{
	struct ustack_range area = { walk->sp, walk->sp + SEARCH_SIZE };

	for (unsigned long addr = round_down(area.start, SEARCH_BLOCK);
	     addr < area.end && walk->tries && !walk->rooted; addr += SEARCH_BLOCK)
		search_block(walk, area, addr);
}

/* Dead slots hold stale frame pointers, so the first that is found may not be the one. */
static void search_own_stack(struct walk *walk)
{
	struct task_struct *task = walk->from->task;
	struct ustack_range area = { task->perf_ustack_bottom, task->perf_ustack_top };

	if (walk->sp_top == area.end)
		area.start = walk->sp;
	area.start = area.end - min_t(unsigned long, area.end - area.start, SEARCH_SIZE);

	for (unsigned long end = round_up(area.end, SEARCH_BLOCK);
	     end > area.start && walk->tries; end -= SEARCH_BLOCK)
		search_block(walk, area, end - SEARCH_BLOCK);
}

/* Take @other out of @link. Of two pieces, the upper one has the records. */
static void clip(struct ustack_range *link, struct ustack_range other)
{
	if (max(link->start, other.start) >= min(link->end, other.end))
		return;

	if (link->end > other.end)
		link->start = other.end;
	else
		link->end = max(link->start, other.start);
}

static void make_disjoint(struct ustack_plan *plan)
{
	unsigned int nr = 0;

	if (plan->rest.start < plan->rest.end && plan->live.start < plan->rest.start)
		plan->live.end = min(plan->live.end, plan->rest.start);

	for (unsigned int i = 0; i < plan->nr_links; i++) {
		struct ustack_range link = plan->links[i];

		clip(&link, plan->live);
		clip(&link, plan->rest);
		for (unsigned int j = 0; j < nr; j++)
			clip(&link, plan->links[j]);
		if (link.start < link.end)
			plan->links[nr++] = link;
	}
	plan->nr_links = nr;
}

/**
 * perf_ustack_link_from - Fit a dump to a task's frame pointer chain
 * @plan: what would be dumped otherwise, with no links
 * @from: the task
 * @limit: how many bytes of stack to follow the chain over
 *
 * Context: Any that @from->read allows.
 */
void perf_ustack_link_from(struct ustack_plan *plan, const struct ustack_source *from,
			   unsigned long limit)
{
	struct walk walk;

	if (!from->mm || !(from->task->sas_ss_size || from->task->perf_ustack_disarmed_size))
		return;

	walk = (struct walk){
		.from		= from,
		.plan		= plan,
		.text		= { from->mm->start_code, from->mm->end_code },
		.sp		= user_stack_pointer(from->regs) & mm_untag_mask(from->mm),
		.word_size	= unwind_user_word_size(from->regs),
		.budget		= limit,
		.min_step	= limit <= U16_MAX ? MIN_STEP : 0,
		.tries		= SEARCH_TRIES,
	};
	walk.sp_top = stack_top(&walk, walk.sp);
	if (!walk.word_size)
		return;

	follow_chain(&walk, follow_run(&walk, unwind_user_frame_pointer(from->regs)));
	if (!walk.rooted && walk.budget >= 0) {
		if (walk.sp_top)
			search_own_stack(&walk);
		else
			search_foreign_stack(&walk);
	} else if (walk.rooted && !walk.on_own) {
		struct ustack_range own = { from->task->perf_ustack_bottom,
					    from->task->perf_ustack_top };

		own.start = own.end - min_t(unsigned long, own.end - own.start, OWN_TOP_SIZE);

		/* From a foreign stack, the whole chain is known, and it does not lead there. */
		if (!walk.sp_top)
			plan->rest.end = plan->rest.start;
		else if (walk.sp_top != own.end)
			add_link(plan, own);
	}
	make_disjoint(plan);
}

/* The same for current, in any context, including NMI. */
void perf_ustack_link(struct ustack_plan *plan, struct pt_regs *regs, unsigned long limit)
{
	struct ustack_source from = { current, current->mm, regs, read_current };

	perf_ustack_link_from(plan, &from, limit);
}

/**
 * perf_ustack_link_exact - Add links to the dump in a sample
 * @event: the event
 * @data: the sample, with the size of the live stack, which may be changed
 * @sp: the stack pointer
 * @room: the most that the dump may take, a multiple of 8
 *
 * Context: Any, including NMI.
 * Return: the bytes to reserve for the dump, a multiple of 8.
 */
u16 perf_ustack_link_exact(struct perf_event *event, struct perf_sample_data *data,
			   unsigned long sp, unsigned long room)
{
	struct perf_ustack_links *links = &data->stack_user_links;
	struct ustack_plan plan = { .live = { sp, sp + data->stack_user_live } };
	unsigned long size, tail = sizeof(struct perf_stack_tail);

	static_assert(ARRAY_SIZE(links->size) == PERF_STACK_MAX_LINKS);

	if (!perf_ustack_restricted(event))
		perf_ustack_link(&plan, data->regs_user.regs, room);
	data->stack_user_live = min(plan.live.end - sp, room);
	size = round_up(data->stack_user_live, sizeof(u64));

	memset(links->size, 0, sizeof(links->size));
	for (unsigned int i = 0; i < plan.nr_links; i++, tail = 0) {
		if (size + tail + sizeof(struct perf_stack_link) >= room)
			break;

		size += tail + sizeof(struct perf_stack_link);
		links->addr[i] = plan.links[i].start;
		links->size[i] = min(plan.links[i].end - plan.links[i].start, room - size);
		size += round_up(links->size[i], sizeof(u64));
	}
	return size;
}

/* Return: how many of the @size bytes at @addr are in pages that cannot be read. */
static unsigned long unreadable_head(unsigned long addr, unsigned long size)
{
	u8 byte;

	return read_current(current->mm, &byte, addr, 1) ? 0 :
	       min(size, PAGE_SIZE - offset_in_page(addr));
}

/**
 * perf_ustack_output_links - Write the rest of a dump that has links
 * @handle: the sample's place in the ring
 * @data: the sample
 * @dyn_size: how much of the dump has been written
 *
 * Context: Any, including NMI.
 */
void perf_ustack_output_links(struct perf_output_handle *handle, struct perf_sample_data *data,
			      u64 dyn_size)
{
	struct perf_stack_tail tail = { .magic = PERF_STACK_LINK_MAGIC };
	u64 offset = round_up(data->stack_user_live, sizeof(u64));
	struct perf_ustack_links *links = &data->stack_user_links;
	struct perf_stack_link table[PERF_STACK_MAX_LINKS];

	__output_zero(handle, NULL, offset - dyn_size);

	for (unsigned int i = 0; i < ARRAY_SIZE(table) && links->size[i]; i++) {
		/* The page below the first record may never have been touched. */
		unsigned long skip = unreadable_head(links->addr[i], links->size[i]);
		unsigned long addr = links->addr[i] + skip, size = links->size[i] - skip;
		unsigned long reserved = round_up(links->size[i], sizeof(u64));

		size -= __output_copy_user(handle, (void *)addr, size);
		__output_zero(handle, NULL, reserved - size);
		table[tail.nr_links++] = (struct perf_stack_link){ addr, offset, size };
		offset += reserved;
	}

	__output_copy(handle, table, tail.nr_links * sizeof(table[0]));
	perf_output_put(handle, tail);
}
