/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_UNWINDER_ARCH_H
#define __PERF_UNWINDER_ARCH_H

#include <stdbool.h>
#include <linux/types.h>

struct unwind_code;
struct unwind_flow;
struct unwind_rules;

/**
 * struct unwind_arch - what unwinding needs to know of an architecture
 * @e_machine: its ELF number
 * @nr_regs: how many registers to follow. They have their DWARF numbers,
 *	except that a link register with a higher one comes last.
 * @sp: the stack pointer
 * @fp: the frame pointer
 * @ra_column: the DWARF column that usually holds the return address
 * @has_link_reg: @ra_column is a link register, and not the pc
 * @stale_after_pop: compilers leave a register's rule pointing at its slot
 *	after it has been popped
 * @loose_record: a frame record may be anywhere in its frame, so that it gives
 *	only a lower bound for the caller's stack pointer
 * @sp_from_cfa: the caller's stack pointer less the CFA
 * @red_zone: how many bytes below the stack pointer signals leave alone
 * @mode_bits: the bits of a return address that are not address
 * @tag_bits: the bits of any address that the hardware ignores
 * @pac_bits: where a return address is signed, if the recording does not say
 * @vg_column: the DWARF column of the vector length, which no frame saves; or 0
 * @preserved: the registers that a call preserves; 0 to take libdw's word
 * @return_probe: the last page of user space. The kernel puts the trampoline of
 *	uretprobes there if it can, and writes no record of that mapping.
 * @frame_record: the rules of a function that keeps a frame pointer, or NULL
 * @on_entry: the rules at a function's first instruction, or NULL
 * @follows_call: does a call instruction end at this address? Optional.
 * @is_thread_start: is this a return address that a run-time library plants
 *	at the top of a new stack? Optional.
 * @signal_rules: if the pc is in a signal's trampoline, or with past_end just
 *	after its system call, give its rules. Optional.
 * @derive: work out the rules from the instructions, if they tell. Optional.
 * @guess: without @derive, give the rules for code that has no unwind information,
 *	unless there is no telling. Optional; the default is @frame_record.
 */
struct unwind_arch {
	u16	e_machine;
	u8	nr_regs;
	u8	sp;
	u8	fp;
	u8	ra_column;
	bool	has_link_reg;
	bool	stale_after_pop;
	bool	loose_record;
	s16	sp_from_cfa;
	u16	red_zone;
	u8	mode_bits;
	u8	vg_column;
	u64	tag_bits;
	u64	pac_bits;
	u64	preserved;
	u64	return_probe;
	const struct unwind_rules *frame_record;
	const struct unwind_rules *on_entry;
	bool (*follows_call)(const struct unwind_code *code);
	bool (*is_thread_start)(const struct unwind_code *code);
	bool (*signal_rules)(const struct unwind_code *code, bool past_end,
			     struct unwind_rules *rules);
	bool (*derive)(const struct unwind_code *code, struct unwind_rules *rules);
	bool (*guess)(const struct unwind_code *code, struct unwind_rules *rules);
};

/* What a file says begins at an address. */
enum unwind_label {
	LABEL_NONE,
	LABEL_PART,		/* code that may run in a frame which other code built */
	LABEL_FUNCTION,
	LABEL_NO_RETURN,	/* a function that never returns */
	LABEL_START_UP,		/* the code that a program begins with */
};

/**
 * struct unwind_code - the machine code around a frame's pc
 * @arch: its architecture
 * @pc: the bytes at the pc
 * @before: how many bytes precede @pc in the segment
 * @after: how many bytes there are from @pc on
 * @interrupted: the pc is where the thread stopped, not a return address
 * @generated: it is a JIT's, and need not keep to the ABI; for &unwind_arch.derive
 * @in_plt: the pc is in a procedure linkage table, @into bytes from its start
 * @in_function: the pc is @into bytes into a function that sets up its own frame
 * @into: see above. Only &unwind_arch.derive and &unwind_arch.guess are given these three.
 * @label: what begins at this offset in the segment
 * @flow: where &unwind_arch.derive keeps what it has learnt of the file; at first NULL
 */
struct unwind_code {
	const struct unwind_arch	*arch;
	const u8			*pc;
	u64				before;
	u64				after;
	bool				interrupted;
	bool				generated;
	bool				in_plt;
	bool				in_function;
	u64				into;
	enum unwind_label		(*label)(const struct unwind_code *code, u32 at);
	struct unwind_flow		**flow;
};

/* The rules of a frame whose CFA is @base + @size, with the return address and @fp saved in it. */
#define UNWIND_FRAME_RECORD(base, size, sp, fp, fp_at, ra_at) {		\
	.cfa = { .how = RULE_REG, .column = (base), .offset = (size) },		\
	.ra = { .how = RULE_AT_CFA, .offset = (ra_at) },			\
	.guessed = true,							\
	.nr = 2,								\
	.regs = {								\
		{ .how = RULE_AT_CFA, .reg = (fp), .offset = (fp_at) },		\
		{ .how = RULE_CFA, .reg = (sp) },				\
	},									\
}

extern const struct unwind_arch unwind_arch_x86_64, unwind_arch_i386, unwind_arch_arm64;

const struct unwind_arch *unwind_arch__find(u16 e_machine, u64 regs_abi);
bool x86_signal_rules(const struct unwind_code *code, bool past_end, struct unwind_rules *rules);
void unwind_flow__delete(struct unwind_flow *flow);

static inline int unwind_arch__column(const struct unwind_arch *arch, int reg)
{
	if (arch->has_link_reg && arch->ra_column >= arch->nr_regs && reg == arch->nr_regs - 1)
		return arch->ra_column;
	return reg;
}

/* The register for a DWARF column, or -1 if it is not followed. */
static inline int unwind_arch__reg(const struct unwind_arch *arch, u64 column)
{
	if (column < arch->nr_regs && unwind_arch__column(arch, column) == (int)column)
		return column;
	return arch->has_link_reg && column == arch->ra_column ? arch->nr_regs - 1 : -1;
}

#endif /* __PERF_UNWINDER_ARCH_H */
