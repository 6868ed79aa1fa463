// SPDX-License-Identifier: GPL-2.0
/*
 * libFuzzer harness for the frame stepper: libdw's rows, their decoding,
 * expressions, the stack view, the log of steps, and the readers of machine
 * code. An input is a struct header, call frame instructions, and the rest,
 * which serves as both stack and code.
 */
#include <assert.h>
#include <dwarf.h>
#include <elf.h>
#include <libelf.h>
#include <stdlib.h>
#include <string.h>

#include "util/go-table.c"
#include "util/unwinder/chain.h"
#include "util/unwinder/go.h"
#include "util/unwinder/step.h"

#define STACK		0x1000
#define OTHER_STACK	0x100
#define MAX_STEPS	64

struct header {
	u8	arch;
	u8	flags;
	u8	ra_column;
	u8	cfi_size;
	u8	split;
	u8	pc;
	u8	regs[10];
};

enum { SIGNAL = 1, SWAPPED = 2, TRUNCATED = 4, ODD_RA = 8, IN_PLT = 16, INTERRUPTED = 32 };

static const struct { u16 e_machine; u8 word_size; } machines[] = {
	{ EM_X86_64, 8 }, { EM_386, 4 }, { EM_AARCH64, 8 }, { EM_ARM, 4 },
	{ EM_PPC64, 8 }, { EM_PPC, 4 }, { EM_RISCV, 8 }, { EM_S390, 8 },
};

struct image {
	Elf64_Ehdr	ehdr;
	Elf64_Shdr	sections[3];
	char		names[16];
	u8		eh_frame[512];
};

/* One FDE, for addresses 0 to 255. */
static void make_image(struct image *image, const struct header *in, const struct unwind_arch *arch)
{
	const u8 cie[16] = {
		12, 0, 0, 0, 0, 0, 0, 0, 1, 'z', in->flags & SIGNAL ? 'S' : 'L', 0, 1, 0x7f,
		(in->flags & ODD_RA ? in->ra_column : arch->ra_column), 0,
	};
	const u32 fde[] = { 4 + 16 + 1 + in->cfi_size, sizeof(cie) + 4 + 1, 0, 0, 256, 0 };
	u8 *pos = image->eh_frame;

	*image = (struct image){
		.ehdr = {
			.e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			.e_type = ET_DYN, .e_machine = arch->e_machine, .e_version = EV_CURRENT,
			.e_shoff = offsetof(struct image, sections), .e_ehsize = sizeof(Elf64_Ehdr),
			.e_shentsize = sizeof(Elf64_Shdr), .e_shnum = 3, .e_shstrndx = 1,
		},
		.sections[1] = {
			.sh_type = SHT_STRTAB, .sh_offset = offsetof(struct image, names),
			.sh_size = sizeof(image->names),
		},
		.sections[2] = {
			.sh_name = 1, .sh_type = SHT_PROGBITS,
			.sh_offset = offsetof(struct image, eh_frame),
			.sh_size = sizeof(cie) + 1 + 4 + fde[0] + 4,
		},
		.names = "\0.eh_frame",
	};

	/* The CIE has one byte of augmentation data, which "L" reads and "S" does not. */
	pos = mempcpy(pos, cie, sizeof(cie));
	image->eh_frame[0]++;
	pos[-1] = 1;
	*pos++ = DW_EH_PE_omit;
	pos = mempcpy(pos, fde, sizeof(fde));
	memcpy(pos + 1, in + 1, in->cfi_size);
}

static struct unwind_step new_step(const struct unwind_arch *arch, struct unwind_stack *stack)
{
	u64 mask = arch->e_machine == EM_386 || arch->e_machine == EM_ARM ? UINT32_MAX : UINT64_MAX;

	return (struct unwind_step){
		.arch = arch, .stack = stack, .address_mask = mask, .return_mask = mask,
	};
}

