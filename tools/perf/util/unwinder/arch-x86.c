// SPDX-License-Identifier: GPL-2.0
/* x86, and what its machine code tells where there is no unwind information. */
#include <elf.h>
#include <string.h>
#include <linux/bits.h>
#include <linux/kernel.h>

#include "arch.h"
#include "rules.h"
#include "x86-flow.h"

enum { RBX = 3, RBP = 6, RSP = 7, R12 = 12, R15 = 15, RIP = 16 };
enum { EBX = 3, ESP = 4, EBP = 5, ESI = 6, EDI = 7, EIP = 8 };

#define PRESERVED_64	(BIT_ULL(RBX) | BIT_ULL(RBP) | GENMASK_ULL(R15, R12))
#define PRESERVED_32	(BIT_ULL(EBX) | GENMASK_ULL(EDI, EBP))

#define ENDBR_SIZE	4
#define PLT_ENTRY_SIZE	16

/* How far a thread's first instructions reach past clone(), and its number may lie before. */
#define CLONE_AFTER	48
#define CLONE_BEFORE	96

static const struct unwind_rules frame_record_64 = UNWIND_FRAME_RECORD(RBP, 16, RSP, RBP, -16, -8);
static const struct unwind_rules frame_record_32 = UNWIND_FRAME_RECORD(EBP, 8, ESP, EBP, -8, -4);

#define ON_ENTRY(sp, word_size, preserved) {					\
	.cfa = { .how = RULE_REG, .column = (sp), .offset = (word_size) },	\
	.ra = { .how = RULE_AT_CFA, .offset = -(word_size) },			\
	.same = (preserved),							\
	.guessed = true,							\
	.nr = 1,								\
	.regs = { { .how = RULE_CFA, .reg = (sp) } },				\
}

static const struct unwind_rules on_entry_64 = ON_ENTRY(RSP, 8, PRESERVED_64);
static const struct unwind_rules on_entry_32 = ON_ENTRY(ESP, 4, PRESERVED_32);

static bool is_64(const struct unwind_code *code)
{
	return code->arch->e_machine == EM_X86_64;
}

/* Are these the bytes at @offset from the pc? They hold no zero. */
static bool has(const struct unwind_code *code, s64 offset, const char *bytes)
{
	s64 size = strlen(bytes);

	return offset >= -(s64)code->before && offset + size <= (s64)code->after &&
	       !memcmp(code->pc + offset, bytes, size);
}

static int endbr_size(const struct unwind_code *code, s64 offset)
{
	return has(code, offset, is_64(code) ? "\xf3\x0f\x1e\xfa" : "\xf3\x0f\x1e\xfb") ?
	       ENDBR_SIZE : 0;
}

/* Are these @size bytes, from the opcode on, one "call *operand"? */
static bool is_indirect_call(const u8 *insn, unsigned int size)
{
	unsigned int mod = insn[1] >> 6, base = insn[1] & 7, length = 2;

	if (insn[0] != 0xff || (insn[1] >> 3 & 7) != 2)
		return false;

	if (mod != 3 && base == 4) {
		if (size < 3)
			return false;
		base = insn[length++] & 7;
	}
	if (mod == 1)
		length += 1;
	else if (mod == 2 || (mod == 0 && base == 5))
		length += 4;
	return length == size;
}

static bool x86_follows_call(const struct unwind_code *code)
{
	if (has(code, -5, "\xe8"))
		return true;

	for (unsigned int size = 2; size <= 7 && size <= code->before; size++) {
		if (is_indirect_call(code->pc - size, size))
			return true;
	}
	return false;
}

static bool x86_is_thread_start(const struct unwind_code *code)
{
	/* glibc's makecontext(): "mov %rbx, %rsp", or "lea (%esp,%ebx,4), %esp". */
	return has(code, endbr_size(code, 0), is_64(code) ? "\x48\x89\xdc" : "\x8d\x24\x9c");
}

