// SPDX-License-Identifier: GPL-2.0
/*
 * libFuzzer target for perf's reader of deferred stack records: the parser,
 * the mirrors and the join, with the little they need of the rest of perf
 * stood in for. Also for the links behind a dump in a sample.
 *
 * Raw bytes would seldom get past the parser, so the input is a list of
 * orders for records that are well formed, each of which may then be damaged.
 */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <linux/bitops.h>
#include <perf/event.h>

#include "util/debug.h"
#include "util/evsel.h"
#include "util/perf_regs.h"
#include "util/sample.h"
#include "util/sample-pipeline.h"
#include "util/ustack/ustack.h"

struct order {
	u8	kind, tid, cookie, index, flags, dict, seq, damage;
	u16	line, size, damage_at;
	u8	head, changed;
};

static struct evsel evsel;
static long undelivered;
int verbose;

void salvage__note_damage(void)
{
}

int eprintf(int level, int var, const char *fmt, ...)
{
	return 0;
}

struct evsel *evsel__get(struct evsel *it)
{
	return it;
}

void evsel__put(struct evsel *it)
{
}

u16 evsel__id_hdr_size(const struct evsel *it)
{
	return 0;
}

uint16_t evsel__e_machine(struct evsel *it, uint32_t *e_flags)
{
	return 0;
}

uint64_t perf_arch_reg_ip(uint16_t e_machine)
{
	return 8;
}

uint64_t perf_arch_reg_sp(uint16_t e_machine)
{
	return 7;
}

struct regs_dump *perf_sample__user_regs(struct perf_sample *sample)
{
	if (!sample->user_regs)
		sample->user_regs = calloc(1, sizeof(*sample->user_regs));
	return sample->user_regs;
}

void perf_sample__exit(struct perf_sample *sample)
{
	free(sample->user_regs);
}

/* Read all that a tool may read, and check what the unwinder relies on. */
static int deliver(struct sample_stage *stage, union perf_event *event, struct perf_sample *sample,
		   struct machine *machine)
{
	const struct stack_dump *stack = &sample->user_stack;
	volatile char sink;

	if (event->header.type != PERF_RECORD_SAMPLE)
		return 0;

	undelivered--;
	for (u32 i = 0; stack->deferred && i < stack->nr_ranges; i++) {
		const struct stack_range *range = &stack->ranges[i];

		assert(range->size && (!i || range[-1].start + range[-1].size <= range->start));
		sink = range->data[0] + range->data[range->size - 1];
	}
	if (stack->size)
		sink = stack->data[stack->size - 1];
	if (stack->deferred && sample->user_regs->mask)
		sink = sample->user_regs->regs[hweight64(sample->user_regs->mask) - 1];
	return 0;
}

static void *put(void *at, const void *field, size_t size)
{
	return memcpy(at, field, size) + size;
}

static void *make_chunk(void *at, const struct order *order, struct perf_stack_key key)
{
	struct perf_stack_chunk chunk = {
		key, order->line * PERF_STACK_LINE + order->head % PERF_STACK_LINE,
		order->size % 40000, order->flags & 0x1f, order->index % 4,
	};
	struct perf_stack_delta delta = {
		order->dict % 4, PERF_STACK_DICT_MIN << order->dict / 128, order->seq % 8,
		order->line * PERF_STACK_LINE % PERF_STACK_DICT_MIN,
	};
	const u64 regs[] = { PERF_SAMPLE_REGS_ABI_64, 0x180, key.sp, key.ip };
	int lines = chunk.size ? (chunk.addr % 64 + chunk.size + 63) / 64 : 0, present = lines;

	at = put(at, &chunk, sizeof(chunk));
	if (chunk.flags & PERF_STACK_DELTA)
		at = put(at, &delta, sizeof(delta));
	if (!chunk.index)
		at = put(at, regs, sizeof(regs));

	for (int n = 0; chunk.flags & PERF_STACK_DELTA && n < lines; n += 64) {
		u64 all = lines - n < 64 ? BIT_ULL(lines - n) - 1 : ~0ULL;
		u64 changed = all & ~0ULL / 255 * order->changed;

		present -= hweight64(all & ~changed);
		at = put(at, &changed, sizeof(changed));
	}
	return at + present * PERF_STACK_LINE;
}