/* A step that is logged must be all that the log says: the same again from the logged state. */
static void check_log(struct unwind_step *step, const struct unwind_rules *rules,
		      const struct unwind_regs *before)
{
	struct unwind_chain fresh = {}, kept = {};
	struct unwind_step again = new_step(step->arch, step->stack);

	assert(unwind_chain__add(&fresh, before));
	unwind_chain__log_step(&fresh, step);
	assert(unwind_chain__add(&fresh, &step->regs));
	assert(!unwind_chain__add_reversed(&kept, &fresh));
	assert(unwind_chain__nr_intact(&kept, step->stack) ==
	       1U + (step->repeatable && step->climbed));

	unwind_chain__regs(&kept, 1, &again.regs);
	assert(unwind_step__take(&again, rules) == CUT_NONE);
	assert(unwind_chain__has_regs(&kept, 0, &again.regs));
	unwind_chain__exit(&fresh);
	unwind_chain__exit(&kept);
}

/* The short way through a plain frame must end where the long way does. */
static void check_plain(const struct unwind_step *step, const struct unwind_rules *rules,
			const struct unwind_regs *before)
{
	struct unwind_step slow = new_step(step->arch, step->stack);
	struct unwind_rules general = *rules;

	general.plain_size = 0;
	slow.regs = *before;
	assert(unwind_step__take(&slow, &general) == CUT_NONE);
	assert(slow.regs.pc == step->regs.pc && slow.regs.known == step->regs.known);
	assert(slow.climbed == step->climbed && slow.repeatable == step->repeatable);
	assert(slow.nr_words == step->nr_words);
	assert(!memcmp(slow.words, step->words, slow.nr_words * sizeof(slow.words[0])));
	for (int reg = 0; reg < step->arch->nr_regs; reg++)
		assert(!(slow.regs.known & BIT_ULL(reg)) || slow.regs.val[reg] == step->regs.val[reg]);
}

static bool take(struct unwind_step *step, const struct unwind_rules *rules)
{
	struct unwind_regs before = step->regs;
	enum callchain_cut cut = unwind_step__take(step, rules);
	int sp = step->arch->sp;

	assert(cut < CUT_NR);
	if (cut)
		return false;

	assert(step->regs.known & BIT_ULL(sp));
	assert(!(step->regs.known >> step->arch->nr_regs));
	assert(step->regs.pc == unwind_step__wrap(step, step->regs.pc));
	assert(!step->climbed || step->regs.val[sp] > before.val[sp]);
	if (rules->plain_size)
		check_plain(step, rules, &before);
	check_log(step, rules, &before);
	return true;
}

/* Any byte may be the label of its own address. */
static enum unwind_label label(const struct unwind_code *code, u32 at)
{
	u8 byte = at < code->before + code->after ? (code->pc - code->before)[at] : 0;

	return byte > 0xf0 && byte <= 0xf0 + LABEL_START_UP ? byte - 0xf0 : LABEL_NONE;
}

static void take_derived(struct unwind_step step, struct unwind_rules *rules)
{
	assert(rules->nr <= step.arch->nr_regs);
	rules->plain_size = unwind_rules__plain_size(rules, step.arch);
	if (rules->ra.how != RULE_UNDEFINED)
		take(&step, rules);
}

/* The code is a Go table too. */
static void read_go(struct unwind_step step, const struct unwind_code *code)
{
	struct go_function function;
	struct unwind_rules rules;
	struct go_table table = {};

	if (!read_header(&table, NULL, code->pc - code->before, code->before + code->after, 0))
		return;
	for (u32 i = 0; i < table.nr_functions; i++) {
		if (!go_table__function(&table, i, &function))
			continue;
		assert(strlen(function.name) < table.size);
		if (!unwind_go__rules(&table, function.end - 1, code, &rules))
			take_derived(step, &rules);
		unwind_go__find_sp(&table, function.start, code, &step);
	}
}

