// SPDX-License-Identifier: GPL-2.0
/*
 * Reduce an x86 instruction to what matters for unwinding. The opcodes are
 * those of arch/x86/lib/x86-opcode-map.txt.
 */
#include "x86-op.h"

#include <string.h>
#include <linux/bits.h>
#include <linux/kernel.h>

#include "../../../arch/x86/include/asm/insn.h"

/* The operands that the ModRM and SIB bytes name. Each may be X86_NO_REG. */
struct operands {
	u8	reg;
	u8	rm;	/* if it is a register */
	u8	base;	/* if it is memory at a register plus a constant */
	u8	group;	/* the reg field, as part of an opcode */
	u8	low;	/* the register in the opcode's low bits */
};

static struct operands operands_of(struct insn *insn)
{
	u8 modrm = insn->modrm.bytes[0], sib = insn->sib.bytes[0], rex = insn->rex_prefix.bytes[0];
	u8 mod = X86_MODRM_MOD(modrm), rm = X86_MODRM_RM(modrm);
	struct operands o = { .rm = X86_NO_REG, .base = X86_NO_REG };

	/* VEX and EVEX have R, X and B inverted, and the short form has only R. */
	if (insn->vex_prefix.nbytes && insn->x86_64)
		rex = (u8)~insn->vex_prefix.bytes[1] >> 5 & (insn->vex_prefix.nbytes == 2 ? 4 : 7);

	o.group = X86_MODRM_REG(modrm);
	o.reg = o.group | X86_REX_R(rex) << 1;
	o.low = (insn->opcode.bytes[insn->opcode.nbytes - 1] & 7) | X86_REX_B(rex) << 3;
	if (mod == 3) {
		o.rm = rm | X86_REX_B(rex) << 3;
		return o;
	}

	if (insn->sib.nbytes) {
		if (X86_SIB_INDEX(sib) != X86_SP || X86_REX_X(rex))
			return o;
		rm = X86_SIB_BASE(sib);
	}
	/* A prefix would give another segment, or another size of address. */
	if ((mod || rm != X86_BP) && !insn->prefixes.nbytes)
		o.base = rm | X86_REX_B(rex) << 3;
	return o;
}

/* Without a REX prefix, byte registers 4 to 7 are the second bytes of the first four. */
static u16 written(struct insn *insn, u8 reg, bool is_byte)
{
	return BIT(is_byte && !insn->rex_prefix.nbytes && reg < 8 ? reg & 3 : reg);
}

static u16 one_byte_clobbers(struct insn *insn, u8 opcode, const struct operands *o)
{
	u16 reg = written(insn, o->reg, !(opcode & 1)), rm = written(insn, o->rm, !(opcode & 1));

	switch (opcode) {
	case 0x00 ... 0x37:	/* arithmetic, up to cmp */
		return opcode & 4 ? BIT(X86_AX) : opcode & 2 ? reg : rm;
	case 0x40 ... 0x4f:	/* inc, dec */
	case 0xb0 ... 0xbf:	/* mov of a constant */
		return written(insn, o->low, (opcode & 0xf8) == 0xb0);
	case 0x63: case 0x69: case 0x6b: case 0x8a: case 0x8b: case 0x8d:
		return reg;
	case 0x80 ... 0x83:
		return o->group == 7 ? 0 : rm;
	case 0x86: case 0x87:	/* xchg */
		return reg | rm;
	case 0x88: case 0x89: case 0xc0: case 0xc1: case 0xc6: case 0xc7:
	case 0xd0 ... 0xd3: case 0xfe: case 0xff:
		return rm;
	case 0x90 ... 0x97:	/* xchg */
		return BIT(X86_AX) | BIT(o->low);
	case 0x98: case 0x9f ... 0xa1: case 0xcd:
		return BIT(X86_AX);
	case 0x99:
		return BIT(X86_DX);
	case 0xa4 ... 0xa7: case 0xaa ... 0xaf:	/* strings */
		return BIT(X86_AX) | BIT(X86_CX) | BIT(X86_SI) | BIT(X86_DI);
	case 0xc8:		/* enter */
		return BIT(X86_SP) | BIT(X86_BP);
	case 0xf6: case 0xf7:	/* test; not, neg; mul, div */
		return o->group < 2 ? 0 : o->group < 4 ? rm : BIT(X86_AX) | BIT(X86_DX);
	default:
		return 0;
	}
}

