// SPDX-License-Identifier: GPL-2.0
// A program that samples itself at every instruction, by the trap flag. For each, it writes the
// registers as a signal's context has them, %r8 to %rip, and then DUMP bytes of stack. It is in
// assembly so that its rules and stacks are the same whatever the machine and the compiler.
#include <asm/unistd.h>

#define FUNCTION(name)	.type name, @function; .p2align 4; name: .cfi_startproc
#define END(name)	.cfi_endproc; .size name, . - name
#define PUSH(reg)	push reg; .cfi_adjust_cfa_offset 8; .cfi_rel_offset reg, 0
#define POP(reg)	pop reg; .cfi_adjust_cfa_offset -8
#define SYSCALL(name)	mov $__NR_##name, %eax; syscall

	.globl _start
FUNCTION(_start)
	.cfi_undefined %rip
	mov $signal_stack, %edi
	xor %esi, %esi
	SYSCALL(sigaltstack)
	mov $5, %edi			// SIGTRAP
	mov $action, %esi
	xor %edx, %edx
	mov $8, %r10d
	SYSCALL(rt_sigaction)
	mov $stack_top, %esp
	push $0x100			// The trap flag
	popf
	call main
	xor %edi, %edi
	SYSCALL(exit_group)
END(_start)

FUNCTION(main)
	PUSH(%rbp)
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	call outer
	pop %rbp
	.cfi_def_cfa %rsp, 8
	ret
END(main)

FUNCTION(outer)
	sub $8, %rsp
	.cfi_adjust_cfa_offset 8
	call realigned
	add $8, %rsp
	.cfi_adjust_cfa_offset -8
	ret
END(outer)

// As gcc has it. The return address is 16 bytes above its copy, which is the size of outer's frame.
FUNCTION(realigned)
	lea 8(%rsp), %r10
	.cfi_def_cfa %r10, 0
	and $-16, %rsp
	push -8(%r10)
	push %rbp
	mov %rsp, %rbp
	.cfi_escape 0x10, 6, 2, 0x76, 0		// %rbp is at %rbp
	push %r10
	.cfi_escape 0x0f, 3, 0x76, 0x78, 0x06	// The CFA is at %rbp - 8
	call earlier
	call hot
	pop %r10
	.cfi_def_cfa %r10, 0
	pop %rbp
	.cfi_restore %rbp
	lea -8(%r10), %rsp
	.cfi_def_cfa %rsp, 8
	ret
END(realigned)

// This leaves a stale return address in what will be hot's frame.
FUNCTION(earlier)
	sub $16, %rsp
	.cfi_adjust_cfa_offset 16
	call leaf
	add $16, %rsp
	.cfi_adjust_cfa_offset -16
	ret
END(earlier)

FUNCTION(hot)
	PUSH(%rbx)
	sub $32, %rsp
	.cfi_adjust_cfa_offset 32
	call leaf
	add $32, %rsp
	.cfi_adjust_cfa_offset -32
	POP(%rbx)
	ret
END(hot)

FUNCTION(leaf)
	ret
END(leaf)

trapped:
	lea 40(%rdx), %rsi
	mov 15 * 8(%rsi), %rbx
	mov $1, %edi
	mov $17 * 8, %edx
	SYSCALL(write)
	mov %rbx, %rsi
	mov $DUMP, %edx
	SYSCALL(write)
	ret
resume:
	SYSCALL(rt_sigreturn)

	.data
// SA_SIGINFO, SA_RESTORER and SA_ONSTACK
action:		.quad trapped, 0x0c000004, resume, 0
signal_stack:	.quad other_stack, 0, 0x10000

	.bss
	.p2align 6
		.skip DUMP
stack_top:	.skip DUMP
other_stack:	.skip 0x10000
