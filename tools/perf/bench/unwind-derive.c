// SPDX-License-Identifier: GPL-2.0
/*
 * Hold the rules that the unwinder derives from instructions against those that
 * the compiler wrote, at every instruction and return address of an x86 file.
 */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/time64.h>
#include <subcmd/parse-options.h>

#include "bench.h"
#include "util/debug.h"
#include "util/dso.h"
#include "util/map.h"
#include "util/symbol.h"
#include "util/unwinder/binary.h"
#include "util/unwinder/place.h"
#include "util/unwinder/rules.h"
#include "util/unwinder/x86-flow.h"
#include "util/util.h"
#include "util/time-utils.h"

enum verdict { RIGHT, WRONG, UNDECIDED, NO_ANSWER, BAD_TABLE, NR_VERDICTS };

static const char * const verdict_names[] = {
	"right", "wrong", "undecided", "no answer", "bad table",
};

struct survey {
	const struct unwind_arch	*arch;
	struct map			*map;
	struct unwind_binary		*binary;
	/* What the instructions since the last jump did, which may relate two registers. */
	struct x86_state		state;
	u64				counts[NR_VERDICTS];
	u64				nsecs;
};

static unsigned int every = 1;

static const struct option options[] = {
	OPT_UINTEGER('e', "every", &every, "look at only every Nth instruction"),
	OPT_INCR('v', "verbose", &verbose, "list the addresses whose rules are not right"),
	OPT_END()
};

static const char * const bench_usage[] = {
	"perf bench internals unwind-derive [<options>] <file>...",
	NULL
};

static const struct unwind_rule *rule_for(const struct unwind_rules *rules, int reg)
{
	for (int i = 0; i < rules->nr; i++) {
		if (rules->regs[i].reg == reg)
			return &rules->regs[i];
	}
	return NULL;
}

static const struct x86_value *value_of(const struct survey *survey, u8 column)
{
	int reg = 0;

	while (x86_column(survey->arch, reg) != column)
		reg++;
	return &survey->state.regs[reg];
}

static enum verdict judge_cfa(const struct survey *survey, const struct unwind_rule *table,
			      const struct unwind_rule *derived)
{
	const struct x86_value *a, *b;

	if (table->how != RULE_REG || derived->how != RULE_REG ||
	    table->column >= survey->arch->nr_regs)
		return UNDECIDED;
	if (table->column == derived->column)
		return table->offset == derived->offset ? RIGHT : WRONG;

	a = value_of(survey, table->column);
	b = value_of(survey, derived->column);
	if (a->base == X86_NO_REG || a->base != b->base || a->loads || b->loads)
		return UNDECIDED;
	return a->offset[0] + table->offset == b->offset[0] + derived->offset ? RIGHT : WRONG;
}

static enum verdict judge(const struct survey *survey, const struct unwind_rules *table,
			  const struct unwind_rules *derived, bool interrupted)
{
	if (table->ra.how == RULE_UNDEFINED || derived->ra.how == RULE_UNDEFINED)
		return table->ra.how == derived->ra.how ? RIGHT : WRONG;
	if (table->ra.how == RULE_AT_CFA && table->ra.offset != derived->ra.offset)
		return WRONG;

	for (int reg = 0; reg < survey->arch->nr_regs; reg++) {
		const struct unwind_rule *a = rule_for(table, reg), *b = rule_for(derived, reg);

		if (!a || a->how != RULE_AT_CFA)
			continue;
		if (b && b->how == RULE_AT_CFA && a->offset != b->offset)
			return WRONG;
		/* A table goes on naming a slot that has been popped, but not across a call. */
		if (!interrupted && reg == survey->arch->fp && derived->same & BIT_ULL(reg))
			return WRONG;
	}
	return judge_cfa(survey, &table->cfa, &derived->cfa);
}

/*
 * Tables that were written by hand have mistakes. Does this one, on the way to the
 * next "ret", miss a push or a pop, have a popped register in another slot, or change
 * where nothing moves the stack pointer?
 */
static bool is_refuted(const struct survey *survey, const struct unwind_place *place)
{
	const struct unwind_code *code = &place->code;
	s64 word = x86_word_size(survey->arch), due = 0;
	struct unwind_rules table;
	u32 at = code->before;

	for (int i = 0; i < 1024; i++) {
		struct x86_op op = x86_op_at(code, at);
		const struct unwind_rule *slot = NULL;
		s64 height;

		if (unwind_binary__rules(survey->binary, map__dso(survey->map),
					 place->vaddr - code->before + at, &table) ||
		    table.cfa.how != RULE_REG || table.cfa.column != survey->arch->sp)
			break;

		height = table.cfa.offset;
		if (op.kind == X86_POP && op.dst != X86_NO_REG)
			slot = rule_for(&table, x86_column(survey->arch, op.dst));
		if ((i && height != due) || (op.kind == X86_RET && height != word) ||
		    (slot && slot->how == RULE_AT_CFA && slot->offset != -height))
			return true;
		if (x86_op__is_call(&op) || op.kind > X86_JUMP || op.dst == X86_SP ||
		    op.clobbers & BIT(X86_SP))
			break;

		due = height + (op.kind == X86_PUSH ? word : op.kind == X86_POP ? -word : 0);
		at += op.size + (op.kind == X86_JUMP ? op.disp : 0);
	}
	return false;
}

