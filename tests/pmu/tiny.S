/* SPDX-License-Identifier: GPL-2.0 */
/* The least program to exec */
	.text
	.globl	_start
	.type	_start, @function
_start:
	.cfi_startproc
	.cfi_undefined rip
	call	tiny
	hlt
	.cfi_endproc
	.size	_start, . - _start

	.type	tiny, @function
tiny:
	.cfi_startproc
	mov	$60, %eax	/* exit */
	xor	%edi, %edi
	syscall
	hlt
	.cfi_endproc
	.size	tiny, . - tiny

	.section .note.GNU-stack, "", @progbits
