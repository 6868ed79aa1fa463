// SPDX-License-Identifier: GPL-2.0
/*
 * Keep a hardware trace of each thread, in case its process dumps core.
 */
#include <linux/binfmts.h>
#include <linux/capability.h>
#include <linux/cleanup.h>
#include <linux/log2.h>
#include <linux/memcontrol.h>
#include <linux/module.h>
#include <linux/ptrace.h>
#include <linux/sched/signal.h>
#include <linux/sched/user.h>
#include <linux/seq_file.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/sysctl.h>
#include <linux/task_work.h>

#include "coredump.h"
#include "history.h"
#include "internal.h"

/**
 * DOC: Tracing for core dumps
 *
 * Arming a process gives each of its threads a reference to a template, and
 * new threads and processes take theirs from their creator. On its next way to
 * user space, from task work, an armed thread makes itself an event with an
 * overwriting AUX buffer. The kernel owns both, nothing can map the buffer,
 * and only the core dump reads it.
 *
 * clone() and execve() merely queue that work, so tracing cannot make them
 * fail. A thread that gets no buffer runs untraced, keeps the reason for its
 * note, and stays armed: its children, and the next program it executes, try
 * again.
 *
 * A template may ask for a history, beside that event or instead of it. All of
 * this holds for a history too.
 *
 * attr.inherit would not do. Inherited events have no buffer of their own, die
 * with their parent's file descriptor, and are swapped between tasks.
 *
 * A thread's state changes under siglock, which orders that against clone(),
 * exit and a core dump. Events are made and released outside the lock. So
 * whoever disarms a thread takes its event away and releases it, without the
 * thread's help: it may be stopped, or asleep for good.
 */

enum {
	COREDUMP_DEFAULT_SIZE	= SZ_64K,
	COREDUMP_MAX_SIZE	= SZ_64M,
};

static int sysctl_perf_event_coredump = 1;
/* Held for reading from a look at the sysctl until the event that it allows can be found. */
static DECLARE_RWSEM(sysctl_lock);

/* What has been taken from threads under siglock, and is to be released outside it. */
struct spoils {
	struct list_head	events;
	struct list_head	histories;
};

#define DEFINE_SPOILS(name) \
	struct spoils name = { LIST_HEAD_INIT((name).events), LIST_HEAD_INIT((name).histories) }

static void template_release(struct kref *ref)
{
	struct perf_coredump_template *template = container_of(ref, typeof(*template), ref);

	module_put(template->module);
	kfree_rcu(template, rcu);
}

static void template_put(struct perf_coredump_template *template)
{
	kref_put(&template->ref, template_release);
}

static struct perf_coredump_template *template_create(struct perf_event *event,
						      const struct perf_coredump_config *config)
{
	size_t size = config->trace_size;
	struct perf_coredump_template *template;
	const struct perf_coredump_ops *ops;
	int err;

	/* As in perf_mmap(), this keeps event->pmu from being revoked. */
	guard(mutex)(&event->mmap_mutex);
	if (event->state <= PERF_EVENT_STATE_REVOKED)
		return ERR_PTR(-ENODEV);

	ops = event->pmu->coredump;
	if (!ops && !config->history_size)
		return ERR_PTR(-EOPNOTSUPP);

	template = kzalloc_obj(*template, GFP_KERNEL_ACCOUNT);
	if (!template)
		return ERR_PTR(-ENOMEM);

	/* The rest of the attr is about records, and these events write none. */
	template->attr = (struct perf_event_attr) {
		.type		= event->pmu->type,
		.size		= sizeof(struct perf_event_attr),
		.config		= event->attr.config,
		.config1	= event->attr.config1,
		.config2	= event->attr.config2,
		.config3	= event->attr.config3,
		.config4	= event->attr.config4,
		.disabled	= 1,
		.exclude_kernel	= 1,
		.exclude_hv	= 1,
	};
	err = ops ? ops->configure(&template->attr, size) : 0;
	if (err) {
		kfree(template);
		return ERR_PTR(err);
	}

	/* Before the permission check, so that a change of user cannot slip in between. */
	template->uid = task_uid(event->hw.target);
	template->euid = task_cred_xxx(event->hw.target, euid);

	kref_init(&template->ref);
	template->ops = ops;
	template->config = *config;
	template->nr_pages = size >> PAGE_SHIFT;
	template->module = event->pmu->module;
	__module_get(template->module);

	return template;
}

