// SPDX-License-Identifier: GPL-2.0
/* attr.exact_stack: a dump ends at the top of the stack, however the task came by that. */
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>

#include "user_ring.h"

#define FRAME_SIZE	(12 * KIB)
#define STACK_SIZE	(256 * KIB)

/* For start-up code that pops its arguments, a top is this far above the first stack pointer. */
#define SLACK		16

#ifndef SS_AUTODISARM
#define SS_AUTODISARM	(1U << 31)
#endif
#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#endif

/* What observe() saw, in memory that children share. */
static struct observation {
	struct perf_event_attr	attr;
	union record		record;
	struct sample		sample;
	void			*frame;
	bool			done;
} *seen;

static uintptr_t initial_sp;

static struct perf_event_attr exact_attr(uint32_t size, uint16_t foreign_kib)
{
	struct perf_event_attr attr = fault_attr(size);

	attr.exact_stack = 1;
	attr.sample_stack_foreign = foreign_kib;
	return attr;
}

/* The event is opened only now, as when perf attaches to a running task. */
static NOINLINE void observe(void)
{
	uint64_t words[FRAME_SIZE / 8];
	struct ring ring;

	plant(words, sizeof(words), 1);
	seen->frame = words;
	if (ring_open(&ring, seen->attr, 0, -1, 256 * KIB))
		return;
	seen->done = find_sample(&ring, take_sample(&ring), &seen->record, &seen->sample);
	ring_close(&ring);
}

static void *thread_main(void *arg)
{
	observe();
	return NULL;
}

static int clone_main(void *arg)
{
	observe();
	_exit(0);
}

static void on_signal(int signal)
{
	observe();
}

static uintptr_t dump_end(void)
{
	return seen->sample.regs[SP_REG] + seen->sample.dyn_size;
}

/* Return: whether the dump has the whole frame, and is padded with zeroes to a word. */
static bool dump_is_exact(void)
{
	const struct sample *sample = &seen->sample;

	for (uint64_t i = sample->dyn_size; i < sample->size; i++) {
		if (sample->stack[i])
			return false;
	}
	return seen->done && sample->size - sample->dyn_size < 8 &&
	       sample_holds(sample, seen->frame, FRAME_SIZE, 1);
}

FIXTURE(exact) {
	/* With as much again above it, which no dump may show. */
	char	*stack;
	char	*top;
};

FIXTURE_SETUP(exact)
{
	seen = map_pages(sizeof(*seen), MAP_SHARED);
	seen->attr = exact_attr(65528, 4);
	if (open_errno(seen->attr) == EINVAL)
		SKIP(return, "the kernel has no attr.exact_stack");

	self->stack = map_pages(2 * STACK_SIZE, MAP_PRIVATE | MAP_POPULATE);
	self->top = self->stack + STACK_SIZE;

	/* fork() has left these pages old, and on some CPUs the first access then faults. */
	for (char *byte = __builtin_frame_address(0); byte < (char *)initial_sp + SLACK; byte++)
		asm volatile("" : : "r"(*byte));
}

FIXTURE_TEARDOWN(exact)
{
}

TEST_F(exact, main_thread)
{
	observe();
	ASSERT_TRUE(dump_is_exact());
	EXPECT_EQ(initial_sp + SLACK, dump_end());
}

TEST_F(exact, pthread)
{
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, thread_main, NULL));
	ASSERT_EQ(0, pthread_join(thread, NULL));
	ASSERT_TRUE(dump_is_exact());
	EXPECT_LT(seen->sample.dyn_size, FRAME_SIZE + 2 * KIB);
}

TEST_F(exact, pthread_on_our_stack)
{
	pthread_attr_t attr;
	pthread_t thread;

#ifdef __aarch64__
	/* The C library may use clone(), and then only untouched pages tell the size. */
	ASSERT_EQ(0, madvise(self->stack, STACK_SIZE, MADV_DONTNEED));
#endif
	pthread_attr_init(&attr);
	ASSERT_EQ(0, pthread_attr_setstack(&attr, self->stack, STACK_SIZE));
	ASSERT_EQ(0, pthread_create(&thread, &attr, thread_main, NULL));
	ASSERT_EQ(0, pthread_join(thread, NULL));
	ASSERT_TRUE(dump_is_exact());
	EXPECT_LE(dump_end(), (uintptr_t)self->top);
}

