// SPDX-License-Identifier: GPL-2.0
/*
 * One recording of one victim, by a careless recorder. Its main thread opens,
 * maps, reads, unmaps and closes events, while another makes ioctls on
 * whatever their descriptors are by then. Any of these calls may be refused.
 */
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <linux/hw_breakpoint.h>

#include "luck.h"
#include "stress.h"
#include "user_chunk.h"
#include "witness.h"

#define NR_SLOTS	32
#define MS		1000000
#define WITNESS_REGS	(BIT64(PERF_REG_X86_R15 + 1) - BIT64(PERF_REG_X86_R12))
#define OTHER_REGS	((BIT64(PERF_REG_X86_DS) - 1) | \
			 (BIT64(PERF_REG_X86_R12) - BIT64(PERF_REG_X86_R8)))
#define OPTIONAL_FIELDS	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TIME | \
			 PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | \
			 PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_CGROUP)

static struct slot {
	struct ring	ring;
	struct mirror	mirror;
	enum tally	kind;
} slots[NR_SLOTS];

/* The events of a recording have one sample format, so that any may write to any ring. */
static struct perf_event_attr format;
static bool redirects;
/* Any bit of an attr may be flipped, so nothing is checked but the sizes of records. */
static bool wild;
static pid_t victim;

static void finish_faults(int faults)
{
	if (end_faults(faults))
		count(FAULT);
}

static void choose_format(void)
{
	format = fault_attr(0);
	format.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
			     (roll64() & OPTIONAL_FIELDS);
	format.sample_regs_user = WITNESS_REGS | BIT64(SP_REG) | (roll64() & OTHER_REGS);
	if (one_in(8)) {
		format.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD | PERF_SAMPLE_REGS_INTR;
		format.sample_regs_intr = format.sample_regs_user;
	}
	format.write_backward = one_in(12);
	redirects = one_in(4);
	wild = one_in(8);
}

static void choose_source(struct perf_event_attr *attr, enum tally kind)
{
	static const int configs[NR_KINDS] = {
		[CLOCK]		= PERF_COUNT_SW_TASK_CLOCK,
		[PAGE_FAULT]	= PERF_COUNT_SW_PAGE_FAULTS,
		[SWITCH]	= PERF_COUNT_SW_CONTEXT_SWITCHES,
		[WAIT]		= PERF_COUNT_SW_OFFCPU_TIME,
		[WAKER]		= PERF_COUNT_SW_WAKER,
	};

	attr->config = configs[kind];
	attr->sample_period = one_in(3) ? 1 + roll(32) : 1;
	attr->exclude_kernel = geteuid() || (kind != SWITCH && kind != TARGET && one_in(2));

	if (kind == CLOCK) {
		/* An emulated CPU would do nothing else if this were much less. */
		attr->sample_period = (20 + roll(60)) * MS;
		attr->config = one_in(2) ? PERF_COUNT_SW_CPU_CLOCK : attr->config;
		attr->fold_kernel = attr->exclude_kernel && one_in(2);
	} else if (kind == CYCLES) {
		attr->type = PERF_TYPE_HARDWARE;
		attr->config = one_in(2) ? PERF_COUNT_HW_CPU_CYCLES : PERF_COUNT_HW_INSTRUCTIONS;
		attr->freq = one_in(4);
		/* The shortest of these are throttled. */
		attr->sample_period = attr->freq ? 20 + roll(80) : 100000 + roll(200000 << roll(6));
	} else if (kind == WAIT || kind == WAKER) {
		attr->sample_period = 1 + roll(100000 << roll(8));
		attr->config1 = one_in(2) ? PERF_OFFCPU_CAUSES : 0;
	} else if (kind == WATCHPOINT) {
		attr->type = PERF_TYPE_BREAKPOINT;
		attr->bp_type = HW_BREAKPOINT_W;
		attr->bp_addr = WATCHED;
		attr->bp_len = HW_BREAKPOINT_LEN_8;
	} else if (kind == TARGET) {
		attr->type = PERF_TYPE_TRACEPOINT;
		attr->config = PICK(machine.tracepoints).id;
		attr->target_task = 1;
		/* Some of these count nanoseconds. */
		attr->sample_period = one_in(2) ? 1 : roll(MS);
	}
}

static struct perf_event_attr choose_attr(enum tally kind)
{
	struct perf_event_attr attr = format;

