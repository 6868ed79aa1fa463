// SPDX-License-Identifier: GPL-2.0
/*
 * Events for tasks that are not running, among several users: no task can hide
 * from root, and no user can take unbounded time.
 */
#include <sys/resource.h>

#include "offcpu_helpers.h"
#include "sysctl.h"

enum { ALICE = 60001, BOB = 60002 };

enum kind { WAIT, WAKER, TARGET, CLOCK, NR_KINDS };

#define ROUNDS	20

static struct perf_event_attr attr_of(enum kind kind)
{
	struct perf_event_attr attr = offcpu_attr(1);
	FILE *file;

	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD;
	attr.sample_id_all = 1;
	attr.exclude_kernel = kind == WAIT || kind == CLOCK;

	if (kind == WAKER) {
		attr.config = PERF_COUNT_SW_WAKER;
	} else if (kind == CLOCK) {
		attr.config = PERF_COUNT_SW_TASK_CLOCK;
		attr.sample_period = 100 * MS;
		attr.fold_kernel = 1;
	} else if (kind == TARGET) {
		file = fopen("/sys/kernel/tracing/events/sched/sched_wakeup/id", "r");
		if (!file || fscanf(file, "%llu", &attr.config) != 1)
			attr.config = 0;
		if (file)
			fclose(file);
		attr.type = PERF_TYPE_TRACEPOINT;
		attr.target_task = 1;
	}
	return attr;
}

static struct perf_event_attr with_dump(struct perf_event_attr attr, __u32 size)
{
	attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr.sample_regs_user = 1;
	attr.sample_stack_user = size;
	attr.exact_stack = 1;
	attr.defer_stack = 1;
	return attr;
}

static const char * const sysctls[] = {
	"perf_event_paranoid", "perf_event_max_sample_rate", "perf_cpu_time_max_percent",
};

static struct perf_event_attr attrs[NR_KINDS];
static int cpu;

FIXTURE(limits) {
	int	saved[ARRAY_SIZE(sysctls)];
};

FIXTURE_VARIANT(limits) {
	enum kind	kind;
};

FIXTURE_VARIANT_ADD(limits, wait) { .kind = WAIT };
FIXTURE_VARIANT_ADD(limits, waker) { .kind = WAKER };
FIXTURE_VARIANT_ADD(limits, target) { .kind = TARGET };

FIXTURE_SETUP(limits)
{
	int other;

	for (int i = 0; i < ARRAY_SIZE(sysctls); i++)
		self->saved[i] = sysctl_get(sysctls[i]);

	if (missing_support())
		SKIP(return, "%s", missing_support());

	cpu = pin_here(&other);
	for (int kind = 0; kind < NR_KINDS; kind++) {
		attrs[kind] = attr_of(kind);
		if (open_error(with_dump(attrs[kind], 8), 0, cpu))
			SKIP(return, "the kernel lacks tracepoints or deferred dumps");
	}

	/* An ordinary user needs this for target_task, and to see root woken. */
	must(sysctl_set("perf_event_paranoid", 1));
	must(sysctl_set("perf_cpu_time_max_percent", 25));
	must(sysctl_set("perf_event_max_sample_rate", 100000));
	must(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 2048, 2048 }));
}

FIXTURE_TEARDOWN_PARENT(limits)
{
	for (int i = 0; i < ARRAY_SIZE(sysctls); i++)
		sysctl_set(sysctls[i], self->saved[i]);
}

/* Hold 200 events of each kind, with a ring that is as small as can be. */
static void hoarder(struct child *self)
{
	struct ring ring;

	become(ALICE);
	await(self);
	ring = open_ring_of(attrs[CLOCK], 0, cpu, 1);
	for (int i = 0; i < 200 * NR_KINDS; i++) {
		struct perf_event_attr attr = with_dump(attrs[i % NR_KINDS], 8 * (i + 1));
		int fd = open_event(&attr, 0, cpu, -1);

		must(fd >= 0 && !ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring.fd));
	}
	post(self);

	for (;;) {
		await(self);
		/* Let the other side block, so that this ends a wait. */
		usleep(2000);
		post(self);
	}
}

