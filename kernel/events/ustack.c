// SPDX-License-Identifier: GPL-2.0
/*
 * Where a task's user stack ends, and dumps that end there too.
 */
#include <linux/mm.h>
#include <linux/perf_event.h>
#include <linux/perf_ustack.h>
#include <linux/ptrace.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/sched/task_stack.h>
#include <linux/sizes.h>

#include "internal.h"
#include "ustack.h"

/**
 * DOC: stack range
 *
 * A sample may be taken in NMI context, where no VMA can be looked up, and a
 * VMA would not tell where a stack ends anyway: the initial stack shares its
 * own with the environment, and a thread's may be a block of the heap. So
 * every task remembers the stack it was started on, whether or not an event
 * is open, because one may be attached later.
 *
 * ============== ============================= ===============================
 * Started by     Top                           Bottom
 * ============== ============================= ===============================
 * exec           initial stack pointer + 16    RLIMIT_STACK below that, taken
 *                                              as 8 MiB to 128 MiB
 * clone3()       stack + stack_size            stack
 * clone()        stack + 16, within its VMA    as far as there is evidence
 * fork, vfork    the parent's                  the parent's
 * ============== ============================= ===============================
 *
 * The 16 bytes are for start-up code that pops its arguments, and whose first
 * call then puts a return address above the initial stack pointer.
 *
 * A thread can correct its range with PR_SET_PERF_STACK.
 *
 * An alternate signal stack has a known top as well, also while SS_AUTODISARM
 * hides it. Any other stack is *foreign*: a coroutine's, for instance.
 *
 * While exec replaces the address space the task has no stack, and nothing is
 * dumped: its old stack pointer could point at the new environment.
 */

/* A sample that interrupts this on the same CPU sees a whole range, or none. */
static void set_range(struct task_struct *task, unsigned long bottom, unsigned long top)
{
	WRITE_ONCE(task->perf_ustack_top, 0);
	WRITE_ONCE(task->perf_ustack_bottom, bottom);
	WRITE_ONCE(task->perf_ustack_top, top);
}