/* For the opcodes behind 0f (map 1), 0f 38 (map 2) and 0f 3a (map 3). */
static u16 escaped_clobbers(struct insn *insn, const struct operands *o)
{
	bool is_vex = insn->vex_prefix.nbytes;
	u8 opcode = insn->opcode.bytes[insn->opcode.nbytes - 1];
	u8 map = is_vex ? insn_vex_m_bits(insn) :
		 insn->opcode.nbytes == 2 ? 1 : insn->opcode.bytes[1] == 0x38 ? 2 : 3;
	u8 third = ~X86_VEX_V(insn->vex_prefix.bytes[2]) & (insn->x86_64 ? 15 : 7);

	switch (map << 8 | opcode) {
	case 0x101: case 0x131: case 0x1a2:	/* xgetbv, rdtsc, cpuid */
		return GENMASK(opcode == 0xa2 ? X86_BX : X86_DX, X86_AX);
	case 0x105:				/* syscall */
		return BIT(X86_AX) | BIT(X86_CX) | BIT(11);
	case 0x140 ... 0x14f:			/* cmov */
		return is_vex ? 0 : BIT(o->reg);
	case 0x190 ... 0x19f:			/* setcc, or kmov */
		return !is_vex ? written(insn, o->rm, true) : opcode == 0x93 ? BIT(o->reg) : 0;
	case 0x17e:				/* movd, or a movq between vectors */
		return insn_last_prefix_id(insn) == INAT_PFX_REPE ? 0 : BIT(o->rm);
	case 0x12c: case 0x12d: case 0x150: case 0x1af: case 0x1b6 ... 0x1b8: case 0x1bc ... 0x1bf:
	case 0x1c5: case 0x1d7: case 0x2f0 ... 0x2f2: case 0x2f5: case 0x2f7: case 0x3f0:
		return BIT(o->reg);
	case 0x1a4: case 0x1a5: case 0x1ab ... 0x1ad: case 0x1b3: case 0x1ba: case 0x1bb:
	case 0x314 ... 0x317:
		return BIT(o->rm);
	case 0x1b0: case 0x1b1: case 0x1c7:	/* cmpxchg, rdrand */
		return BIT(o->rm) | BIT(X86_AX) | BIT(X86_DX);
	case 0x1c0: case 0x1c1:			/* xadd */
		return written(insn, o->reg, opcode == 0xc0) | written(insn, o->rm, opcode == 0xc0);
	case 0x1c8 ... 0x1cf:			/* bswap */
		return BIT(o->low);
	case 0x2f3:				/* blsr */
		return BIT(third);
	case 0x2f6:				/* adcx, mulx */
		return BIT(o->reg) | (is_vex ? BIT(third) : 0);
	default:
		return 0;
	}
}

static struct x86_op make_op(enum x86_kind kind, u8 dst, u8 src, s32 disp)
{
	return (struct x86_op){ .kind = kind, .dst = dst, .src = src, .disp = disp };
}

static struct x86_op flow_op(enum x86_kind kind, s32 disp)
{
	return make_op(kind, X86_NO_REG, X86_NO_REG, disp);
}

/* An instruction that moves a whole register, or adds a constant to it. */
static struct x86_op word_op(struct insn *insn, u8 opcode, const struct operands *o, size_t size)
{
	s32 disp = insn->displacement.value, imm = insn->immediate.value;
	const u8 *next = insn->kaddr + insn->length;
	bool is_reg = o->rm != X86_NO_REG;

	switch (opcode) {
	case 0x39:
		/* "cmp %reg, %rsp; jne back" ends a loop that probes the stack down to %reg. */
		if (o->rm == X86_SP && size >= insn->length + 2U && next[0] == 0x75 &&
		    (s8)next[1] < 0)
			return make_op(X86_MOVE, X86_SP, o->reg, 0);
		break;
	case 0x81: case 0x83:
		if (is_reg && (o->group == 0 || o->group == 5))
			return make_op(X86_MOVE, o->rm, o->rm, o->group ? -(u32)imm : (u32)imm);
		break;
	case 0x89:
		return is_reg ? make_op(X86_MOVE, o->rm, o->reg, 0) :
				make_op(X86_STORE, o->base, o->reg, disp);
	case 0x8b:
		return is_reg ? make_op(X86_MOVE, o->reg, o->rm, 0) :
				make_op(X86_LOAD, o->reg, o->base, disp);
	case 0x8d:
		if (insn_rip_relative(insn))
			return make_op(X86_ADDRESS, o->reg, X86_NO_REG, disp);
		return make_op(X86_MOVE, o->reg, o->base, disp);
	default:
		break;
	}
	return flow_op(X86_OTHER, 0);
}

