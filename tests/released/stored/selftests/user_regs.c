// SPDX-License-Identifier: GPL-2.0
/* PERF_SAMPLE_REGS_USER, for x86. Built both as a 64-bit and as a 32-bit program. */
#include "user_ring.h"

#define PLANTED(reg)	(~0UL / 0xff * 0x5a + (reg))

/* The registers that a function of the assembly below loads, and what it found. */
struct machine {
	unsigned long	regs[PERF_REG_X86_64_MAX];
};

/*
 * Each loads the general registers from the machine, and stores the stack
 * pointer and the address of the instruction that is to be sampled in it.
 */
void store_with(struct machine *machine);
void syscall_with(struct machine *machine);

#ifdef __x86_64__

#define ALL_REGS	((BIT64(PERF_REG_X86_64_MAX) - 1) & \
			 ~(BIT64(PERF_REG_X86_GS + 1) - BIT64(PERF_REG_X86_DS)))
#define ARG1		PERF_REG_X86_DI
#define ARG2		PERF_REG_X86_SI
#define CLOBBERED	(BIT64(PERF_REG_X86_AX) | BIT64(PERF_REG_X86_CX) | BIT64(PERF_REG_X86_R11))

asm(".pushsection .text\n"
	".macro with name, before, after\n"
	"\\name:\n"
	".irp reg, rbx, rbp, r12, r13, r14, r15; push %\\reg; .endr\n"
	"mov %rsp, 7*8(%rdi); lea 1f(%rip), %rax; mov %rax, 8*8(%rdi)\n"
	"mov (%rdi), %rax; mov 8(%rdi), %rbx; mov 2*8(%rdi), %rcx; mov 3*8(%rdi), %rdx\n"
	"mov 4*8(%rdi), %rsi; mov 6*8(%rdi), %rbp\n"
	".irp n, 8, 9, 10, 11, 12, 13, 14, 15; mov (8+\\n)*8(%rdi), %r\\n; .endr\n"
	"mov 5*8(%rdi), %rdi; stc\n"
	"\\before\n"
	"1: \\after\n"
	".irp reg, r15, r14, r13, r12, rbp, rbx; pop %\\reg; .endr\n"
	"ret\n"
	".endm\n"
	"with store_with, nop, \"movb $1, (%rsi)\"\n"
	"with syscall_with, syscall, nop\n"
	".popsection");

#else

#define ALL_REGS	(BIT64(PERF_REG_X86_DS) - 1)
#define ARG1		PERF_REG_X86_BX
#define ARG2		PERF_REG_X86_CX
#define CLOBBERED	BIT64(PERF_REG_X86_AX)

asm(".pushsection .text\n"
	".macro with name, before, after\n"
	"\\name:\n"
	"mov 4(%esp), %eax\n"
	".irp reg, ebx, ebp, esi, edi; push %\\reg; .endr\n"
	"mov %esp, 7*4(%eax); call 2f; 2: pop %ecx; add $1f-2b, %ecx; mov %ecx, 8*4(%eax)\n"
	"mov 4(%eax), %ebx; mov 2*4(%eax), %ecx; mov 3*4(%eax), %edx; mov 4*4(%eax), %esi\n"
	"mov 5*4(%eax), %edi; mov 6*4(%eax), %ebp; mov (%eax), %eax; stc\n"
	"\\before\n"
	"1: \\after\n"
	".irp reg, edi, esi, ebp, ebx; pop %\\reg; .endr\n"
	"ret\n"
	".endm\n"
	"with store_with, nop, \"movb $1, (%ecx)\"\n"
	"with syscall_with, \"int $0x80\", nop\n"
	".popsection");

#endif

static union record record;

FIXTURE(regs) {
	struct machine	machine;
	struct ring	ring;
	char		*page;
};

FIXTURE_VARIANT(regs) {
	uint64_t	mask;
};

FIXTURE_VARIANT_ADD(regs, all) {
	.mask = ALL_REGS,
};

FIXTURE_VARIANT_ADD(regs, sparse) {
	.mask = BIT64(PERF_REG_X86_DX) | BIT64(PERF_REG_X86_BP) | BIT64(PERF_REG_X86_IP),
};