void perf_ustack_clone(struct task_struct *child, const struct kernel_clone_args *args)
{
	unsigned long sp = args->stack;
	struct ustack_range stack;

	/* As copy_process() does with the alternate signal stack. */
	if ((args->flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM)
		child->perf_ustack_disarmed_size = 0;

	/* The child has a copy of our range. Some C libraries' vfork() pass our own sp. */
	if (!arch_perf_have_user_stack_dump() || !sp ||
	    sp == perf_user_stack_pointer(current_pt_regs()))
		return;

	sp = untagged_addr(sp);
	if (args->stack_size)
		set_range(child, sp - args->stack_size, sp);
	else if (IS_ENABLED(CONFIG_MMU) && perf_ustack_guess(sp, args->flags, &stack))
		set_range(child, stack.start, stack.end);
}

void perf_ustack_exec_begin(void)
{
	set_range(current, 0, 0);
	WRITE_ONCE(current->perf_ustack_disarmed_size, 0);
}

void perf_ustack_exec_end(bool secureexec)
{
	/* The program has not run yet, so PR_SET_MM cannot have changed this. */
	unsigned long top = current->mm->start_stack + USTACK_SLACK;
	/* The limit may be raised later, or be infinite. */
	unsigned long size = clamp_t(unsigned long, rlimit(RLIMIT_STACK), _STK_LIM,
				     USTACK_LARGEST_SIZE);

	perf_ustack_revoke(secureexec);
	set_range(current, top - min(top, size), top);
}

int perf_ustack_prctl_get(u64 __user *range)
{
	u64 words[] = {
		current->perf_ustack_bottom,
		current->perf_ustack_top - current->perf_ustack_bottom,
	};

	return copy_to_user(range, words, sizeof(words)) ? -EFAULT : 0;
}

/* This needs no privilege: a thread can have any of its memory dumped with sigaltstack(). */
int perf_ustack_prctl_set(unsigned long start, unsigned long size)
{
	start = untagged_addr(start);
	if (!size || start >= TASK_SIZE || size > TASK_SIZE - start)
		return -EINVAL;

	set_range(current, start, start + size);
	return 0;
}

/* SS_AUTODISARM is about to make the kernel forget a stack that a handler will run on. */
void perf_ustack_disarm(void)
{
	WRITE_ONCE(current->perf_ustack_disarmed_size, 0);
	WRITE_ONCE(current->perf_ustack_disarmed_sp, current->sas_ss_sp);
	WRITE_ONCE(current->perf_ustack_disarmed_size, current->sas_ss_size);
}

/* The task sets its alternate signal stack. Unless it is on the disarmed one, that may be freed. */
void perf_ustack_sigaltstack(unsigned long sp)
{
	if (sp - current->perf_ustack_disarmed_sp >= current->perf_ustack_disarmed_size)
		WRITE_ONCE(current->perf_ustack_disarmed_size, 0);
}

static bool on_signal_stack(unsigned long sp, unsigned long start, size_t size,
			    struct ustack_range *stack)
{
	stack->start = untagged_addr(start);
	stack->end = stack->start + size;
	return stack->start <= sp && sp < stack->end;
}

/**
 * perf_ustack_find_in - Find the stack of a task that a stack pointer is in
 * @task: the task; unless that is current, the answer may be stale
 * @sp: the stack pointer, without a tag
 * @stack: receives the stack's bounds
 *
 * Context: Any, including NMI.
 * Return: true for an alternate signal stack and for the task's own stack,
 * false for a foreign one.
 */
bool perf_ustack_find_in(struct task_struct *task, unsigned long sp, struct ustack_range *stack)
{
	/* These first, as they may be arrays in a frame of the other. */
	if (on_signal_stack(sp, READ_ONCE(task->sas_ss_sp), READ_ONCE(task->sas_ss_size), stack) ||
	    on_signal_stack(sp, READ_ONCE(task->perf_ustack_disarmed_sp),
			    READ_ONCE(task->perf_ustack_disarmed_size), stack))
		return true;

	stack->start = READ_ONCE(task->perf_ustack_bottom);
	stack->end = READ_ONCE(task->perf_ustack_top);

	/* The stack pointer of an empty stack is its end. */
	return stack->start < stack->end && stack->start <= sp && sp <= stack->end;
}

bool perf_ustack_find(unsigned long sp, struct ustack_range *stack)
{
	return perf_ustack_find_in(current, sp, stack);
}

/* Whether task_pt_regs() is of the present kernel entry, when an NMI has interrupted @regs. */
bool __weak perf_user_regs_saved(struct pt_regs *regs)
{
	return true;
}

/**
 * perf_ustack_regs - Find the user registers that go with a task's stack
 * @task: current, or a task that cannot run
 * @regs: the registers of the sample
 *
 * Context: Any, including NMI.
 * Return: the registers, or NULL while they are being saved or replaced.
 */
struct pt_regs *perf_ustack_regs(struct task_struct *task, struct pt_regs *regs)
{
	if (!READ_ONCE(task->perf_ustack_top) || READ_ONCE(task->perf_regs_changing) ||
	    (in_nmi() && !user_mode(regs) && !perf_user_regs_saved(regs)))
		return NULL;

	return perf_task_user_regs(task);
}

/* Fill in PERF_SAMPLE_REGS_USER. A deferred dump brings the registers with it. */
void perf_event_regs_user(struct perf_event *event, struct perf_regs *regs_user,
			  struct pt_regs *regs)
{
	struct pt_regs *saved;

	if (!event->attr.exact_stack) {
		perf_sample_regs_user(regs_user, regs);
		return;
	}

	saved = event->attr.defer_stack ? NULL : perf_ustack_regs(current, regs);
	regs_user->regs = saved && user_mode(regs) ? regs : saved;
	regs_user->abi = saved ? perf_reg_abi(current) : PERF_SAMPLE_REGS_ABI_NONE;
}

int perf_ustack_check_attr(const struct perf_event_attr *attr)
{
	if (!attr->exact_stack)
		return attr->sample_stack_foreign || attr->defer_stack ||
		       attr->linked_stacks ? -EINVAL : 0;

	if (!(attr->sample_type & PERF_SAMPLE_STACK_USER))
		return -EINVAL;

	if (attr->linked_stacks && !IS_ENABLED(CONFIG_HAVE_UNWIND_USER_FP))
		return -EOPNOTSUPP;

	if (attr->defer_stack)
		return perf_ustack_check_deferred(attr);

	return IS_ENABLED(CONFIG_STACK_GROWSUP) ? -EOPNOTSUPP : 0;
}

/* How much @event wants of the stack that @sp is in. */
static unsigned long live_size(struct perf_event *event, unsigned long sp)
{
	struct ustack_range stack;
	unsigned long size;

	if (perf_ustack_find(sp, &stack))
		size = stack.end - sp;
	else
		size = (unsigned long)event->attr.sample_stack_foreign * SZ_1K;

	return min(size, TASK_SIZE - sp);
}

/**
 * perf_ustack_exact_size - Size the dump of an event with attr.exact_stack
 * @event: the event
 * @data: the sample, with the user registers of current if it has any
 * @header_size: the size of the sample's other fields
 *
 * Context: Any, including NMI.
 * Return: the bytes to reserve for the dump, a multiple of 8.
 */
u16 perf_ustack_exact_size(struct perf_event *event, struct perf_sample_data *data, u32 header_size)
{
	struct pt_regs *regs = data->regs_user.regs;
	unsigned long sp, room;

	/* The field has two sizes besides. */
	header_size += 2 * sizeof(u64);
	if (!regs || header_size >= U16_MAX)
		return 0;

	sp = untagged_addr(perf_user_stack_pointer(regs));
	if (!sp || sp >= TASK_SIZE)
		return 0;

	room = min(event->attr.sample_stack_user, round_down(U16_MAX - header_size, sizeof(u64)));
	data->stack_user_live = min(live_size(event, sp), room);
	if (event->attr.linked_stacks)
		return perf_ustack_link_exact(event, data, sp, room);

	return round_up(data->stack_user_live, sizeof(u64));
}

/**
 * perf_ustack_output_exact - Write the PERF_SAMPLE_STACK_USER field
 * @handle: the sample's place in the ring
 * @data: the sample, with a dump that is not empty
 *
 * Context: Any, including NMI.
 */
void perf_ustack_output_exact(struct perf_output_handle *handle, struct perf_sample_data *data)
{
	void *sp = (void *)untagged_addr(perf_user_stack_pointer(data->regs_user.regs));
	u64 size = data->stack_user_size;
	u64 dyn_size = data->stack_user_live;

	perf_output_put(handle, size);
	dyn_size -= __output_copy_user(handle, sp, dyn_size);
	if (size > round_up(data->stack_user_live, sizeof(u64)))
		perf_ustack_output_links(handle, data, dyn_size);
	else
		__output_zero(handle, NULL, size - dyn_size);
	perf_output_put(handle, dyn_size);
}
