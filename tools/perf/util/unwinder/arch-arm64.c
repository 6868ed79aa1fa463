// SPDX-License-Identifier: GPL-2.0
/* arm64, and what its machine code tells where there is no unwind information. */
#include <elf.h>
#include <string.h>
#include <linux/bitops.h>
#include <linux/kernel.h>

#include "arch.h"
#include "rules.h"

enum { X19 = 19, FP = 29, LR = 30, SP = 31, VG = 46 };

#define INSN_SIZE	4

static const struct unwind_rules frame_record = UNWIND_FRAME_RECORD(FP, 16, SP, FP, -16, -8);

static const struct unwind_rules no_frame = {
	.cfa = { .how = RULE_REG, .column = SP },
	.ra = { .how = RULE_REG, .column = LR },
	.same = GENMASK_ULL(SP, X19),
	.guessed = true,
};

/* Instructions are little-endian whatever the data is. */
static u32 insn_at(const u8 *bytes)
{
	return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (u32)bytes[3] << 24;
}

/* bl; or blr, with or without pointer authentication. */
static bool is_call(u32 insn)
{
	return (insn & 0xfc000000) == 0x94000000 || (insn & 0xfefff000) == 0xd63f0000;
}

/* "add x29, sp, #imm"; or "sub", as Go has it. */
static bool sets_frame_pointer(u32 insn)
{
	return (insn & 0xbfc003ff) == 0x910003fd;
}

static bool arm64_follows_call(const struct unwind_code *code)
{
	return code->before >= INSN_SIZE && is_call(insn_at(code->pc - INSN_SIZE));
}

/* Has the function such an instruction before the pc? */
static bool has_passed(const struct unwind_code *code, bool (*is_one)(u32 insn))
{
	for (u64 back = INSN_SIZE; back <= code->into; back += INSN_SIZE) {
		if (is_one(insn_at(code->pc - back)))
			return true;
	}
	return false;
}

/* Return: by how much an instruction of a prologue lowers the stack pointer. */
static s32 stack_taken(u32 insn)
{
	/* stp Xn, Xm, [sp, #imm]!, or the same of Dn and Dm */
	if ((insn & 0xffc003e0) == 0xa98003e0 || (insn & 0xffc003e0) == 0x6d8003e0)
		return -8 * sign_extend64(insn >> 15, 6);
	/* str Xn, [sp, #imm]! */
	if ((insn & 0xffe00fe0) == 0xf8000fe0)
		return -sign_extend64(insn >> 12, 8);
	/* sub sp, sp, #imm */
	if ((insn & 0xff8003ff) == 0xd10003ff)
		return (insn >> 10 & 0xfff) << (insn & BIT(22) ? 12 : 0);
	return 0;
}

/* A caller without a frame pointer needs its stack pointer, and only the prologue tells that. */
static void size_frame(const struct unwind_code *code, struct unwind_rules *rules)
{
	const u8 *at = code->pc - code->into;
	s64 size = 0;

	for (; !sets_frame_pointer(insn_at(at)); at += INSN_SIZE)
		size += stack_taken(insn_at(at));

	size -= insn_at(at) >> 10 & 0xfff;
	if (size <= rules->cfa.offset || insn_at(at) & BIT(30))
		return;

	rules->cfa.offset = size;
	rules->regs[0].offset = -size;
	rules->ra.offset = 8 - size;
}

static bool arm64_guess(const struct unwind_code *code, struct unwind_rules *rules)
{
	bool has_record = !code->in_plt && code->in_function &&
			  has_passed(code, sets_frame_pointer);

	if (has_record || (!code->in_plt && !code->in_function)) {
		memcpy(rules, &frame_record, unwind_rules__size(&frame_record));
		if (has_record)
			size_frame(code, rules);
		return true;
	}

	/* The link register names the caller until the function makes a call of its own. */
	memcpy(rules, &no_frame, unwind_rules__size(&no_frame));
	return code->interrupted && (code->in_plt || !has_passed(code, is_call));
}

/* glibc's makecontext(): "mov x0, x19; cbnz x0, setcontext", perhaps behind a nop or a bti. */
static bool arm64_is_thread_start(const struct unwind_code *code)
{
	const u8 *at = code->pc;

	if (code->after < 3 * INSN_SIZE)
		return false;
	if ((insn_at(at) & 0xfffff01f) == 0xd503201f)
		at += INSN_SIZE;

	return insn_at(at) == 0xaa1303e0 && (insn_at(at + INSN_SIZE) & 0xff00001f) == 0xb5000000;
}

/* The vDSO's trampoline has no unwind information, on purpose, and so its code is ABI. */
static bool arm64_signal_rules(const struct unwind_code *code, bool past_end,
			       struct unwind_rules *rules)
{
	/* mov x8, #__NR_rt_sigreturn; svc #0 */
	static const u8 trampoline[] = { 0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4 };
	/* In struct rt_sigframe: behind the siginfo, the ucontext's head and fault_address. */
	const int x0_at = 128 + 176 + 8;
	u64 into = past_end ? sizeof(trampoline) : 0;

	while (into > code->before || sizeof(trampoline) > code->after + into ||
	       memcmp(code->pc - into, trampoline, sizeof(trampoline))) {
		into += INSN_SIZE;
		if (into >= sizeof(trampoline))
			return false;
	}

	memset(rules, 0, offsetof(struct unwind_rules, regs));
	rules->signal = true;
	rules->cfa = (struct unwind_rule){ .how = RULE_REG, .column = SP, .offset = x0_at };
	for (u8 reg = 0; reg <= SP; reg++)
		rules->regs[rules->nr++] = (struct unwind_rule){
			.how = RULE_AT_CFA, .reg = reg, .offset = 8 * reg,
		};
	rules->ra = (struct unwind_rule){ .how = RULE_AT_CFA, .offset = 8 * (SP + 1) };
	return true;
}

const struct unwind_arch unwind_arch_arm64 = {
	.e_machine	= EM_AARCH64,
	.nr_regs	= SP + 1,
	.sp		= SP,
	.fp		= FP,
	.ra_column	= LR,
	.has_link_reg	= true,
	.vg_column	= VG,
	.tag_bits	= GENMASK_ULL(63, 56),
	.pac_bits	= GENMASK_ULL(54, 48),
	.frame_record	= &frame_record,
	.loose_record	= true,
	.follows_call	= arm64_follows_call,
	.is_thread_start = arm64_is_thread_start,
	.signal_rules	= arm64_signal_rules,
	.guess		= arm64_guess,
};
