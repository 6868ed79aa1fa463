// SPDX-License-Identifier: GPL-2.0
/*
 * Rules for Go on x86.
 *
 * The table gives the size of an ordinary frame. Unlike Go's .debug_frame it is
 * there in every program, and marks the functions that it cannot describe:
 * those that move to the thread's own stack, for the scheduler, the vDSO or C.
 * Most of them keep a frame pointer, which their instructions show.
 */
#include "go.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <linux/bits.h>
#include <linux/kernel.h>
#include <linux/sizes.h>

#include "step.h"

#define CALL_SIZE	5

static bool is_named(const struct go_function *function, const char *name, const char *or_name)
{
	return !strcmp(function->name, name) || !strcmp(function->name, or_name);
}

/* Up to Go 1.20, a prologue makes room first, and then does "mov %rbp, N(%rsp)". */
static bool is_about_to_save_fp(const struct unwind_code *code)
{
	return code->interrupted && code->after >= 4 && !memcmp(code->pc, "\x48\x89", 2) &&
	       (code->pc[2] & 0x3f) == 0x2c && code->pc[3] == 0x24;
}

/* A frame of @size has the return address above it, and on x86-64 the frame pointer at its top. */
static void set_frame(struct unwind_rules *rules, const struct unwind_code *code, s64 size)
{
	const struct unwind_arch *arch = code->arch;
	int word = arch->e_machine == EM_X86_64 ? 8 : 4;

	unwind_rules__init(rules, arch, word);
	rules->cfa = (struct unwind_rule){
		.how = RULE_REG, .column = arch->sp, .offset = size + word,
	};
	if (!size || is_about_to_save_fp(code))
		rules->same = BIT_ULL(arch->fp);
	else if (word == 8)
		rules->regs[rules->nr++] = (struct unwind_rule){
			.how = RULE_AT_CFA, .reg = arch->fp, .offset = -2 * word,
		};
}

static int switch_rules(const struct go_function *function, const struct unwind_code *code,
			struct unwind_rules *rules)
{
	if (code->arch->derive(code, rules)) {
		rules->switches_stack = true;
	} else if (is_named(function, "runtime.mcall", "runtime.morestack")) {
		/* These never come back to the goroutine, which may run elsewhere by now. */
		memset(rules, 0, offsetof(struct unwind_rules, regs));
	} else if (is_named(function, "runtime.systemstack", "runtime.asmcgocall") &&
		   code->arch->e_machine == EM_X86_64) {
		set_frame(rules, code, 0);
		rules->switches_stack = true;
		rules->sp_is_lost = true;
	} else {
		return -ENODATA;
	}
	return 0;
}

/**
 * unwind_go__rules - find the rules for Go code
 * @table: the file's
 * @vaddr: an address in the frame's instruction
 * @code: the code at the frame's pc
 * @rules: the result
 *
 * Return: 0, -ENOENT if this is not Go for x86, or -ENODATA if there is no telling.
 */
int unwind_go__rules(const struct go_table *table, u64 vaddr, const struct unwind_code *code,
		     struct unwind_rules *rules)
{
	struct go_function function;
	s64 size;

	if (!code->arch->derive || !go_table__find(table, vaddr, &function))
		return -ENOENT;

	/* Go's tracebacks end at a signal's handler too, but there is more to see. */
	if (function.flags & GO_TOP_FRAME && strcmp(function.name, "runtime.sigtramp")) {
		memset(rules, 0, offsetof(struct unwind_rules, regs));
		return 0;
	}

	if (function.flags & GO_WRITES_SP) {
		if (switch_rules(&function, code, rules))
			return -ENODATA;
	} else {
		/* The table lists C and system objects that Go's linker linked, without sizes. */
		size = go_table__frame_size(table, &function, vaddr);
		if (size < 0)
			return -ENOENT;
		set_frame(rules, code, size);
	}

	/* A signal's handler makes the interrupted code appear to have called these. */
	rules->signal = is_named(&function, "runtime.asyncPreempt", "runtime.sigpanic");
	rules->is_go = true;
	return 0;
}

/* The target of the direct call that returns to @ra, or 0. Addresses are the task's. */
static u64 callee_of(const struct unwind_code *code, u64 pc, u64 ra)
{
	u64 at = code->before + (ra - pc);
	const u8 *call;
	s32 disp;

	if (at < CALL_SIZE || at > code->before + code->after)
		return 0;
	call = code->pc - code->before + at - CALL_SIZE;
	memcpy(&disp, call + 1, sizeof(disp));
	return *call == 0xe8 ? ra + disp : 0;
}

/**
 * unwind_go__find_sp - find the stack that a function left without making a frame
 * @table: the file's
 * @vaddr: the frame's pc, as the file has it
 * @code: the code there
 * @step: has the frame's registers; its stack pointer is set to that at the function's entry
 *
 * Up to Go 1.20, systemstack and asmcgocall save their stack pointer only in the
 * heap. The frame pointer is their caller's, so the return address lies that
 * caller's frame size below it. A word there is taken for it if it follows a
 * call of this function, in a function of just that size which is also the one
 * that the next frame called, and if no other word does.
 *
 * Return: CUT_NONE, or why it was not found.
 */
enum callchain_cut unwind_go__find_sp(const struct go_table *table, u64 vaddr,
				      const struct unwind_code *code, struct unwind_step *step)
{
	struct unwind_regs *regs = &step->regs;
	u64 bias = regs->pc - vaddr, fp, ra, word, called;
	struct go_function self, caller;
	enum callchain_cut cut;
	int nr_found = 0;

	cut = unwind_step__column(step, step->arch->fp, &fp) ?:
	      unwind_step__load(step, fp + 8, &ra);
	if (cut || !go_table__find(table, vaddr - !code->interrupted, &self))
		return cut ?: CUT_NO_INFO;

	called = callee_of(code, regs->pc, ra);
	for (s64 size = 8; size < SZ_4K && unwind_stack__read_word(step->stack, fp - size, &word);
	     size += 8) {
		if (callee_of(code, regs->pc, word) == self.start + bias &&
		    go_table__find(table, word - 1 - bias, &caller) &&
		    go_table__frame_size(table, &caller, word - 1 - bias) == size &&
		    (!called || called == caller.start + bias)) {
			regs->val[step->arch->sp] = fp - size;
			nr_found++;
		}
	}
	return nr_found == 1 ? CUT_NONE : CUT_NO_INFO;
}