static bool has_whole_dump(struct ring ring, const struct perf_stack_key *key)
{
	const struct perf_event_header *header;
	size_t size = 0;

	for (ring.tail = 0; (header = next_record(&ring, PERF_RECORD_STACK_DEFERRED)); ) {
		const struct perf_stack_chunk *chunk = (const void *)(header + 1);

		if (memcmp(&chunk->key, key, sizeof(*key)))
			continue;
		size += chunk->size;
		if (chunk->flags & PERF_STACK_LAST)
			return size && chunk->flags == PERF_STACK_LAST;
	}
	return false;
}

TEST_F_TIMEOUT(limits, no_hiding_from_root, 120)
{
	struct perf_event_attr attr = with_dump(attrs[variant->kind], 1 << 20);
	struct child child = spawn(hoarder);
	__u64 values[2], unserved = 0;
	int nr_samples = 0;
	struct sample sample;
	struct ring ring;

	ping(&child);
	attr.exclude_kernel = 0;
	attr.read_format = PERF_FORMAT_LOST;
	ring = open_ring_of(attr, -1, cpu, 4096);

	for (int i = 0; i < ROUNDS; i++)
		ping(&child);
	ioctl(ring.fd, PERF_EVENT_IOC_DISABLE, 0);

	while (next_sample(&ring, &sample)) {
		if (sample.tid != child.pid || !sample.key.cookie)
			continue;
		/* Only its last system call may not have returned. */
		ASSERT_TRUE(!unserved || unserved == sample.key.cookie);
		if (has_whole_dump(ring, &sample.key))
			nr_samples++;
		else
			unserved = sample.key.cookie;
	}
	EXPECT_GE(nr_samples, ROUNDS / 2);

	must(read(ring.fd, values, sizeof(values)) == sizeof(values));
	EXPECT_EQ(values[1], 0);
}

TEST_F(limits, samples_are_throttled)
{
	int rate = 50, nr_samples = 0;
	struct child child;
	struct sample sample;
	struct ring ring;
	__u64 start, seconds;

	must(sysctl_set("perf_event_max_sample_rate", rate));
	become(BOB);
	child = spawn(echo);

	start = now();
	ring = open_ring(attrs[variant->kind], child.pid, cpu);
	for (int i = 0; i < 2000; i++) {
		post(&child);
		await(&child);
	}
	reap(&child);
	seconds = (now() - start) / (1000 * MS) + 1;

	while (next_sample(&ring, &sample))
		nr_samples++;
	EXPECT_GE(nr_samples, rate);
	EXPECT_LE(nr_samples, rate * (seconds + 1) + 1);

	ring.tail = 0;
	EXPECT_TRUE(!!next_record(&ring, PERF_RECORD_THROTTLE));
}

static void napper(struct child *self)
{
	struct perf_event_attr attr = attr_of(WAIT);

	become(ALICE);
	await(self);
	attr.sample_period = 1000000 * MS;
	must(open_event(&attr, 0, -1, -1) >= 0);
	for (int i = 0; i < 200; i++) {
		usleep(1500);
		usleep(4000 + i * 997 % 4000);
	}
}

/* With one sum for both, the task's event would decide which of its short waits root sees. */
TEST(short_waits_add_up_for_root)
{
	struct perf_event_attr attr = attr_of(WAIT);
	struct child children[4];
	struct ring rings[4];

	if (missing_support() || sysctl_get("perf_event_paranoid") > 2)
		SKIP(return, "%s", missing_support() ?: "users may not open events");

	attr.sample_period = 4 * MS;
	for (int i = 0; i < ARRAY_SIZE(children); i++) {
		children[i] = spawn(napper);
		rings[i] = open_ring(attr, children[i].pid, -1);
		post(&children[i]);
	}

	for (int i = 0; i < ARRAY_SIZE(children); i++) {
		struct sample sample;
		__s64 error;

		must(waitpid(children[i].pid, NULL, 0) == children[i].pid);
		error = count_of(rings[i].fd);
		while (next_sample(&rings[i], &sample))
			error -= sample.period;
		EXPECT_LT(llabs(error), attr.sample_period);
	}
}

TEST_HARNESS_MAIN
