// SPDX-License-Identifier: GPL-2.0
// A program with no C library that samples itself in capture(). It writes the pc, the stack
// pointer, the link register and the frame pointer, then its stack.
#define FRAME __attribute__((noinline, disable_tail_calls))
#define FUNCTION(name, body) \
	__asm__(".text; .globl " #name "; .type " #name ", %function; .p2align 2; " #name ":\n" \
		".cfi_startproc\n" body "\n.cfi_endproc; .size " #name ", . - " #name)

void capture(long *regs);
void put(long fd, const void *bytes, long size);

#if defined(__aarch64__)
FUNCTION(_start, ".cfi_undefined x30; bl main; mov x8, 93; svc 0");
FUNCTION(capture, "mov x1, sp; stp x1, x30, [x0, 8]; str x29, [x0, 24]; ret");
FUNCTION(put, "mov x8, 64; svc 0; ret");
#elif defined(__arm__)
__asm__(".cfi_sections .debug_frame");
// The exception tables name these, and nothing calls them.
char __aeabi_unwind_cpp_pr0, __aeabi_unwind_cpp_pr1;
FUNCTION(_start, ".cfi_undefined lr; bl main; mov r7, #1; svc 0");
FUNCTION(capture, "str sp, [r0, #4]; str lr, [r0, #8]; str r11, [r0, #12]; bx lr");
FUNCTION(put, "push {r7}; mov r7, #4; svc 0; pop {r7}; bx lr");
#elif defined(__riscv)
FUNCTION(_start, ".cfi_undefined ra; call main; li a7, 93; ecall");
FUNCTION(capture, "sd sp, 8(a0); sd ra, 16(a0); sd s0, 24(a0); ret");
FUNCTION(put, "li a7, 64; ecall; ret");
#elif defined(__powerpc64__)
FUNCTION(_start, ".cfi_undefined 65; addis 2, 12, .TOC.-_start@ha; addi 2, 2, .TOC.-_start@l;"
		 "stdu 1, -64(1); bl main; nop; li 0, 1; sc");
FUNCTION(capture, "std 1, 8(3); mflr 4; std 4, 16(3); std 31, 24(3); blr");
FUNCTION(put, "li 0, 4; sc; blr");
#endif

static long regs[4];

FRAME void descend(int levels)
{
	volatile char variable[levels];

	variable[0] = 0;
	if (levels > 1) {
		descend(levels - 1);
	} else {
		regs[0] = (long)capture;
		capture(regs);
		put(1, regs, sizeof(regs));
		put(1, (void *)regs[1], 768);
	}
	variable[0] = 1;
}

FRAME void outer(int levels)
{
	descend(levels);
}

FRAME int main(void)
{
	volatile int levels = 3;

	outer(levels);
	return 0;
}
