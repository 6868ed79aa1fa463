// SPDX-License-Identifier: GPL-2.0
/*
 * Give out a thread's history: as a note of its core, or to whoever may attach to it.
 */
#include <linux/coredump.h>
#include <linux/elf.h>
#include <linux/pid_namespace.h>
#include <linux/ptrace.h>
#include <linux/sched/clock.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "coredump.h"
#include "history.h"

/* The newest samples that fit in @limit bytes. @history may be NULL. */
static struct perf_coredump_history describe(struct task_struct *task, struct perf_history *history,
					     size_t limit)
{
	struct perf_coredump_history head = {
		.version	= PERF_COREDUMP_VERSION,
		.size		= sizeof(head),
		.tid		= task_pid_vnr(task),
		.status		= PERF_COREDUMP_NOT_STARTED,
		.sample_size	= sizeof(struct perf_coredump_sample),
		.now		= local_clock(),
	};
	struct perf_history_sample *sample;
	unsigned long flags;

	get_task_comm(head.comm, task);
	if (!history) {
		if (READ_ONCE(task->perf_coredump.template))
			head.status = READ_ONCE(task->perf_coredump.history_status) ?: head.status;
		return head;
	}

	lockdep_assert_held(&history->lock);

	if (lock_task_sighand(task, &flags)) {
		memcpy(head.mapped, history->mapped, sizeof(head.mapped));
		unlock_task_sighand(task, &flags);
	}
	head.status = PERF_COREDUMP_TRACED;
	head.since = history->since;
	head.regs_mask = history->config.regs_mask;
	list_for_each_entry(sample, &history->samples, node) {
		if (head.data_size + sample->head.size > limit)
			break;
		head.data_size += sample->head.size;
	}
	return head;
}

/* No history is added to, or taken away, while its process dumps core. */
static struct perf_history *history_for_core(struct coredump_params *cprm, struct task_struct *task,
					     size_t limit, struct perf_coredump_history *head)
{
	struct perf_history *history = rcu_dereference_protected(task->perf_coredump.history, true);

	/* suid_dumpable lets memory out, but says nothing of what was in it before. */
	if (!history || cprm->dumpable != TASK_DUMPABLE_OWNER) {
		*head = describe(task, NULL, 0);
		if (history)
			head->status = PERF_COREDUMP_NOT_DUMPABLE;
	} else {
		guard(mutex)(&history->lock);
		*head = describe(task, history, limit);
	}
	head->now = current->perf_coredump.dump_time;
	return history;
}

size_t perf_history_note_size(struct coredump_params *cprm, struct task_struct *task, size_t limit)
{
	struct perf_coredump_history head;

	history_for_core(cprm, task, limit, &head);
	return perf_coredump_note_size(sizeof(NN_PERF_HISTORY), sizeof(head) + head.data_size);
}

/* Whether the core has the page of @addr. @hint is the mapping that was found last. */
static bool is_dumped(struct coredump_params *cprm, unsigned long addr, int *hint)
{
	/* They may be sorted by size. */
	for (int n = 0; n < cprm->vma_count; n++, *hint = (*hint + 1) % cprm->vma_count) {
		const struct core_vma_metadata *vma = &cprm->vma_meta[*hint];

		if (vma->start <= addr && addr < vma->end)
			return addr - vma->start < vma->dump_size;
	}
	return false;
}

/* Memory that the core leaves out, it leaves out of the past too. */
static bool write_run(struct coredump_params *cprm, unsigned long addr, const void *bytes,
		      unsigned long size, int *hint)
{
	for (unsigned long part; size; addr += part, bytes += part, size -= part) {
		part = min(size, PAGE_SIZE - offset_in_page(addr));
		if (!is_dumped(cprm, addr, hint))
			dump_skip(cprm, part);
		else if (!dump_emit(cprm, bytes, part))
			return false;
		cond_resched();
	}
	return true;
}

