// SPDX-License-Identifier: GPL-2.0
/*
 * Deferred dumps under duress: the kernel's encoder against the decoder here.
 *
 * Workers change their stacks step by step, in a way that follows from the
 * seed, and take a sample at each step. The address of its fault names the
 * worker and the step. So every byte of every chunk that was not dropped can
 * be checked, whatever else happened. SEED in the environment sets the seed.
 */
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <linux/sched.h>

#include "user_chunk.h"

enum {
	MAX_WORKERS	= 32,
	MAX_STEPS	= 64,
	MAX_CPUS	= 4,
	/* Each view gets its own copy of a dump. */
	FIRST_RECORDER	= 0,
	SECOND_RECORDER,
	PASSING_EVENTS,
	NR_VIEWS,
};

FIXTURE_VARIANT(storm) {
	int	workers;
	size_t	frame;
	size_t	ring;
	size_t	dict;
	int	nap_us;		/* the most between two readings of the rings */
	bool	migrate;
	bool	scribble;
	bool	reuse_tid;
	bool	two_recorders;
	bool	meddle;		/* redirect and close events, and replace dictionaries */
	bool	random;		/* take all of the above from the seed */
};

static struct worker {
	pid_t		tid;
	uint64_t	*frame;
	bool		scribbling;
} *workers;

/* What came out of a ring, or of several in turn. */
static struct log {
	struct ring	ring;
	char		*data;
	size_t		size;
} logs[NR_VIEWS][MAX_CPUS];

static struct step {
	uint64_t	cookie;
	struct tally {
		size_t		bytes;
		unsigned int	chunks, expected, rings;
		bool		lost;
	} seen[NR_VIEWS];
} steps[MAX_WORKERS][MAX_STEPS];

static struct outcome {
	int	whole[NR_VIEWS], cut, spread, lost_records, reused;
} outcome;

static FIXTURE_VARIANT(storm) weather;
static uint64_t seed;
static char *faults;
static int cpus[MAX_CPUS], nr_cpus;
static union record record;
static struct chunk chunk;

static unsigned int roll(unsigned int sides)
{
	return random() % sides;
}

static bool is_scribbled(uint64_t addr, int step)
{
	return weather.scribble && step < MAX_STEPS / 2 && addr / PERF_STACK_LINE % 16 == 0;
}

/* Lines change at every step, now and then, or never. */
static uint64_t version(int worker, uint64_t addr, int step)
{
	static const int periods[] = { 1, 3, 7, 20, MAX_STEPS, MAX_STEPS, MAX_STEPS, MAX_STEPS };
	uint64_t luck = pattern(addr / PERF_STACK_LINE, seed) >> 32;

	return (seed * MAX_WORKERS + worker) * MAX_STEPS +
	       step / periods[luck % ARRAY_SIZE(periods)];
}

/* The scribbler sets the low half of a word to anything. */
static void *scribbler_main(void *arg)
{
	struct worker *worker = arg;

	for (uint32_t count = 0; __atomic_load_n(&worker->scribbling, __ATOMIC_ACQUIRE); count++) {
		for (size_t i = 0; i < weather.frame / 8; i += 8) {
			if (is_scribbled((uintptr_t)&worker->frame[i], 0))
				__atomic_store_n((uint32_t *)&worker->frame[i], count,
						 __ATOMIC_RELAXED);
		}
	}
	return NULL;
}

static void *worker_main(void *arg)
{
	uint64_t space[weather.frame / 8 + 8];
	uint64_t *frame = (uint64_t *)(((uintptr_t)space + 63) & -64UL);
	struct worker *worker = arg;
	int number = worker - workers;
	pthread_t scribbler;

	worker->frame = frame;
	worker->tid = gettid();

	for (int step = 0; step < MAX_STEPS; step++) {
		char *fault = faults + number * PAGE + step;
		bool afresh = !step || (weather.scribble && step == MAX_STEPS / 2);

		if (step && afresh) {
			__atomic_store_n(&worker->scribbling, false, __ATOMIC_RELEASE);
			pthread_join(scribbler, NULL);
		}
		for (uint64_t *line = frame; line < frame + weather.frame / 8; line += 8) {
			uint64_t now = version(number, (uintptr_t)line, step);

			if (afresh || now != version(number, (uintptr_t)line, step - 1))
				plant(line, PERF_STACK_LINE, now);
		}
		if (!step && weather.scribble) {
			worker->scribbling = true;
			pthread_create(&scribbler, NULL, scribbler_main, worker);
		}

		madvise(fault - step, PAGE, MADV_DONTNEED);
		*fault = 1;
		keep(frame);
	}
	return NULL;
}

