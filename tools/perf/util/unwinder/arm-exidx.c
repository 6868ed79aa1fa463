// SPDX-License-Identifier: GPL-2.0
/*
 * Rules from .ARM.exidx, which 32-bit Arm has in place of .eh_frame. See the
 * "Exception Handling ABI for the Arm Architecture". The table is for calls
 * only, and says nothing of a prologue or an epilogue.
 */
#include <errno.h>
#include <gelf.h>
#include <string.h>
#include <linux/bits.h>
#include <linux/kernel.h>
#include <linux/unaligned.h>

#include "arch.h"
#include "binary.h"
#include "rules.h"

enum { R4 = 4, R11 = 11, SP = 13, LR = 14, PC = 15 };

#define CANT_UNWIND	1
#define COMPACT		BIT(31)

/* The bytes of an entry's instructions, which fill each word from its top. */
struct program {
	Elf	*elf;
	u32	addr;
	u32	at, end;
};

/* Return: the word at an address of the file, or else one that unwinds nothing. */
static u32 word_at(Elf *elf, u32 addr)
{
	const char *image = elf_rawfile(elf, NULL);
	GElf_Phdr phdr;

	for (int i = 0; gelf_getphdr(elf, i, &phdr); i++) {
		if (phdr.p_type == PT_LOAD && addr >= phdr.p_vaddr &&
		    addr - phdr.p_vaddr + sizeof(u32) <= phdr.p_filesz)
			return get_unaligned_le32(image + phdr.p_offset + addr - phdr.p_vaddr);
	}
	return CANT_UNWIND;
}

static u32 prel31(Elf *elf, u32 addr)
{
	return addr + ((s32)(word_at(elf, addr) << 1) >> 1);
}

/* Return: the address of the entry that covers @vaddr, or 0. */
static u32 find_entry(Elf *elf, u64 vaddr)
{
	GElf_Phdr phdr;
	u32 low = 0, high;
	int i = 0;

	do {
		if (!gelf_getphdr(elf, i++, &phdr))
			return 0;
	} while (phdr.p_type != PT_ARM_EXIDX);

	for (high = phdr.p_filesz / 8; low < high; ) {
		u32 mid = low + (high - low) / 2;

		if ((prel31(elf, phdr.p_vaddr + 8 * mid) & ~1) <= vaddr)
			low = mid + 1;
		else
			high = mid;
	}
	return low ? phdr.p_vaddr + 8 * (low - 1) : 0;
}

static bool find_program(struct program *program, Elf *elf, u64 vaddr)
{
	u32 entry = find_entry(elf, vaddr), addr = entry + 4;
	u32 word = entry ? word_at(elf, addr) : CANT_UNWIND;

	if (word == CANT_UNWIND)
		return false;
	if (!(word & COMPACT)) {
		addr = prel31(elf, addr);
		word = word_at(elf, addr);
	}

	if (!(word & COMPACT))	/* GCC's personality routines have a count and then the same. */
		*program = (struct program){
			elf, addr + 4, 1, 4 + 4 * (word_at(elf, addr + 4) >> 24),
		};
	else if (word >> 24 == 0x80)
		*program = (struct program){ elf, addr, 1, 4 };
	else
		*program = (struct program){ elf, addr, 2, 4 + 4 * (u8)(word >> 16) };
	return !(word & COMPACT) || word >> 24 <= 0x82;
}

static u8 next(struct program *program)
{
	u32 at = program->at++;

	return at < program->end ? word_at(program->elf, program->addr + at / 4 * 4) >>
				   (24 - at % 4 * 8) : 0xb0;
}

/* Carry out one instruction. Return: the mask of the core registers that it pops, or -1. */
static int run(struct program *program, u8 op, struct unwind_rule *vsp)
{
	if (op < 0x80) {
		vsp->offset += (op & 0x40 ? -4 : 4) * ((op & 0x3f) + 1);
	} else if (op < 0x90) {
		return ((op & 0xf) << 8 | next(program)) << R4 ?: -1;
	} else if (op < 0xa0) {
		*vsp = (struct unwind_rule){ .how = RULE_REG, .column = op & 0xf };
	} else if (op < 0xb0) {
		return GENMASK(R4 + (op & 7), R4) | (op & 8 ? BIT(LR) : 0);
	} else if (op == 0xb1) {
		return next(program) & 0xf;
	} else if (op == 0xb2) {
		vsp->offset += 0x204;
		for (int shift = 2; op & 0x80 && shift < 32; shift += 7) {
			op = next(program);
			vsp->offset += (s64)(op & 0x7f) << shift;
		}
	} else if (op == 0xb3 || op == 0xc8 || op == 0xc9) {
		/* Floating-point registers, of which FSTMFDX saves one word more. */
		vsp->offset += 8 * ((next(program) & 0xf) + 1) + 4 * (op == 0xb3);
	} else if (op >> 3 == 0xb8 >> 3 || op >> 3 == 0xd0 >> 3) {
		vsp->offset += 8 * ((op & 7) + 1) + 4 * (op < 0xd0);
	} else {
		return -1;
	}
	return 0;
}

/* Find the rules for the call at @vaddr. Return: 0 or -ENOENT. */
int unwind_exidx__rules(Elf *elf, u64 vaddr, struct unwind_rules *rules)
{
	struct unwind_rule *vsp = &rules->cfa;
	struct program program;
	s64 slots[PC + 1] = {};
	u32 popped = 0;

	if (!find_program(&program, elf, vaddr))
		return -ENOENT;

	memset(rules, 0, offsetof(struct unwind_rules, regs));
	*vsp = (struct unwind_rule){ .how = RULE_REG, .column = SP };
	for (u8 op; (op = next(&program)) != 0xb0; ) {
		int mask = run(&program, op, vsp);

		/* Only a signal's frame holds a stack pointer, or comes before a move to one. */
		if (mask < 0 || (mask & (BIT(SP) | BIT(PC))) || (op >> 4 == 9 && popped))
			return -ENOENT;

		popped |= mask;
		for (; mask; mask &= mask - 1, vsp->offset += 4)
			slots[__builtin_ctz(mask)] = vsp->offset;
	}
	if (!(popped & BIT(LR)))
		return -ENOENT;

	rules->ra = (struct unwind_rule){ .how = RULE_AT_CFA, .offset = slots[LR] - vsp->offset };
	rules->regs[rules->nr++] = (struct unwind_rule){ .how = RULE_CFA, .reg = SP };
	rules->same = GENMASK(R11, R4) & ~popped;
	for (u8 reg = R4; reg <= R11; reg++) {
		if (popped & BIT(reg))
			rules->regs[rules->nr++] = (struct unwind_rule){
				.how = RULE_AT_CFA, .reg = reg, .offset = slots[reg] - vsp->offset,
			};
	}
	return 0;
}
