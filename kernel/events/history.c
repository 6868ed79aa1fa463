// SPDX-License-Identifier: GPL-2.0
/*
 * Keep samples of where a thread ran and waited in its last seconds.
 */
#include <linux/math64.h>
#include <linux/mm.h>
#include <linux/sched/cputime.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/task_work.h>

#include "coredump.h"
#include "history.h"
#include "internal.h"
#include "offcpu.h"
#include "ustack.h"

/**
 * DOC: History
 *
 * A thread is sampled when its CPU time, or its time in waits, has grown by an
 * *interval*. The former is noticed by the scheduler's tick, so a history needs
 * neither a PMU nor a timer. A wait of an interval or more has a sample with
 * its exact times. Shorter ones add up, and the one that completes an interval
 * stands for them all. So the samples add up to the thread's time.
 *
 * The thread takes the sample itself, on its way to user space, of the stack
 * that it is on: up to the top, or 8 KiB if that is not known, and no more than
 * half of the history's size. It brings no page in.
 *
 * Only the newest sample has the whole stack. Each older one keeps the words in
 * which it differs from the one after it. Hence the oldest can be dropped at
 * any time, and is when the history is over its size.
 *
 * The interval follows what samples turn out to cost, so that the size lasts
 * for the span that was asked for, but is shorter while there is room to spare.
 * It is 10 ms at least, and a tenth of the span at most. If samples cost too
 * much for that, the history is shorter.
 */

#define MIN_INTERVAL	(10 * NSEC_PER_MSEC)
#define MIN_SAMPLES	10
/* An interval should be this many times as long as its sample took. */
#define COST_RATIO	32
#define MAX_SPAN_MS	(3600 * MSEC_PER_SEC)

#define RED_ZONE	128
#define FOREIGN_SIZE	SZ_8K
/* A run has a header, so a shorter gap than this would save nothing. */
#define MIN_GAP		2

/* No OOM kill for the sake of a history. */
#define HISTORY_GFP	(GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN)

int perf_history_check(const struct perf_coredump_config *config)
{
	if (config->history_size < SZ_16K || config->history_size > SZ_64M ||
	    !config->span_ms || config->span_ms > MAX_SPAN_MS ||
	    (config->regs_mask & PERF_REG_PMU_MASK))
		return -EINVAL;

	return perf_reg_validate(config->regs_mask);
}

/* Return: an empty history for current, or NULL. */
struct perf_history *perf_history_create(const struct perf_coredump_config *config)
{
	struct perf_history *history = kzalloc_obj(*history, HISTORY_GFP);

	if (!history)
		return NULL;

	static_branch_inc(&perf_offcpu_key);
	kref_init(&history->ref);
	mutex_init(&history->lock);
	INIT_LIST_HEAD(&history->samples);
	history->config = *config;
	history->since = local_clock();
	history->interval = MIN_INTERVAL;
	history->ran = task_sched_runtime(current);

	return history;
}

static void drop_sample(struct perf_history *history, struct perf_history_sample *sample)
{
	history->bytes -= sample->head.size;
	list_del(&sample->node);
	kvfree(sample);
}

static void history_release(struct kref *ref)
{
	struct perf_history *history = container_of(ref, typeof(*history), ref);
	struct perf_history_sample *sample, *next;

	list_for_each_entry_safe(sample, next, &history->samples, node) {
		drop_sample(history, sample);
		cond_resched();
	}
	static_branch_dec(&perf_offcpu_key);
	kfree_rcu(history, rcu);
}

/* Return: a reference to the history of @task, or NULL. */
struct perf_history *perf_history_get(struct task_struct *task)
{
	struct perf_history *history;

	guard(rcu)();
	history = rcu_dereference(task->perf_coredump.history);

	return history && kref_get_unless_zero(&history->ref) ? history : NULL;
}

void perf_history_put(struct perf_history *history)
{
	might_sleep();
	kref_put(&history->ref, history_release);
}

static void find_stack(struct perf_history *history, struct perf_coredump_sample *head)
{
	unsigned long sp = untagged_addr(user_stack_pointer(task_pt_regs(current)));
	unsigned long most = history->config.history_size / 2;
	struct ustack_range stack;

	if (sp >= TASK_SIZE_MAX)
		return;

	if (!perf_ustack_find(sp, &stack)) {
		if (!perf_ustack_mapping(sp, &stack) || stack.start > sp)
			return;
		stack.end = sp + min_t(unsigned long, stack.end - sp, FOREIGN_SIZE);
	}

	head->stack_addr = round_down(sp - min(sp - stack.start, RED_ZONE), sizeof(u64));
	if (stack.end - head->stack_addr > most)
		head->flags |= PERF_COREDUMP_SAMPLE_TRUNCATED;
	head->stack_size = round_up(min_t(u64, stack.end - head->stack_addr, most), sizeof(u64));
}

