// SPDX-License-Identifier: GPL-2.0
/*
 * User stack dumps that are taken on the way back to user space.
 */
#include <linux/perf_event.h>
#include <linux/ptrace.h>
#include <linux/sched/clock.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>
#include <linux/unwind_user.h>

#include "internal.h"
#include "ustack.h"

/**
 * DOC: deferred dumps
 *
 * A sample holds only a key, and asks for a dump. The dump is made once for
 * each entry into the kernel, just before the task returns to user space, or
 * earlier if exec, exit, a signal or a uprobe is about to change the
 * registers, and then again if another sample asks. A sample can therefore
 * come before or after its dump, and several dumps may have one key. The key
 * includes the instruction and stack pointers, so a dump taken after anything
 * else changed them (ptrace, an rseq abort) matches no earlier sample.
 *
 * The dump starts 128 bytes below the stack pointer, to cover a red zone, and
 * ends at the top of that stack. If that is not the task's own stack, the
 * call chain may lead back there, so all of the task's own stack that has
 * contents follows. Each of the two gets up to sample_stack_user bytes. Pages
 * without contents are left out, and do not count.
 *
 * The stack is read in chunks of up to 32 KiB. Each becomes one record in the
 * ring of the CPU that the task is on by then, so the records of one dump may
 * be spread over several rings.
 *
 * Events of a recorder that have other size limits, or of which only some are
 * restricted, get a dump of their own. An entry has 16 at most for a recorder,
 * for the smallest limits; the others count as lost. Events that have the same
 * limits and share a ring get one record, with the sample_regs_user of one of
 * them.
 */

enum {
	USTACK_RED_ZONE		= 128,
	/* Bounds the work for one entry, which a task that exits cannot be killed out of. */
	USTACK_MAX_DUMPS	= 16,
	/* Likewise for one range: pages that are mapped but unreadable use up no budget. */
	USTACK_MAX_MISSES	= 4096,
};

/* In event_limits(), above the two sizes. */
#define LIMIT_RESTRICTED	BIT_ULL(48)
#define LIMIT_LINKED		BIT_ULL(49)

/* Numbers the chunks, so that events that share a ring write each only once. */
static DEFINE_PER_CPU(u64, chunk_count);

/* The buffer of the last dump, so that most need not allocate one. */
static DEFINE_PER_CPU(void *, spare_lines);

struct ustack_dump {
	struct perf_stack_chunk	chunk;
	struct pt_regs		*regs;
	u32			recorder;
	struct ustack_reader	reader;

	/* The events being served have these limits; see event_limits(). */
	u64			limits;
	u64			next_limits;
	u64			last_limits;
	unsigned long		chunk_size;

	/* The chunk's lines, and what became of it. */
	void			*lines;
	u64			stamp;
	bool			written;

	/* When reading it began, the task's context switches by then, and how long it took. */
	u64			since;
	unsigned long		switches;
	u64			read_time;
};

int perf_ustack_check_deferred(const struct perf_event_attr *attr)
{
	if (!(attr->sample_type & PERF_SAMPLE_REGS_USER) || !attr->sample_id_all)
		return -EINVAL;

	if (!attr->sample_stack_user || attr->sample_stack_user > PERF_STACK_MAX_SIZE)
		return -EINVAL;

	/* Only what the task holds is still there when the dump is made. */
	if (attr->sample_simd_regs_enabled || (attr->sample_regs_user & PERF_REG_PMU_MASK))
		return -EINVAL;

	return 0;
}

/* An event's limits as one number, or 0 if the dump is not for it. */
static u64 event_limits(struct perf_event *event, struct ustack_dump *dump)
{
	if (!event->attr.defer_stack || (event->parent ?: event)->stack_recorder != dump->recorder)
		return 0;

	return (perf_ustack_restricted(event) ? LIMIT_RESTRICTED : 0) |
	       (event->attr.linked_stacks ? LIMIT_LINKED : 0) |
	       (u64)event->attr.sample_stack_foreign << 32 | event->attr.sample_stack_user;
}