static void compare(struct survey *survey, u64 offset, bool interrupted)
{
	struct unwind_rules table, derived;
	enum verdict verdict = NO_ANSWER;
	struct unwind_place place;
	bool found;
	u64 start;

	if (!unwind_place__init(&place, survey->binary, survey->map, survey->arch, offset,
				interrupted) ||
	    unwind_binary__rules(survey->binary, map__dso(survey->map),
				 place.vaddr - !interrupted, &table) || table.signal)
		return;

	start = rdclock();
	found = unwind_place__derive(&place, &derived);
	survey->nsecs += rdclock() - start;
	if (found)
		verdict = judge(survey, &table, &derived, interrupted);
	if (verdict == WRONG && is_refuted(survey, &place))
		verdict = BAD_TABLE;
	survey->counts[verdict]++;
	if (verdict != RIGHT)
		pr_debug("%" PRIx64 " %s%s\n", (uint64_t)place.vaddr, verdict_names[verdict],
			 interrupted ? "" : " (return address)");
}

static void survey_text(struct survey *survey, u64 offset, u64 end)
{
	bool is_reached = false;
	u64 nr = 0;

	while (offset < end) {
		struct unwind_place place;
		struct x86_op op;

		if (!unwind_place__init(&place, survey->binary, survey->map, survey->arch, offset,
					/*interrupted=*/true))
			return;

		op = x86_op_at(&place.code, place.code.before);
		if (!is_reached)
			x86_state__init(&survey->state, survey->arch);

		/* Nothing runs the padding after a jump. */
		if (is_reached || op.kind != X86_NOP) {
			if (nr++ % every == 0) {
				compare(survey, offset, true);
				if (x86_op__is_call(&op))
					compare(survey, offset + op.size - 1, false);
			}
			x86_state__apply(&survey->state, &op);
			is_reached = x86_op__goes_on(&op);
		}
		offset += op.size;
	}
}

static int find_text(const char *path, GElf_Ehdr *ehdr, GElf_Shdr *text)
{
	int fd = open(path, O_RDONLY), err = -ENOEXEC;
	Elf *elf;

	if (fd < 0)
		return -errno;

	elf = elf_begin(fd, PERF_ELF_C_READ_MMAP, NULL);
	if (gelf_getehdr(elf, ehdr) &&
	    (ehdr->e_machine == EM_X86_64 || ehdr->e_machine == EM_386) &&
	    elf_section_by_name(elf, ehdr, text, ".text", NULL))
		err = 0;
	elf_end(elf);
	close(fd);
	return err;
}

static int survey_file(const char *path)
{
	struct survey survey = {};
	u64 *counts = survey.counts, answers, all;
	GElf_Ehdr ehdr = {};
	GElf_Shdr text = {};
	int err = find_text(path, &ehdr, &text);

	if (!err) {
		survey.arch = ehdr.e_machine == EM_386 ? &unwind_arch_i386 : &unwind_arch_x86_64;
		survey.map = dso__new_map(path);
		if (!survey.map || unwind_binary__open(map__dso(survey.map), survey.arch,
						       &survey.binary))
			err = -ENOEXEC;
	}
	if (!err)
		survey_text(&survey, text.sh_offset, text.sh_offset + text.sh_size);
	unwind_binary__close(survey.binary);
	map__put(survey.map);

	answers = counts[RIGHT] + counts[WRONG] + counts[UNDECIDED];
	all = answers + counts[NO_ANSWER];
	if (!answers) {
		pr_err("%s: %s\n", path, err == -ENOEXEC ? "not an x86 program or library" :
		       err ? strerror(-err) : "no unwind tables to compare with");
		return -1;
	}
	printf("%10" PRIu64 " %9.3f%% %8.3f%%", (uint64_t)all, 100.0 * answers / all,
	       100.0 * counts[RIGHT] / answers);
	printf(" %7" PRIu64 " %9" PRIu64 " %9" PRIu64 " %9.1f  %s\n", (uint64_t)counts[WRONG],
	       (uint64_t)counts[UNDECIDED], (uint64_t)counts[BAD_TABLE],
	       (double)survey.nsecs / NSEC_PER_USEC / all, path);
	return 0;
}

int bench_unwind_derive(int argc, const char **argv)
{
	int err = 0;

	argc = parse_options(argc, argv, options, bench_usage, 0);
	if (!argc || !every)
		usage_with_options(bench_usage, options);
	if (symbol__init(/*env=*/NULL))
		return -1;

	printf("%10s %10s %9s %7s %9s %9s %9s  %s\n", "addresses", "answered", "right", "wrong",
	       "undecided", "bad table", "usec each", "file");
	for (int i = 0; i < argc; i++)
		err |= survey_file(argv[i]);
	symbol__exit();
	return err;
}