TEST_F(exact, clone)
{
	ASSERT_LT(0, waitpid(clone(clone_main, self->top, CLONE_VM | SIGCHLD, NULL), NULL, 0));
	ASSERT_TRUE(dump_is_exact());
	/* The C library keeps a few words for itself. */
	EXPECT_LE(dump_end(), (uintptr_t)self->top + SLACK);
	EXPECT_GE(dump_end(), (uintptr_t)self->top - 2 * SLACK);
}

TEST_F(exact, clone_at_the_end_of_a_mapping)
{
	ASSERT_EQ(0, mprotect(self->top, PAGE, PROT_READ));
	ASSERT_LT(0, waitpid(clone(clone_main, self->top, CLONE_VM | SIGCHLD, NULL), NULL, 0));
	ASSERT_TRUE(dump_is_exact());
	EXPECT_LE(dump_end(), (uintptr_t)self->top);
}

#if defined(__x86_64__) || defined(__i386__)
TEST_F(exact, clone3)
{
	struct clone_args args = {
		.flags		= CLONE_VM,
		.exit_signal	= SIGCHLD,
		.stack		= (uintptr_t)self->stack,
		.stack_size	= STACK_SIZE,
	};
	long pid = __NR_clone3;

#ifdef __x86_64__
	asm volatile("syscall; test %0, %0; jnz 1f; call *%3; 1:"
		     : "+a"(pid) : "D"(&args), "S"(sizeof(args)), "d"(clone_main)
		     : "rcx", "r11", "memory");
#else
	asm volatile("int $0x80; test %0, %0; jnz 1f; call *%3; 1:"
		     : "+a"(pid) : "b"(&args), "c"(sizeof(args)), "d"(clone_main) : "memory");
#endif
	ASSERT_EQ(pid, waitpid(pid, NULL, 0));
	ASSERT_TRUE(dump_is_exact());
	EXPECT_EQ((uintptr_t)self->top, dump_end());
}
#endif

static int fork_main(void *top)
{
	pid_t pid = syscall(__NR_clone, SIGCHLD, 0, 0, 0, 0);

	if (!pid) {
		/* Without a hardware access flag, a page faults at its first use after fork. */
		*(char *)top = 0;
		clone_main(NULL);
	}
	_exit(waitpid(pid, NULL, 0) != pid);
}

TEST_F(exact, fork_of_a_thread)
{
	ASSERT_LT(0, waitpid(clone(fork_main, self->top, CLONE_VM | SIGCHLD, self->top), NULL, 0));
	ASSERT_TRUE(dump_is_exact());
	EXPECT_LE(dump_end(), (uintptr_t)self->top + SLACK);
}

TEST_F(exact, vfork)
{
	pid_t pid = vfork();

	if (!pid)
		clone_main(NULL);
	ASSERT_EQ(pid, waitpid(pid, NULL, 0));
	ASSERT_TRUE(dump_is_exact());
	EXPECT_EQ(initial_sp + SLACK, dump_end());
}

static int exec_main(void *arg)
{
	execl("/proc/self/exe", "user_stack_exact", "--after-exec", NULL);
	_exit(2);
}

static int after_exec(void)
{
	seen = map_pages(sizeof(*seen), MAP_SHARED);
	seen->attr = exact_attr(65528, 4);
	observe();
	return !dump_is_exact() || dump_end() != initial_sp + SLACK;
}

TEST_F(exact, exec_from_another_stack)
{
	int status;

	ASSERT_LT(0, waitpid(clone(exec_main, self->top, CLONE_VM | SIGCHLD, NULL), &status, 0));
	EXPECT_EQ(0, status);
}

TEST_F(exact, alternate_signal_stack)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_ONSTACK };
	stack_t stack = { .ss_sp = self->stack, .ss_size = STACK_SIZE };

	ASSERT_EQ(0, sigaltstack(&stack, NULL));
	ASSERT_EQ(0, sigaction(SIGUSR1, &action, NULL));
	raise(SIGUSR1);
	ASSERT_TRUE(dump_is_exact());
	EXPECT_EQ((uintptr_t)self->top, dump_end());
}

TEST_F(exact, disarmed_signal_stack)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_ONSTACK };
	stack_t stack = { .ss_sp = self->stack, .ss_size = STACK_SIZE, .ss_flags = SS_AUTODISARM };

	ASSERT_EQ(0, sigaltstack(&stack, NULL));
	ASSERT_EQ(0, sigaction(SIGUSR1, &action, NULL));
	raise(SIGUSR1);
	ASSERT_TRUE(dump_is_exact());
	EXPECT_EQ((uintptr_t)self->top, dump_end());

	/* Now the memory may be used for anything. */
	ASSERT_EQ(0, sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL));
	call_on_stack(observe, self->stack, STACK_SIZE);
	EXPECT_EQ(4 * KIB, seen->sample.dyn_size);
}