/* The AUX pages and the control page */
static unsigned long locked_pages(unsigned int nr_aux_pages)
{
	return nr_aux_pages + 1;
}

/*
 * Count per user, not in mm->pinned_vm as perf_mmap() does, or each fork would
 * multiply the limit. Threads take all the room there is, so the count is not
 * user->locked_vm or user->perf_mlock: io_uring or a profiler would then fail.
 */
static bool charge_user(struct user_struct *user, unsigned long pages)
{
	unsigned long limit = rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT;
	long locked = atomic_long_read(&user->perf_coredump_pages);

	do {
		if (locked + pages > limit &&
		    !has_capability_noaudit(current, CAP_IPC_LOCK))
			return false;
	} while (!atomic_long_try_cmpxchg(&user->perf_coredump_pages, &locked, locked + pages));

	return true;
}

/* Freeing the page uncharges it. __GFP_NORETRY: no OOM kill for the sake of a trace. */
int perf_coredump_charge(struct page *page)
{
	return memcg_kmem_charge_page(page, GFP_KERNEL | __GFP_NORETRY, 0);
}

static int charge_memcg(struct perf_buffer *rb)
{
	int err = perf_coredump_charge(perf_mmap_to_page(rb, 0));

	for (int i = 0; !err && i < rb->aux_nr_pages; i++)
		err = perf_coredump_charge(virt_to_page(rb->aux_pages[i]));

	return err;
}

static int attach_buffer(struct perf_event *event, const struct perf_coredump_template *template)
{
	struct perf_buffer *rb;
	int err;

	/* The PMU may be gone, and its type given to another. */
	guard(mutex)(&event->mmap_mutex);
	if (event->state <= PERF_EVENT_STATE_REVOKED || event->pmu->coredump != template->ops)
		return -ENODEV;

	/* No data pages, and without RING_BUFFER_WRITABLE the AUX area overwrites. */
	rb = rb_alloc(0, 0, -1, 0);
	if (!rb)
		return -ENOMEM;

	err = rb_alloc_aux(rb, event, 1, template->nr_pages, 0, 0);
	if (err)
		goto put_rb;

	err = charge_memcg(rb) ?: template->ops->prepare(rb->aux_priv);
	if (err)
		goto free_aux;

	/* perf_aux_output_begin() takes an unmapped buffer for a dying one. */
	refcount_set(&rb->aux_mmap_count, 1);
	ring_buffer_attach(event, rb);

	return 0;

free_aux:
	rb_free_aux(rb);
put_rb:
	ring_buffer_put(rb);
	return err;
}

static struct perf_event *create_event(struct perf_coredump_template *template)
{
	struct perf_event *event;
	int err;

	event = perf_event_create_kernel_counter(&template->attr, -1, current, NULL, NULL);
	if (IS_ERR(event))
		return event;

	err = attach_buffer(event, template);
	if (err) {
		perf_event_release_kernel(event);
		return ERR_PTR(err);
	}

	perf_event_enable(event);

	return event;
}

/* Give up the PMU. Return: the event's buffer. */
struct perf_buffer *perf_coredump_end_event(struct perf_event *event)
{
	struct perf_buffer *rb = ring_buffer_get(event);

	perf_event_release_kernel(event);

	return rb;
}

static void free_buffer(struct perf_buffer *rb)
{
	/* rb_alloc() noted who was charged; the thread may be someone else by now. */
	atomic_long_sub(locked_pages(rb->aux_nr_pages), &rb->mmap_user->perf_coredump_pages);
	rb_free_aux(rb);
	ring_buffer_put(rb);
}

static unsigned long history_pages(const struct perf_coredump_config *config)
{
	return DIV_ROUND_UP(config->history_size, PAGE_SIZE);
}

