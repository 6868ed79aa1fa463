// SPDX-License-Identifier: GPL-2.0
/*
 * attr.defer_stack among several users: who sees what, and who pays.
 *
 * The test is root. A task of Alice's, the subject, takes a page fault under a
 * large frame when it is told to. Others open events on it.
 */
#include <grp.h>
#include <signal.h>
#include <time.h>
#include <sys/auxv.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <linux/bpf.h>
#include <linux/capability.h>

#include "sysctl.h"
#include "user_chunk.h"

enum { ITSELF = -1, ROOT = 0, ALICE = 60001, BOB = 60002 };

#define FRAME_SIZE	(200 * KIB)
#define YAMA		"yama/ptrace_scope"
/* Under this name the program only tells, by its exit status, whether it has AT_SECURE. */
#define COPY		"/tmp/copy"

/* What the subject does before its fault. */
enum pose { PLAIN, HOLE, SWAPPED, FOREIGN, SECRET };

static struct subject {
	pid_t		pid;
	enum pose	pose;
	int		down[2], up[2];
	char		*trigger;
	uint64_t	*frame;
	int		fd;		/* from a process that opens an event */
} *subject;

/* What a ring got. All but the first two are of the dump for the fault at subject->trigger. */
struct harvest {
	int		nr_samples, nr_dumps;
	int		nr_chunks;
	uint64_t	sp, low, high;
	size_t		of_frame;
	bool		restricted, ended;
};

static union record record;
static struct chunk chunk;

static void become(uid_t uid)
{
	if (setgroups(0, NULL) || setresgid(uid, uid, uid) || setresuid(uid, uid, uid) ||
	    prctl(PR_SET_DUMPABLE, 1))
		ksft_exit_fail_perror("cannot change user");
}

static NOINLINE void trigger(void)
{
	madvise(subject->trigger, PAGE, MADV_DONTNEED);
	*subject->trigger = 1;
	keep(subject->trigger);
}

static char *page_of_frame(void)
{
	return (char *)(((uintptr_t)subject->frame + 4 * PAGE) & -PAGE);
}

static NOINLINE void act(void)
{
	static char other_stack[64 * KIB];
	uint64_t frame[FRAME_SIZE / 8];

	plant(frame, sizeof(frame), 1);
	subject->frame = frame;
	if (subject->pose == HOLE)
		madvise(page_of_frame(), PAGE, MADV_DONTNEED);
	if (subject->pose == SWAPPED)
		madvise(page_of_frame(), PAGE, MADV_PAGEOUT);
	if (subject->pose == SECRET)
		prctl(PR_SET_DUMPABLE, 0);

	if (subject->pose == FOREIGN)
		call_on_stack(trigger, other_stack, sizeof(other_stack));
	else
		trigger();
	keep(frame);
}

static void poke(enum pose pose)
{
	char byte = 0;

	subject->pose = pose;
	if (write(subject->down[1], &byte, 1) != 1 || read(subject->up[0], &byte, 1) != 1)
		ksft_exit_fail_msg("the subject has gone\n");
}

static void start_subject(void)
{
	pid_t pid;
	char byte;

	if (pipe(subject->down) || pipe(subject->up))
		ksft_exit_fail_perror("pipe");

	pid = fork();
	if (!pid) {
		close(subject->down[1]);
		if (!getuid())
			become(ALICE);
		while (read(subject->down[0], &byte, 1) == 1) {
			act();
			if (write(subject->up[1], &byte, 1) != 1)
				break;
		}
		_exit(0);
	}
	close(subject->up[1]);
	subject->pid = pid;

	/* Get the other faults out of the way. */
	poke(FOREIGN);
	poke(PLAIN);
}

static struct perf_event_attr sampler_attr(void)
{
	struct perf_event_attr attr = defer_attr(MIB);

	attr.disabled = 0;
	attr.read_format = PERF_FORMAT_LOST;
	return attr;
}

static struct perf_event_attr dummy_attr(void)
{
	struct perf_event_attr attr = sampler_attr();

	attr.config = PERF_COUNT_SW_DUMMY;
	return attr;
}

