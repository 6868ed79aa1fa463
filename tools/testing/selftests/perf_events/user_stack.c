// SPDX-License-Identifier: GPL-2.0
/* PERF_SAMPLE_STACK_USER with dumps of a fixed size. */
#include "user_ring.h"

#define FRAME_SIZE	2048

static union record record;
static struct sample sample;
static struct ring ring;

/* What sample_in_frame() planted, and where it faulted. */
static uint64_t *frame, seed;
static char *fault;

static NOINLINE void sample_in_frame(void)
{
	uint64_t words[FRAME_SIZE / 8];

	plant(words, sizeof(words), ++seed);
	frame = words;
	fault = take_sample(&ring);
	keep(words);
}

/* Sample with @above bytes mapped over the caller's frame. Return: where they end. */
static char *sample_below_a_gap(size_t above)
{
	static char *stack;
	size_t size = 128 * KIB;

	if (!stack) {
		stack = map_pages(size + PAGE, MAP_PRIVATE | MAP_POPULATE);
		munmap(stack + size, PAGE);
	}
	call_on_stack(sample_in_frame, stack, size - above - (COPY_BLOCK & ~15));
	return stack + size;
}

TEST(planted_bytes_come_back)
{
	ASSERT_EQ(0, ring_open(&ring, fault_attr(4096), 0, -1, 64 * KIB));
	sample_below_a_gap(8 * KIB);

	ASSERT_TRUE(find_sample(&ring, fault, &record, &sample));
	EXPECT_EQ(4096, sample.size);
	EXPECT_EQ(4096, sample.dyn_size);
	EXPECT_TRUE(sample_holds(&sample, frame, FRAME_SIZE, seed));
}

TEST(copy_stops_at_an_unmapped_page)
{
	char *end;

	ASSERT_EQ(0, ring_open(&ring, fault_attr(16 * KIB), 0, -1, 256 * KIB));
	end = sample_below_a_gap(0);

	ASSERT_TRUE(find_sample(&ring, fault, &record, &sample));
	EXPECT_EQ(16 * KIB, sample.size);
	EXPECT_TRUE(copy_is_full(sample.dyn_size, (uintptr_t)end - sample.regs[SP_REG]));
	EXPECT_TRUE(sample_holds(&sample, frame, FRAME_SIZE, seed));
}

TEST(kernel_thread_has_none)
{
	int err = sample_kernel_thread(fault_attr(64), &record, &sample);

	if (err == EACCES)
		SKIP(return, "not allowed to profile a CPU");
	ASSERT_EQ(0, err);
	EXPECT_EQ(0, sample.size);
}

TEST(sizes)
{
	EXPECT_EQ(0, open_errno(fault_attr(8)));
	EXPECT_EQ(EINVAL, open_errno(fault_attr(4)));
	EXPECT_EQ(EINVAL, open_errno(fault_attr(8193)));
	EXPECT_EQ(0, open_errno(fault_attr(65528)));
	EXPECT_EQ(EINVAL, open_errno(fault_attr(65535)));
	EXPECT_EQ(EINVAL, open_errno(fault_attr(65536)));
	EXPECT_EQ(EINVAL, open_errno(fault_attr(0xfffffff8)));
}

TEST(dump_is_clamped_to_the_record)
{
	ASSERT_EQ(0, ring_open(&ring, fault_attr(65528), 0, -1, 512 * KIB));
	sample_below_a_gap(64 * KIB);

	ASSERT_TRUE(find_sample(&ring, fault, &record, &sample));
	EXPECT_EQ(65528, record.header.size);
	EXPECT_EQ(sample.size, sample.dyn_size);
	EXPECT_TRUE(sample_holds(&sample, frame, FRAME_SIZE, seed));
}

/*
 * Faults that were fixed along with attr.exact_stack. One makes an older kernel
 * warn, so there these run only on request: to check a backport, for instance.
 */
TEST(records_straddle_the_ring)
{
	int wraps = 0;

	ASSERT_EQ(0, ring_open(&ring, fault_attr(7000), 0, -1, 64 * KIB));
	for (int i = 0; i < 600; i++) {
		char *end = sample_below_a_gap(i * 16 % 8192);
		uint64_t mapped;

		ASSERT_TRUE(find_sample(&ring, fault, &record, &sample));
		mapped = (uintptr_t)end - sample.regs[SP_REG];
		ASSERT_TRUE(mapped < 7000 ? copy_is_full(sample.dyn_size, mapped) :
					    sample.dyn_size == 7000);
		ASSERT_TRUE(sample_holds(&sample, frame, FRAME_SIZE, seed));
		wraps += ring.meta->data_tail % ring.size < record.header.size;
	}
	EXPECT_GT(wraps, 50);
}

TEST(overwrite_keeps_the_newest)
{
	struct perf_event_attr attr = fault_attr(5000);
	uint64_t position;

	attr.write_backward = 1;
	ASSERT_EQ(0, ring_open(&ring, attr, 0, -1, 64 * KIB));
	for (int i = 0; i < 100; i++)
		sample_below_a_gap(8 * KIB);

	position = ring_head(&ring);
	for (int age = 0; age < 12; age++) {
		ring_peek(&ring, position, &record);
		ASSERT_TRUE(parse_sample(&attr, &record, &sample));
		EXPECT_TRUE(sample_holds(&sample, frame, FRAME_SIZE, seed - age));
		position += record.header.size;
	}
}

TEST_HARNESS_MAIN
