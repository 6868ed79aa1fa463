// SPDX-License-Identifier: GPL-2.0
/*
 * Samples of the task that a tracepoint is about: attr.target_task.
 */
#include <linux/cgroup.h>
#include <linux/sched/clock.h>
#include <linux/trace_events.h>
#include <linux/unwind_deferred.h>

#include "internal.h"
#include "target.h"

/**
 * DOC: target task
 *
 * Some tracepoints are hit by one task, or by an interrupt, and are about
 * another: the *target*. An event with attr.target_task counts the hits whose
 * target it watches, whoever causes them, and its samples describe the target.
 *
 * The owner of such an event may have no right to see the task that is
 * running. So each sample field is either known to be independent of that
 * task, or taken from the target, or refused. The exception is PERF_SAMPLE_RAW,
 * which holds the running task's common_pid, and needs the usual privilege for
 * raw tracepoint data. A filter can test that field, as on any event.
 *
 * The target's stack and registers are read only while a scheduler lock keeps
 * it off CPU. Where that is not so, as when a task is woken before it has got
 * to sleep, the sample has its TID, but an IP of 0, an empty call chain and no
 * registers. A target that is the running task has an ordinary sample.
 *
 * Its user memory is never read from here. With attr.defer_callchain or
 * attr.defer_stack, the target writes its own on the way back to user space.
 *
 * The sample goes to the ring of the CPU that hit the tracepoint. A ring has
 * one writing CPU, so the event must be bound to one.
 */

#define TARGET_SAMPLE_TYPES								\
	(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN |	\
	 PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_STREAM_ID |	\
	 PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |		\
	 PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_CGROUP)

int perf_target_init_event(struct perf_event *event, bool cgroup)
{
	struct perf_event_attr *attr = &event->attr;

	if (attr->type != PERF_TYPE_TRACEPOINT ||
	    !(event->tp_event->flags & (TRACE_EVENT_FL_TASK_PI | TRACE_EVENT_FL_TASK_RQ)))
		return -EINVAL;

	/* A cgroup event is scheduled by the cgroup of the task that is running. */
	if (event->cpu < 0 || cgroup)
		return -EINVAL;

	/* perf_tp_event_target_task() finds only the groups of this PMU. */
	if (event->group_leader->attr.type != PERF_TYPE_TRACEPOINT)
		return -EINVAL;

	/* These need the event to be active, or its task to be current. */
	if (attr->freq || attr->sigtrap || attr->aux_action)
		return -EINVAL;

	if (attr->exclude_kernel || (attr->sample_type & ~TARGET_SAMPLE_TYPES))
		return -EINVAL;

	if ((attr->sample_type & PERF_SAMPLE_STACK_USER) && !attr->defer_stack)
		return -EINVAL;

	/* The event may be hit before it is first scheduled. */
	if (is_sampling_event(event))
		perf_swevent_set_period(event);

	return 0;
}

/* Whether the lock that the tracepoint is under keeps @task off CPU. */
static bool task_is_held(struct perf_event *event, struct task_struct *task)
{
	if (!(event->tp_event->flags & TRACE_EVENT_FL_TASK_RQ)) {
		/*
		 * pi_lock stops a wakeup, but not a task that is queued from being
		 * picked. One whose dequeue was only delayed never is.
		 */
		lockdep_assert_held(&task->pi_lock);
		smp_rmb(); /* __state, on_rq, on_cpu in turn, as in try_to_wake_up() */
		if (READ_ONCE(task->on_rq) && !READ_ONCE(task->se.sched_delayed))
			return false;
		smp_rmb(); /* likewise */
	}

	/* Pairs with finish_task(): the context switch has saved everything. */
	return !smp_load_acquire(&task->on_cpu);
}

static u64 task_ip(struct task_struct *task)
{
	DEFINE_RAW_FLEX(struct perf_callchain_entry, entry, ip, 1);
	struct perf_callchain_entry_ctx ctx = { .entry = entry, .max_stack = 1 };

	perf_callchain_task(&ctx, task);
	return entry->nr ? entry->ip[0] : 0;
}

