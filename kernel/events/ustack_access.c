// SPDX-License-Identifier: GPL-2.0
/*
 * Who may see more of a task's memory than a fixed-size dump shows.
 */
#include <linux/perf_event.h>
#include <linux/ptrace.h>
#include <linux/sched/coredump.h>
#include <linux/sched/signal.h>
#include <linux/security.h>

#include "ustack.h"

/**
 * DOC: access
 *
 * Opening an event takes PTRACE_MODE_READ, and that gives what a fixed dump
 * can hold: less than 64 KiB from the stack pointer up, as far as the first
 * page that is not present. Anything more takes CAP_PERFMON or
 * PTRACE_MODE_ATTACH, which Yama and other security modules may refuse.
 * Without either the event works, and its dumps are *restricted* to the above.
 *
 * The right is decided when the event is opened. As for a tracer, it extends
 * to the children that inherit the event, and without CAP_PERFMON it lapses
 * while a task of another process than the opener's is not dumpable. An event
 * of a CPU or cgroup has it only by CAP_PERFMON.
 *
 * Security modules are told of a tracer at exec, but not of an event. So
 * without CAP_PERFMON an event loses the right for good, in all of its tasks,
 * if it stays with one of them over an exec that sets AT_SECURE, or over an
 * exec by the process that opened it. It keeps the right over a change of
 * security domain that does not set AT_SECURE.
 */

static bool may_attach(struct perf_event *event, struct task_struct *task)
{
	unsigned int mode = PTRACE_MODE_ATTACH_REALCREDS | PTRACE_MODE_NOAUDIT;

	lockdep_assert_held(&task->signal->exec_update_lock);

	/* A process may always look at itself, but not always at its children. */
	if (same_thread_group(task, current) && event->attr.inherit && !event->attr.inherit_thread)
		return !security_ptrace_access_check(task, mode);

	return ptrace_may_access(task, mode);
}

/* Called by the process that opens @event. @task is NULL for a CPU or a cgroup. */
void perf_ustack_open(struct perf_event *event, struct task_struct *task)
{
	if (!event->attr.exact_stack)
		return;

	event->capable = perfmon_capable();
	event->may_attach = !event->capable && task && may_attach(event, task);
	event->stack_recorder = perf_ustack_recorder(event->capable);
}

/* Current has become another program, and nothing of that has been dumped yet. */
void perf_ustack_revoke(bool secureexec)
{
	u32 own = perf_ustack_recorder(false);
	struct perf_event_context *ctx;
	struct perf_event *event;

	/* A context switch could swap the context with another task's. */
	guard(preempt)();
	guard(rcu)();

	ctx = READ_ONCE(current->perf_event_ctxp);
	if (!ctx)
		return;

	list_for_each_entry_rcu(event, &ctx->event_list, event_entry) {
		struct perf_event *parent = event->parent ?: event;

		if (secureexec || parent->stack_recorder == own)
			WRITE_ONCE(parent->may_attach, false);
	}
}

/**
 * perf_ustack_restricted - Tell whether an event gets only what a fixed dump holds
 * @event: an event with attr.exact_stack that watches current
 *
 * Context: Any, including NMI.
 * Return: true if the event must see no other memory of current.
 */
bool perf_ustack_restricted(struct perf_event *event)
{
	struct task_struct *owner;

	event = event->parent ?: event;
	if (event->capable || !READ_ONCE(event->may_attach))
		return !event->capable;

	if (task_exec_state_get_dumpable(current) == TASK_DUMPABLE_OWNER)
		return false;

	guard(rcu)();
	owner = READ_ONCE(event->owner);
	return !owner || !same_thread_group(owner, current);
}
