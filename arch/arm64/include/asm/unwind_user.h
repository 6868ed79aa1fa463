/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __ASM_UNWIND_USER_H
#define __ASM_UNWIND_USER_H

#include <linux/unaligned.h>
#include <asm/compiler.h>
#include <asm/ptrace.h>

#define UNWIND_USER_LINK_REGISTER	true
#define unwind_user_strip(ra)		ptrauth_strip_user_insn_pac(ra)

static inline int unwind_user_word_size(struct pt_regs *regs)
{
	return compat_user_mode(regs) ? 4 : 8;
}

static inline unsigned long unwind_user_frame_pointer(struct pt_regs *regs)
{
	return compat_user_mode(regs) ? regs->compat_fp : regs->regs[29];
}

#define unwind_user_frame_pointer unwind_user_frame_pointer

/* As arch_stack_walk_user(): x29 points at { fp, lr }, and r11 behind { fp, sp, lr }. */
#define ARCH_INIT_USER_FP_FRAME(ws)			\
	.cfa_off	= (ws) == 8 ? 16 : 0,		\
	.ra_off		= -(ws),			\
	.fp_off		= (ws) == 8 ? -16 : -12,	\
	.use_fp		= true,

/* Whether these bytes, which precede an address in user code, end in BL or a kind of BLR. */
static inline bool unwind_user_ends_in_call(const u8 code[8])
{
	u32 insn = get_unaligned_le32(code + 4);

	return (insn & 0xfc000000) == 0x94000000 || (insn & 0xfefff000) == 0xd63f0000;
}

#endif /* __ASM_UNWIND_USER_H */