static void free_history(struct perf_history *history)
{
	atomic_long_sub(history_pages(&history->config), &history->user->perf_coredump_pages);
	free_uid(history->user);
	perf_history_put(history);
}

/* An event of the kernel's has no owner, so its owner_entry is free for this list. */
static void take_event(struct task_struct *task, struct spoils *events)
{
	struct perf_history *history = rcu_replace_pointer(task->perf_coredump.history, NULL, true);

	lockdep_assert_held(&task->sighand->siglock);

	if (history)
		list_add(&history->node, &events->histories);
	if (task->perf_coredump.event)
		list_add(&task->perf_coredump.event->owner_entry, &events->events);
	task->perf_coredump.event = NULL;
}

static void release_events(struct spoils *events)
{
	struct perf_history *history, *next_history;
	struct perf_event *event, *next;

	list_for_each_entry_safe(event, next, &events->events, owner_entry) {
		free_buffer(perf_coredump_end_event(event));
		cond_resched();
	}
	list_for_each_entry_safe(history, next_history, &events->histories, node)
		free_history(history);
}

/* Return: whether @task was armed. */
static bool disarm_thread(struct task_struct *task, struct spoils *events)
{
	struct perf_coredump_template *template = task->perf_coredump.template;

	if (!template)
		return false;

	take_event(task, events);
	WRITE_ONCE(task->perf_coredump.template, NULL);
	template_put(template);

	return true;
}

/* Return: an enum perf_coredump_status. For any but TRACED, @event is an error. */
static int try_tracing(struct perf_coredump_template *template, struct perf_event **event)
{
	unsigned long pages = locked_pages(template->nr_pages);
	struct user_struct *user = current_user();

	if (!charge_user(user, pages)) {
		*event = ERR_PTR(-EPERM);
		return PERF_COREDUMP_MEMLOCK;
	}

	*event = create_event(template);
	if (!IS_ERR(*event))
		return PERF_COREDUMP_TRACED;

	atomic_long_sub(pages, &user->perf_coredump_pages);
	if (PTR_ERR(*event) == -ENOMEM)
		return PERF_COREDUMP_NO_MEMORY;

	return PTR_ERR(*event) == -EBUSY ? PERF_COREDUMP_BUSY : PERF_COREDUMP_FAILED;
}

static void start_tracing(struct perf_coredump_template *template)
{
	struct perf_coredump_task *state = &current->perf_coredump;
	struct perf_event *event;
	int status = try_tracing(template, &event);

	scoped_guard(spinlock_irq, current_siglock()) {
		if (state->template == template) {
			state->status = status;
			state->error = -PTR_ERR_OR_ZERO(event);
			state->event = IS_ERR(event) ? NULL : event;
			return;
		}
	}

	/* The thread was disarmed in the meantime. */
	if (!IS_ERR(event))
		free_buffer(perf_coredump_end_event(event));
}

static void start_history(struct perf_coredump_template *template)
{
	struct perf_coredump_task *state = &current->perf_coredump;
	unsigned long pages = history_pages(&template->config);
	struct user_struct *user = current_user();
	struct perf_history *history;

	if (!charge_user(user, pages)) {
		WRITE_ONCE(state->history_status, PERF_COREDUMP_MEMLOCK);
		return;
	}

	history = perf_history_create(&template->config);
	if (!history) {
		atomic_long_sub(pages, &user->perf_coredump_pages);
		WRITE_ONCE(state->history_status, PERF_COREDUMP_NO_MEMORY);
		return;
	}
	history->user = get_uid(user);

	scoped_guard(spinlock_irq, current_siglock()) {
		if (state->template == template) {
			state->history_status = PERF_COREDUMP_TRACED;
			rcu_assign_pointer(state->history, history);
			return;
		}
	}
	free_history(history);
}

static bool is_same_user(const struct perf_coredump_template *template)
{
	return uid_eq(current_uid(), template->uid) && uid_eq(current_euid(), template->euid);
}

