// SPDX-License-Identifier: GPL-2.0
/*
 * An event that counts the time for which tasks are off CPU.
 */
#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/hash.h>
#include <linux/interrupt.h>
#include <linux/math64.h>
#include <linux/once.h>
#include <linux/random.h>
#include <linux/sched/coredump.h>
#include <linux/siphash.h>

#include "history.h"
#include "internal.h"
#include "offcpu.h"

/**
 * DOC: off-CPU time
 *
 * A *wait* lasts from when a task leaves a CPU until it is back on one. It is
 * *blocked* until the task is woken, and *runnable* from then on; a task that
 * was preempted has only the second part.
 *
 * A task that such an event may be watching notes when it left and when it was
 * woken. When it is back, and still on the stack that it waited on, it adds
 * the wait to the events that are active on that CPU. What came before an
 * event was last enabled is left out.
 *
 * A wait has one sample at most. A blocked part of sample_period or more is
 * sampled with the exact length of both parts, and a runnable part that long
 * with its own. Shorter parts add up: the one that takes their sum past a
 * multiple of the period is sampled, and stands for a whole period.
 *
 * That sum is kept in the task, and not in the event, since a task is seen by
 * one event on each CPU, an event may see many tasks, and inherited events are
 * swapped between tasks. So the samples of each thread add up to its time off
 * CPU to within one period. The sum starts at an arbitrary value, so that
 * short-lived threads are not all rounded down. If a task is sampled with
 * several periods at once, the bound holds for the longest; for the others the
 * total of the short waits is an unbiased estimate.
 *
 * Samples are taken with interrupts disabled. So they are throttled, and one
 * wait is sampled by 16 events at most; for any others it counts as lost.
 * Events that were opened with CAP_PERFMON have a sum and 16 samples of their
 * own, so that a task cannot hide from them behind its own events.
 */

/**
 * DOC: wakers
 *
 * PERF_COUNT_SW_WAKER counts the waits that its own task ends, and its samples
 * describe that task at the point where it does. So they show nothing that any
 * other event of the waker would not. They are joined to the sleeper's samples
 * by a wake id, which says nothing about either task.
 *
 * A softirq counts as the task that it runs on only if that task has raised it,
 * and nothing else has raised any since. So it is when a sender delivers its
 * own packet over loopback or veth.
 *
 * The waker samples a wakeup if an off-CPU event with the same period is going
 * to sample the blocked part of that wait. That tells something about how long
 * the sleeper waited, so an event with exclude_kernel only sees the wakeups of
 * dumpable tasks that have no other user and group ids than the waker.
 *
 * These samples are taken under the sleeper's pi_lock. So a stack dump must be
 * deferred. They are throttled, and limited in number, like those of a wait.
 */

DEFINE_STATIC_KEY_FALSE(perf_offcpu_key);
/* Those that need the times of any task. While there are none, only tasks with events keep any. */
atomic_t perf_offcpu_wide_events __read_mostly;

static siphash_aligned_key_t wake_id_key;

#define MAX_SAMPLES	16

struct offcpu_cpu {
	struct hlist_head	time_events;
	struct hlist_head	waker_events;
	/* The task that alone has raised the pending or running softirqs. Only compared. */
	struct task_struct	*raiser;
	/* Kept off the stack, which may be deep where a task waits. */
	struct pt_regs		regs;
};

/* Only used by its own CPU, with interrupts disabled. */
static DEFINE_PER_CPU(struct offcpu_cpu, offcpu_cpu);
DEFINE_PER_CPU(u64, perf_offcpu_arrival);

/* What a task that has blocked is waiting for. */
static enum perf_offcpu_state blocked_state(struct task_struct *p)
{
	unsigned int state = READ_ONCE(p->__state);

	if (state & (__TASK_STOPPED | __TASK_TRACED | TASK_FROZEN))
		return PERF_OFFCPU_STOPPED;
	/* The parent of a vfork() passes for frozen too, but is not interruptible. */
	if (cgroup_task_frozen(p) && (state & TASK_INTERRUPTIBLE))
		return PERF_OFFCPU_STOPPED;
	/* On PREEMPT_RT, a wait for a spinlock. */
	if (state & TASK_RTLOCK_WAIT)
		return PERF_OFFCPU_UNINTERRUPTIBLE;
	if (p->in_iowait)
		return PERF_OFFCPU_IOWAIT;
	if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE)
		return PERF_OFFCPU_UNINTERRUPTIBLE;
	return PERF_OFFCPU_SLEEPING;
}