/* The process that is recorded. Return: its exit status. */
static int run_workers(void)
{
	pthread_t threads[MAX_WORKERS];
	pid_t tid = 0;

	for (int i = 0; i < weather.workers; i++) {
		struct clone_args args = {
			.exit_signal	= SIGCHLD,
			.set_tid	= tid ? (uintptr_t)&tid : 0,
			.set_tid_size	= !!tid,
		};

		if (!weather.reuse_tid) {
			if (pthread_create(&threads[i], NULL, worker_main, &workers[i]))
				return 1;
			continue;
		}

		/* These have the same addresses too, and so the same place in a dictionary. */
		tid = syscall(__NR_clone3, &args, sizeof(args));
		if (!tid)
			_exit(!!worker_main(&workers[i]));
		if (waitpid(tid, NULL, 0) != tid)
			return 1;
	}

	for (int i = 0; !weather.reuse_tid && i < weather.workers; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

static void drain(struct log *log)
{
	while (log->ring.meta && ring_read(&log->ring, &record)) {
		if (!log->data)
			log->data = map_pages(1024 * MIB, MAP_PRIVATE | MAP_NORESERVE);
		memcpy(log->data + log->size, &record, record.header.size);
		log->size += record.header.size;
	}
}

static void close_log(struct log *log)
{
	drain(log);
	if (log->ring.meta)
		ring_close(&log->ring);
	log->ring.meta = NULL;
}

static struct perf_event_attr storm_attr(void)
{
	struct perf_event_attr attr = defer_attr(4 * MIB);

	attr.disabled = 0;
	return attr;
}

/* The kernel tells recorders apart by process, so one of its own opens each view's events. */
static void open_view(struct __test_metadata *_metadata, int view, pid_t target)
{
	struct perf_event_attr attr = storm_attr();
	int *fds = map_pages(PAGE, MAP_SHARED);
	pid_t opener = syscall(__NR_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);

	attr.inherit = 1;
	if (!opener) {
		for (int i = 0; i < nr_cpus; i++)
			fds[i] = event_open(&attr, target, cpus[i]);
		_exit(0);
	}
	ASSERT_EQ(opener, waitpid(opener, NULL, 0));

	for (int i = 0; i < nr_cpus; i++) {
		struct ring *ring = &logs[view][i].ring;

		*ring = (struct ring){ .attr = attr, .fd = fds[i] };
		ASSERT_EQ(0, ring_map(ring, weather.ring));
		ASSERT_EQ(0, set_dict(ring, weather.dict));
	}
}

/* Move an event from ring to ring and close it, all while the worker dumps. */
static void meddle(pid_t tid)
{
	struct perf_event_attr attr = storm_attr(), owner = storm_attr();
	struct log *pair = logs[PASSING_EVENTS];
	int fd;

	owner.config = PERF_COUNT_SW_DUMMY;
	owner.disabled = 1;
	for (int i = 0; i < 2; i++) {
		if (ring_open(&pair[i].ring, owner, tid, -1, weather.ring))
			pair[i].ring.meta = NULL;
		else
			set_dict(&pair[i].ring, weather.dict);
	}

	fd = event_open(&attr, tid, -1);
	for (int turn = roll(8); turn >= 0; turn--) {
		ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, pair[turn % 2].ring.fd);
		usleep(roll(3000));
	}
	close(fd);
	close_log(&pair[0]);
	close_log(&pair[1]);

	set_dict(&logs[FIRST_RECORDER][roll(nr_cpus)].ring, roll(2) * weather.dict);
}

static void record_workers(struct __test_metadata *_metadata)
{
	int go[2], status;
	pid_t target;
	char byte;

	ASSERT_EQ(0, pipe(go));
	target = fork();
	if (!target) {
		close(go[1]);
		_exit(read(go[0], &byte, 1) != 1 || run_workers());
	}

	open_view(_metadata, FIRST_RECORDER, target);
	if (weather.two_recorders)
		open_view(_metadata, SECOND_RECORDER, target);
	ASSERT_EQ(1, write(go[1], "", 1));

	while (!waitpid(target, &status, WNOHANG)) {
		pid_t tid = workers[roll(weather.workers)].tid;

		if (tid && weather.migrate)
			pin_to_cpu(tid, cpus[roll(nr_cpus)]);
		if (tid && weather.meddle)
			meddle(tid);
		usleep(roll(weather.nap_us));
		for (int view = 0; view < PASSING_EVENTS; view++)
			drain(&logs[view][roll(nr_cpus)]);
	}
	ASSERT_EQ(0, status);

	for (int view = 0; view < PASSING_EVENTS; view++) {
		for (int i = 0; i < nr_cpus; i++)
			close_log(&logs[view][i]);
	}
}

static void note_sample(struct __test_metadata *_metadata, const union record *sampled)
{
	struct perf_event_attr attr = storm_attr();
	struct perf_stack_key key = {};
	struct sample sample;
	uint64_t offset;

	ASSERT_TRUE(parse_sample(&attr, sampled, &sample));
	offset = sample.addr - (uintptr_t)faults;
	if (offset >= MAX_WORKERS * PAGE)
		return;

	ASSERT_TRUE(sample_key(&sample, &key));
	ASSERT_EQ(workers[offset / PAGE].tid, sample.tid);
	steps[offset / PAGE][offset % PAGE].cookie = key.cookie;
}

static void check_chunk(struct __test_metadata *_metadata, int view, int ring, int number, int step)
{
	struct tally *tally = &steps[number][step].seen[view];
	uint64_t frame = (uintptr_t)workers[number].frame;
	uint64_t start = chunk.head.addr, end = start + chunk.head.size;

	ASSERT_EQ(workers[number].tid, chunk.tid);
	tally->chunks++;
	tally->rings |= 1 << ring;
	tally->lost |= chunk.head.flags & PERF_STACK_LOST;
	if (chunk.head.flags & PERF_STACK_LAST)
		tally->expected = chunk.head.index + 1;

	for (uint64_t addr = start > frame ? start : frame;
	     addr < end && addr < frame + weather.frame; addr += 8) {
		uint64_t want = pattern(addr, version(number, addr, step)), got;

		memcpy(&got, chunk.bytes + (addr - start), sizeof(got));
		if (addr % PERF_STACK_LINE == 0 && is_scribbled(addr, step))
			memcpy(&got, &want, sizeof(uint32_t));
		ASSERT_EQ(want, got)
			TH_LOG("worker %d, step %d, offset %d", number, step, (int)(addr - frame));
		tally->bytes += 8;
	}
}

static void check_log(struct __test_metadata *_metadata, int view, int ring, bool samples)
{
	struct log *log = &logs[view][ring];
	const union record *next;
	struct mirror mirror = { .redirected = view == PASSING_EVENTS };

	for (size_t offset = 0; offset < log->size; offset += next->header.size) {
		next = (const union record *)(log->data + offset);
		if (samples && next->header.type == PERF_RECORD_SAMPLE)
			note_sample(_metadata, next);
		outcome.lost_records += samples && next->header.type == PERF_RECORD_LOST;
		if (samples || next->header.type != PERF_RECORD_STACK_DEFERRED)
			continue;

		if (!decode_chunk(&mirror, next, &chunk))
			continue;
		for (int i = 0; i < weather.workers * MAX_STEPS; i++) {
			if (steps[i / MAX_STEPS][i % MAX_STEPS].cookie == chunk.head.key.cookie)
				check_chunk(_metadata, view, ring, i / MAX_STEPS, i % MAX_STEPS);
		}
	}
	free(mirror.data);
}

static void run_storm(struct __test_metadata *_metadata)
{
	memset(steps, 0, sizeof(steps));
	memset(workers, 0, MAX_WORKERS * sizeof(*workers));
	record_workers(_metadata);

	/* A sample may be in another ring than its dump, so all the samples come first. */
	for (int pass = 0; pass < 2; pass++) {
		for (int i = 0; i < NR_VIEWS * MAX_CPUS; i++)
			check_log(_metadata, i / MAX_CPUS, i % MAX_CPUS, !pass);
	}
	for (int i = 0; i < NR_VIEWS * MAX_CPUS; i++)
		logs[i / MAX_CPUS][i % MAX_CPUS].size = 0;

	/* A dump that shows no sign of loss must be whole. */
	for (int i = 0; i < weather.workers * MAX_STEPS * NR_VIEWS; i++) {
		int view = i % NR_VIEWS, n = i / NR_VIEWS;
		struct tally *tally = &steps[n / MAX_STEPS][n % MAX_STEPS].seen[view];

		if (tally->chunks && tally->chunks == tally->expected && !tally->lost) {
			ASSERT_EQ(weather.frame, tally->bytes);
			outcome.whole[view]++;
		} else {
			outcome.cut += !!tally->chunks;
		}
		outcome.spread += view == FIRST_RECORDER && __builtin_popcount(tally->rings) > 1;
	}
	outcome.reused += weather.workers > 1 && workers[0].tid == workers[1].tid;
}

/* Return: whether what the weather is meant to bring about has happened. */
static bool had_effect(void)
{
	return outcome.whole[FIRST_RECORDER] &&
	       (weather.ring > 2 * weather.frame || (outcome.cut && outcome.lost_records)) &&
	       (!weather.migrate || outcome.spread) && (!weather.reuse_tid || outcome.reused) &&
	       (!weather.two_recorders || outcome.whole[SECOND_RECORDER]) &&
	       (!weather.meddle || outcome.whole[PASSING_EVENTS]);
}

FIXTURE(storm) {
};

FIXTURE_VARIANT_ADD(storm, full_ring) {
	.workers = 2, .frame = 48 * KIB, .ring = 64 * KIB, .dict = 256 * KIB, .nap_us = 20000,
};

FIXTURE_VARIANT_ADD(storm, full_ring_without_dictionary) {
	.workers = 2, .frame = 48 * KIB, .ring = 64 * KIB, .nap_us = 5000,
};

FIXTURE_VARIANT_ADD(storm, migration) {
	.workers = 1, .frame = 400 * KIB, .ring = MIB, .dict = 512 * KIB, .nap_us = 300,
	.migrate = true,
};

FIXTURE_VARIANT_ADD(storm, more_threads_than_fit) {
	.workers = 32, .frame = 12 * KIB, .ring = 2 * MIB, .dict = 64 * KIB, .nap_us = 1000,
};

FIXTURE_VARIANT_ADD(storm, tid_reuse) {
	.workers = 6, .frame = 16 * KIB, .ring = MIB, .dict = 64 * KIB, .nap_us = 1000,
	.reuse_tid = true,
};

FIXTURE_VARIANT_ADD(storm, another_thread_writes) {
	.workers = 1, .frame = 64 * KIB, .ring = 2 * MIB, .dict = 256 * KIB, .nap_us = 1000,
	.scribble = true,
};

FIXTURE_VARIANT_ADD(storm, two_recorders) {
	.workers = 4, .frame = 40 * KIB, .ring = MIB, .dict = 256 * KIB, .nap_us = 1000,
	.two_recorders = true,
};

FIXTURE_VARIANT_ADD(storm, closed_and_redirected) {
	.workers = 1, .frame = 200 * KIB, .ring = 512 * KIB, .dict = 256 * KIB, .nap_us = 100,
	.meddle = true,
};

FIXTURE_VARIANT_ADD(storm, random) {
	.random = true,
};

FIXTURE_SETUP(storm)
{
	cpu_set_t allowed;

	if (!can_defer())
		SKIP(return, "the kernel has no attr.defer_stack");

	seed = strtoull(getenv("SEED") ?: "1", NULL, 0);
	srandom(seed);
	workers = map_pages(MAX_WORKERS * sizeof(*workers), MAP_SHARED);
	faults = map_pages(MAX_WORKERS * PAGE, MAP_PRIVATE);

	/* Stay on the CPUs that get a ring. */
	ASSERT_EQ(0, sched_getaffinity(0, sizeof(allowed), &allowed));
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &allowed) && nr_cpus < MAX_CPUS)
			cpus[nr_cpus++] = cpu;
		else
			CPU_CLR(cpu, &allowed);
	}
	ASSERT_EQ(0, sched_setaffinity(0, sizeof(allowed), &allowed));
}