/* Bring an armed thread's state up to date, before it runs user code. */
static void update_thread(struct callback_head *work)
{
	struct perf_coredump_task *state = container_of(work, typeof(*state), work);
	struct perf_coredump_template *template;

	scoped_guard(spinlock_irq, current_siglock()) {
		state->queued = false;
		template = state->template;
		if (!template)
			return;
		kref_get(&template->ref);
	}

	guard(rwsem_read)(&sysctl_lock);

	/* get_signal() runs task work too, so the thread may be about to die. */
	if (!sysctl_perf_event_coredump || !is_same_user(template)) {
		perf_coredump_exit();
	} else if (!fatal_signal_pending(current)) {
		if (template->ops && !READ_ONCE(state->event))
			start_tracing(template);
		if (template->config.history_size && !rcu_access_pointer(state->history))
			start_history(template);
	}

	template_put(template);
}

/* Work is never cancelled, as another task cannot tell whether it is about to run. */
static void queue_update(struct task_struct *task)
{
	struct perf_coredump_task *state = &task->perf_coredump;

	lockdep_assert_held(&task->sighand->siglock);

	if (state->queued)
		return;

	state->queued = true;
	init_task_work(&state->work, update_thread);
	WARN_ON_ONCE(task_work_add(task, &state->work, TWA_RESUME));
}

static void queue_start(struct task_struct *task)
{
	task->perf_coredump.status = PERF_COREDUMP_NOT_STARTED;
	task->perf_coredump.history_status = PERF_COREDUMP_NOT_STARTED;
	task->perf_coredump.error = 0;
	queue_update(task);
}

static void arm_thread(struct task_struct *task, struct perf_coredump_template *template)
{
	lockdep_assert_held(&task->sighand->siglock);

	/* An exiting thread may be past perf_coredump_exit(). A worker runs no user code. */
	if (task->perf_coredump.template || (task->flags & (PF_POSTCOREDUMP | PF_USER_WORKER)) ||
	    !kref_get_unless_zero(&template->ref))
		return;

	/* (A) publishes the template; pairs with (B) in perf_coredump_fork(). */
	smp_store_release(&task->perf_coredump.template, template);
	queue_start(task);
}

static int arm_threads(struct task_struct *task, struct perf_coredump_template *template)
{
	struct task_struct *thread;

	/* A dump that is under way has already sized its notes. */
	if (task->signal->core_state)
		return -ESRCH;

	for_each_thread(task, thread) {
		if (thread->perf_coredump.template)
			return -EEXIST;
	}

	for_each_thread(task, thread)
		arm_thread(thread, template);

	return 0;
}

static int arm_process(struct perf_event *event, struct perf_coredump_template *template)
{
	struct task_struct *task = event->hw.target;
	unsigned long flags;
	int err;

	lockdep_assert_held(&task->signal->exec_update_lock);

	/* The right to observe is not enough: this outlives the caller, at the target's cost. */
	if (!ptrace_may_access(task, PTRACE_MODE_ATTACH_REALCREDS))
		return -EACCES;

	/* An exclusive PMU would refuse the thread's own event beside this one. */
	err = perf_event_retire(event);
	if (err)
		return err;

	guard(rcu)();
	if (!lock_task_sighand(task, &flags))
		return -ESRCH;
	err = arm_threads(task, template);
	unlock_task_sighand(task, &flags);

	return err;
}

/**
 * perf_coredump_arm - carry out PERF_EVENT_IOC_SET_COREDUMP or _SET_HISTORY
 * @event:	names the process, the PMU and its configuration
 * @cmd:	which of the two
 * @arg:	a struct perf_coredump_config, or for the former only its first field
 *
 * Return:
 * * 0		- the process is armed
 * * -EFAULT	- @arg cannot be read
 * * -EINVAL	- a size or the event is unsuitable
 * * -EOPNOTSUPP - the PMU cannot trace for core dumps, or there are no histories
 * * -ENODEV	- the PMU is gone
 * * -EPERM	- the sysctl has turned tracing off
 * * -EACCES	- the caller may not attach to the process
 * * -EEXIST	- the process is already armed
 * * -ESRCH	- the thread has exited, or @event was used before
 * * -EINTR	- the caller was killed
 * * -ENOMEM	- there is no memory for the template
 */