/* How many words a PLT entry has pushed. Only GNU ld and gold describe theirs. */
static int pushed_in_plt(const struct unwind_code *code)
{
	s64 offset = code->into % PLT_ENTRY_SIZE;

	/* The first entry of a lazy PLT is entered with one word pushed, and pushes another. */
	if (has(code, -offset, "\xff\x35") || has(code, -offset, "\xff\xb3"))
		return offset ? 2 : 1;

	/* The others push their index after a jump or an endbr. */
	return (offset == 11 || offset == 9) && has(code, -5, "\x68");
}

/* Is there a "mov $NR, %eax" or "mov $NR, %al" for clone() or clone3() shortly before @offset? */
static bool loads_clone(const struct unwind_code *code, s64 offset)
{
	for (s64 at = offset - 2; at > offset - CLONE_BEFORE; at--) {
		if (has(code, at, "\xb8\xb3\x01") ||
		    has(code, at, is_64(code) ? "\xb8\x38" : "\xb8\x78") ||
		    has(code, at, is_64(code) ? "\xb0\x38" : "\xb0\x78"))
			return true;
	}
	return false;
}

/*
 * Does the pc follow a clone() system call, and "test %eax, %eax" on its result?
 * The new thread runs this code too, on an empty stack, so no library describes it.
 */
static bool follows_clone(const struct unwind_code *code)
{
	for (s64 start = 0; start > -CLONE_AFTER; start--) {
		bool tests = false, reaches_pc = false;
		struct x86_op op = {};
		s64 end = start + CLONE_AFTER;

		if (!has(code, start - 2, is_64(code) ? "\x0f\x05" : "\xcd\x80") ||
		    !loads_clone(code, start - 2))
			continue;

		for (s64 at = start; at < end && op.kind != X86_RET; at += op.size) {
			op = x86_op_at(code, code->before + at);
			tests |= at < start + 4 && has(code, at + (op.size == 3), "\x85\xc0");
			reaches_pc |= !at;
		}
		return tests && reaches_pc;
	}
	return false;
}

static bool x86_derive(const struct unwind_code *code, struct unwind_rules *rules)
{
	const struct unwind_arch *arch = code->arch;

	if (code->in_plt) {
		*rules = *arch->on_entry;
		rules->cfa.offset += pushed_in_plt(code) * x86_word_size(arch);
		return code->interrupted;
	}

	if (!*code->flow)
		*code->flow = unwind_flow__new();
	if (!*code->flow || code->before + code->after > INT32_MAX)
		return false;

	if (x86_flow__forward(code, rules)) {
		/* The result is zero in the new thread. */
		if (code->interrupted && follows_clone(code))
			rules->ends_at_null = X86_AX + 1;
	} else if (follows_clone(code)) {
		memset(rules, 0, offsetof(struct unwind_rules, regs));
	} else if (!x86_flow__backward(code, rules)) {
		return false;
	}
	rules->derived = true;
	return true;
}

/* libdw's own list of preserved registers has had %rax in place of %rbx. */
const struct unwind_arch unwind_arch_x86_64 = {
	.e_machine		= EM_X86_64,
	.nr_regs		= RIP,
	.sp			= RSP,
	.fp			= RBP,
	.ra_column		= RIP,
	.stale_after_pop	= true,
	.red_zone		= 128,
	.preserved		= PRESERVED_64,
	.return_probe		= 0x7fffffffe000,
	.frame_record		= &frame_record_64,
	.on_entry		= &on_entry_64,
	.follows_call		= x86_follows_call,
	.is_thread_start	= x86_is_thread_start,
	.signal_rules		= x86_signal_rules,
	.derive			= x86_derive,
};

const struct unwind_arch unwind_arch_i386 = {
	.e_machine		= EM_386,
	.nr_regs		= EIP,
	.sp			= ESP,
	.fp			= EBP,
	.ra_column		= EIP,
	.stale_after_pop	= true,
	.preserved		= PRESERVED_32,
	.return_probe		= 0xffffd000,
	.frame_record		= &frame_record_32,
	.on_entry		= &on_entry_32,
	.follows_call		= x86_follows_call,
	.is_thread_start	= x86_is_thread_start,
	.signal_rules		= x86_signal_rules,
	.derive			= x86_derive,
};