/* Return: true in a process of @uid that shares our files, and false once that has exited. */
static bool as_process_of(uid_t uid)
{
	pid_t pid = syscall(__NR_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
	int status;

	if (!pid) {
		become(uid);
		return true;
	}
	if (waitpid(pid, &status, 0) != pid || status)
		ksft_exit_fail_msg("a process of user %d failed\n", uid);
	return false;
}

/* The event of a new recorder, which is no ancestor of the subject. */
static struct ring open_as(uid_t uid, struct perf_event_attr attr, pid_t pid, size_t size)
{
	struct ring ring = { .attr = attr };
	int cpu = pid < 0 || attr.inherit ? sched_getcpu() : -1;

	if (as_process_of(uid)) {
		subject->fd = event_open(&attr, pid, cpu);
		_exit(subject->fd < 0);
	}
	ring.fd = subject->fd;
	if (ring_map(&ring, size))
		ksft_exit_fail_perror("mmap");
	return ring;
}

static void add_chunk(struct harvest *got)
{
	uint64_t start = chunk.head.addr, end = start + chunk.head.size;
	uint64_t frame = (uintptr_t)subject->frame;

	got->nr_chunks++;
	got->restricted = record.header.misc & PERF_RECORD_MISC_STACK_RESTRICTED;
	got->ended = (chunk.head.flags & (PERF_STACK_LAST | PERF_STACK_LOST)) == PERF_STACK_LAST;
	if (start == end)
		return;

	got->low = start < got->low ? start : got->low;
	got->high = end > got->high ? end : got->high;
	for (uint64_t addr = start; addr < end; addr += 8) {
		if (addr - frame < FRAME_SIZE &&
		    is_planted(chunk.bytes + (addr - start), addr, 8, 1))
			got->of_frame += 8;
	}
}

static struct harvest harvest(struct ring *ring)
{
	struct harvest got = { .low = UINT64_MAX };
	struct perf_stack_key key = {};
	struct mirror mirror = {};
	struct sample sample;

	while (ring_read(ring, &record)) {
		if (record.header.type == PERF_RECORD_STACK_DEFERRED) {
			decode_chunk(&mirror, &record, &chunk);
			got.nr_dumps += !chunk.head.index;
			if (!memcmp(&chunk.head.key, &key, sizeof(key)))
				add_chunk(&got);
		} else if (parse_sample(&ring->attr, &record, &sample)) {
			got.nr_samples++;
			if (sample.addr == (uintptr_t)subject->trigger)
				require(sample_key(&sample, &key), "sample without a key");
		}
	}
	got.sp = key.sp;
	return got;
}

static struct harvest poke_and_harvest(struct ring *ring, enum pose pose)
{
	ring_switch(ring, true);
	poke(pose);
	ring_switch(ring, false);
	return harvest(ring);
}

static bool is_whole(struct harvest got)
{
	return got.ended && !got.restricted && got.of_frame == FRAME_SIZE;
}

/* It is marked, and has some of what a fixed dump has and no more. */
static bool is_restricted(struct harvest got)
{
	return got.ended && got.restricted && got.low == got.sp && got.high < got.sp + 64 * KIB;
}

static uint64_t read_word(int fd, int n)
{
	uint64_t words[2];

	if (read(fd, words, sizeof(words)) <= n * 8)
		ksft_exit_fail_perror("read");
	return words[n];
}

static const char * const sysctls[] = { YAMA, "perf_event_paranoid", "perf_cpu_time_max_percent" };

FIXTURE(limits) {
	int	saved[ARRAY_SIZE(sysctls)];
};

FIXTURE_SETUP(limits)
{
	for (int i = 0; i < ARRAY_SIZE(sysctls); i++)
		self->saved[i] = sysctl_get(sysctls[i]);

	if (geteuid())
		SKIP(return, "needs root");
	if (!can_defer())
		SKIP(return, "the kernel has no attr.defer_stack");

	ASSERT_TRUE(sysctl_set("perf_event_paranoid", 2));
	ASSERT_TRUE(sysctl_set("perf_cpu_time_max_percent", 25));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 2048, 2048 }));
	pin_to_cpu(0, sched_getcpu());
	subject = map_pages(PAGE, MAP_SHARED);
	subject->trigger = map_pages(PAGE, MAP_PRIVATE);
}

FIXTURE_TEARDOWN_PARENT(limits)
{
	for (int i = 0; i < ARRAY_SIZE(sysctls); i++)
		sysctl_set(sysctls[i], self->saved[i]);
}

static bool set_yama(struct __test_metadata *_metadata, int scope)
{
	if (!sysctl_set(YAMA, scope))
		SKIP(return false, "cannot set Yama's ptrace_scope");
	return true;
}