int perf_coredump_arm(struct perf_event *event, unsigned int cmd, void __user *arg)
{
	struct task_struct *task = event->hw.target;
	struct perf_coredump_template *template;
	struct perf_coredump_config config = {};
	u64 size;
	int err;

	if (copy_from_user(&config, arg, _IOC_SIZE(cmd)))
		return -EFAULT;

	size = config.trace_size ?: max_t(u64, COREDUMP_DEFAULT_SIZE, PAGE_SIZE);
	if (size < PAGE_SIZE || size > COREDUMP_MAX_SIZE || !is_power_of_2(size))
		return -EINVAL;
	config.trace_size = size;

	err = cmd == PERF_EVENT_IOC_SET_HISTORY ? perf_history_check(&config) : 0;
	if (err)
		return err;

	if (!task || (task->flags & PF_KTHREAD) || event->cpu != -1 || event->attr.inherit ||
	    !event->attr.exclude_kernel || event->attr.exclude_user)
		return -EINVAL;

	/* Each thread looks again before it starts. */
	if (!READ_ONCE(sysctl_perf_event_coredump))
		return -EPERM;

	template = template_create(event, &config);
	if (IS_ERR(template))
		return PTR_ERR(template);

	err = down_read_killable(&task->signal->exec_update_lock);
	if (!err) {
		err = arm_process(event, template);
		up_read(&task->signal->exec_update_lock);
	}
	template_put(template);

	return err;
}

/* Return: 0, -ENOENT if no thread of @task's process was armed, or -ESRCH. */
static int disarm_process(struct task_struct *task, struct spoils *events)
{
	struct core_state *core_state;
	struct task_struct *thread;
	unsigned long flags;
	int err = -ENOENT;

	guard(rcu)();
	if (!lock_task_sighand(task, &flags))
		return -ESRCH;

	/* A dump needs the buffers, and gives up the PMU before it writes anything. */
	core_state = task->signal->core_state;
	if (core_state && core_state->dumper.task->perf_coredump.dumping) {
		err = -ESRCH;
	} else {
		for_each_thread(task, thread) {
			if (disarm_thread(thread, events))
				err = 0;
		}
	}
	unlock_task_sighand(task, &flags);

	return err;
}

/**
 * perf_coredump_disarm - carry out PERF_EVENT_IOC_CLEAR_COREDUMP
 * @event:	any event of a thread of the process
 * @arg:	must be 0
 *
 * Return:
 * * 0		- the process is disarmed, and its events are gone
 * * -EINVAL	- @event is not a thread's, or @arg is not 0
 * * -EACCES	- the caller may not attach to the process
 * * -ENOENT	- the process is not armed
 * * -ESRCH	- the thread has exited, or dumps core
 * * -EINTR	- the caller was killed
 */
int perf_coredump_disarm(struct perf_event *event, unsigned long arg)
{
	struct task_struct *task = event->hw.target;
	DEFINE_SPOILS(events);
	int err;

	if (!task || arg)
		return -EINVAL;

	err = down_read_killable(&task->signal->exec_update_lock);
	if (err)
		return err;

	if (ptrace_may_access(task, PTRACE_MODE_ATTACH_REALCREDS))
		err = disarm_process(task, &events);
	else
		err = -EACCES;
	up_read(&task->signal->exec_update_lock);
	release_events(&events);

	return err;
}

static int coredump_sysctl(const struct ctl_table *table, int write, void *buffer, size_t *len,
			   loff_t *pos)
{
	struct task_struct *process;
	DEFINE_SPOILS(events);
	int err;

	if (!write)
		return proc_dointvec_minmax(table, write, buffer, len, pos);

	guard(rwsem_write)(&sysctl_lock);
	err = proc_dointvec_minmax(table, write, buffer, len, pos);
	if (err || sysctl_perf_event_coredump)
		return err;

	/* The lock keeps execve() from changing a process's leader. */
	scoped_guard(read_lock, &tasklist_lock) {
		for_each_process(process)
			disarm_process(process, &events);
	}
	release_events(&events);

	return 0;
}