void __perf_offcpu_raise_softirq(void)
{
	struct offcpu_cpu *cpu = this_cpu_ptr(&offcpu_cpu);

	/* What a softirq raises is more of the same work. */
	if (in_hardirq() || (in_task() && local_softirq_pending() && cpu->raiser != current))
		cpu->raiser = NULL;
	else if (in_task())
		cpu->raiser = current;
}

static enum perf_offcpu_waker current_waker(void)
{
	if (in_hardirq() || (!in_task() && __this_cpu_read(offcpu_cpu.raiser) != current))
		return PERF_OFFCPU_WAKER_INTERRUPT;
	/* An idle CPU that polls is sent no IPI, and does the work of one. */
	if (is_idle_task(current))
		return PERF_OFFCPU_WAKER_INTERRUPT;
	if (current->flags & PF_KTHREAD)
		return PERF_OFFCPU_WAKER_KTHREAD;
	if (current->flags & PF_EXITING)
		return PERF_OFFCPU_WAKER_EXITING;
	return PERF_OFFCPU_WAKER_TASK;
}

/*
 * The part of a task's wait that lies between @since and @until.
 *
 * The task's times are stale if nothing was watching it. They are then older
 * than the event, and the task has been off CPU since before @since.
 */
static struct perf_offcpu_wait measure(struct task_struct *p, u64 since, u64 until)
{
	u64 start = max(READ_ONCE(p->perf_offcpu.left), since);
	/* The clocks of two CPUs may differ a little. */
	u64 end = max(until, start);
	u64 woken = clamp(READ_ONCE(p->perf_offcpu.woken), start, end);

	return (struct perf_offcpu_wait){ .blocked = woken - start, .runnable = end - woken };
}

/* What one part of a wait stands for. If it is short, add it to @sum. */
static u64 weigh_part(u64 time, u64 period, u64 *sum)
{
	u64 before;

	if (time >= period)
		return time;

	div64_u64_rem(*sum, period, &before);
	*sum += time;
	return before + time >= period ? period : 0;
}

/* Turn the times of a wait into those of its sample. Return: the task's new sum. */
static u64 weigh(struct perf_offcpu_wait *wait, u64 period, u64 sum)
{
	if (wait->blocked < period) {
		wait->blocked = weigh_part(wait->blocked, period, &sum);
		wait->runnable = weigh_part(wait->runnable, period, &sum);
	}
	return sum;
}

static u64 wake_id(struct task_struct *p)
{
	return siphash_2u64(p->pid, READ_ONCE(p->perf_offcpu.woken), &wake_id_key) ?: 1;
}

/* Unlike its pid, this is not used again soon, and others cannot tell it. */
static u32 exit_cookie(void)
{
	return current->pid ^ current->start_time;
}

static u64 exit_id(u32 cookie)
{
	return siphash_1u32(cookie, &wake_id_key) ?: 1;
}

/* Say how the blocked part of a wait ended. */
static void describe(struct perf_offcpu_wait *wait, struct task_struct *p, bool causes)
{
	if (!wait->blocked)
		return;

	wait->state = p->perf_offcpu.state;
	wait->waker = p->perf_offcpu.waker;
	if (causes && wait->waker == PERF_OFFCPU_WAKER_EXITING)
		wait->wake_id = exit_id(p->perf_offcpu.waker_pid);
	else if (wait->waker != PERF_OFFCPU_WAKER_INTERRUPT)
		wait->wake_id = wake_id(p);

	if (causes && READ_ONCE(p->perf_offcpu.timed_out))
		wait->flags |= PERF_OFFCPU_TIMED_OUT;
}

static bool wants_causes(struct perf_event *event)
{
	return event->attr.config1 & PERF_OFFCPU_CAUSES;
}