	choose_source(&attr, kind);
	attr.exclude_callchain_kernel = attr.exclude_kernel;
	attr.defer_stack = kind == WAKER || kind == TARGET || one_in(2);
	attr.exact_stack = attr.defer_stack || !one_in(4);
	attr.sample_stack_user = attr.defer_stack && !one_in(4) ? MIB :
				 one_in(2) ? 65528 : 8 * roll(2048);
	attr.linked_stacks = attr.exact_stack && one_in(2);
	attr.sample_stack_foreign = attr.exact_stack ? roll(256) : 0;
	attr.disabled = one_in(8);
	attr.enable_on_exec = attr.disabled;
	attr.remove_on_exec = !attr.disabled && one_in(8);
	attr.defer_callchain = one_in(4);
	attr.defer_output = attr.defer_callchain;
	attr.task = one_in(4);
	attr.context_switch = one_in(8);
	attr.wakeup_events = roll(4);

	for (int i = wild ? roll(3) : 0; i; i--) {
		/* The flags follow read_format. */
		*(&attr.read_format + 1) ^= BIT64(roll(45));
		attr.sample_type ^= one_in(2) ? BIT64(roll(26)) : 0;
	}
	return attr;
}

static void drain(struct slot *slot)
{
	static union record record;
	struct ring *ring = &slot->ring;

	if (!ring->meta || ring->attr.write_backward)
		return;

	for (uint64_t head = ring_head(ring);
	     ring->meta->data_tail < head && ring_read(ring, &record);) {
		if (!wild)
			check_record(&format, redirects ? NR_KINDS : slot->kind, &slot->mirror,
				     &record);
	}
}

static void unmap_slot(struct slot *slot)
{
	drain(slot);
	if (slot->ring.meta)
		munmap(slot->ring.meta, PAGE + slot->ring.size);
	slot->ring.meta = NULL;
	free(slot->mirror.data);
	slot->mirror = (struct mirror){ .redirected = redirects };
}

static void map_slot(struct slot *slot)
{
	int faults;

	unmap_slot(slot);
	faults = begin_faults();
	if (ring_map(&slot->ring, PAGE << roll(8)))
		slot->ring.meta = NULL;
	else if (!one_in(3))
		set_dict(&slot->ring, PERF_STACK_DICT_MIN << roll(3));
	finish_faults(faults);
}

/* The ring stays mapped, and keeps the event alive. */
static void close_slot(struct slot *slot)
{
	close(__atomic_exchange_n(&slot->ring.fd, -1, __ATOMIC_RELAXED));
}

static int any_fd(void)
{
	return __atomic_load_n(&PICK(slots).ring.fd, __ATOMIC_RELAXED);
}

/* Open one event on the victim's first thread, or one on each CPU as perf does. */
static void open_slots(enum tally kind, int first)
{
	enum { THREAD, INHERITED, CPU, CGROUP } scope = one_in(2) ? INHERITED : roll(4);
	struct perf_event_attr attr = choose_attr(kind);
	int cgroup = open("/sys/fs/cgroup/job", O_RDONLY | O_CLOEXEC);
	const pid_t pids[] = { victim, victim, -1, cgroup };

	attr.inherit = scope == INHERITED;
	for (int i = 0; i < (scope == THREAD ? 1 : machine.nr_cpus); i++) {
		struct slot *slot = &slots[(first + i) % NR_SLOTS];
		int faults, fd;

		close_slot(slot);
		unmap_slot(slot);
		slot->kind = kind;
		slot->ring.attr = attr;

		faults = begin_faults();
		fd = syscall(__NR_perf_event_open, &attr, pids[scope], scope == THREAD ? -1 : i,
			     one_in(8) ? any_fd() : -1, scope == CGROUP ? PERF_FLAG_PID_CGROUP : 0);
		finish_faults(faults);
		__atomic_store_n(&slot->ring.fd, fd, __ATOMIC_RELAXED);
		map_slot(slot);
	}
	close(cgroup);
}

/* Arm the victim for core dumps, or keep the PMU from it for a while. */
static void arm(void)
{
	struct perf_event_attr attr = {
		.size		= sizeof(attr),
		.type		= machine.pt_type,
		.disabled	= 1,
		.exclude_kernel	= 1,
	};
	struct perf_coredump_config config = {
		.trace_size	= one_in(2) ? 0 : PAGE << roll(7),
		.regs_mask	= format.sample_regs_user,
		.history_size	= 16 * KIB << roll(5),
		.span_ms	= 1 + roll(2000),
	};
	bool rival = one_in(8), history = one_in(2);
	int fd;

	if (history && one_in(2)) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_DUMMY;
	}
	fd = event_open(&attr, rival ? -1 : victim, rival ? 0 : -1);

	if (rival)
		usleep(roll(20000));
	else
		ioctl(fd, history ? PERF_EVENT_IOC_SET_HISTORY : PERF_EVENT_IOC_SET_COREDUMP,
		      &config);
	close(fd);
}