static union perf_event *make_event(const struct order *order)
{
	static const u32 types[] = {
		PERF_RECORD_STACK_DEFERRED, PERF_RECORD_STACK_DEFERRED, PERF_RECORD_SAMPLE,
		PERF_RECORD_EXIT,
	};
	static u64 buf[UINT16_MAX / 8];
	struct perf_stack_key key = { order->cookie % 4, 0x1000, 0x2000 };
	union perf_event *event = (void *)buf;
	void *end = buf + 1;

	event->header.type = types[order->kind % 4];
	if (event->header.type == PERF_RECORD_SAMPLE) {
		end = put(end, &key, sizeof(key));
	} else if (event->header.type == PERF_RECORD_EXIT) {
		event->fork.tid = order->tid % 4;
		end = &event->fork + 1;
	} else {
		end = make_chunk(end, order, key);
		((u8 *)buf)[8 + order->damage_at % 128] ^= order->damage;
		if (order->kind >= 240)
			end = buf + 1 + order->damage_at % ((u64 *)end - buf);
	}

	/* In memory of its exact size, so that reading past it is caught. */
	event->header.size = end - (void *)buf;
	return memcpy(malloc(event->header.size), buf, event->header.size);
}

/* A dump with links that are well formed but may overlap, or with a damaged byte in its table. */
static void check_links(const struct order *order)
{
	struct perf_stack_tail tail = { order->kind % 6, PERF_STACK_LINK_MAGIC };
	struct stack_range ranges[1 + PERF_STACK_MAX_LINKS];
	u64 live = order->head, step = order->size % 64 * 8, first = (live + 7) / 8 * 8;
	u64 table = first + tail.nr_links * step, total = 0;
	u64 size = table + tail.nr_links * sizeof(struct perf_stack_link) + sizeof(tail);
	struct stack_dump dump = { .size = live, .field_size = size, .data = calloc(1, size) };
	void *at = dump.data + table;
	volatile char sink;
	unsigned int nr;

	for (u64 n = 0; n < tail.nr_links; n++) {
		u64 addr = 0x10000 + (n ^ order->index % 4) * order->line;

		at = put(at, &(struct perf_stack_link){ addr, first + n * step, step },
			 sizeof(struct perf_stack_link));
	}
	put(at, &tail, sizeof(tail));
	dump.data[table + order->damage_at % (size - table)] ^= order->damage;

	stack_dump__find_links(&dump);
	nr = stack_dump__ranges(&dump, order->seq << 9, ranges);
	for (unsigned int i = 0; i < nr; i++) {
		assert(!i || ranges[i].start - ranges[i - 1].start >= ranges[i - 1].size);
		assert(!i || ranges[i].start >= ranges[i - 1].start);
		if (ranges[i].size)
			sink = ranges[i].data[0] + ranges[i].data[ranges[i].size - 1];
		total += ranges[i].size;
	}
	if (!order->damage && order->seq < 64 && order->line >= step &&
	    tail.nr_links <= PERF_STACK_MAX_LINKS)
		assert(total == live + tail.nr_links * step);
	free(dump.data);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct sample_stage *join = ustack_join__new(), sink = { .event = deliver };
	struct order order;

	join->node.next = &sink.node;
	evsel.core.attr.defer_stack = 1;
	evsel.core.attr.sample_type = PERF_SAMPLE_STACK_USER;

	for (; size >= sizeof(order); data += sizeof(order), size -= sizeof(order)) {
		struct perf_sample sample = { .evsel = &evsel };
		union perf_event *event;

		memcpy(&order, data, sizeof(order));
		check_links(&order);
		event = make_event(&order);
		if (event->header.type == PERF_RECORD_STACK_DEFERRED && order.kind / 16 == 14 &&
		    ustack_record__swap(event, true)) {
			free(event);
			continue;
		}

		/* Here a sample is its header and its key. */
		sample.tid = order.tid % 4;
		if (event->header.type == PERF_RECORD_SAMPLE) {
			sample.user_stack.data = (char *)event->sample.array;
			sample.user_stack.is_key = order.flags;
			undelivered++;
		}
		assert(!join->event(join, event, &sample, NULL));
		perf_sample__exit(&sample);
		free(event);
	}

	/* Whatever became of the dumps, every sample is delivered, and only once. */
	assert(!join->flush(join) && !undelivered);
	join->exit(join);
	return 0;
}
