// SPDX-License-Identifier: GPL-2.0
/* A sample with PERF_SAMPLE_STACK_USER fills the room that was reserved for it, and no more. */
#include "user_ring.h"

static union record record;
static struct sample sample;

TEST(full_record_has_room_for_later_fields)
{
	struct perf_event_attr attr = fault_attr(65528);
	/* The dump is not to end at the top of the address space. */
	char above[64 * KIB];
	struct ring ring;

	memset(above, 1, sizeof(above));
	attr.sample_type |= PERF_SAMPLE_REGS_INTR;
	attr.sample_regs_intr = attr.sample_regs_user;
	ASSERT_EQ(0, ring_open(&ring, attr, 0, -1, 512 * KIB));

	ASSERT_TRUE(find_sample(&ring, take_sample(&ring), &record, &sample));
	EXPECT_EQ(65528, record.header.size);
	EXPECT_EQ(NATIVE_ABI, sample.intr_abi);
	keep(above);
}

TEST(empty_dump_has_no_dynamic_size)
{
	struct ring ring;

	ASSERT_EQ(0, ring_open(&ring, fault_attr(0), 0, -1, 64 * KIB));

	ASSERT_TRUE(find_sample(&ring, take_sample(&ring), &record, &sample));
	EXPECT_EQ(NATIVE_ABI, sample.abi);
	EXPECT_EQ(0, sample.size);
}

TEST(two_events_keep_their_sizes)
{
	struct ring ring, other;
	char *fault;

	ASSERT_EQ(0, ring_open(&ring, fault_attr(4096), 0, -1, 256 * KIB));
	ASSERT_EQ(0, ring_open(&other, fault_attr(256), 0, -1, 256 * KIB));
	ring_switch(&other, true);
	fault = take_sample(&ring);
	ring_switch(&other, false);

	ASSERT_TRUE(find_sample(&ring, fault, &record, &sample));
	EXPECT_EQ(4096, sample.size);
	ASSERT_TRUE(find_sample(&other, fault, &record, &sample));
	EXPECT_EQ(256, sample.size);
}

TEST_HARNESS_MAIN