static void observe_declared(void)
{
	uintptr_t top = (uintptr_t)__builtin_frame_address(0) + 24;

	if (!prctl(PR_SET_PERF_STACK, top - STACK_SIZE / 2, STACK_SIZE / 2, 0, 0))
		observe();
	seen->done &= dump_end() == top;
}

TEST_F(exact, declared_stack)
{
	uint64_t range[2];

	ASSERT_EQ(0, prctl(PR_GET_PERF_STACK, range, 0, 0, 0));
	EXPECT_EQ(initial_sp + SLACK, range[0] + range[1]);

	call_on_stack(observe_declared, self->stack, STACK_SIZE);
	EXPECT_TRUE(dump_is_exact());
	observe();
	EXPECT_EQ(4 * KIB, seen->sample.dyn_size);

	ASSERT_EQ(0, prctl(PR_SET_PERF_STACK, (long)range[0], (long)range[1], 0, 0));
	observe();
	EXPECT_TRUE(dump_is_exact());
	EXPECT_EQ(initial_sp + SLACK, dump_end());
}

static int prctl_errno(int option, const void *address, long size, long extra)
{
	return prctl(option, address, size, extra, 0) ? errno : 0;
}

TEST_F(exact, bad_declarations)
{
	EXPECT_EQ(EINVAL, prctl_errno(PR_SET_PERF_STACK, self->stack, 0, 0));
	EXPECT_EQ(EINVAL, prctl_errno(PR_SET_PERF_STACK, self->stack, -1, 0));
	EXPECT_EQ(EINVAL, prctl_errno(PR_SET_PERF_STACK, (void *)-PAGE, PAGE, 0));
	EXPECT_EQ(EINVAL, prctl_errno(PR_SET_PERF_STACK, self->stack, PAGE, 1));
	EXPECT_EQ(EINVAL, prctl_errno(PR_GET_PERF_STACK, self->stack, 1, 0));
	EXPECT_EQ(EFAULT, prctl_errno(PR_GET_PERF_STACK, NULL, 0, 0));
	observe();
	EXPECT_TRUE(dump_is_exact());
}

#ifdef __aarch64__
TEST_F(exact, tagged_stack_pointer)
{
	ASSERT_EQ(0, prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE, 0, 0, 0));
	call_on_stack(observe, self->stack + (0x2aUL << 56), STACK_SIZE);
	ASSERT_TRUE(seen->done);
	EXPECT_EQ(4 * KIB, seen->sample.dyn_size);
}
#endif

TEST_F(exact, foreign_stack_has_its_own_limit)
{
	call_on_stack(observe, self->stack, STACK_SIZE);
	ASSERT_TRUE(seen->done);
	EXPECT_EQ(4 * KIB, seen->sample.dyn_size);

	seen->attr.sample_stack_foreign = 0;
	call_on_stack(observe, self->stack, STACK_SIZE);
	ASSERT_TRUE(seen->done);
	EXPECT_EQ(0, seen->sample.size);
}

TEST_F(exact, size_is_a_cap)
{
	seen->attr.sample_stack_user = 1024;
	observe();
	ASSERT_TRUE(seen->done);
	EXPECT_EQ(1024, seen->sample.dyn_size);

	call_on_stack(observe, self->stack, STACK_SIZE);
	EXPECT_EQ(1024, seen->sample.dyn_size);
}

TEST_F(exact, deep_stack_fills_the_record)
{
	uint64_t words[80 * KIB / 8];

	plant(words, sizeof(words), 2);
	observe();
	keep(words);
	ASSERT_TRUE(dump_is_exact());
	EXPECT_EQ(65528, seen->record.header.size);
}

static struct ring dirty_ring;

static void sample_into_dirty_ring(void)
{
	seen->done = find_sample(&dirty_ring, take_sample(&dirty_ring), &seen->record,
				 &seen->sample);
}

