/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_UNWINDER_X86_OP_H
#define __PERF_UNWINDER_X86_OP_H

#include <stdbool.h>
#include <stddef.h>
#include <linux/types.h>

/* Registers, numbered as instructions encode them. */
enum { X86_AX, X86_CX, X86_DX, X86_BX, X86_SP, X86_BP, X86_SI, X86_DI, X86_NR_REGS = 16 };

#define X86_NO_REG	X86_NR_REGS

enum x86_kind {
	X86_OTHER,
	X86_NOP,
	X86_MOVE,	/* dst = src + disp */
	X86_LOAD,	/* dst = *(src + disp) */
	X86_STORE,	/* *(dst + disp) = src */
	X86_PUSH,	/* src */
	X86_POP,	/* dst */
	X86_LEAVE,
	X86_ADDRESS,	/* takes that of the next instruction + disp */
	X86_CALL,	/* to that address, as are the following two */
	X86_BRANCH,
	X86_JUMP,
	X86_CALL_INDIRECT,
	/* The next instruction is not reached from these, nor from X86_JUMP. */
	X86_JUMP_INDIRECT,
	X86_JUMP_GOT,	/* to another function, through a pointer at a fixed address */
	X86_RET,	/* and drop disp bytes of arguments */
	X86_STOP,	/* a trap, or no instruction */
};

/**
 * struct x86_op - what an instruction does to the stack, the registers and the flow
 * @kind: an &enum x86_kind
 * @size: the instruction's length, at least 1
 * @dst: a register, or X86_NO_REG
 * @src: likewise
 * @clobbers: mask of the registers that get values of which nothing is known
 * @disp: see @kind
 */
struct x86_op {
	u8	kind;
	u8	size;
	u8	dst;
	u8	src;
	u16	clobbers;
	s32	disp;
};

struct x86_op x86_op__decode(const u8 *bytes, size_t size, bool is_64);

static inline bool x86_op__is_call(const struct x86_op *op)
{
	return op->kind == X86_CALL || op->kind == X86_CALL_INDIRECT;
}

static inline bool x86_op__goes_on(const struct x86_op *op)
{
	return op->kind != X86_JUMP && op->kind < X86_JUMP_INDIRECT;
}

#endif /* __PERF_UNWINDER_X86_OP_H */
