// SPDX-License-Identifier: GPL-2.0
/* Graphs that are derived from the call tree must be those that are built sample by sample. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>

#include "util/addr_location.h"
#include "util/callchain.h"
#include "util/debug.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/hist.h"
#include "util/machine.h"
#include "util/parse-events.h"
#include "util/sample.h"
#include "util/sort.h"
#include "util/symbol.h"
#include "tests/hists_common.h"
#include "tests/tests.h"

#define NR_SAMPLES	500
#define MAX_DEPTH	12

/* So few that chains recurse and share their parts. The last five are in no symbol. */
static const u64 ips[] = {
	FAKE_IP_PERF_MAIN, FAKE_IP_PERF_MAIN + 1, FAKE_IP_PERF_RUN_COMMAND, FAKE_IP_LIBC_MALLOC,
	FAKE_IP_LIBC_FREE, FAKE_MAP_LIBC + 1, FAKE_MAP_PERF + 1,
	0x5555555555555555ULL, 0x9999999999999999ULL, 0xddddddddddddddddULL,
};

static int add_samples(struct evsel *evsel, struct machine *machine,
		       const struct hist_iter_ops *ops)
{
	static const u32 pids[] = { FAKE_PID_PERF1, FAKE_PID_PERF2, FAKE_PID_BASH };
	u64 chain[1 + MAX_DEPTH];
	unsigned int seed = 1;
	int err = 0;

	for (int i = 0; i < NR_SAMPLES && !err; i++) {
		struct perf_sample sample = {
			.evsel = evsel,
			.cpumode = PERF_RECORD_MISC_USER,
			.period = 1000 + rand_r(&seed) % 1000,
			.callchain = (struct ip_callchain *)chain,
		};
		struct hist_entry_iter iter = { .sample = &sample, .ops = ops };
		struct addr_location al;

		/* The outer frames vary less than the inner ones. */
		chain[0] = 1 + rand_r(&seed) % MAX_DEPTH;
		for (size_t depth = 0; depth < chain[0]; depth++) {
			size_t choices = min(depth + 2, ARRAY_SIZE(ips));

			chain[chain[0] - depth] = ips[rand_r(&seed) % choices];
		}
		sample.ip = chain[1];
		sample.pid = pids[rand_r(&seed) % ARRAY_SIZE(pids)];
		sample.tid = sample.pid;

		addr_location__init(&al);
		err = machine__resolve(machine, &al, &sample) ?:
		      hist_entry_iter__add(&iter, &al, CALLCHAIN_NO_LIMIT, NULL);
		addr_location__exit(&al);
	}
	return err;
}

/* Unless every pair is in order, a look-up can miss an entry and make it again. */
static bool is_ordered_by_symbol(struct hists *hists)
{
	for (struct rb_node *a = rb_first_cached(hists->entries_in); a; a = rb_next(a)) {
		for (struct rb_node *b = rb_next(a); b; b = rb_next(b)) {
			if (sort_sym.se_cmp(rb_entry(a, struct hist_entry, rb_node_in),
					    rb_entry(b, struct hist_entry, rb_node_in)) <= 0) {
				pr_debug("The entries are out of order\n");
				return false;
			}
		}
	}
	return true;
}

/* The text of a report, or NULL. */
static char *report(struct machine *machine, const char *keys, const struct hist_iter_ops *ops)
{
	struct evlist *evlist = evlist__new();
	char *text = NULL;
	struct hists *hists;
	struct evsel *evsel;
	size_t size;
	FILE *fp;

	sort_order = keys;
	if (!evlist || parse_event(evlist, "cpu-clock") || setup_sorting(NULL, machine->env))
		goto out;

	evsel = evlist__first(evlist);
	evsel__set_sample_bit(evsel, CALLCHAIN);
	hists = evsel__hists(evsel);
	if (!call_tree__serves(hists) || add_samples(evsel, machine, ops) ||
	    (!strcmp(keys, "symbol") && !is_ordered_by_symbol(hists)) ||
	    hists__collapse_resort(hists, NULL))
		goto out;

	evsel__output_resort(evsel, NULL);
	fp = open_memstream(&text, &size);
	if (fp) {
		hists__fprintf(hists, /*show_header=*/false, 0, 0, 0, fp,
			       /*ignore_callchains=*/false);
		fclose(fp);
	}
out:
	evlist__put(evlist);
	reset_output_field();
	return text;
}

static int compare(struct machine *machine, const char *keys)
{
	char *built = report(machine, keys, &hist_iter_cumulative);
	char *derived = report(machine, keys, &hist_iter_call_tree);
	bool same = built && derived && strstr(built, "run_command") && !strcmp(built, derived);

	if (!same) {
		pr_debug("Sort keys %s, mode %d, order %d, threshold %g\n", keys,
			 callchain_param.mode, callchain_param.order, callchain_param.min_percent);
		pr_debug2("Built:\n%s\nDerived:\n%s\n", built ?: "", derived ?: "");
	}
	free(built);
	free(derived);
	return same ? TEST_OK : TEST_FAIL;
}

static int test__hists_call_tree(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	static const char * const keys[] = { "comm,dso,symbol", "symbol", "pid,dso" };
	struct callchain_param saved = callchain_param;
	struct machines machines = { 0 };
	struct machine *machine;
	int err;

	TEST_ASSERT_VAL("No memory", !machines__init(&machines, /*session=*/NULL));
	machine = setup_fake_machine(&machines);
	err = machine ? TEST_OK : TEST_FAIL;

	symbol_conf.use_callchain = true;
	symbol_conf.cumulate_callchain = true;
	for (int mode = CHAIN_FLAT; mode <= CHAIN_FOLDED; mode++) {
		for (int variant = 0; variant < 8; variant++) {
			callchain_param.mode = mode;
			callchain_param.order = variant & 1 ? ORDER_CALLER : ORDER_CALLEE;
			callchain_param.min_percent = variant & 2 ? 1 : 0;
			callchain_param.value = variant & 4 ? CCVAL_COUNT : CCVAL_PERIOD;
			callchain_register_param(&callchain_param);
			for (size_t i = 0; i < ARRAY_SIZE(keys) && !err; i++)
				err = compare(machine, keys[i]);
		}
	}

	callchain_param = saved;
	callchain_cursor_reset(get_tls_callchain_cursor());
	machines__exit(&machines);
	return err;
}

DEFINE_SUITE("Derive graphs from the call tree", hists_call_tree);