TEST_F(exact, what_is_not_copied_is_zero)
{
	const struct sample *sample = &seen->sample;

	ASSERT_EQ(0, ring_open(&dirty_ring, exact_attr(65528, 8), 0, -1, 64 * KIB));
	memset(self->top, 0xff, STACK_SIZE);
	for (int i = 0; i < 32; i++)
		call_on_stack(sample_into_dirty_ring, self->stack, STACK_SIZE);

	ASSERT_EQ(0, munmap(self->top, STACK_SIZE));
	call_on_stack(sample_into_dirty_ring, self->stack, STACK_SIZE);
	ASSERT_TRUE(seen->done);
	ASSERT_EQ(8 * KIB, sample->size);
	ASSERT_TRUE(copy_is_full(dump_end(), (uintptr_t)self->top));
	for (uint64_t i = sample->dyn_size; i < sample->size; i++)
		ASSERT_EQ(0, sample->stack[i]);
}

TEST_F(exact, overwrite)
{
	uint64_t words[FRAME_SIZE / 8], position;
	struct ring ring;

	seen->attr.write_backward = 1;
	ASSERT_EQ(0, ring_open(&ring, seen->attr, 0, -1, 128 * KIB));
	for (int i = 1; i <= 40; i++) {
		plant(words, sizeof(words), i);
		take_sample(&ring);
	}

	position = ring_head(&ring);
	for (int i = 40; i > 37; i--) {
		ring_peek(&ring, position, &seen->record);
		ASSERT_TRUE(parse_sample(&ring.attr, &seen->record, &seen->sample));
		EXPECT_TRUE(sample_holds(&seen->sample, words, sizeof(words), i));
		EXPECT_EQ(initial_sp + SLACK, dump_end());
		position += seen->record.header.size;
	}
}

TEST_F(exact, kernel_thread_has_none)
{
	int err = sample_kernel_thread(exact_attr(64, 1), &seen->record, &seen->sample);

	if (err == EACCES)
		SKIP(return, "not allowed to profile a CPU");
	ASSERT_EQ(0, err);
	EXPECT_EQ(0, seen->sample.size);
}

TEST_F(exact, bad_attrs)
{
	struct perf_event_attr attr = exact_attr(8192, 1);

	attr.sample_type &= ~PERF_SAMPLE_STACK_USER;
	EXPECT_EQ(EINVAL, open_errno(attr));

	attr = fault_attr(8192);
	attr.sample_stack_foreign = 1;
	EXPECT_EQ(EINVAL, open_errno(attr));

	EXPECT_EQ(EINVAL, open_errno(exact_attr(8193, 1)));
	EXPECT_EQ(EINVAL, open_errno(exact_attr(65536, 1)));
}

/* Threads that are started by clone(), which is given no size. */
FIXTURE(sizeless) {
	/* Nothing is mapped on either side. */
	char	*area;
	char	*top;
};

FIXTURE_SETUP(sizeless)
{
	/* As a container's runtime does; the C library falls back. */
	struct sock_filter refuse_clone3[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, __NR_clone3, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { ARRAY_SIZE(refuse_clone3), refuse_clone3 };

	seen = map_pages(sizeof(*seen), MAP_SHARED);
	seen->attr = exact_attr(65528, 4);
	if (open_errno(seen->attr) == EINVAL)
		SKIP(return, "the kernel has no attr.exact_stack");

	ASSERT_EQ(0, prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0, 0))
		SKIP(return, "the kernel has no seccomp filters");

	fresh_page();
	self->area = (char *)map_pages(2 * STACK_SIZE + 2 * PAGE, MAP_PRIVATE) + PAGE;
	self->top = self->area + 2 * STACK_SIZE;
	ASSERT_EQ(0, munmap(self->area - PAGE, PAGE));
	ASSERT_EQ(0, munmap(self->top, PAGE));
}

FIXTURE_TEARDOWN(sizeless)
{
}

/* Further down than any stack is taken to reach without evidence. */
static void *deep_main(void *arg)
{
	uint64_t words[40 * KIB / 8];

	plant(words, sizeof(words), 2);
	observe();
	seen->done &= sample_holds(&seen->sample, words, sizeof(words), 2);
	return NULL;
}

static void *coroutine_main(void *stack)
{
	call_on_stack(observe, stack, 32 * KIB);
	return NULL;
}

/* Without a @stack, the C library maps one. */
static void run_thread(void *(*function)(void *), void *arg, char *stack, size_t size, size_t guard)
{
	pthread_attr_t attr;
	pthread_t thread;

	seen->done = false;
	pthread_attr_init(&attr);
	pthread_attr_setguardsize(&attr, guard);
	if (stack)
		pthread_attr_setstack(&attr, stack, size);
	if (!pthread_create(&thread, &attr, function, arg))
		pthread_join(thread, NULL);
}

