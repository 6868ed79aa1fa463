// SPDX-License-Identifier: GPL-2.0
/*
 * Remember who has asked for a deferred dump of a task, until the task makes it.
 */
#include <linux/perf_event.h>
#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>
#include <linux/unwind_deferred.h>

#include "internal.h"
#include "target.h"
#include "ustack.h"

/**
 * DOC: recorders
 *
 * A task that was sampled by one CPU's event may well return on another, and
 * nothing ties those events together but the process that opened them. The
 * defer_stack events that one process opened are a *recorder*; if it had
 * CAP_PERFMON for some and not for others, they are two.
 *
 * A sample asks for a dump once it has its place in the ring, so one that is
 * filtered out or lost asks for none. The dump goes to the enabled events of
 * that recorder that can see the task, once for each ring, and to no others.
 *
 * In one kernel entry a task serves 16 recorders that have CAP_PERFMON, and 16
 * that do not. For any others the dump counts as lost.
 */

/*
 * What a slot holds. Samples fill and free the slots. They may nest, and come
 * from another CPU only while the task cannot run. Only the task serves them.
 *
 *   0				it was never used, nor were the later ones
 *   SLOT_SERVED		nothing
 *   a recorder			that recorder waits for a dump
 *   a recorder | SLOT_SERVED	it has had that of the present context
 */
#define SLOT_SERVED		1U
#define RECORDER_CAPABLE	2U
#define RECORDER_VALID		4U
#define RECORDER_SHIFT		3

#define NR_SLOTS	(sizeof_field(struct perf_ustack_requests, slots[0]) / sizeof(u32))

static struct unwind_work dump_work __read_mostly;

/* The events outlive their opener, so go by its inode: unlike a pid, that is not soon reused. */
u32 perf_ustack_recorder(bool capable)
{
	return task_tgid(current)->ino << RECORDER_SHIFT | RECORDER_VALID |
	       (capable ? RECORDER_CAPABLE : 0);
}

void perf_ustack_init_task(struct task_struct *child)
{
	child->perf_ustack_requests = (struct perf_ustack_requests){};
}

/**
 * perf_ustack_key_size - Size the stack field of a sample with attr.defer_stack
 * @event: the event
 * @regs: the registers of the sample
 * @header_size: the size of the sample's other fields
 *
 * Context: Any, including NMI.
 * Return: the size of the key, or 0 if there can be no dump.
 */
u16 perf_ustack_key_size(struct perf_event *event, struct pt_regs *regs, u32 header_size)
{
	struct task_struct *target = READ_ONCE(event->ctx->task);
	struct task_struct *task = perf_sample_task(event);

	if ((task->flags & PF_EXITING) || !perf_ustack_regs(task, regs) ||
	    (target && target != task))
		return 0;

	if (header_size + sizeof(struct perf_stack_key) + 2 * sizeof(u64) > U16_MAX)
		return 0;

	return sizeof(struct perf_stack_key);
}

static struct perf_stack_key make_key(struct task_struct *task)
{
	struct pt_regs *regs = task_pt_regs(task);

	return (struct perf_stack_key){
		.cookie	= READ_ONCE(task->unwind_info.id.id),
		.ip	= instruction_pointer(regs),
		.sp	= user_stack_pointer(regs),
	};
}

static bool queue_dump(struct task_struct *task, struct perf_stack_key *key)
{
	return unwind_deferred_request_task(task, &dump_work, &key->cookie) >= 0;
}

static void free_served(u32 *slots)
{
	/* A nested sample may have been here, and filled a slot again. */
	for (int i = 0; i < NR_SLOTS && READ_ONCE(slots[i]); i++)
		cmpxchg_local(&slots[i], READ_ONCE(slots[i]) | SLOT_SERVED, SLOT_SERVED);
}

/* If @task has a new user context, give it a cookie and let everyone ask again. */
static bool enter_context(struct task_struct *task, struct perf_stack_key *key)
{
	struct perf_ustack_requests *asked = &task->perf_ustack_requests;

	if (asked->cookie == key->cookie && asked->ip == key->ip && asked->sp == key->sp &&
	    asked->pid == task->pid)
		return true;

	if (!queue_dump(task, key))
		return false;

	free_served(asked->slots[false]);
	free_served(asked->slots[true]);

	/* A nested sample that sees the new context finds nothing of the old. */
	barrier();
	asked->cookie = key->cookie;
	asked->ip = key->ip;
	asked->sp = key->sp;
	asked->pid = task->pid;
	return true;
}

/* Return: whether @recorder is going to get the dump with @key, or has had it. */
static bool request(struct task_struct *task, u32 recorder, struct perf_stack_key *key)
{
	u32 *slots = task->perf_ustack_requests.slots[!!(recorder & RECORDER_CAPABLE)];

	if (!enter_context(task, key))
		return false;

	for (int i = 0; i < NR_SLOTS; i++) {
		u32 old = READ_ONCE(slots[i]);

		if (old <= SLOT_SERVED && try_cmpxchg_local(&slots[i], &old, recorder))
			return queue_dump(task, key);
		if ((old & ~SLOT_SERVED) == recorder)
			return true;
	}
	return false;
}

/**
 * perf_ustack_output_key - Write the stack field of a sample, and ask for its dump
 * @handle: the sample's place in the ring
 *
 * Context: Any, including NMI.
 */
void perf_ustack_output_key(struct perf_output_handle *handle)
{
	struct perf_event *event = handle->event;
	struct task_struct *task = perf_sample_task(event);
	struct {
		u64			size;
		struct perf_stack_key	key;
		u64			dyn_size;
	} field = { sizeof(field.key), make_key(task), 0 };

	if (!request(task, event->stack_recorder, &field.key))
		atomic64_inc(&event->lost_samples);

	perf_output_put(handle, field);
}

static void serve_slots(u32 *slots, const struct perf_stack_key *key)
{
	for (int i = 0; i < NR_SLOTS && READ_ONCE(slots[i]); i++) {
		u32 recorder = READ_ONCE(slots[i]);

		if (recorder & SLOT_SERVED)
			continue;

		WRITE_ONCE(slots[i], recorder | SLOT_SERVED);
		perf_ustack_dump(recorder, key);
	}
}

static void serve_requests(struct unwind_work *work, struct unwind_stacktrace *trace, u64 cookie)
{
	struct perf_stack_key key = make_key(current);

	serve_slots(current->perf_ustack_requests.slots[true], &key);
	serve_slots(current->perf_ustack_requests.slots[false], &key);
}

void __init perf_ustack_init(void)
{
	WARN_ON(unwind_deferred_init_raw(&dump_work, serve_requests));
}
