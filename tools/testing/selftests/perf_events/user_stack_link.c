// SPDX-License-Identifier: GPL-2.0
/*
 * attr.linked_stacks: a dump holds the frames that frame pointers lead to, and no more.
 *
 * The stacks and their frame records are laid out by hand, in one area.
 */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "user_chunk.h"

#define WORD		sizeof(long)
#define RECORD		(2 * WORD)
#define BELOW_RUN	KIB
#define GUESS		(8 * KIB)

/* Where things are in the area. The first two are known stacks, the rest is a heap. */
#define OWN_TOP		(64 * KIB)
#define SIGNAL_TOP	(128 * KIB)
#define HEAP		(256 * KIB)
#define AREA_SIZE	(2 * MIB)

/* Return addresses: a real one, and one that a runtime would plant. */
extern const char code[], behind_call[], root[];
asm(".pushsection .text\n"
"code:\n"
	".fill 8, 1, 0x90\n"
	"call root\n"
"behind_call:\n"
	".fill 8, 1, 0x90\n"
"root:\n"
	"ret\n"
".popsection");

static struct ring ring;
static union record record;
static char *area;

/* Which bytes of the area the dump had, and which it should have. */
static bool got[AREA_SIZE], wanted[AREA_SIZE];
static size_t red_zone;
static unsigned int flags;

/* Put a frame record at an offset in the area. A @next of 0 stays a null pointer. */
static void put_record(size_t at, size_t next, const void *ret)
{
	const void **words = (const void **)(area + at);

	words[0] = next ? area + next : NULL;
	words[1] = ret;
}

/* Put @nr records @step apart. Return: the end of the last, which leads to @next or is a root. */
static size_t put_run(size_t at, int nr, size_t step, size_t next)
{
	for (; --nr; at += step)
		put_record(at, at + step, behind_call);
	put_record(at, next, next ? behind_call : root);
	return at + RECORD;
}

static void put_pointer(size_t at, size_t to)
{
	*(char **)(area + at) = area + to;
}

static void want(size_t start, size_t end)
{
	memset(wanted + start, true, end - start);
}

static void take(uint64_t addr, const char *bytes, size_t size)
{
	size_t at = addr - (uintptr_t)area;

	require(at < AREA_SIZE && size <= AREA_SIZE - at, "memory outside the stacks");
	require(!memcmp(area + at, bytes, size), "wrong bytes");
	require(!memchr(got + at, true, size), "bytes that come twice");
	memset(got + at, true, size);
}

static void take_exact(const struct sample *sample)
{
	const struct perf_stack_tail *tail = (const void *)(sample->stack + sample->size);
	const struct perf_stack_link *link;
	uint64_t used = sample->dyn_size;

	require(sample->size <= ring.attr.sample_stack_user, "above the size limit");
	take(sample->regs[SP_REG], sample->stack, sample->dyn_size);
	if (sample->size - sample->dyn_size < 8)
		return;

	require((--tail)->magic == PERF_STACK_LINK_MAGIC, "no magic word");
	require(tail->nr_links - 1 < PERF_STACK_MAX_LINKS, "wrong number of links");
	for (link = (const struct perf_stack_link *)tail - tail->nr_links;
	     link < (const struct perf_stack_link *)tail; link++) {
		require(link->offset >= used && !(link->offset % 8), "misplaced link");
		for (; used < link->offset; used++)
			require(!sample->stack[used], "padding that is not zero");
		take(link->addr, sample->stack + link->offset, link->size);
		used += link->size;
	}
	require(used <= sample->size - sizeof(*tail) - tail->nr_links * sizeof(*link),
		"a link runs into the table");
}

static void take_deferred(void)
{
	static struct chunk chunk;
	struct mirror mirror = {};

	for (flags = 0; !(flags & PERF_STACK_LAST); flags |= chunk.head.flags) {
		require(ring_read(&ring, &record) &&
			record.header.type == PERF_RECORD_STACK_DEFERRED, "unfinished dump");
		decode_chunk(&mirror, &record, &chunk);
		if (chunk.head.size)
			take(chunk.head.addr, chunk.bytes, chunk.head.size);
	}
}