static bool dump_is_a_guess(void)
{
	return seen->done && seen->sample.dyn_size == 4 * KIB;
}

TEST_F(sizeless, new_and_reused_stack_with_a_guard)
{
	for (int i = 0; i < 2; i++) {
		run_thread(deep_main, NULL, NULL, 0, PAGE);
		EXPECT_TRUE(dump_is_exact());
	}
}

TEST_F(sizeless, new_and_reused_stack_without_a_guard)
{
	for (int i = 0; i < 2; i++) {
		run_thread(deep_main, NULL, NULL, 0, 0);
		EXPECT_TRUE(dump_is_exact());
	}
}

/* As musl makes them: no MAP_STACK, and merged with whatever is above. */
TEST_F(sizeless, plain_mapping)
{
	memset(self->area + STACK_SIZE, 1, STACK_SIZE);
	run_thread(deep_main, NULL, self->area, STACK_SIZE, 0);
	EXPECT_TRUE(dump_is_exact());
}

TEST_F(sizeless, populated_above_a_guard_mapping)
{
	memset(self->area, 1, 2 * STACK_SIZE);
	ASSERT_EQ(0, mprotect(self->area, STACK_SIZE, PROT_NONE));
	run_thread(deep_main, NULL, self->area + STACK_SIZE, STACK_SIZE, 0);
	EXPECT_TRUE(dump_is_exact());
}

TEST_F(sizeless, guard_marker)
{
	char *stack = self->area + STACK_SIZE;

	if (madvise(stack - PAGE, PAGE, MADV_GUARD_INSTALL))
		SKIP(return, "the kernel has no guard markers");

	run_thread(deep_main, NULL, stack, STACK_SIZE, 0);
	EXPECT_TRUE(dump_is_exact());

	ASSERT_EQ(0, madvise(stack, STACK_SIZE, MADV_DONTNEED));
	run_thread(coroutine_main, self->area, stack, STACK_SIZE, 0);
	EXPECT_TRUE(dump_is_a_guess());
}

TEST_F(sizeless, coroutine_below_in_a_used_arena)
{
	memset(self->area, 1, 2 * STACK_SIZE);
	run_thread(coroutine_main, self->area, self->area + STACK_SIZE, STACK_SIZE, 0);
	EXPECT_TRUE(dump_is_a_guess());
}

TEST_F(sizeless, blocks_of_malloc)
{
	size_t size = sysconf(_SC_THREAD_STACK_MIN) + 80 * KIB;
	char *coroutine = malloc(32 * KIB), *stack = malloc(size);

	run_thread(deep_main, NULL, stack, size, 0);
	EXPECT_TRUE(dump_is_exact());
	run_thread(coroutine_main, coroutine, stack, size, 0);
	EXPECT_TRUE(dump_is_a_guess());
}

static int finished[2];

static int runtime_main(void *stack)
{
	coroutine_main(stack);
	return write(finished[1], "", 1);
}

/* As Go does: its heap has a guard below, and the goroutines come later. */
TEST_F(sizeless, thread_of_a_runtime)
{
	int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
	char byte;

	ASSERT_EQ(0, pipe(finished));
	ASSERT_EQ(0, mprotect(self->area, STACK_SIZE, PROT_NONE));
	ASSERT_LT(0, clone(runtime_main, self->top, flags, self->area + STACK_SIZE));
	ASSERT_EQ(1, read(finished[0], &byte, 1));
	EXPECT_TRUE(dump_is_a_guess());
}

static int spawn_main(void *arg)
{
	deep_main(NULL);
	_exit(0);
}

/* For posix_spawn(), glibc maps a stack, and musl takes an array. */
TEST_F(sizeless, spawned_process)
{
	char array[STACK_SIZE];

	memset(array, 1, sizeof(array));
	for (int i = 0; i < 2; i++) {
		char *top = i ? array + sizeof(array) : self->top;

		seen->done = false;
		ASSERT_LT(0, waitpid(clone(spawn_main, top, CLONE_VM | CLONE_VFORK | SIGCHLD,
					   NULL), NULL, 0));
		EXPECT_TRUE(dump_is_exact());
	}
}

int main(int argc, char **argv)
{
	/* The kernel starts a program with its stack pointer at argc. */
	initial_sp = (uintptr_t)argv - sizeof(long);

	if (argc == 2 && !strcmp(argv[1], "--after-exec"))
		return after_exec();
	return test_harness_run(argc, argv);
}