/**
 * perf_offcpu_unfinished - Describe the wait that a task is in
 * @event: the event that watches the task
 * @p: the task, which task_call_func() keeps off CPU
 *
 * Return: the part of the wait for which @event was last enabled.
 */
struct perf_offcpu_wait perf_offcpu_unfinished(struct perf_event *event, struct task_struct *p)
{
	u64 until = READ_ONCE(event->hw.offcpu_until);
	struct perf_offcpu_wait wait;

	if (READ_ONCE(event->state) >= PERF_EVENT_STATE_INACTIVE &&
	    READ_ONCE(event->group_leader->state) >= PERF_EVENT_STATE_INACTIVE)
		until = local_clock();

	wait = measure(p, READ_ONCE(event->hw.offcpu_since), until);
	wait.flags = PERF_OFFCPU_UNFINISHED;

	if (p->is_blocked && READ_ONCE(p->__state) != TASK_WAKING) {
		wait.blocked += wait.runnable;
		wait.runnable = 0;
		if (wait.blocked)
			wait.state = blocked_state(p);
	} else if (p->perf_offcpu.woken <= until) {
		describe(&wait, p, wants_causes(event));
	} else if (wait.blocked) {
		wait.state = p->perf_offcpu.state;
	}
	return wait;
}

/* The wait that current has just ended, from @since on. */
struct perf_offcpu_wait perf_offcpu_last_wait(u64 since)
{
	struct perf_offcpu_wait wait = measure(current, since, local_clock());

	describe(&wait, current, true);
	return wait;
}

static __always_inline bool sees_current(struct perf_event *event)
{
	return !(event->hw.state & PERF_HES_STOPPED) &&
	       (!event->attr.exclude_kernel ||
		(!event->attr.exclude_user && perf_task_user_regs(current)));
}

static bool is_capable(struct perf_event *event)
{
	return (event->parent ?: event)->capable;
}

/* @nr counts the samples of this wait or wakeup, by is_capable(). */
static noinline void take_sample(struct perf_event *event, unsigned int nr[2], u64 period,
				 void *raw_data, u32 raw_size)
{
	struct perf_raw_record raw = { .frag = { .size = raw_size, .data = raw_data } };
	struct pt_regs *regs = this_cpu_ptr(&offcpu_cpu.regs);
	struct perf_sample_data data;
	u64 start;
	int rctx;

	rctx = ++nr[is_capable(event)] <= MAX_SAMPLES ? perf_swevent_get_recursion_context() : -1;
	if (rctx < 0) {
		atomic64_inc(&(event->parent ?: event)->lost_samples);
		return;
	}

	/* All waiting is done in the kernel. If that is excluded, charge the code that entered. */
	if (event->attr.exclude_kernel)
		regs = task_pt_regs(current);
	else
		perf_fetch_caller_regs(regs);

	start = local_clock();
	if (!perf_throttle_check(event, start)) {
		perf_sample_data_init(&data, 0, period);
		perf_sample_save_raw_data(&data, event, &raw);
		perf_event_overflow_charged(event, start, &data, regs);
	}
	perf_swevent_put_recursion_context(rctx);
}

/* What ptrace_may_access() asks without a capability. It takes a lock that cannot be had here. */
static bool is_own_task(struct task_struct *p)
{
	const struct cred *own = current_cred(), *cred;

	guard(rcu)();
	cred = __task_cred(p);

	return uid_eq(own->uid, cred->uid) && uid_eq(own->uid, cred->euid) &&
	       uid_eq(own->uid, cred->suid) && gid_eq(own->gid, cred->gid) &&
	       gid_eq(own->gid, cred->egid) && gid_eq(own->gid, cred->sgid) &&
	       is_user_task(p) && task_exec_state_get_dumpable(p) == TASK_DUMPABLE_OWNER;
}