static void read_history(int fd)
{
	static __thread uint64_t data[260 * KIB / 8];
	struct perf_coredump_read request = { (uintptr_t)data, sizeof(data) };

	if (!ioctl(fd, PERF_EVENT_IOC_READ_HISTORY, &request))
		check_history((void *)data, request.size);
}

static void read_waits(int fd)
{
	static uint64_t data[512 * KIB / 8];
	uint32_t tids[16];
	struct perf_offcpu_list list = { .tids = (uintptr_t)tids, .nr = roll(64) ? 16 : 1 };

	list.flags = one_in(2) ? PERF_OFFCPU_LIST_ANY_CPU : 0;
	if (ioctl(fd, PERF_EVENT_IOC_OFFCPU_LIST, &list))
		return;

	for (int i = 0; i < list.nr; i++) {
		struct perf_offcpu_read request = {
			.tid		= tids[i],
			.regs_mask	= format.sample_regs_user,
			.stack_size	= 8 << roll(16),
			.foreign_size	= roll(256 * KIB),
			.data		= (uintptr_t)data,
			.size		= one_in(8) ? roll(4096) : sizeof(data),
		};

		if (!ioctl(fd, PERF_EVENT_IOC_OFFCPU_READ, &request))
			check_unfinished(&request);
	}
}

static void meddle(int fd)
{
	static const int signals[] = { SIGWINCH, SIGWINCH, SIGWINCH, SIGSTOP };
	uint64_t period = (20 + roll(60)) * MS, values[64];
	int group = roll(2) * PERF_IOC_FLAG_GROUP;

	switch (roll(16)) {
	case 0:
		ioctl(fd, PERF_EVENT_IOC_DISABLE, group);
		break;
	case 1 ... 2:
		ioctl(fd, PERF_EVENT_IOC_ENABLE, group);
		break;
	case 3:
		ioctl(fd, one_in(4) ? PERF_EVENT_IOC_REFRESH : PERF_EVENT_IOC_RESET, roll(4));
		break;
	case 4:
		if (one_in(4))
			ioctl(fd, PERF_EVENT_IOC_PERIOD, &period);
		else
			ioctl(fd, PERF_EVENT_IOC_PAUSE_OUTPUT, one_in(3));
		break;
	case 5 ... 6:
		if (redirects)
			ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, any_fd());
		break;
	case 7:
		ioctl(fd, PERF_EVENT_IOC_STACK_DICT, one_in(4) ? 0UL : 32 * KIB << roll(6));
		break;
	case 8:
		if (read(fd, values, sizeof(values)) > 0)
			ioctl(fd, PERF_EVENT_IOC_SET_COREDUMP, values);
		if (one_in(4))
			ioctl(fd, PERF_EVENT_IOC_CLEAR_COREDUMP, 0);
		break;
	case 9:
		kill(victim, PICK(signals));
		usleep(roll(5000));
		kill(victim, SIGCONT);
		break;
	case 10:
		arm();
		break;
	default:
		read_history(fd);
		read_waits(fd);
		for (int i = 0; i < NR_SLOTS; i++) {
			if (slots[i].kind == WAIT && one_in(2))
				read_waits(slots[i].ring.fd);
		}
	}
}

static void *meddler_main(void *seed)
{
	for (luck = (uintptr_t)seed;; usleep(roll(10000))) {
		int faults = begin_faults();

		meddle(any_fd());
		finish_faults(faults);
	}
	return NULL;
}

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / MS;
}

/* The caller is to exit with all of it still open, and to have the victim killed. */
void record_victim(int milliseconds)
{
	pthread_t meddler;
	char seed[24];
	long end;

	choose_format();
	for (int i = 0; i < NR_SLOTS; i++)
		slots[i].ring.fd = -1;

	sprintf(seed, "%llu", (unsigned long long)roll64());
	victim = fork();
	if (!victim)
		_exit(execl("../victim", "victim", seed, "0", NULL));
	if (victim < 0 || pthread_create(&meddler, NULL, meddler_main, (void *)roll64()))
		ksft_exit_fail_perror("cannot start");

	if (one_in(2))
		arm();
	for (int kind = 0; kind < NR_KINDS; kind++) {
		if (one_in(2))
			open_slots(kind, kind * machine.nr_cpus);
	}

	for (end = now_ms() + milliseconds; now_ms() < end; usleep(roll(30000))) {
		int dice = roll(32);

		if (dice == 0)
			open_slots(roll(NR_KINDS), roll(NR_SLOTS));
		else if (dice == 1)
			close_slot(&PICK(slots));
		else if (dice == 2)
			unmap_slot(&PICK(slots));
		else if (dice == 3)
			map_slot(&PICK(slots));

		for (int i = 0; i < NR_SLOTS; i++) {
			if (one_in(2))
				drain(&slots[i]);
		}
	}
}