static const struct ctl_table coredump_sysctls[] = {
	{
		.procname	= "perf_event_coredump",
		.data		= &sysctl_perf_event_coredump,
		.maxlen		= sizeof(sysctl_perf_event_coredump),
		.mode		= 0644,
		.proc_handler	= coredump_sysctl,
		.extra1		= SYSCTL_ZERO,
		.extra2		= SYSCTL_ONE,
	},
};

static int __init perf_coredump_init(void)
{
	register_sysctl_init("kernel", coredump_sysctls);
	return 0;
}
core_initcall(perf_coredump_init);

/* @child is still a copy of its parent, and nobody else can see it. */
void perf_coredump_init_task(struct task_struct *child)
{
	memset(&child->perf_coredump, 0, sizeof(child->perf_coredump));
}

/*
 * @child joined its thread list under siglock. If the process was armed before
 * that, it shows here; if after, arm_threads() finds @child.
 */
void perf_coredump_fork(struct task_struct *child)
{
	struct perf_coredump_template *template;

	if (likely(!READ_ONCE(current->perf_coredump.template)))
		return;

	/* The child has not run yet, so this pointer is stable. A new thread's lock is ours. */
	guard(rcu)();
	guard(spinlock_irq)(&rcu_dereference(child->sighand)->siglock);

	/* (B) pairs with (A) in arm_thread(). */
	template = smp_load_acquire(&current->perf_coredump.template);
	if (template)
		arm_thread(child, template);
}

/* The old trace means nothing without the old program. */
void perf_coredump_exec(const struct linux_binprm *bprm)
{
	DEFINE_SPOILS(events);

	lockdep_assert_held_write(&current->signal->exec_update_lock);

	if (likely(!READ_ONCE(current->perf_coredump.template)))
		return;

	scoped_guard(spinlock_irq, current_siglock()) {
		if (bprm->secureexec) {
			disarm_thread(current, &events);
		} else {
			take_event(current, &events);
			queue_start(current);
		}
	}
	release_events(&events);
}

/* The new user has not asked to be traced, nor to pay for it. */
void perf_coredump_creds_changed(void)
{
	struct perf_coredump_task *state = &current->perf_coredump;

	if (likely(!READ_ONCE(state->template)))
		return;

	guard(spinlock_irq)(current_siglock());
	if (state->template && !is_same_user(state->template))
		queue_update(current);
}

/* Disarm this thread, which exits or must no longer be observed. */
void perf_coredump_exit(void)
{
	struct perf_coredump_task *state = &current->perf_coredump;
	DEFINE_SPOILS(events);

	if (state->rb)
		free_buffer(state->rb);
	state->rb = NULL;

	if (likely(!READ_ONCE(state->template)))
		return;

	scoped_guard(spinlock_irq, current_siglock())
		disarm_thread(current, &events);
	release_events(&events);
}

/* The event has no descriptor, so nothing else tells who is keeping the PMU busy. */
void perf_coredump_proc_status(struct seq_file *m, struct task_struct *task)
{
	static const char * const names[] = {
		[PERF_COREDUMP_TRACED]		= "traced",
		[PERF_COREDUMP_NOT_STARTED]	= "not started",
		[PERF_COREDUMP_MEMLOCK]		= "memlock",
		[PERF_COREDUMP_NO_MEMORY]	= "no memory",
		[PERF_COREDUMP_BUSY]		= "busy",
		[PERF_COREDUMP_FAILED]		= "failed",
	};
	const struct perf_coredump_task *state = &task->perf_coredump;
	const struct perf_coredump_template *template;
	struct perf_event *event;
	struct perf_buffer *rb;

	guard(rcu)();
	template = READ_ONCE(state->template);
	event = READ_ONCE(state->event);
	rb = event ? READ_ONCE(event->rb) : NULL;

	/* The thread may be changing its status, and either one will do. */
	if (template && template->ops)
		seq_printf(m, "CoreTrace:\t%s\n", rb && READ_ONCE(rb->aux_partial) ? "partial" :
			   names[READ_ONCE(state->status)]);
	if (template && template->config.history_size)
		seq_printf(m, "CoreHistory:\t%s\n", names[READ_ONCE(state->history_status)]);
}