/* Take a sample with these offsets in the area as the stack and frame pointers. */
static void fault_at(size_t sp, size_t fp)
{
	char *page = fresh_page(), *new_sp = area + sp, *new_fp = fp ? area + fp : NULL;

	/* The kernel reads the code before a return address only if it is resident. */
	asm volatile("" : : "r"(code[0] + root[0]));

	ring_switch(&ring, true);
#ifdef __x86_64__
	asm volatile("xchg %0, %%rsp; xchg %1, %%rbp; movb $1, (%2); mov %1, %%rbp; mov %0, %%rsp"
#else
	asm volatile("xchg %0, %%esp; xchg %1, %%ebp; movb $1, (%2); mov %1, %%ebp; mov %0, %%esp"
#endif
		     : "+S"(new_sp), "+D"(new_fp) : "a"(page) : "memory");
	ring_switch(&ring, false);
}

static void read_dump(void)
{
	struct sample sample;

	memset(got, false, sizeof(got));
	require(find_sample(&ring, fresh_page(), &record, &sample), "no sample");
	if (ring.attr.defer_stack)
		take_deferred();
	else
		take_exact(&sample);
}

static void sample_at(size_t sp, size_t fp)
{
	fault_at(sp, fp);
	read_dump();
}

static bool got_what_is_wanted(void)
{
	for (size_t at = 0; at < AREA_SIZE; at++) {
		if (got[at] != wanted[at]) {
			ksft_print_msg("offset %#zx is %s\n", at, got[at] ? "extra" : "missing");
			return false;
		}
	}
	return true;
}

/* What is dumped where nothing is known. */
static void want_guess(size_t sp)
{
	want(sp - red_zone, sp - red_zone + GUESS);
	if (ring.attr.defer_stack)
		want(0, OWN_TOP);
}

static struct perf_event_attr link_attr(bool defer, uint32_t size)
{
	struct perf_event_attr attr = fault_attr(size);

	attr.exact_stack = 1;
	attr.defer_stack = defer;
	attr.linked_stacks = 1;
	attr.sample_stack_foreign = GUESS / KIB;
	return attr;
}

FIXTURE(links) {
};

FIXTURE_VARIANT(links) {
	bool		defer;
	uint32_t	size;
	/* The smallest frames that are followed for all of that size */
	size_t		step;
};

FIXTURE_VARIANT_ADD(links, exact) {
	.size = 60 * KIB,
	.step = 64,
};

FIXTURE_VARIANT_ADD(links, deferred) {
	.defer = true,
	.size = 512 * KIB,
	.step = RECORD,
};

FIXTURE_SETUP(links)
{
	int err = ring_open(&ring, link_attr(variant->defer, variant->size), 0, -1, 2 * MIB);
	stack_t signal_stack;

	if (err == EINVAL || err == EOPNOTSUPP)
		SKIP(return, "the kernel has no attr.linked_stacks");
	ASSERT_EQ(0, err);

	red_zone = variant->defer ? 128 : 0;
	area = map_pages(AREA_SIZE, MAP_PRIVATE);
	/* No word of this is aligned, so none is taken for a frame pointer. */
	for (size_t at = 0; at < AREA_SIZE; at += 4)
		*(uint32_t *)(area + at) = pattern(at, 1);

	signal_stack = (stack_t){ .ss_sp = area + OWN_TOP + PAGE,
				  .ss_size = SIGNAL_TOP - OWN_TOP - PAGE };
	ASSERT_EQ(0, sigaltstack(&signal_stack, NULL));
	ASSERT_EQ(0, prctl(PR_SET_PERF_STACK, area, OWN_TOP, 0, 0));
}

FIXTURE_TEARDOWN(links)
{
}

TEST_F(links, shallow_task_ends_at_its_root)
{
	want(HEAP - red_zone, put_run(HEAP + 64, 5, 96, 0));
	sample_at(HEAP, HEAP + 64);
	EXPECT_TRUE(got_what_is_wanted());
}

TEST_F(links, deep_task_goes_past_the_guess)
{
	int nr = (variant->size - KIB) / variant->step;

	want(HEAP - red_zone, put_run(HEAP + 64, nr, variant->step, 0));
	sample_at(HEAP, HEAP + 64);
	EXPECT_TRUE(got_what_is_wanted());
	EXPECT_FALSE(flags & PERF_STACK_TRUNCATED);
}

TEST_F(links, size_limits_a_task)
{
	put_run(HEAP + 64, 2 * variant->size / variant->step, variant->step, 0);
	want(HEAP - red_zone, HEAP - red_zone + variant->size);
	if (variant->defer)
		want(0, OWN_TOP);
	sample_at(HEAP, HEAP + 64);
	EXPECT_TRUE(got_what_is_wanted());
	EXPECT_EQ(variant->defer, !!(flags & PERF_STACK_TRUNCATED));
}

TEST_F(links, size_limits_a_link)
{
	size_t size = variant->size;

	if (!variant->defer)
		size -= 512 + sizeof(struct perf_stack_link) + sizeof(struct perf_stack_tail);

	put_run(HEAP, 2 * variant->size / variant->step, variant->step, 0);
	want(OWN_TOP - 512 - red_zone, OWN_TOP);
	want(HEAP - BELOW_RUN, HEAP - BELOW_RUN + size);
	sample_at(OWN_TOP - 512, HEAP);
	EXPECT_TRUE(got_what_is_wanted());
	EXPECT_EQ(variant->defer, !!(flags & PERF_STACK_TRUNCATED));
}

/* The inner record is the vDSO's, and returns outside the program. */
TEST_F(links, from_own_stack_to_a_task)
{
	put_record(OWN_TOP - 400, OWN_TOP - 304, area);
	put_run(OWN_TOP - 304, 2, 64, HEAP);
	want(OWN_TOP - 512 - red_zone, OWN_TOP);
	want(HEAP - BELOW_RUN, put_run(HEAP, 4, 200, 0));
	sample_at(OWN_TOP - 512, OWN_TOP - 400);
	EXPECT_TRUE(got_what_is_wanted());
}

TEST_F(links, from_signal_stack_over_own_to_a_task)
{
	put_run(SIGNAL_TOP - 4000, 3, 64, OWN_TOP - 304);
	put_run(OWN_TOP - 304, 2, 64, HEAP);
	want(SIGNAL_TOP - 4096 - red_zone, SIGNAL_TOP);
	want(variant->defer ? 0 : OWN_TOP - 304 - BELOW_RUN, OWN_TOP);
	want(HEAP - BELOW_RUN, put_run(HEAP, 1, 0, 0));
	sample_at(SIGNAL_TOP - 4096, SIGNAL_TOP - 4000);
	EXPECT_TRUE(got_what_is_wanted());
}

TEST_F(links, from_signal_stack_past_a_leaf_on_own)
{
	put_run(SIGNAL_TOP - 4000, 3, 64, HEAP);
	want(SIGNAL_TOP - 4096 - red_zone, SIGNAL_TOP);
	want(variant->defer ? 0 : OWN_TOP - 2 * KIB, OWN_TOP);
	want(HEAP - BELOW_RUN, put_run(HEAP, 3, 64, 0));
	sample_at(SIGNAL_TOP - 4096, SIGNAL_TOP - 4000);
	EXPECT_TRUE(got_what_is_wanted());
}

TEST_F(links, neighbour_of_own_stack_is_not_dumped_twice)
{
	want(OWN_TOP - 256 - red_zone, put_run(OWN_TOP + 64, 3, 64, 0));
	sample_at(OWN_TOP - 256, OWN_TOP + 64);
	EXPECT_TRUE(got_what_is_wanted());
}

TEST_F(links, untouched_page_below_a_run)
{
	ASSERT_EQ(0, madvise(area + HEAP - PAGE, PAGE, MADV_DONTNEED));
	want(OWN_TOP - 512 - red_zone, OWN_TOP);
	want(HEAP, put_run(HEAP + 256, 3, 64, 0));
	sample_at(OWN_TOP - 512, HEAP + 256);
	EXPECT_TRUE(got_what_is_wanted());
}

TEST_F(links, are_few_and_may_loop)
{
	size_t step = 32 * KIB;

	for (int i = 0; i < 6; i++) {
		put_run(HEAP + i * step, 1, 0, HEAP + (i + 1) % 6 * step);
		if (i < PERF_STACK_MAX_LINKS)
			want(HEAP + i * step - BELOW_RUN, HEAP + i * step + RECORD);
	}
	want(OWN_TOP - 512 - red_zone, OWN_TOP);
	sample_at(OWN_TOP - 512, HEAP);
	EXPECT_TRUE(got_what_is_wanted());
}

/* C has saved the task's frame pointer, below a stale one, and uses the register. */
TEST_F(links, call_into_c)
{
	put_pointer(OWN_TOP - 96, 2 * HEAP);
	put_pointer(OWN_TOP - 600, HEAP);
	want(OWN_TOP - 20 * KIB - red_zone, OWN_TOP);
	want(2 * HEAP - BELOW_RUN, put_run(2 * HEAP, 2, 64, 0));
	want(HEAP - BELOW_RUN, put_run(HEAP, 4, 64, 0));
	sample_at(OWN_TOP - 20 * KIB, 0);
	EXPECT_TRUE(got_what_is_wanted());
}

/* A root alone looks like any structure with a null pointer and a function's address. */
TEST_F(links, call_into_c_from_the_outermost_frame)
{
	put_pointer(OWN_TOP - 96, 2 * HEAP);
	put_run(2 * HEAP, 1, 0, 0);
	put_run(OWN_TOP - 600, 1, 0, HEAP);
	want(OWN_TOP - 2 * KIB - red_zone, OWN_TOP);
	want(HEAP - BELOW_RUN, put_run(HEAP, 1, 0, 0));
	sample_at(OWN_TOP - 2 * KIB, 0);
	EXPECT_TRUE(got_what_is_wanted());
}

/* The next stack begins right above the root. */
TEST_F(links, leaf_that_uses_the_register)
{
	size_t end = put_run(HEAP + 256, 4, 64, 0);

	put_pointer(HEAP + 128, HEAP + 256);
	put_run(end + 512, 4, 64, 0);
	want(HEAP - red_zone, end);
	if (variant->defer)
		want(0, OWN_TOP);
	sample_at(HEAP, 0);
	EXPECT_TRUE(got_what_is_wanted());
}

TEST_F(links, useless_frame_pointer_leaves_the_guess)
{
	want_guess(HEAP);
	sample_at(HEAP, 2 * HEAP);
	EXPECT_TRUE(got_what_is_wanted());
}

/* A caller without frame pointers had a zero in the register. */
TEST_F(links, null_behind_a_call_is_no_root)
{
	put_record(HEAP + 64, HEAP + 128, behind_call);
	put_record(HEAP + 128, 0, behind_call);
	want_guess(HEAP);
	sample_at(HEAP, HEAP + 64);
	EXPECT_TRUE(got_what_is_wanted());
}

TEST_F(links, list_of_callbacks_is_no_chain)
{
	for (size_t at = HEAP; at < HEAP + 20 * KIB; at += 64)
		put_record(at, at + 64, root);
	put_pointer(OWN_TOP - 96, HEAP);
	want(OWN_TOP - 512 - red_zone, OWN_TOP);
	sample_at(OWN_TOP - 512, HEAP);
	EXPECT_TRUE(got_what_is_wanted());
}

TEST_F(links, need_a_signal_stack)
{
	ASSERT_EQ(0, sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL));
	put_run(HEAP, 4, 64, 0);
	want(OWN_TOP - 512 - red_zone, OWN_TOP);
	sample_at(OWN_TOP - 512, HEAP);
	EXPECT_TRUE(got_what_is_wanted());
}