static struct perf_buffer *event_ring(struct perf_event *event)
{
	lockdep_assert_in_rcu_read_lock();
	return READ_ONCE((event->parent ?: event)->rb);
}

static void output_regs(struct perf_output_handle *handle, struct pt_regs *regs, u64 mask)
{
	u64 words[2 + BITS_PER_TYPE(mask)], *word = words;

	*word++ = perf_reg_abi(current);
	*word++ = mask;
	for (; mask; mask &= mask - 1)
		*word++ = perf_reg_value(regs, __ffs64(mask));

	for (u64 *reg = words + 2; UNWIND_USER_LINK_REGISTER && reg < word; reg++)
		*reg = perf_ustack_unprobe(*reg, 0);

	__output_copy(handle, words, (word - words) * sizeof(*word));
}

static void output_chunk(struct perf_event *event, void *data)
{
	struct ustack_dump *dump = data;
	struct perf_stack_chunk chunk = dump->chunk;
	unsigned int lines_size = perf_ustack_nr_lines(&chunk) * PERF_STACK_LINE;
	u64 mask = event->attr.sample_regs_user;
	u16 misc = PERF_RECORD_MISC_USER;
	struct perf_output_handle handle;
	struct perf_event_header header;
	struct perf_sample_data sample;
	struct ustack_delta delta;
	struct ustack_dict *dict;
	struct perf_buffer *rb;
	unsigned int size;
	u64 start;

	if (event_limits(event, dump) != dump->limits)
		return;

	rb = event_ring(event);
	if (!rb || rb->stack_stamp == dump->stamp)
		return;
	rb->stack_stamp = dump->stamp;
	start = local_clock() - dump->read_time;

	size = sizeof(header) + sizeof(chunk);
	dict = chunk.size ? rcu_dereference(rb->stack_dict) : NULL;
	if (dict) {
		chunk.flags |= PERF_STACK_DELTA;
		size += perf_ustack_delta_prepare(&delta, dict, &chunk, dump->lines);
	} else {
		size += lines_size;
	}
	if (!chunk.index)
		size += (2 + hweight64(mask)) * sizeof(u64);
	if (dump->limits & LIMIT_RESTRICTED)
		misc |= PERF_RECORD_MISC_STACK_RESTRICTED;

	perf_event_header__init(&header, &sample, PERF_RECORD_STACK_DEFERRED, misc, size, event);
	if (perf_output_begin(&handle, &sample, event, header.size))
		goto charge;

	perf_output_put(&handle, header);
	perf_output_put(&handle, chunk);
	if (dict)
		perf_output_put(&handle, delta.header);
	if (!chunk.index)
		output_regs(&handle, dump->regs, mask);
	if (dict)
		perf_ustack_delta_output(&handle, &delta, dump->lines);
	else
		__output_copy(&handle, dump->lines, lines_size);
	perf_event__output_id_sample(event, &handle, &sample);
	perf_output_end(&handle);

	dump->written = true;
charge:
	perf_throttle_charge(event, start, 0);
}

static unsigned long nr_switches(void)
{
	return current->nvcsw + current->nivcsw;
}

static void begin_reading(struct ustack_dump *dump)
{
	dump->switches = nr_switches();
	dump->since = local_clock();
}

/* Return: whether any ring took the chunk. */
static bool write_chunk(struct ustack_dump *dump, unsigned long addr, u16 size, u16 flags)
{
	dump->chunk.addr = addr;
	dump->chunk.size = size;
	dump->chunk.flags = flags;
	dump->written = false;

	scoped_guard(preempt) {
		/* A ring pays neither for other tasks, nor for the search among others' events. */
		dump->read_time = nr_switches() == dump->switches ? local_clock() - dump->since : 0;
		dump->stamp = __this_cpu_inc_return(chunk_count) * nr_cpu_ids + smp_processor_id();
		perf_iterate_sb(output_chunk, dump, NULL);
	}

	if (!(flags & PERF_STACK_LAST))
		begin_reading(dump);

	if (dump->written)
		dump->chunk.index++;
	return dump->written;
}