void __perf_offcpu_waking(struct task_struct *p)
{
	struct offcpu_cpu *cpu = this_cpu_ptr(&offcpu_cpu);
	unsigned int nr_samples[2] = {};
	struct perf_event *event;
	u64 now, id;

	lockdep_assert_held(&p->pi_lock);

	/*
	 * A task that has not got off its CPU yet, or was preempted on its way
	 * to sleep, has been runnable all along. Pairs with finish_task(), so
	 * that this comes after perf_offcpu_sched_out().
	 */
	if (smp_load_acquire(&p->on_cpu) || !READ_ONCE(p->is_blocked))
		return;

	now = local_clock();
	p->perf_offcpu.state = blocked_state(p);
	p->perf_offcpu.waker = current_waker();
	p->perf_offcpu.waker_pid = current->flags & PF_EXITING ? exit_cookie() : current->pid;
	WRITE_ONCE(p->perf_offcpu.woken, now);

	/* An interrupt has nothing to do with the task that it found running. */
	if (p->perf_offcpu.waker == PERF_OFFCPU_WAKER_INTERRUPT)
		return;

	hlist_for_each_entry(event, &cpu->waker_events, hlist_entry) {
		struct perf_offcpu_wait wait;

		if (!sees_current(event) || (event->attr.exclude_kernel && !is_own_task(p)))
			continue;

		local64_inc(&event->count);
		if (!is_sampling_event(event) || !perf_offcpu_watches(p))
			continue;

		wait = measure(p, event->hw.offcpu_since, now);
		weigh(&wait, event->hw.sample_period,
		      READ_ONCE(p->perf_offcpu.short_time[is_capable(event)]));
		if (!wait.blocked)
			continue;

		id = wake_id(p);
		take_sample(event, nr_samples, 1, &id, sizeof(id));
	}
}

/* A task ends most of the waits for it, in wait4() or pthread_join(), after its events are gone. */
void __perf_offcpu_exit(void)
{
	unsigned int nr_samples[2] = {};
	u64 id = exit_id(exit_cookie());
	struct perf_event *event;

	guard(irqsave)();

	hlist_for_each_entry(event, this_cpu_ptr(&offcpu_cpu.waker_events), hlist_entry) {
		if (wants_causes(event) && is_sampling_event(event) && sees_current(event))
			take_sample(event, nr_samples, 1, &id, sizeof(id));
	}
}

void __perf_offcpu_sched_in(void)
{
	struct perf_offcpu_task *task = &current->perf_offcpu;
	unsigned int nr_samples[2] = {};
	bool sampled[2] = {};
	u64 now, added[2] = {};
	struct perf_event *event;
	struct offcpu_cpu *cpu;

	if (is_idle_task(current))
		return;

	guard(irqsave)();

	perf_history_sched_in();

	/* It is stale if the first event came during this switch. */
	now = max(__this_cpu_read(perf_offcpu_arrival), task->left);
	cpu = this_cpu_ptr(&offcpu_cpu);

	hlist_for_each_entry(event, &cpu->time_events, hlist_entry) {
		bool capable = is_capable(event);
		u64 sum = task->short_time[capable];
		struct perf_offcpu_wait wait;

		if (!sees_current(event))
			continue;

		wait = measure(current, event->hw.offcpu_since, now);
		local64_add(wait.blocked + wait.runnable, &event->count);
		if (!is_sampling_event(event))
			continue;

		sampled[capable] = true;
		sum = weigh(&wait, event->hw.sample_period, sum) - sum;
		added[capable] = max(added[capable], sum);
		if (wait.blocked || wait.runnable) {
			describe(&wait, current, wants_causes(event));
			take_sample(event, nr_samples, wait.blocked + wait.runnable,
				    &wait, sizeof(wait));
		}
	}

	/* The sum of a task that nothing samples must not rest just short of a period. */
	for (int i = 0; i < ARRAY_SIZE(task->short_time); i++)
		WRITE_ONCE(task->short_time[i],
			   task->short_time[i] + (sampled[i] ? added[i] : now - task->left));
}

void perf_offcpu_fork(struct task_struct *child)
{
	u32 start = hash_32(child->pid, 32);

	child->perf_offcpu = (struct perf_offcpu_task){ .short_time = { start, start } };

	/* Its first wait is for a CPU. */
	if (perf_offcpu_watches(child))
		child->perf_offcpu.left = local_clock();
}

static void note_toggle(struct perf_event *event, bool enable)
{
	if (event->pmu != &perf_offcpu_pmu)
		return;

	if (enable)
		WRITE_ONCE(event->hw.offcpu_since, local_clock());
	else
		WRITE_ONCE(event->hw.offcpu_until, local_clock());
}