TEST_F(limits, no_more_than_a_sample_without_the_right_to_attach)
{
	struct harvest got;
	struct ring ring;

	if (!set_yama(_metadata, 1))
		return;
	start_subject();
	ring = open_as(ALICE, sampler_attr(), subject->pid, 4 * MIB);

	got = poke_and_harvest(&ring, PLAIN);
	EXPECT_TRUE(is_restricted(got));
	EXPECT_EQ(PERF_STACK_RESTRICTED_SIZE, got.high - got.low);
	EXPECT_EQ(got.high - (uintptr_t)subject->frame, got.of_frame);

	got = poke_and_harvest(&ring, FOREIGN);
	EXPECT_TRUE(is_restricted(got));
	EXPECT_EQ(0, got.of_frame);

	got = poke_and_harvest(&ring, HOLE);
	EXPECT_TRUE(is_restricted(got));
	EXPECT_EQ((uintptr_t)page_of_frame(), got.high);
}

TEST_F(limits, no_swapped_page_without_the_right_to_attach)
{
	struct ring ring;
	uint64_t entry = 0;
	char path[64];
	int fd;

	if (!set_yama(_metadata, 1))
		return;
	start_subject();
	snprintf(path, sizeof(path), "/proc/%d/pagemap", subject->pid);
	fd = open(path, O_RDONLY);
	for (int tries = 0; tries < 10 && !(entry & BIT64(62)); tries++) {
		poke(SWAPPED);
		ASSERT_EQ(8, pread(fd, &entry, 8, (uintptr_t)page_of_frame() / PAGE * 8));
	}
	if (!(entry & BIT64(62)))
		SKIP(return, "there is no swap space");

	ring = open_as(ALICE, sampler_attr(), subject->pid, 4 * MIB);
	EXPECT_EQ((uintptr_t)page_of_frame(), poke_and_harvest(&ring, SWAPPED).high);
}

TEST_F(limits, whole_with_the_right_to_attach)
{
	struct ring roots, alices;

	if (!set_yama(_metadata, 0))
		return;
	start_subject();
	alices = open_as(ALICE, sampler_attr(), subject->pid, 4 * MIB);
	EXPECT_TRUE(is_whole(poke_and_harvest(&alices, PLAIN)));

	if (!set_yama(_metadata, 2))
		return;
	roots = open_as(ROOT, sampler_attr(), subject->pid, 4 * MIB);
	EXPECT_TRUE(is_whole(poke_and_harvest(&roots, PLAIN)));

	/* One who has attached can no longer peek either. */
	EXPECT_TRUE(is_whole(poke_and_harvest(&roots, SECRET)));
	EXPECT_TRUE(is_restricted(poke_and_harvest(&alices, SECRET)));
}

/* As Alice, get the dump of a child that inherits her event. */
static struct harvest harvest_heir(struct __test_metadata *_metadata)
{
	struct perf_event_attr attr = defer_attr(MIB);
	struct ring ring;

	attr.inherit = 1;
	become(ALICE);
	ASSERT_EQ(0, ring_open(&ring, attr, 0, sched_getcpu(), 512 * KIB));
	start_subject();
	return poke_and_harvest(&ring, PLAIN);
}

TEST_F(limits, whole_for_ones_children)
{
	if (!set_yama(_metadata, 1))
		return;
	EXPECT_TRUE(is_whole(harvest_heir(_metadata)));
}

TEST_F(limits, inheritance_is_no_way_round)
{
	if (!set_yama(_metadata, 2))
		return;
	EXPECT_TRUE(is_restricted(harvest_heir(_metadata)));
}

TEST_F(limits, whole_for_oneself)
{
	struct ring ring;

	if (!set_yama(_metadata, 2))
		return;
	become(ALICE);
	subject->pose = SECRET;
	act();
	ASSERT_EQ(0, ring_open(&ring, sampler_attr(), 0, -1, 512 * KIB));
	act();
	ring_switch(&ring, false);
	EXPECT_TRUE(is_whole(harvest(&ring)));
}

TEST_F(limits, a_cpu_gives_no_right_to_attach)
{
	struct ring ring;

	ASSERT_TRUE(sysctl_set("perf_event_paranoid", 0));
	start_subject();
	ring = open_as(BOB, defer_attr(MIB), -1, 4 * MIB);
	EXPECT_TRUE(is_restricted(poke_and_harvest(&ring, PLAIN)));
}