FIXTURE_TEARDOWN(storm)
{
}

TEST_F_TIMEOUT(storm, no_wrong_stack, 100)
{
	weather = *variant;
	if (weather.migrate && nr_cpus < 2)
		SKIP(return, "there is only one CPU");
	if (weather.reuse_tid && geteuid())
		SKIP(return, "only root may choose a tid");

	for (int round = 0; variant->random && round < 8; round++, seed++) {
		weather = (typeof(weather)) {
			.workers	= 1 + roll(4),
			.frame		= (1 + roll(1024)) * PERF_STACK_LINE,
			.ring		= 16 * KIB << roll(6),
			.dict		= roll(4) ? 64 * KIB << roll(3) : 0,
			.nap_us		= 1 + roll(5000),
			.migrate	= roll(2),
			.scribble	= !roll(4),
			.two_recorders	= roll(2),
			.meddle		= roll(2),
		};
		run_storm(_metadata);
	}
	if (variant->random) {
		EXPECT_GT(outcome.whole[FIRST_RECORDER], 0);
		return;
	}

	/* Races take luck, so go on until they have happened. */
	for (int round = 0; round < 40 && !had_effect(); round++, seed++)
		run_storm(_metadata);
	EXPECT_TRUE(had_effect())
		TH_LOG("%d whole, %d cut, %d in several rings", outcome.whole[FIRST_RECORDER],
		       outcome.cut, outcome.spread);
}

TEST_HARNESS_MAIN