/* Read into whole lines, which show nothing beyond what was asked for. */
static unsigned long read_lines(struct ustack_dump *dump, unsigned long addr, unsigned long size)
{
	unsigned long head = addr % PERF_STACK_LINE;
	void *lines = dump->lines;

	memset(lines, 0, head);
	size = perf_ustack_read(&dump->reader, lines + head, addr, size);
	memset(lines + head + size, 0, -(head + size) % PERF_STACK_LINE);
	return size;
}

/*
 * Write what has contents in @range. The chunk that ends it gets @end_flags.
 * Return: false if some of it was lost.
 */
static bool write_range(struct ustack_dump *dump, struct ustack_range range, u16 flags,
			u16 end_flags)
{
	unsigned long budget = lower_32_bits(dump->limits);
	unsigned long addr = range.start;
	unsigned int misses = 0;

	if (dump->limits & LIMIT_RESTRICTED)
		budget = min(budget, PERF_STACK_RESTRICTED_SIZE);

	while (addr < range.end && budget) {
		unsigned long want = min3(range.end - addr, budget,
					  dump->chunk_size - addr % PERF_STACK_LINE);
		unsigned long size = read_lines(dump, addr, want);

		budget -= size;
		if (addr + size == range.end)
			flags |= end_flags;
		else if (!budget)
			flags |= end_flags | PERF_STACK_TRUNCATED;

		if (size && !write_chunk(dump, addr, size, flags))
			return false;

		addr += size;
		if (size < want) {
			if (dump->limits & LIMIT_RESTRICTED)
				break;
			if (!size && ++misses > USTACK_MAX_MISSES)
				return false;
			addr = perf_ustack_next_page(&dump->reader, PAGE_ALIGN(addr + 1),
						     range.end);

			/* A task that is being killed cannot tell a hole from a page in swap. */
			if (dump->reader.blocked || fatal_signal_pending(current))
				return false;
		}

		/* An ordinary stack is finished, but a huge one does not hold up a kill. */
		if (addr - range.start > SZ_1M && addr < range.end && fatal_signal_pending(current))
			return false;
		cond_resched();
	}
	return true;
}

/*
 * Work out what to dump: the stack that the task is on, and what else there
 * is of its own. Return: whether the former is foreign.
 */
static bool find_ranges(struct ustack_dump *dump, struct ustack_range *live,
			struct ustack_range *rest)
{
	struct ustack_range own = { current->perf_ustack_bottom, current->perf_ustack_top };
	unsigned long sp = untagged_addr(dump->chunk.key.sp);
	bool foreign = !perf_ustack_find(sp, live);

	if (foreign) {
		unsigned long limit = lower_16_bits(upper_32_bits(dump->limits)) * SZ_1K;

		if (limit && (dump->limits & (LIMIT_LINKED | LIMIT_RESTRICTED)) == LIMIT_LINKED)
			limit -= USTACK_RED_ZONE;

		if (limit && perf_ustack_mapping(sp, live) && live->start <= sp)
			live->end = sp + min(live->end - sp, limit);
		else
			*live = (struct ustack_range){ sp, sp };
	}

	if (dump->limits & LIMIT_RESTRICTED) {
		*live = (struct ustack_range){ sp, min(live->end, TASK_SIZE_MAX) };
		*rest = (struct ustack_range){};
		return foreign;
	}

	*rest = own;
	if (!foreign && live->start == own.start && live->end == own.end)
		rest->end = rest->start;

	live->start = sp - min_t(unsigned long, sp - live->start, USTACK_RED_ZONE);

