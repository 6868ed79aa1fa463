// SPDX-License-Identifier: GPL-2.0
/*
 * The code that a signal's handler returns to. Some C libraries give it no
 * unwind information, and others none for the byte before it, where that of a
 * return address is looked up. But its instructions are the same in all, and the
 * frame under it is the kernel's: see arch/x86/include/asm/sigframe.h.
 */
#include <elf.h>
#include <string.h>
#include <linux/kernel.h>

#include "arch.h"
#include "rules.h"

/* The DWARF column of each word of struct sigcontext; -1 if there is none. */
static const s8 context_64[] = { 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16 };
static const s8 context_32[] = { -1, -1, -1, -1, 7, 6, 5, 4, 3, 2, 1, 0, -1, -1, 8 };

/* Each ends with a system call of two bytes. */
static const struct trampoline {
	u16	e_machine;
	u8	size;
	u8	code[9];
	/* Where the sigcontext is, from the stack pointer at the system call. */
	u8	context;
} trampolines[] = {
	/* mov $__NR_rt_sigreturn, %rax or %eax; syscall */
	{ EM_X86_64, 9, { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05 }, 40 },
	{ EM_X86_64, 7, { 0xb8, 15, 0, 0, 0, 0x0f, 0x05 }, 40 },
	/* mov $__NR_rt_sigreturn, %eax; int $0x80 */
	{ EM_386, 7, { 0xb8, 173, 0, 0, 0, 0xcd, 0x80 }, 160 },
	/* pop %eax; mov $__NR_sigreturn, %eax; int $0x80 */
	{ EM_386, 8, { 0x58, 0xb8, 119, 0, 0, 0, 0xcd, 0x80 }, 0 },
};

static void set_rules(struct unwind_rules *rules, const struct unwind_arch *arch, int context)
{
	bool is_64 = arch->e_machine == EM_X86_64;
	const s8 *columns = is_64 ? context_64 : context_32;

	memset(rules, 0, offsetof(struct unwind_rules, regs));
	rules->signal = true;
	rules->cfa = (struct unwind_rule){ .how = RULE_REG, .column = arch->sp, .offset = context };
	for (size_t i = 0; i < (is_64 ? ARRAY_SIZE(context_64) : ARRAY_SIZE(context_32)); i++) {
		struct unwind_rule slot = { .how = RULE_AT_CFA, .offset = i * (is_64 ? 8 : 4) };

		if (columns[i] == arch->ra_column) {
			rules->ra = slot;
		} else if (columns[i] >= 0) {
			slot.reg = columns[i];
			rules->regs[rules->nr++] = slot;
		}
	}
}

/* See &unwind_arch.signal_rules. */
bool x86_signal_rules(const struct unwind_code *code, bool past_end, struct unwind_rules *rules)
{
	for (const struct trampoline *t = trampolines; t < trampolines + ARRAY_SIZE(trampolines);
	     t++) {
		bool pops = t->code[0] == 0x58;

		if (t->e_machine != code->arch->e_machine)
			continue;

		for (u8 into = past_end ? t->size : 0; into < t->size + past_end; into++) {
			if (into > code->before || t->size > code->after + into ||
			    memcmp(code->pc - into, t->code, t->size))
				continue;
			set_rules(rules, code->arch, t->context + (pops && !into ? 4 : 0));
			return true;
		}
	}
	return false;
}