static struct x86_op one_byte_op(struct insn *insn, const struct operands *o, size_t size)
{
	u8 opcode = insn->opcode.bytes[0], modrm = insn->modrm.bytes[0];
	s32 imm = insn->immediate.value;
	struct x86_op op = flow_op(X86_OTHER, 0);

	switch (opcode) {
	case 0x50 ... 0x57:
		return make_op(X86_PUSH, X86_NO_REG, o->low, 0);
	case 0x58 ... 0x5f:
		return make_op(X86_POP, o->low, X86_NO_REG, 0);
	case 0x06: case 0x0e: case 0x16: case 0x1e: case 0x68: case 0x6a: case 0x9c:
		return flow_op(X86_PUSH, 0);
	case 0x07: case 0x17: case 0x1f: case 0x8f: case 0x9d:
		return flow_op(X86_POP, 0);
	case 0x70 ... 0x7f: case 0xe0 ... 0xe3:
		return flow_op(X86_BRANCH, imm);
	case 0x90:
		if (o->low == X86_AX)
			return flow_op(X86_NOP, 0);
		break;
	case 0xc2: case 0xc3:
		return flow_op(X86_RET, (u16)imm);
	case 0xc9:
		return flow_op(X86_LEAVE, 0);
	case 0xe8:
		/* A call of the next instruction only fetches the pc. */
		return flow_op(imm ? X86_CALL : X86_PUSH, imm);
	case 0xe9: case 0xeb:
		return flow_op(X86_JUMP, imm);
	/* pusha, popa, traps, and transfers to other segments */
	case 0x60: case 0x61: case 0x9a: case 0xca ... 0xcc: case 0xcf: case 0xea: case 0xf4:
		return flow_op(X86_STOP, 0);
	case 0xff:
		/* The PLT of 32-bit code finds its GOT through %ebx. */
		if (modrm == 0x25 || (modrm == 0xa3 && !insn->x86_64))
			return flow_op(X86_JUMP_GOT, 0);
		if (o->group >= 2)
			return flow_op(o->group == 2 ? X86_CALL_INDIRECT :
				       o->group == 4 ? X86_JUMP_INDIRECT :
				       o->group == 6 ? X86_PUSH : X86_STOP, 0);
		break;
	default:
		break;
	}

	if (insn->opnd_bytes == (insn->x86_64 ? 8 : 4))
		op = word_op(insn, opcode, o, size);
	if (op.kind == X86_OTHER)
		op.clobbers = one_byte_clobbers(insn, opcode, o);
	/* 32-bit code is padded with "lea 0(%esi), %esi". */
	else if (op.kind == X86_MOVE && op.dst == op.src && !op.disp)
		op.kind = X86_NOP;
	return op;
}

struct x86_op x86_op__decode(const u8 *bytes, size_t size, bool is_64)
{
	struct x86_op op = flow_op(X86_OTHER, 0);
	struct operands o;
	struct insn insn;
	u8 second;

	/* APX's REX2 prefix names registers that are not followed. */
	if (insn_decode(&insn, bytes, min_t(size_t, size, MAX_INSN_SIZE),
			is_64 ? INSN_MODE_64 : INSN_MODE_32) || insn_is_rex2(&insn))
		return (struct x86_op){ .kind = X86_STOP, .size = 1 };

	o = operands_of(&insn);
	second = insn.opcode.nbytes == 2 ? insn.opcode.bytes[1] : 0;
	if (insn.opcode.nbytes == 1 && !insn.vex_prefix.nbytes)
		op = one_byte_op(&insn, &o, size);
	else if (second >= 0x80 && second <= 0x8f)
		op = flow_op(X86_BRANCH, insn.immediate.value);
	else if (second == 0x0b || second == 0xb9 || second == 0xff)
		op.kind = X86_STOP;
	else if (second == 0x1f)
		op.kind = X86_NOP;
	else
		op.clobbers = escaped_clobbers(&insn, &o);
	op.size = insn.length;
	return op;
}