TEST_F(links, are_opt_in)
{
	struct perf_event_attr attr = ring.attr;

	attr.linked_stacks = 0;
	ring_close(&ring);
	ASSERT_EQ(0, ring_open(&ring, attr, 0, -1, 2 * MIB));
	put_run(HEAP, 4, 64, 0);
	want(OWN_TOP - 512 - red_zone, OWN_TOP);
	sample_at(OWN_TOP - 512, HEAP);
	EXPECT_TRUE(got_what_is_wanted());
}

/* An ordinary user profiles a child, which then withdraws the right to attach. */
TEST_F(links, need_the_right_to_attach)
{
	struct perf_event_attr attr = ring.attr;

	if (!geteuid())
		ASSERT_EQ(0, setuid(65534));
	ASSERT_EQ(0, prctl(PR_SET_DUMPABLE, 1));
	put_run(HEAP, 4, 64, 0);
	fresh_page();

	for (int dumpable = 1; dumpable >= 0; dumpable--) {
		pid_t child;
		int go[2];
		char byte;

		ring_close(&ring);
		ring.fd = -1;
		ASSERT_EQ(0, pipe(go));
		child = fork();
		if (!child) {
			close(go[1]);
			if (read(go[0], &byte, 1) == 1 && !prctl(PR_SET_DUMPABLE, dumpable))
				fault_at(OWN_TOP - 512, HEAP);
			_exit(0);
		}
		ASSERT_EQ(0, ring_open(&ring, attr, child, -1, 4 * MIB));
		ring_switch(&ring, true);
		ASSERT_EQ(1, write(go[1], "", 1));
		ASSERT_EQ(child, waitpid(child, NULL, 0));

		read_dump();
		EXPECT_TRUE(got[OWN_TOP - 512]);
		EXPECT_EQ(dumpable, got[HEAP]);
	}
}

TEST_F(links, need_exact_stack)
{
	struct perf_event_attr attr = fault_attr(8192);

	attr.linked_stacks = 1;
	EXPECT_EQ(EINVAL, open_errno(attr));
}

TEST_HARNESS_MAIN