static void read_code(struct unwind_step step, const struct header *in, const u8 *text, size_t size)
{
	const struct unwind_arch *arch = step.arch;
	struct unwind_flow *flow = NULL;
	size_t at = in->pc % (size + 1);
	struct unwind_code code = {
		.arch = arch, .pc = text + at, .before = at, .after = size - at,
		.interrupted = in->flags & INTERRUPTED, .in_plt = in->flags & IN_PLT,
		.in_function = !(in->flags & IN_PLT), .into = in->ra_column % (at + 1),
		.label = label, .flow = &flow,
	};
	const struct unwind_rules *guess = arch->frame_record;
	struct unwind_rules rules = {}, guessed = {};

	if (arch->guess)
		guess = arch->guess(&code, &guessed) ? &guessed : NULL;
	if (arch->follows_call)
		arch->follows_call(&code);
	if (arch->is_thread_start)
		arch->is_thread_start(&code);
	if (arch->signal_rules && arch->signal_rules(&code, in->flags & SIGNAL, &rules))
		take_derived(step, &rules);
	if (arch->derive && arch->derive(&code, &rules))
		take_derived(step, &rules);
	read_go(step, &code);
	unwind_flow__delete(flow);
	if (guess)
		take(&step, guess);
}

/* A copy of exactly this size, so that ASan sees a read of one byte too many. */
static char *exact_copy(const u8 *bytes, size_t size)
{
	return memcpy(malloc(size), bytes, size);
}

static void unwind(const struct header *in, const u8 *memory, size_t size)
{
	int machine = in->arch % (sizeof(machines) / sizeof(machines[0]));
	size_t word_size = machines[machine].word_size, split = in->split % (size + 1);
	struct stack_range ranges[] = {
		{ OTHER_STACK, split, exact_copy(memory + size - split, split) },
		{ STACK, size - split, exact_copy(memory, size - split) },
	};
	struct unwind_stack stack = {
		.ranges = ranges, .nr_ranges = 2, .word_size = word_size,
		.swapped = in->flags & SWAPPED, .truncated = in->flags & TRUNCATED,
	};
	/* PERF_SAMPLE_REGS_ABI_32 is 1, and _64 is 2. */
	const struct unwind_arch *arch = unwind_arch__find(machines[machine].e_machine, word_size / 4);
	struct unwind_step step = new_step(arch, &stack);
	struct unwind_rules rules;
	struct image image;
	Dwarf_CFI *cfi;
	Elf *elf;

	step.regs.pc = in->pc;
	step.regs.interrupted = true;
	step.regs.known = BIT_ULL(arch->nr_regs) - 1;
	for (int reg = 0; reg < arch->nr_regs; reg++)
		step.regs.val[reg] = STACK + in->regs[reg % sizeof(in->regs)];
	read_code(step, in, (const u8 *)ranges[1].data, ranges[1].size);

	make_image(&image, in, arch);
	elf = elf_memory((char *)&image, sizeof(image));
	cfi = dwarf_getcfi_elf(elf);
	assert(cfi);
	for (int i = 0; i < MAX_STEPS; i++) {
		if (unwind_rules__from_cfi(&rules, arch, cfi, step.regs.pc % 256) ||
		    rules.ra.how == RULE_UNDEFINED)
			break;
		rules.plain_size = unwind_rules__plain_size(&rules, arch);
		if (!take(&step, &rules))
			break;
	}
	dwarf_cfi_end(cfi);
	elf_end(elf);
	free((void *)ranges[0].data);
	free((void *)ranges[1].data);
}

/* The table is read without a file. */
Elf_Scn *elf_section_by_name(Elf *elf, GElf_Ehdr *ep, GElf_Shdr *shp, const char *name, size_t *idx)
{
	abort();
}

/* libdw grows its table to whatever column an instruction names. Have it fail instead. */
const char *__asan_default_options(void)
{
	return "allocator_may_return_null=1:max_allocation_size_mb=32";
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const struct header *in = (const void *)data;

	elf_version(EV_CURRENT);
	if (size >= sizeof(*in) && size >= sizeof(*in) + in->cfi_size)
		unwind(in, data + sizeof(*in) + in->cfi_size, size - sizeof(*in) - in->cfi_size);
	return 0;
}