FIXTURE_SETUP(regs)
{
	for (int reg = 0; reg < PERF_REG_X86_64_MAX; reg++)
		self->machine.regs[reg] = PLANTED(reg);
	self->page = fresh_page();
	self->machine.regs[ARG2] = (uintptr_t)self->page;
}

FIXTURE_TEARDOWN(regs)
{
}

static void expect_regs(struct __test_metadata *_metadata, const struct sample *sample,
			const struct machine *machine, uint64_t mask)
{
	EXPECT_EQ(NATIVE_ABI, sample->abi);
	EXPECT_EQ(gettid(), sample->tid);

	for (; mask; mask &= mask - 1) {
		int reg = __builtin_ctzll(mask);
		unsigned long value = sample->regs[reg];

		if (reg == PERF_REG_X86_FLAGS) {
			EXPECT_EQ(1, value & 1);	/* carry */
		} else if (reg == PERF_REG_X86_CS || reg == PERF_REG_X86_SS) {
			EXPECT_EQ(3, value & 3);	/* user privilege */
		} else {
			EXPECT_EQ(machine->regs[reg], value)
				TH_LOG("register %d", reg);
		}
	}
}

TEST_F(regs, in_user_mode)
{
	struct perf_event_attr attr = fault_attr(8);
	struct sample sample;

	attr.sample_regs_user = variant->mask;
	ASSERT_EQ(0, ring_open(&self->ring, attr, 0, -1, 64 * KIB));
	ring_switch(&self->ring, true);
	store_with(&self->machine);
	ring_switch(&self->ring, false);

	ASSERT_TRUE(find_sample(&self->ring, self->page, &record, &sample));
	EXPECT_EQ(PERF_RECORD_MISC_USER, record.header.misc & PERF_RECORD_MISC_CPUMODE_MASK);
	expect_regs(_metadata, &sample, &self->machine, variant->mask);
}

TEST_F(regs, in_a_system_call)
{
	struct perf_event_attr attr = fault_attr(8);
	struct sample sample;
	int err;

	attr.sample_regs_user = variant->mask;
	attr.exclude_kernel = 0;
	err = ring_open(&self->ring, attr, 0, -1, 64 * KIB);
	if (err == EACCES)
		SKIP(return, "not allowed to profile the kernel");
	ASSERT_EQ(0, err);

	self->machine.regs[PERF_REG_X86_AX] = __NR_read;
	self->machine.regs[ARG1] = open("/dev/zero", O_RDONLY);
	self->machine.regs[PERF_REG_X86_DX] = 1;
	ring_switch(&self->ring, true);
	syscall_with(&self->machine);
	ring_switch(&self->ring, false);

	ASSERT_TRUE(find_sample(&self->ring, self->page, &record, &sample));
	EXPECT_EQ(PERF_RECORD_MISC_KERNEL, record.header.misc & PERF_RECORD_MISC_CPUMODE_MASK);
	expect_regs(_metadata, &sample, &self->machine, variant->mask & ~CLOBBERED);
}

TEST(kernel_thread_has_none)
{
	struct sample sample;
	int err = sample_kernel_thread(fault_attr(8), &record, &sample);

	if (err == EACCES)
		SKIP(return, "not allowed to profile a CPU");
	ASSERT_EQ(0, err);
	EXPECT_EQ(PERF_SAMPLE_REGS_ABI_NONE, sample.abi);
}

static int mask_errno(uint64_t mask)
{
	struct perf_event_attr attr = fault_attr(8);

	attr.sample_regs_user = mask;
	return open_errno(attr);
}

TEST(invalid_masks)
{
	EXPECT_EQ(0, mask_errno(ALL_REGS));
	EXPECT_EQ(EINVAL, mask_errno(0));
	EXPECT_EQ(EINVAL, mask_errno(~UINT64_C(0)));
	/* A software event has only what is in struct pt_regs. */
	EXPECT_EQ(EOPNOTSUPP, mask_errno(BIT64(PERF_REG_X86_XMM0)));
#ifdef __x86_64__
	EXPECT_EQ(EINVAL, mask_errno(BIT64(PERF_REG_X86_DS)));
#endif
}

TEST_HARNESS_MAIN
