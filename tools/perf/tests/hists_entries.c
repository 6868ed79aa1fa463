// SPDX-License-Identifier: GPL-2.0
/* Which samples and frames share a hist entry. For the numbers, see hists_common.c. */
#include <elf.h>
#include <linux/kernel.h>
#include "tests/tests.h"
#include "util/callchain.h"
#include "util/debug.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/hist.h"
#include "util/machine.h"
#include "util/parse-events.h"
#include "util/sort.h"
#include "util/symbol.h"
#include "tests/hists_common.h"

#define PERIOD 1000

/* Run @test on empty hists that are sorted by symbol. */
static int with_hists(bool (*test)(struct hists *hists, struct machine *machine))
{
	struct evlist *evlist = evlist__new();
	struct symbol_conf conf = symbol_conf;
	struct machines machines = { 0 };
	struct machine *machine;
	bool ok = false;

	if (!evlist || parse_event(evlist, "cpu-clock") ||
	    machines__init(&machines, /*session=*/NULL))
		goto out;

	machine = setup_fake_machine(&machines);
	sort_order = "sym";
	if (machine && !setup_sorting(/*evlist=*/NULL, machine->env))
		ok = test(evsel__hists(evlist__first(evlist)), machine);
	reset_output_field();
out:
	evlist__put(evlist);
	machines__exit(&machines);
	symbol_conf = conf;
	return ok ? TEST_OK : TEST_FAIL;
}

static struct perf_sample fake_sample(struct hists *hists, u32 pid, u64 ip)
{
	return (struct perf_sample) {
		.evsel = hists_to_evsel(hists),
		.cpumode = PERF_RECORD_MISC_USER,
		.period = PERIOD,
		.pid = pid,
		.tid = pid,
		.ip = ip,
	};
}

static bool filtered_recursion(struct hists *hists, struct machine *machine)
{
	struct perf_sample sample = fake_sample(hists, FAKE_PID_BASH, FAKE_IP_BASH_XMALLOC);
	u64 chain[] = {
		4, FAKE_IP_BASH_XMALLOC, FAKE_IP_BASH_XMALLOC, FAKE_IP_BASH_XMALLOC,
		FAKE_IP_BASH_MAIN,
	};
	struct hist_entry_iter iter = { .sample = &sample, .ops = &hist_iter_cumulative };
	struct addr_location al;
	struct rb_node *node;
	int entries = 0;
	bool ok;

	symbol_conf.use_callchain = false;
	symbol_conf.cumulate_callchain = true;
	sample.callchain = (struct ip_callchain *)chain;

	addr_location__init(&al);
	ok = !machine__resolve(machine, &al, &sample);
	al.filtered = 1 << HIST_FILTER__THREAD;
	ok = ok && !hist_entry_iter__add(&iter, &al, PERF_MAX_STACK_DEPTH, NULL);
	addr_location__exit(&al);

	for (node = rb_first_cached(hists->entries_in); node; node = rb_next(node)) {
		struct hist_entry *he = rb_entry(node, struct hist_entry, rb_node_in);

		pr_debug("%s has %d samples among its children\n", he->ms.sym->name,
			 (int)(he->stat_acc->period / PERIOD));
		ok = ok && he->stat_acc->period == PERIOD;
		entries++;
	}
	return ok && entries == 2;
}

static int test__filtered_recursion(struct test_suite *test __maybe_unused,
				    int subtest __maybe_unused)
{
	return with_hists(filtered_recursion);
}

static bool inlined_entry(struct hists *hists, struct machine *machine)
{
	struct symbol *inlined = symbol__new(FAKE_SYM_OFFSET1, FAKE_SYM_LENGTH, STB_GLOBAL,
					     STT_FUNC, "inlined_in_main");
	const u32 pids[] = { FAKE_PID_PERF1, FAKE_PID_PERF2 };
	struct hist_entry *he = NULL;
	bool ok;

	if (!inlined)
		return false;
	symbol__set_inlined(inlined, true);

	for (size_t i = 0; i < ARRAY_SIZE(pids); i++) {
		struct perf_sample sample = fake_sample(hists, pids[i], FAKE_IP_PERF_MAIN);
		struct addr_location al;

		addr_location__init(&al);
		if (!machine__resolve(machine, &al, &sample)) {
			al.sym = inlined;
			he = hists__add_entry(hists, &al, NULL, NULL, NULL, NULL, &sample, true);
		}
		addr_location__exit(&al);
	}
	ok = he && he->ms.sym == inlined && he->stat.period == 2 * PERIOD;
	symbol__delete(inlined);
	return ok;
}

static int test__inlined_entry(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	return with_hists(inlined_entry);
}

static bool symbol_order(struct hists *hists, struct machine *machine)
{
	/* Symbols, addresses without one in the same DSOs, and garbage */
	const u64 ips[] = {
		FAKE_IP_BASH_MAIN, FAKE_IP_LIBC_MALLOC,
		FAKE_MAP_BASH + 1, FAKE_MAP_LIBC + 2, FAKE_MAP_BASH + 3,
		0x6000000000000000, 0xc000000000000000,
	};
	const int n = ARRAY_SIZE(ips);
	struct hist_entry *he[ARRAY_SIZE(ips)];

	for (int i = 0; i < n; i++) {
		struct perf_sample sample = fake_sample(hists, FAKE_PID_BASH, ips[i]);
		struct addr_location al;

		addr_location__init(&al);
		he[i] = machine__resolve(machine, &al, &sample) ? NULL :
			hists__add_entry(hists, &al, NULL, NULL, NULL, NULL, &sample, true);
		addr_location__exit(&al);
		if (!he[i])
			return false;
	}

	for (int i = 0; i < n * n * n; i++) {
		int a = i % n, b = i / n % n, c = i / n / n;

		if (sort_sym.se_cmp(he[a], he[b]) < 0 && sort_sym.se_cmp(he[b], he[c]) < 0 &&
		    sort_sym.se_cmp(he[a], he[c]) >= 0) {
			pr_debug("Entries %d, %d and %d are ordered in a circle\n", a, b, c);
			return false;
		}
	}
	return true;
}

static int test__symbol_order(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	return with_hists(symbol_order);
}

static struct test_case tests__hists_entries[] = {
	TEST_CASE("Recursion in a filtered sample", filtered_recursion),
	TEST_CASE("An inlined function in two processes", inlined_entry),
	TEST_CASE("The order of symbols is transitive", symbol_order),
	{ .name = NULL, }
};

struct test_suite suite__hists_entries = {
	.desc = "Find a sample's hist entry",
	.test_cases = tests__hists_entries,
};