/* Put a copy of this program where Alice can run it, and file capabilities count. */
static bool copy_self(struct __test_metadata *_metadata)
{
	int from = open("/proc/self/exe", O_RDONLY), to;

	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("tmpfs", "/tmp", "tmpfs", 0, NULL))
		SKIP(return false, "cannot mount a tmpfs");

	to = creat(COPY, 0);
	ASSERT_LT(0, sendfile(to, from, NULL, INT32_MAX));
	ASSERT_EQ(0, fchmod(to, 0755));
	close(to);
	return true;
}

/* Run the copy in a child, then take a fault and exit as the child did. */
static void delegate(void)
{
	struct perf_event_attr attr = dummy_attr();
	int status;

	/* With an event that is not inherited, the two tasks cannot swap contexts. */
	event_open(&attr, 0, -1);
	if (!fork())
		return;
	wait(&status);
	trigger();
	_exit(WEXITSTATUS(status));
}

/*
 * A process of Alice's gets an event from @opener, and its child execs. Or it opens
 * one ITSELF, and execs. Return: whether the last dump of that process is restricted.
 */
static bool restricted_by_exec(struct __test_metadata *_metadata, int opener, bool secure)
{
	pid_t pid = syscall(__NR_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
	struct ring ring = { .attr = sampler_attr() };
	int status, misc = 0;

	if (!pid) {
		become(ALICE);
		if (opener == ITSELF)
			subject->fd = event_open(&ring.attr, 0, -1);
		kill(getpid(), SIGSTOP);
		if (opener != ITSELF)
			delegate();
		execl(COPY, COPY, NULL);
		_exit(127);
	}
	ASSERT_EQ(pid, waitpid(pid, NULL, WUNTRACED));
	if (opener == ITSELF) {
		ring.fd = subject->fd;
		ASSERT_EQ(0, ring_map(&ring, 16 * MIB));
	} else {
		ring.attr.inherit = 1;
		ring = open_as(opener, ring.attr, pid, 16 * MIB);
	}
	kill(pid, SIGCONT);
	ASSERT_EQ(pid, waitpid(pid, &status, 0));
	ASSERT_EQ(W_EXITCODE(secure, 0), status);

	while (ring_read(&ring, &record)) {
		if (record.header.type == PERF_RECORD_STACK_DEFERRED)
			misc = record.header.misc;
	}
	ring_close(&ring);
	ASSERT_NE(0, misc);
	return misc & PERF_RECORD_MISC_STACK_RESTRICTED;
}

TEST_F(limits, right_ends_when_the_opener_execs)
{
	if (!set_yama(_metadata, 0) || !copy_self(_metadata))
		return;
	EXPECT_FALSE(restricted_by_exec(_metadata, ALICE, false));
	EXPECT_TRUE(restricted_by_exec(_metadata, ITSELF, false));
}

/* The effective bit alone sets AT_SECURE, yet leaves the task dumpable, and so with its events. */
TEST_F(limits, right_ends_for_all_at_a_secure_exec)
{
	struct vfs_cap_data caps = { .magic_etc = VFS_CAP_REVISION_2 | VFS_CAP_FLAGS_EFFECTIVE };

	if (!set_yama(_metadata, 0) || !copy_self(_metadata))
		return;
	ASSERT_FALSE(restricted_by_exec(_metadata, ALICE, false));
	if (setxattr(COPY, "security.capability", &caps, sizeof(caps), 0))
		SKIP(return, "tmpfs has no extended attributes");

	EXPECT_TRUE(restricted_by_exec(_metadata, ALICE, true));
	EXPECT_FALSE(restricted_by_exec(_metadata, ROOT, true));
}

static int load_filter(int verdict)
{
	struct bpf_insn program[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = verdict },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_PERF_EVENT;
	attr.insns = (uintptr_t)program;
	attr.insn_cnt = ARRAY_SIZE(program);
	attr.license = (uintptr_t)"GPL";
	return syscall(__NR_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

TEST_F(limits, no_dump_for_what_a_filter_drops)
{
	start_subject();
	for (int pass = 0; pass <= 1; pass++) {
		struct ring ring = open_as(ROOT, defer_attr(MIB), -1, 4 * MIB);
		int filter = load_filter(pass);
		struct harvest got;

		if (filter < 0)
			SKIP(return, "cannot load a BPF program");
		ASSERT_EQ(0, ioctl(ring.fd, PERF_EVENT_IOC_SET_BPF, filter));

		got = poke_and_harvest(&ring, PLAIN);
		EXPECT_EQ(pass, !!got.nr_dumps);
		EXPECT_EQ(pass, is_whole(got));
	}
}

TEST_F(limits, no_dump_for_a_lost_sample)
{
	struct ring full, spare;

	start_subject();
	ASSERT_EQ(0, ring_open(&full, sampler_attr(), subject->pid, -1, PAGE));
	ASSERT_EQ(0, ring_open(&spare, dummy_attr(), subject->pid, -1, 4 * MIB));
	poke(PLAIN);
	EXPECT_GT(harvest(&spare).nr_dumps, 0);

	full.meta->data_tail = ring_head(&full) - full.size + 8;
	poke(PLAIN);
	EXPECT_GT(read_word(full.fd, 1), 0);
	EXPECT_EQ(0, harvest(&spare).nr_dumps);
}

TEST_F(limits, no_dump_for_the_sample_of_another)
{
	struct ring alices, idle[32];

	start_subject();
	alices = open_as(ALICE, sampler_attr(), subject->pid, MIB);
	for (int i = 0; i < ARRAY_SIZE(idle); i++)
		idle[i] = open_as(i % 2 ? ALICE : ROOT, dummy_attr(), subject->pid, 64 * KIB);

	EXPECT_TRUE(poke_and_harvest(&alices, PLAIN).ended);
	for (int i = 0; i < ARRAY_SIZE(idle); i++)
		EXPECT_EQ(0, ring_head(&idle[i]));
}

TEST_F(limits, recorders_beyond_the_limit_are_told)
{
	struct ring rings[2][17];

	start_subject();
	for (int i = 0; i < 17; i++) {
		rings[0][i] = open_as(ALICE, sampler_attr(), subject->pid, MIB);
		rings[1][i] = open_as(ROOT, sampler_attr(), subject->pid, MIB);
	}
	poke(PLAIN);

	for (int user = 0; user < 2; user++) {
		int nr_served = 0;

		for (int i = 0; i < 17; i++) {
			bool served = harvest(&rings[user][i]).ended;

			EXPECT_EQ(!served, !!read_word(rings[user][i].fd, 1));
			nr_served += served;
		}
		EXPECT_EQ(16, nr_served);
	}
}

TEST_F(limits, sizes_beyond_the_limit_are_told)
{
	struct perf_event_attr attr = dummy_attr();
	struct ring rings[17];

	start_subject();
	for (int i = 0; i < ARRAY_SIZE(rings); i++) {
		attr.config = i ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_PAGE_FAULTS;
		attr.sample_stack_user = 64 * (i + 1);
		ASSERT_EQ(0, ring_open(&rings[i], attr, subject->pid, -1, 64 * KIB));
	}
	poke(PLAIN);

	for (int i = 0; i < ARRAY_SIZE(rings); i++) {
		EXPECT_EQ(i < 16, !!harvest(&rings[i]).nr_dumps);
		EXPECT_EQ(i == 16, !!read_word(rings[i].fd, 1));
	}
}

/* A new recorder of Alice's, with many small limits and a tiny ring. */
static void add_to_crowd(void)
{
	struct perf_event_attr attr = sampler_attr();
	int first = dup(0);

	close(first);
	if (as_process_of(ALICE)) {
		for (int i = 0; i < 20; i++) {
			attr.sample_stack_user = 8 * (i + 1);
			attr.sample_stack_foreign = 0;
			if (event_open(&attr, subject->pid, -1) != first + i)
				_exit(1);
		}
		_exit(0);
	}

	require(!ring_map(&(struct ring){ .fd = first }, PAGE), "no ring");
	for (int i = 1; i < 20; i++)
		require(!ioctl(first + i, PERF_EVENT_IOC_SET_OUTPUT, first), "no output");
}

TEST_F(limits, a_crowd_changes_nothing_for_root)
{
	struct harvest alone, got;
	struct ring ring;

	start_subject();
	ring = open_as(ROOT, defer_attr(MIB), -1, 4 * MIB);
	alone = poke_and_harvest(&ring, PLAIN);
	ASSERT_TRUE(is_whole(alone));

	for (int i = 0; i < 24; i++)
		add_to_crowd();
	poke(PLAIN);

	got = poke_and_harvest(&ring, PLAIN);
	EXPECT_TRUE(is_whole(got));
	EXPECT_EQ(alone.nr_chunks, got.nr_chunks);
}

/* Return: whether a short-lived process of @uid could give @ring a dictionary. */
static bool dict_from(uid_t uid, struct ring *ring)
{
	if (as_process_of(uid)) {
		subject->fd = set_dict(ring, PERF_STACK_DICT_MIN);
		_exit(subject->fd && subject->fd != EPERM);
	}
	return !subject->fd;
}

TEST_F_TIMEOUT(limits, dictionaries_outlive_their_maker_but_not_its_limit, 200)
{
	static struct ring rings[100];
	int granted = 0;

	ASSERT_EQ(0, setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ MIB, MIB }));
	for (int i = 0; i < ARRAY_SIZE(rings); i++) {
		ASSERT_EQ(0, ring_open(&rings[i], defer_attr(MIB), 0, -1, PAGE));
		granted += dict_from(ALICE, &rings[i]);
	}
	EXPECT_EQ(MIB / PERF_STACK_DICT_MIN, granted);
	EXPECT_TRUE(dict_from(BOB, &rings[99]));

	ring_close(&rings[0]);
	EXPECT_TRUE(dict_from(ALICE, &rings[98]));
	EXPECT_FALSE(dict_from(ALICE, &rings[97]));
}

/* Fault under a deep stack until the ring gets a record of @type. Return: its samples. */
static int fault_until(struct ring *ring, uint32_t type, bool *found)
{
	time_t end = time(NULL) + 10;
	int nr_samples = 0;

	for (*found = false; !*found && time(NULL) < end; ) {
		trigger();
		while (ring->meta->data_tail < ring_head(ring)) {
			const struct perf_event_header *header =
				(void *)ring->meta + PAGE + ring->meta->data_tail % ring->size;

			*found |= header->type == type;
			nr_samples += header->type == PERF_RECORD_SAMPLE;
			ring->meta->data_tail += header->size;
		}
	}
	return nr_samples;
}

TEST_F(limits, dumps_are_throttled)
{
	int rate = sysctl_get("perf_event_max_sample_rate");
	uint64_t frame[FRAME_SIZE / 8];
	struct ring ring;
	bool found;

	/* Far less than dumps take, even of a virtual CPU that is often held up. */
	ASSERT_TRUE(sysctl_set("perf_cpu_time_max_percent", 5));
	plant(frame, sizeof(frame), 1);
	ASSERT_EQ(0, ring_open(&ring, sampler_attr(), 0, -1, 8 * MIB));

	EXPECT_GT(fault_until(&ring, PERF_RECORD_THROTTLE, &found), 0);
	ASSERT_TRUE(found);
	EXPECT_GT(fault_until(&ring, PERF_RECORD_UNTHROTTLE, &found), 0);
	EXPECT_TRUE(found);

	/* Nobody else has to slow down. */
	EXPECT_EQ(rate, sysctl_get("perf_event_max_sample_rate"));
	keep(frame);
}

TEST_F(limits, dump_does_not_take_mmap_lock)
{
	FILE *file = fopen("/sys/kernel/tracing/events/mmap_lock/mmap_lock_start_locking/id", "r");
	struct perf_event_attr attr = { .size = sizeof(attr), .type = PERF_TYPE_TRACEPOINT };
	static const enum pose poses[] = { FOREIGN, HOLE };
	struct ring ring;
	int fd;

	if (!file || fscanf(file, "%llu", &attr.config) != 1)
		SKIP(return, "cannot read the tracepoints of mmap_lock");

	start_subject();
	ring = open_as(ROOT, defer_attr(MIB), subject->pid, 4 * MIB);
	fd = event_open(&attr, subject->pid, -1);
	ASSERT_LE(0, fd);

	for (int i = 0; i < ARRAY_SIZE(poses); i++) {
		poke(poses[i]);
		ioctl(fd, PERF_EVENT_IOC_RESET, 0);
		poke(poses[i]);
		if (read_word(fd, 0))
			SKIP(return, "the kernel has no locks for VMAs");

		EXPECT_GE(poke_and_harvest(&ring, poses[i]).of_frame, FRAME_SIZE - PAGE);
		EXPECT_EQ(0, read_word(fd, 0));
	}
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[0], COPY))
		return getauxval(AT_SECURE);

	return test_harness_run(argc, argv);
}