static struct perf_callchain_entry *task_callchain(struct perf_event *event,
						   struct task_struct *task)
{
	bool user = !event->attr.exclude_callchain_user && perf_task_user_regs(task);
	u64 cookie = 0;

	if (user && event->attr.defer_callchain &&
	    unwind_deferred_request_task(task, &perf_unwind_work, &cookie) < 0)
		cookie = 0;

	return get_perf_task_callchain(task, !event->attr.exclude_callchain_kernel, user,
				       event->attr.sample_max_stack, cookie);
}

/* Fill in the fields that perf_prepare_sample() would take from current. */
static void prepare_sample(struct perf_event *event, struct task_struct *task,
			   struct perf_sample_data *data)
{
	static struct perf_callchain_entry no_callchain;
	u64 type = event->attr.sample_type;
	bool held = task_is_held(event, task);

	if (type & PERF_SAMPLE_IP)
		data->ip = held ? task_ip(task) : 0;

	if (type & PERF_SAMPLE_CALLCHAIN) {
		data->callchain = (held ? task_callchain(event, task) : NULL) ?: &no_callchain;
		data->dyn_size += (1 + data->callchain->nr) * sizeof(u64);
	}

	if (type & PERF_SAMPLE_REGS_USER) {
		struct pt_regs *regs = NULL;

		/* A deferred dump brings the registers with it. */
		if (held && !event->attr.defer_stack)
			regs = perf_task_user_regs(task);

		data->regs_user.regs = regs;
		data->regs_user.abi = regs ? perf_reg_abi(task) : PERF_SAMPLE_REGS_ABI_NONE;
		data->dyn_size += sizeof(u64);
		if (regs)
			data->dyn_size += hweight64(event->attr.sample_regs_user) * sizeof(u64);
	}

	data->sample_flags |= type & (PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN |
				      PERF_SAMPLE_REGS_USER);

	/* If it is held, perf_ustack_output_key() asks the target. */
	if ((type & PERF_SAMPLE_STACK_USER) && !held) {
		data->stack_user_size = 0;
		data->dyn_size += sizeof(u64);
		data->sample_flags |= PERF_SAMPLE_STACK_USER;
	}
}

/* Unlike perf_swevent_event(), take one sample at most: an inactive event cannot be stopped. */
static bool period_is_over(struct perf_event *event, u64 count, struct perf_sample_data *data)
{
	if (event->attr.sample_type & PERF_SAMPLE_PERIOD) {
		data->period = count;
		return true;
	}

	data->period = event->hw.last_period;
	if (local64_add_negative(count, &event->hw.period_left))
		return false;

	return perf_swevent_set_period(event);
}

/**
 * perf_target_event - Count a hit of a tracepoint, and sample its target
 * @event: an event of this CPU, which watches @task
 * @task: the target
 * @count: what the hit counts for
 * @data: the sample, with its raw data
 * @regs: the registers at the tracepoint
 *
 * Context: @event is active, or its ctx->lock is held.
 */
void perf_target_event(struct perf_event *event, struct task_struct *task, u64 count,
		       struct perf_sample_data *data, struct pt_regs *regs)
{
	/* An inherited event writes through its parent, which is bound to the same CPU. */
	struct perf_event *writer = event->parent ?: event;
	u64 start;

	guard(irqsave)();

	if (event->state < PERF_EVENT_STATE_INACTIVE ||
	    event->group_leader->state < PERF_EVENT_STATE_INACTIVE)
		return;

	local64_add(count, &event->count);
	if (!is_sampling_event(event) || !period_is_over(event, count, data))
		return;

	guard(rcu)();

	/* A record of the throttle must not name the running task either. */
	writer->hw.tp_task = task;
	start = local_clock();
	if (!perf_throttle_check(event, start)) {
		if (task != current)
			prepare_sample(event, task, data);
		perf_event_overflow_charged(event, start, data, regs);
	}
	writer->hw.tp_task = NULL;
}