void __perf_offcpu_toggle(struct perf_event *event, bool enable)
{
	struct perf_event *sibling;

	/* A sibling counts only while its leader is enabled too. */
	if (event != event->group_leader && event->group_leader->state < PERF_EVENT_STATE_INACTIVE)
		return;

	note_toggle(event, enable);
	for_each_sibling_event(sibling, event) {
		if (sibling->state >= PERF_EVENT_STATE_INACTIVE)
			note_toggle(sibling, enable);
	}
}

static bool is_wide(struct perf_event *event)
{
	return !event->hw.target ||
	       (event->attr.config == PERF_COUNT_SW_WAKER && !wants_causes(event));
}

static void offcpu_event_destroy(struct perf_event *event)
{
	if (is_wide(event))
		atomic_dec(&perf_offcpu_wide_events);
	static_branch_dec(&perf_offcpu_key);
}

static int offcpu_event_init(struct perf_event *event)
{
	struct perf_event_attr *attr = &event->attr;

	if (attr->type != perf_offcpu_pmu.type)
		return -ENOENT;
	if (attr->config != PERF_COUNT_SW_OFFCPU_TIME && attr->config != PERF_COUNT_SW_WAKER)
		return -ENOENT;

	if (has_branch_stack(event))
		return -EOPNOTSUPP;
	/* The period is a threshold, which the task's sum depends on. */
	if (attr->freq || attr->sigtrap)
		return -EINVAL;
	if (attr->config == PERF_COUNT_SW_WAKER &&
	    (attr->sample_type & PERF_SAMPLE_STACK_USER) && !attr->defer_stack)
		return -EINVAL;

	/* A context switch may hand an inherited event to a task that is older than it. */
	if (event->parent) {
		event->hw.offcpu_since = READ_ONCE(event->parent->hw.offcpu_since);
		event->hw.offcpu_until = READ_ONCE(event->parent->hw.offcpu_until);
		return 0;
	}

	get_random_sleepable_once(&wake_id_key, sizeof(wake_id_key));
	static_branch_inc(&perf_offcpu_key);
	if (is_wide(event))
		atomic_inc(&perf_offcpu_wide_events);
	event->destroy = offcpu_event_destroy;
	event->capable = perfmon_capable();
	event->hw.offcpu_since = local_clock();
	return 0;
}

static int offcpu_event_add(struct perf_event *event, int flags)
{
	struct offcpu_cpu *cpu = this_cpu_ptr(&offcpu_cpu);

	event->hw.state = flags & PERF_EF_START ? 0 : PERF_HES_STOPPED;
	if (event->attr.config == PERF_COUNT_SW_WAKER)
		hlist_add_head(&event->hlist_entry, &cpu->waker_events);
	else
		hlist_add_head(&event->hlist_entry, &cpu->time_events);
	perf_event_update_userpage(event);

	/* A wait ends about where the task's clock events start, so the two times add up. */
	if (event->attr.config != PERF_COUNT_SW_WAKER)
		__this_cpu_write(perf_offcpu_arrival, local_clock());
	return 0;
}

static void offcpu_event_del(struct perf_event *event, int flags)
{
	hlist_del(&event->hlist_entry);
}

static void offcpu_event_start(struct perf_event *event, int flags)
{
	event->hw.state = 0;
}

static void offcpu_event_stop(struct perf_event *event, int flags)
{
	event->hw.state = PERF_HES_STOPPED;
}

static void offcpu_event_read(struct perf_event *event)
{
}

/* The software PMU forwards its events to this one, as it does those of the clocks. */
struct pmu perf_offcpu_pmu = {
	.task_ctx_nr	= perf_sw_context,

	.capabilities	= PERF_PMU_CAP_NO_NMI,
	.dev		= PMU_NULL_DEV,

	.event_init	= offcpu_event_init,
	.add		= offcpu_event_add,
	.del		= offcpu_event_del,
	.start		= offcpu_event_start,
	.stop		= offcpu_event_stop,
	.read		= offcpu_event_read,
};