/* Pages without contents read as zeroes. */
static void read_stack(void *buf, unsigned long addr, unsigned long size)
{
	struct ustack_reader reader = { .present_only = true };

	for (unsigned long done = 0, hole; done < size; done += hole) {
		done += perf_ustack_read(&reader, buf + done, addr + done, size - done);
		hole = min(size - done, PAGE_SIZE - offset_in_page(addr + done));
		memset(buf + done, 0, hole);
		cond_resched();
	}
}

/* Return: a sample of current, with the times in @head and all of its stack in one run. */
static struct perf_history_sample *new_sample(struct perf_history *history,
					      struct perf_coredump_sample head)
{
	u64 mask = history->config.regs_mask, *reg;
	struct pt_regs *regs = task_pt_regs(current);
	struct perf_history_sample *sample;
	struct perf_coredump_run *run;

	find_stack(history, &head);
	head.abi = perf_reg_abi(current);
	head.size = sizeof(head) + hweight64(mask) * sizeof(u64) + sizeof(*run) + head.stack_size;

	sample = kvmalloc(offsetof(typeof(*sample), head) + head.size, HISTORY_GFP);
	if (!sample)
		return NULL;

	sample->head = head;
	for (reg = (u64 *)(sample + 1); mask; mask &= mask - 1)
		*reg++ = perf_ustack_unprobe(perf_reg_value(regs, __ffs64(mask)), 0);

	run = perf_history_runs(history, &sample->head);
	*run = (struct perf_coredump_run){ .size = head.stack_size };
	read_stack(run + 1, head.stack_addr, head.stack_size);

	return sample;
}

/*
 * Leave in @old only the words that @new does not have. Both are whole. This
 * works in place, since each run but the first follows a gap that can hold its
 * header.
 */
static void keep_changes(struct perf_history *history, struct perf_coredump_sample *old,
			 struct perf_coredump_sample *new)
{
	struct perf_coredump_run *run = NULL;
	u64 *to = (u64 *)perf_history_runs(history, old), *words = to + 1;
	const u64 *others = (u64 *)perf_history_runs(history, new) + 1;
	u64 shift = (s64)(old->stack_addr - new->stack_addr) >> 3;
	u32 nr = old->stack_size / sizeof(u64), end = 0;

	static_assert(sizeof(*run) == sizeof(u64));

	for (u32 i = 0; i < nr; i++) {
		if (i + shift < new->stack_size / sizeof(u64) && words[i] == others[i + shift])
			continue;

		if (!run || i - end >= MIN_GAP) {
			run = (void *)to++;
			*run = (struct perf_coredump_run){ .offset = i * sizeof(u64) };
			end = i;
		}
		while (end <= i)
			*to++ = words[end++];
		run->size = end * sizeof(u64) - run->offset;
	}
	old->size = (void *)to - (void *)old;
}

/* Return: what the sample before @new now costs. */
static size_t add_sample(struct perf_history *history, struct perf_history_sample *new)
{
	struct perf_history_sample *old, *small;
	size_t cost = 0, size;

	guard(mutex)(&history->lock);

	old = list_first_entry_or_null(&history->samples, typeof(*old), node);
	if (old) {
		history->bytes -= old->head.size;
		keep_changes(history, &old->head, &new->head);
		cost = old->head.size;
		history->bytes += cost;

		size = offsetof(typeof(*old), head) + cost;
		small = kvmalloc(size, HISTORY_GFP);
		if (small) {
			memcpy(small, old, size);
			list_replace(&old->node, &small->node);
			kvfree(old);
		}

		/* It would hold on to more memory than it counts for, and the rest hang on it. */
		while (!small && !list_empty(&history->samples))
			drop_sample(history,
				    list_first_entry(&history->samples, typeof(*old), node));
	}

	list_add(&new->node, &history->samples);
	history->bytes += new->head.size;
	while (history->bytes > history->config.history_size)
		drop_sample(history, list_last_entry(&history->samples, typeof(*old), node));

	return cost;
}

/* Name the waker only if it is a thread of this process. */
static u32 waker_tid(pid_t pid)
{
	struct task_struct *waker;

	guard(rcu)();
	waker = pid ? find_task_by_pid_ns(pid, &init_pid_ns) : NULL;

	return waker && same_thread_group(waker, current) ? task_pid_vnr(waker) : 0;
}