	/* Nothing is dumped twice. An alternate signal stack may be inside the task's own. */
	if (live->start < own.start) {
		live->end = min(live->end, own.start);
	} else if (live->start < own.end) {
		live->end = max(live->end, own.end);
		rest->end = min(rest->end, live->start);
	}

	/* sigaltstack() accepts any address. */
	live->end = min(live->end, TASK_SIZE_MAX);
	return foreign;
}

static void write_dump(struct ustack_dump *dump)
{
	struct ustack_plan plan = {};
	bool foreign = find_ranges(dump, &plan.live, &plan.rest);
	bool whole, only_live;

	if ((dump->limits & (LIMIT_LINKED | LIMIT_RESTRICTED)) == LIMIT_LINKED)
		perf_ustack_link(&plan, dump->regs, lower_32_bits(dump->limits));
	only_live = plan.rest.start == plan.rest.end && !plan.nr_links;

	dump->chunk.index = 0;
	dump->chunk.flags = 0;
	dump->reader = (struct ustack_reader){ .present_only = dump->limits & LIMIT_RESTRICTED };

	dump->lines = this_cpu_xchg(spare_lines, NULL) ?:
		      kvmalloc(USTACK_CHUNK_SIZE, GFP_KERNEL | __GFP_NOWARN);

	whole = dump->lines &&
		write_range(dump, plan.live, foreign ? PERF_STACK_FOREIGN : 0,
			    only_live ? PERF_STACK_LAST : 0);
	for (unsigned int i = 0; whole && i < plan.nr_links; i++)
		whole = write_range(dump, plan.links[i], PERF_STACK_FOREIGN, 0);
	whole = whole && write_range(dump, plan.rest, 0, PERF_STACK_LAST);
	kvfree(this_cpu_xchg(spare_lines, dump->lines));

	/* A record this small may fit where the chunk did not. */
	if (!whole)
		write_chunk(dump, 0, 0, PERF_STACK_LAST | PERF_STACK_LOST);
	else if (!(dump->chunk.flags & PERF_STACK_LAST))
		write_chunk(dump, 0, 0, PERF_STACK_LAST);
}

/* Find the smallest limits that have not been served, and a chunk size that suits the rings. */
static void find_next_limits(struct perf_event *event, void *data)
{
	struct ustack_dump *dump = data;
	u64 limits = event_limits(event, dump);
	struct perf_buffer *rb;

	if (limits <= dump->limits)
		return;

	rb = event_ring(event);
	if (!rb || !rb->nr_pages)
		return;

	dump->next_limits = min_not_zero(dump->next_limits, limits);
	dump->last_limits = max(dump->last_limits, limits);
	dump->chunk_size = min(dump->chunk_size, perf_data_size(rb) / 4);
}

static void count_unserved(struct perf_event *event, void *data)
{
	struct ustack_dump *dump = data;

	if (event_limits(event, dump) > dump->limits)
		atomic64_inc(&(event->parent ?: event)->lost_samples);
}

/**
 * perf_ustack_dump - Write the user registers and stack of current
 * @recorder: whose events get them
 * @key: what its samples hold
 *
 * Context: Task context that may fault.
 */
void perf_ustack_dump(u32 recorder, const struct perf_stack_key *key)
{
	struct ustack_dump dump = {
		.chunk.key	= *key,
		.regs		= task_pt_regs(current),
		.recorder	= recorder,
	};

	if (!current->mm || !current->perf_ustack_top)
		return;

	for (int i = 0; i < USTACK_MAX_DUMPS; i++) {
		dump.next_limits = 0;
		dump.chunk_size = USTACK_CHUNK_SIZE;
		perf_iterate_sb(find_next_limits, &dump, NULL);
		if (!dump.next_limits)
			return;

		dump.limits = dump.next_limits;
		begin_reading(&dump);
		write_dump(&dump);

		/* As a rule all of a recorder's events have the same limits. */
		if (dump.limits == dump.last_limits)
			return;
	}
	perf_iterate_sb(count_unserved, &dump, NULL);
}
