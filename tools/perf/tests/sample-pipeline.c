// SPDX-License-Identifier: GPL-2.0
/* Samples that the pipeline holds back must come out in order, and with all their fields. */
#include <string.h>
#include <linux/kernel.h>

#include "tests.h"
#include "util/debug.h"
#include "util/event.h"
#include "util/evsel.h"
#include "util/sample.h"
#include "util/sample-pipeline.h"
#include "util/tool.h"

#define COOKIE	0x77
#define RAW	0x1122334455667788ULL
#define REG	0xabcd

struct receiver {
	struct sample_pipeline	pipeline;
	struct evsel		*evsel;
	/* The thread and the last address of each sample. */
	u64			seen[8];
	int			nr;
	bool			damaged;
};

static int receive(struct sample_stage *sink, union perf_event *event, struct perf_sample *sample,
		   struct machine *machine __maybe_unused)
{
	struct receiver *receiver = container_of(sink, struct receiver, pipeline.sink);

	receiver->damaged |= event->header.type != PERF_RECORD_SAMPLE || sample->vcpu != 3 ||
			     sample->machine_pid != 4 || sample->user_regs->regs[0] != REG ||
			     *(u64 *)sample->raw_data != RAW;
	receiver->seen[receiver->nr++] = sample->tid;
	receiver->seen[receiver->nr++] = sample->callchain->ips[sample->callchain->nr - 1];
	return 0;
}

/* Send a record, and then overwrite all that it pointed to, as the next one would. */
static int feed(struct receiver *receiver, u32 type, u32 tid, bool deferred, u64 last)
{
	static union perf_event buffer;
	static u64 reg;
	union perf_event *event = &buffer;
	u64 *record = (u64 *)event;
	struct perf_tool tool = { .merge_deferred_callchains = true };
	struct regs_dump regs = { .abi = PERF_SAMPLE_REGS_ABI_64, .mask = 1, .regs = &reg };
	struct perf_sample sample = {
		.evsel = receiver->evsel, .tid = tid, .vcpu = 3, .machine_pid = 4,
		.callchain = (void *)&record[2], .raw_data = &record[5], .user_regs = &regs,
		.deferred_callchain = deferred, .deferred_cookie = COOKIE,
	};
	int err;

	memcpy(&record[1], (u64[]){ COOKIE, 2, PERF_CONTEXT_USER, last, RAW }, 5 * sizeof(u64));
	event->header = (struct perf_event_header){ .type = type, .size = 6 * sizeof(u64) };
	reg = REG;
	err = sample_pipeline__event(&receiver->pipeline, &tool, event, &sample, NULL);
	memset(event, 0, sizeof(*event));
	reg = 0;
	return err;
}

static int test__sample_pipeline(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	static const u64 expected[] = { 3, 0x300, 2, 0x200, 1, COOKIE };
	struct perf_event_attr attr = {};
	struct receiver receiver = { .pipeline.sink.event = receive, .evsel = evsel__new(&attr) };
	int err;

	TEST_ASSERT_VAL("no memory", receiver.evsel);

	/* Thread 1 never gets its chain, 2 does, and 3 needs none. */
	err = feed(&receiver, PERF_RECORD_SAMPLE, 1, true, COOKIE) ?:
	      feed(&receiver, PERF_RECORD_SAMPLE, 2, true, COOKIE) ?:
	      feed(&receiver, PERF_RECORD_SAMPLE, 3, false, 0x300) ?:
	      feed(&receiver, PERF_RECORD_CALLCHAIN_DEFERRED, 2, false, 0x200) ?:
	      sample_pipeline__flush(&receiver.pipeline);
	sample_pipeline__exit(&receiver.pipeline);
	evsel__put(receiver.evsel);

	TEST_ASSERT_EQUAL("error", err, 0);
	TEST_ASSERT_VAL("a field was lost", !receiver.damaged);
	TEST_ASSERT_VAL("wrong samples", receiver.nr == ARRAY_SIZE(expected) &&
			!memcmp(receiver.seen, expected, sizeof(expected)));
	return TEST_OK;
}

DEFINE_SUITE("Sample pipeline", sample_pipeline);