static void take_sample(struct callback_head *work)
{
	struct perf_history *history = perf_history_get(current);
	struct perf_history_sample *sample = NULL;
	struct perf_coredump_sample head = {};
	u64 span, interval, began = task_sched_runtime(current);

	scoped_guard(irq) {
		/* It stays set meanwhile, or slow samples would leave no time for the thread. */
		current->perf_coredump.sample_queued = history;
		if (!history)
			return;
		swap(head, history->due);
	}

	head.waker_tid = waker_tid(head.waker_tid);
	if (head.time && current->mm && current->perf_ustack_top)
		sample = new_sample(history, head);

	if (sample) {
		/* Once it is on the list, the sample is not ours. */
		u32 room = history->config.history_size - sample->head.size;

		span = (u64)history->config.span_ms * NSEC_PER_MSEC;
		interval = mul_u64_u32_div(span, add_sample(history, sample), room);
		interval = mul_u64_u32_div(interval, history->bytes, history->config.history_size);
		interval = max(interval, COST_RATIO * (task_sched_runtime(current) - began));
		interval = max(min(interval, span / MIN_SAMPLES), MIN_INTERVAL);

		scoped_guard(irq)
			history->interval = interval;
	}
	perf_history_put(history);

	guard(irq)();
	current->perf_coredump.sample_queued = false;
}

/* A task that is killed while stopped or frozen runs no task work before the dump. */
void perf_history_flush(void)
{
	struct perf_coredump_task *state = &current->perf_coredump;

	if (state->sample_queued && task_work_cancel(current, &state->sample_work))
		take_sample(&state->sample_work);
}

static void queue_sample(struct perf_history *history)
{
	struct perf_coredump_task *state = &current->perf_coredump;

	lockdep_assert_irqs_disabled();

	history->due.time = local_clock();
	if (state->sample_queued || (current->flags & PF_EXITING))
		return;

	state->sample_queued = true;
	init_task_work(&state->sample_work, take_sample);
	task_work_add(current, &state->sample_work, TWA_RESUME);
}

void __perf_history_tick(void)
{
	struct perf_history *history;
	u64 ran;

	guard(rcu)();
	history = rcu_dereference(current->perf_coredump.history);
	if (!history)
		return;

	/* The tick has just brought this up to date. */
	ran = current->se.sum_exec_runtime - history->ran;
	if ((s64)ran < (s64)history->interval)
		return;

	history->ran += ran;
	history->due.running += ran;
	queue_sample(history);
}

void __perf_history_sched_in(void)
{
	struct perf_coredump_sample *due;
	struct perf_history *history;
	struct perf_offcpu_wait wait;
	u16 flags = 0;

	guard(rcu)();
	history = rcu_dereference(current->perf_coredump.history);
	if (!history)
		return;

	wait = perf_offcpu_last_wait(history->since);
	if (wait.blocked + wait.runnable < history->interval) {
		history->short_waits += wait.blocked + wait.runnable;
		if (history->short_waits < history->interval)
			return;

		if (wait.blocked > wait.runnable)
			wait.blocked = history->short_waits;
		else
			wait.blocked = 0;
		wait.runnable = history->short_waits - wait.blocked;
		history->short_waits = 0;
		flags |= PERF_COREDUMP_SAMPLE_SHORT;
	}

	if (wait.flags & PERF_OFFCPU_TIMED_OUT)
		flags |= PERF_COREDUMP_SAMPLE_TIMED_OUT;

	/* Of several waits in one kernel entry, describe the longest. */
	due = &history->due;
	if (!due->blocked || wait.blocked >= history->longest) {
		history->longest = wait.blocked;
		due->flags = flags;
		due->state = wait.state;
		due->waker = wait.waker;
		due->waker_tid = wait.waker == PERF_OFFCPU_WAKER_TASK ?
				 current->perf_offcpu.waker_pid : 0;
	}
	/* It is the core dump that has woken the thread. */
	if (fatal_signal_pending(current))
		due->flags |= PERF_COREDUMP_SAMPLE_UNFINISHED;
	due->blocked += wait.blocked;
	due->runnable += wait.runnable;
	queue_sample(history);
}

/* A core has only the last mappings, which must not lend their names to what was there before. */
void __perf_history_mmap(struct vm_area_struct *vma)
{
	struct perf_coredump_mapped new = { local_clock(), vma->vm_start, vma->vm_end };
	const struct perf_coredump_template *template;
	struct task_struct *thread;

	if (!vma->vm_file || !(vma->vm_flags & VM_EXEC))
		return;

	guard(rcu)();
	guard(spinlock_irq)(current_siglock());

	template = current->perf_coredump.template;
	if (!template || !template->config.history_size)
		return;

	for_each_thread(current, thread) {
		struct perf_history *history = rcu_dereference(thread->perf_coredump.history);
		struct perf_coredump_mapped *old = history ? history->mapped : NULL;

		if (!old)
			continue;

		if (old[0].time) {
			old[1].start = min(old[0].start, old[1].start);
			old[1].end = max(old[0].end, old[1].end);
		}
		memmove(old, old + 1, (PERF_COREDUMP_NR_MAPPED - 1) * sizeof(*old));
		old[PERF_COREDUMP_NR_MAPPED - 1] = new;
	}
}