bool perf_history_write_note(struct coredump_params *cprm, struct task_struct *task, size_t limit)
{
	struct perf_coredump_history head;
	struct perf_history *history = history_for_core(cprm, task, limit, &head);
	struct list_head *node = history ? history->samples.next : NULL;
	int hint = 0;

	if (!perf_coredump_begin_note(cprm, NN_PERF_HISTORY, NT_PERF_HISTORY,
				      sizeof(head) + head.data_size) ||
	    !dump_emit(cprm, &head, sizeof(head)))
		return false;

	for (; head.data_size; node = node->next) {
		struct perf_coredump_sample *sample =
			&list_entry(node, struct perf_history_sample, node)->head;
		struct perf_coredump_run *run = perf_history_runs(history, sample);

		if (!dump_emit(cprm, sample, (void *)run - (void *)sample))
			return false;

		for (; (void *)run < (void *)sample + sample->size;
		     run = (void *)(run + 1) + run->size) {
			if (!dump_emit(cprm, run, sizeof(*run)) ||
			    !write_run(cprm, sample->stack_addr + run->offset, run + 1, run->size,
				       &hint))
				return false;
		}
		head.data_size -= sample->size;
	}
	return true;
}

/* The reader may be outside the thread's PID namespace. */
static u32 readers_tid(struct task_struct *task, const struct perf_coredump_sample *sample)
{
	struct pid_namespace *ns;

	guard(rcu)();
	ns = task_active_pid_ns(task);

	return ns ? pid_vnr(find_pid_ns(sample->waker_tid, ns)) : 0;
}

/* Return: a copy, so that the thread need not wait for the reader's page faults. */
static struct perf_coredump_history *copy_history(struct task_struct *task,
						  struct perf_history *history)
{
	struct perf_coredump_history head, *copy;
	struct perf_history_sample *sample;
	void *to;

	guard(mutex)(&history->lock);
	head = describe(task, history, SIZE_MAX);
	if (!READ_ONCE(task->on_cpu))
		head.left = max(READ_ONCE(task->perf_offcpu.left), head.since);

	copy = kvmalloc(sizeof(head) + head.data_size,
			GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);
	if (!copy)
		return NULL;

	*copy = head;
	to = copy + 1;
	list_for_each_entry(sample, &history->samples, node) {
		memcpy(to, &sample->head, sample->head.size);
		((struct perf_coredump_sample *)to)->waker_tid = readers_tid(task, &sample->head);
		to += sample->head.size;
	}
	return copy;
}

/**
 * perf_history_read - carry out PERF_EVENT_IOC_READ_HISTORY
 * @event:	any event of the thread
 * @arg:	where the history is to go
 *
 * Return:
 * * 0		- it is there
 * * -EFAULT	- a bad address
 * * -EINVAL	- @event is not a thread's
 * * -EAGAIN	- the process is in exec
 * * -EACCES	- the caller may not attach to the thread
 * * -ENOENT	- the thread keeps no history
 * * -ENOMEM	- there is no memory for a copy
 * * -ENOSPC	- the buffer is smaller than the size that is returned
 */
int perf_history_read(struct perf_event *event, struct perf_coredump_read __user *arg)
{
	struct task_struct *task = event->hw.target;
	struct perf_history *history = NULL;
	struct perf_coredump_read request;
	bool allowed;
	u64 size;

	if (copy_from_user(&request, arg, sizeof(request)))
		return -EFAULT;
	if (!task)
		return -EINVAL;

	if (!down_read_trylock(&task->signal->exec_update_lock))
		return -EAGAIN;
	allowed = ptrace_may_access(task, PTRACE_MODE_ATTACH_REALCREDS);
	if (allowed)
		history = perf_history_get(task);
	up_read(&task->signal->exec_update_lock);
	if (!history)
		return allowed ? -ENOENT : -EACCES;

	struct perf_coredump_history *copy __free(kvfree) = copy_history(task, history);

	perf_history_put(history);
	if (!copy)
		return -ENOMEM;

	size = sizeof(*copy) + copy->data_size;
	if (copy_to_user(&arg->size, &size, sizeof(size)))
		return -EFAULT;
	if (size > request.size)
		return -ENOSPC;

	return copy_to_user(u64_to_user_ptr(request.data), copy, size) ? -EFAULT : 0;
}
