// SPDX-License-Identifier: GPL-2.0
/*
 * Read a wait that has not ended, from outside the task.
 */
#include <linux/cgroup.h>
#include <linux/highmem.h>
#include <linux/mm.h>
#include <linux/mmu_context.h>
#include <linux/perf_ustack.h>
#include <linux/ptrace.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "internal.h"
#include "offcpu.h"
#include "ustack.h"

/**
 * DOC: unfinished waits
 *
 * A task accounts a wait when it ends, so one that never wakes has no sample.
 * PERF_EVENT_IOC_OFFCPU_LIST names the tasks that an event watches and that
 * are off CPU, and PERF_EVENT_IOC_OFFCPU_READ returns what the sample of one
 * would hold. It goes to the caller and not to the ring, which belongs to
 * another CPU. The task is not woken, stopped or signalled.
 *
 * The times and registers are taken under the scheduler's locks. The stacks are
 * not, so they are only returned if the task turns out not to have run in the
 * meantime.
 *
 * The caller is looking at a process that may be stuck, and must not get stuck
 * with it. So it does not wait for the locks of that process, nor for pages
 * that a userfaultfd or a file system would have to supply. Pages without
 * contents are left out, and stay unpopulated. With attr.linked_stacks, the
 * stacks that frame pointers lead to are returned too.
 */

#define RED_ZONE	128

/* Both calls go on counting past the end of the buffer, to tell what size it takes. */
struct output {
	void __user	*start;
	u64		capacity;
	u64		size;
};

static int put_at(struct output *out, u64 offset, const void *data, size_t size)
{
	if (offset + size > out->capacity)
		return 0;

	return copy_to_user(out->start + offset, data, size) ? -EFAULT : 0;
}

static int put(struct output *out, const void *data, size_t size)
{
	out->size += size;
	return put_at(out, out->size - size, data, size);
}

/* Whether an event that is not a task's sees @p, on whichever CPU. */
static bool cpu_event_watches(struct perf_event *event, struct task_struct *p)
{
#ifdef CONFIG_CGROUP_PERF
	if (event->cgrp)
		return cgroup_is_descendant(perf_cgroup_from_task(p, NULL)->css.cgroup,
					    event->cgrp->css.cgroup);
#endif
	return true;
}

/* Return: @event or its child, whichever watches @p, or NULL. Valid under RCU. */
static struct perf_event *find_watcher(struct perf_event *event, struct task_struct *p)
{
	struct perf_event_context *ctx;
	struct perf_event *watcher;

	if (!(event->attach_state & PERF_ATTACH_TASK))
		return cpu_event_watches(event, p) ? event : NULL;

	ctx = READ_ONCE(p->perf_event_ctxp);
	if (!ctx)
		return NULL;

	list_for_each_entry_rcu(watcher, &ctx->event_list, event_entry) {
		if (watcher == event || watcher->parent == event)
			return watcher;
	}
	return NULL;
}

struct tid_list {
	u32	*tids;
	u32	capacity;
	u32	nr;
	bool	any_cpu;
};

/* A task that sleeps stays with its CPU even if that goes offline, where there are no events. */
static int listing_cpu(struct task_struct *p)
{
	int cpu = task_cpu(p);

	return cpu_online(cpu) ? cpu : cpumask_first(cpu_online_mask);
}

static void list_task(struct tid_list *list, struct perf_event *event, struct task_struct *p)
{
	pid_t tid;

	/* A task that is being forked still has the PID of its parent. */
	if (READ_ONCE(p->on_cpu) || READ_ONCE(p->exit_state) || READ_ONCE(p->__state) == TASK_NEW ||
	    (event->cpu >= 0 && !list->any_cpu && event->cpu != listing_cpu(p)) ||
	    (event->attr.exclude_kernel && !is_user_task(p)))
		return;

	tid = task_pid_nr_ns(p, event->ns);
	if (!tid)
		return;

	if (list->nr < list->capacity)
		list->tids[list->nr] = tid;
	list->nr++;
}

static void list_task_of(struct tid_list *list, struct perf_event *event,
			 struct perf_event *watcher)
{
	struct task_struct *p;

	guard(rcu)();

	/* Contexts are swapped, but only between tasks that are running. */
	p = READ_ONCE(READ_ONCE(watcher->ctx)->task);
	if (p != TASK_TOMBSTONE && READ_ONCE(watcher->state) > PERF_EVENT_STATE_EXIT)
		list_task(list, event, p);
}

static void list_tasks(struct tid_list *list, struct perf_event *event)
{
	struct perf_event *child;
	struct task_struct *p;
	struct pid *pid;

	if (event->attach_state & PERF_ATTACH_TASK) {
		guard(mutex)(&event->child_mutex);

		list_task_of(list, event, event);
		list_for_each_entry(child, &event->child_list, child_list) {
			list_task_of(list, event, child);
			cond_resched();
		}
		return;
	}

	for (int nr = 1; ; nr++, cond_resched()) {
		guard(rcu)();

		pid = find_ge_pid(nr, event->ns);
		if (!pid)
			return;

		nr = pid_nr_ns(pid, event->ns);
		p = pid_task(pid, PIDTYPE_PID);
		if (p && cpu_event_watches(event, p))
			list_task(list, event, p);
	}
}

static long ioctl_list(struct perf_event *event, struct perf_offcpu_list __user *arg)
{
	struct perf_offcpu_list request;
	struct tid_list list = {};

	if (copy_from_user(&request, arg, sizeof(request)))
		return -EFAULT;
	if (request.flags & ~PERF_OFFCPU_LIST_ANY_CPU)
		return -EINVAL;

	list.any_cpu = request.flags;
	list.capacity = min_t(u32, request.nr, PID_MAX_LIMIT);
	u32 *tids __free(kvfree) = kvmalloc_array(list.capacity, sizeof(*tids), GFP_KERNEL_ACCOUNT);
	if (!tids)
		return -ENOMEM;

	list.tids = tids;
	list_tasks(&list, event);

	if (put_user(list.nr, &arg->nr))
		return -EFAULT;
	if (list.nr > list.capacity)
		return -ENOSPC;

	if (copy_to_user(u64_to_user_ptr(request.tids), tids, list.nr * sizeof(*tids)))
		return -EFAULT;
	return 0;
}

/* What is taken from the task while it cannot run. */
struct snapshot {
	struct perf_event	*event;
	struct perf_offcpu_read	*request;
	unsigned long		switches;
	struct pt_regs		regs;
	u64			values[BITS_PER_TYPE(u64)];
	unsigned int		nr_values;
};

static unsigned long nr_switches(struct task_struct *p)
{
	return READ_ONCE(p->nvcsw) + READ_ONCE(p->nivcsw);
}

static int check_not_run(struct task_struct *p, void *arg)
{
	struct snapshot *snap = arg;

	return READ_ONCE(p->on_cpu) || nr_switches(p) != snap->switches ? -EBUSY : 0;
}

static int put_callchain(struct output *out, struct task_struct *p, struct snapshot *snap)
{
	struct perf_event_attr *attr = &snap->event->attr;
	struct perf_callchain_entry_ctx ctx = { .max_stack = attr->sample_max_stack };

	snap->request->nr_ips = 0;
	if (!(attr->sample_type & PERF_SAMPLE_CALLCHAIN) ||
	    attr->exclude_kernel || attr->exclude_callchain_kernel)
		return 0;

	struct perf_callchain_entry *chain __free(kvfree) =
		kvmalloc(struct_size(chain, ip, 1 + ctx.max_stack), GFP_KERNEL_ACCOUNT);
	if (!chain)
		return -ENOMEM;
	if (!try_get_task_stack(p))
		return -ESRCH;

	ctx.entry = chain;
	chain->nr = 0;
	perf_callchain_store_context(&ctx, PERF_CONTEXT_KERNEL);
	perf_callchain_task(&ctx, p);
	put_task_stack(p);

	/* If the task has run meanwhile, that may be any words of its stack. */
	if (task_call_func(p, check_not_run, snap))
		return -EBUSY;

	snap->request->nr_ips = chain->nr;
	return put(out, chain->ip, chain->nr * sizeof(u64));
}

static u64 task_cgroup_id(struct perf_event *event, struct task_struct *p)
{
#ifdef CONFIG_CGROUP_PERF
	if (event->attr.sample_type & PERF_SAMPLE_CGROUP)
		return cgroup_id(perf_cgroup_from_task(p, NULL)->css.cgroup);
#endif
	return 0;
}

static u64 task_cookie(struct task_struct *p)
{
#ifdef CONFIG_UNWIND_USER
	return p->unwind_info.id.id;
#else
	return 0;
#endif
}

u64 __weak perf_task_reg_value(struct task_struct *task, int idx)
{
	return perf_reg_value(task_pt_regs(task), idx);
}

static int take_snapshot(struct task_struct *p, void *arg)
{
	struct snapshot *snap = arg;
	struct perf_offcpu_read *request = snap->request;
	struct perf_event *watcher;
	struct pt_regs *regs;

	guard(rcu)();

	/* A task keeps its kernel stack until it has run with exit_state set. */
	if (p->exit_state || READ_ONCE(p->__state) == TASK_NEW)
		return -ESRCH;
	/* Pairs with finish_task(): the context switch has saved everything. */
	if (smp_load_acquire(&p->on_cpu))
		return -EBUSY;

	watcher = find_watcher(snap->event, p);
	regs = perf_task_user_regs(p);
	if (!watcher || (watcher->attr.exclude_kernel && !regs))
		return -ESRCH;

	snap->switches = nr_switches(p);

	request->wait = perf_offcpu_unfinished(watcher, p);
	request->time = watcher->clock();
	request->cgroup = task_cgroup_id(watcher, p);
	request->cookie = task_cookie(p);
	request->pid = task_tgid_nr_ns(p, snap->event->ns);
	request->cpu = task_cpu(p);
	request->abi = regs ? perf_reg_abi(p) : PERF_SAMPLE_REGS_ABI_NONE;
	if (!regs)
		return 0;

	for (u64 mask = request->regs_mask; mask; mask &= mask - 1)
		snap->values[snap->nr_values++] = perf_task_reg_value(p, __ffs64(mask));

	snap->regs = *regs;
	return 0;
}

/* Return: the page at @addr, NULL if it has no contents, or an error. */
static struct page *get_stack_page(struct mm_struct *mm, unsigned long addr)
{
	struct page *page;
	bool found;

	if (fatal_signal_pending(current))
		return ERR_PTR(-EINTR);
	if (!mmap_read_trylock(mm))
		return ERR_PTR(-EAGAIN);

	/* The lock cannot be dropped, so a userfaultfd fails rather than waits. */
	found = vma_lookup(mm, addr) &&
		(get_user_pages_remote(mm, addr, 1, FOLL_NOFAULT, &page, NULL) == 1 ||
		 get_user_pages_remote(mm, addr, 1, FOLL_ANON | FOLL_DUMP, &page, NULL) == 1);
	mmap_read_unlock(mm);

	return found ? page : NULL;
}

/* Write the pages from @segment->addr on as one segment, up to @end or the first hole. */
static int put_segment(struct output *out, struct mm_struct *mm,
		       struct perf_offcpu_segment *segment, unsigned long end)
{
	u64 header = out->size, zero = 0;
	unsigned long addr, size;
	int ret;

	for (addr = segment->addr; addr < end; addr += size) {
		struct page *page = get_stack_page(mm, addr);
		void *bytes;

		if (IS_ERR(page))
			return PTR_ERR(page);
		if (!page)
			break;

		if (!segment->size)
			out->size += sizeof(*segment);

		size = min(end - addr, PAGE_SIZE - offset_in_page(addr));
		bytes = kmap_local_page(page);
		ret = put(out, bytes + offset_in_page(addr), size);
		kunmap_local(bytes);
		put_page(page);
		if (ret)
			return ret;

		segment->size += size;
		cond_resched();
	}

	if (!segment->size)
		return 0;

	return put_at(out, header, segment, sizeof(*segment)) ?:
	       put(out, &zero, -segment->size % sizeof(zero));
}

static int put_cut(struct output *out, unsigned long addr)
{
	struct perf_offcpu_segment cut = { .addr = addr, .flags = PERF_OFFCPU_STACK_TRUNCATED };

	return put(out, &cut, sizeof(cut));
}

static int put_range(struct output *out, struct mm_struct *mm, struct ustack_range range,
		     unsigned long limit, u32 flags)
{
	unsigned long addr = range.start, end = min(range.end, TASK_SIZE_MAX);
	bool cut = addr < end && end - addr > limit;

	if (cut)
		end = addr + limit;

	while (addr < end) {
		struct perf_offcpu_segment segment = { .addr = addr, .flags = flags };
		int ret = put_segment(out, mm, &segment, end);

		if (ret)
			return ret;

		addr = PAGE_ALIGN(addr + segment.size + 1);
		cond_resched();
	}
	return cut ? put_cut(out, end) : 0;
}

static bool read_remote(struct mm_struct *mm, void *buf, unsigned long addr, unsigned long size)
{
	for (unsigned long part; size; buf += part, addr += part, size -= part) {
		struct page *page = get_stack_page(mm, addr);

		if (IS_ERR_OR_NULL(page))
			return false;

		part = min(size, PAGE_SIZE - offset_in_page(addr));
		memcpy_from_page(buf, page, offset_in_page(addr), part);
		put_page(page);
	}
	return true;
}

/*
 * Write the stack that the task is on. If that is not its own, the call chain
 * may lead back there, so the top of its own follows.
 */
static int put_stacks(struct output *out, struct task_struct *p, struct mm_struct *mm,
		      struct snapshot *snap)
{
	struct ustack_range own = { READ_ONCE(p->perf_ustack_bottom),
				    READ_ONCE(p->perf_ustack_top) };
	unsigned long sp = user_stack_pointer(&snap->regs) & mm_untag_mask(mm);
	struct ustack_source source = { p, mm, &snap->regs, read_remote };
	unsigned long limit = snap->request->stack_size;
	struct ustack_plan plan = { .rest = own };
	struct ustack_range below, above;
	bool foreign;
	int ret;

	/* The task is in exec, and its stack pointer is of the old address space. */
	if (!own.end)
		return 0;

	foreign = !perf_ustack_find_in(p, sp, &plan.live);
	if (foreign) {
		struct vm_area_struct *vma;

		if (!mmap_read_trylock(mm))
			return -EAGAIN;
		vma = vma_lookup(mm, sp);
		plan.live.start = vma ? vma->vm_start : sp;
		plan.live.end = vma ? sp + min(vma->vm_end - sp, snap->request->foreign_size) : sp;
		mmap_read_unlock(mm);
	} else if (plan.live.start == own.start && plan.live.end == own.end) {
		plan.rest.end = own.start;
	}
	plan.live.start = sp - min(sp - plan.live.start, RED_ZONE);

	if (snap->event->attr.linked_stacks)
		perf_ustack_link_from(&plan, &source, limit);

	/* Had the task run meanwhile, the plan could hold addresses of a set-id program. */
	if (task_call_func(p, check_not_run, snap))
		return -EBUSY;

	ret = put_range(out, mm, plan.live, limit, foreign ? PERF_OFFCPU_STACK_FOREIGN : 0);
	for (unsigned int i = 0; !ret && i < plan.nr_links; i++)
		ret = put_range(out, mm, plan.links[i], limit, PERF_OFFCPU_STACK_FOREIGN);

	own = plan.rest;
	if (!ret && own.end - own.start > limit) {
		own.start = own.end - limit;
		ret = put_cut(out, own.start);
	}
	if (ret)
		return ret;

	/* Nothing is written twice. An alternate signal stack may be inside the task's own. */
	below = (struct ustack_range){ own.start, min(own.end, plan.live.start) };
	above = (struct ustack_range){ max(own.start, plan.live.end), own.end };
	return put_range(out, mm, below, limit, 0) ?: put_range(out, mm, above, limit, 0);
}

static int read_task(struct snapshot *snap, struct task_struct *p, struct output *out)
{
	struct mm_struct *mm = NULL;
	int ret = -EACCES;

	/* Keep exec from coming between the check and what it allows. */
	if (!down_read_trylock(&p->signal->exec_update_lock))
		return -EAGAIN;

	if (perfmon_capable() ||
	    ptrace_may_access(p, PTRACE_MODE_ATTACH_REALCREDS | PTRACE_MODE_NOAUDIT))
		ret = task_call_func(p, take_snapshot, snap);
	if (!ret && snap->request->abi && snap->request->stack_size)
		mm = get_task_mm(p);

	up_read(&p->signal->exec_update_lock);
	if (ret)
		return ret;

	ret = put_callchain(out, p, snap) ?: put(out, snap->values, snap->nr_values * sizeof(u64));
	if (mm) {
		ret = ret ?: put_stacks(out, p, mm, snap);
		/* The last user would wait for whatever the mappings are stuck on. */
		mmput_async(mm);
	}

	/* The rest may well tell why the process is stuck. */
	if (ret == -EAGAIN) {
		snap->request->wait.flags |= PERF_OFFCPU_NO_STACK;
		out->size = (snap->request->nr_ips + snap->nr_values) * sizeof(u64);
		ret = 0;
	}

	return ret ?: task_call_func(p, check_not_run, snap);
}

static long ioctl_read(struct perf_event *event, struct perf_offcpu_read __user *arg)
{
	struct perf_offcpu_read request;
	struct task_struct *p;
	struct output out;
	int ret;

	if (copy_from_user(&request, arg, sizeof(request)))
		return -EFAULT;
	if (request.flags || request.stack_size > PERF_STACK_MAX_SIZE)
		return -EINVAL;
	/* Only what the task holds can be had. */
	if (request.regs_mask &&
	    (perf_reg_validate(request.regs_mask) || (request.regs_mask & PERF_REG_PMU_MASK)))
		return -EINVAL;

	struct snapshot *snap __free(kfree) = kzalloc_obj(*snap, GFP_KERNEL_ACCOUNT);
	if (!snap)
		return -ENOMEM;
	snap->event = event;
	snap->request = &request;

	scoped_guard(rcu) {
		p = find_task_by_pid_ns(request.tid, event->ns);
		if (!p)
			return -ESRCH;
		get_task_struct(p);
	}

	out = (struct output){ .start = u64_to_user_ptr(request.data), .capacity = request.size };
	ret = read_task(snap, p, &out);
	put_task_struct(p);
	if (ret)
		return ret;

	request.size = out.size;
	if (copy_to_user(arg, &request, sizeof(request)))
		return -EFAULT;
	return out.size > out.capacity ? -ENOSPC : 0;
}

/* This takes exec_update_lock, which nests outside ctx->mutex. */
long perf_offcpu_ioctl(struct perf_event *event, unsigned int cmd, void __user *arg)
{
	if (event->pmu != &perf_offcpu_pmu || event->attr.config != PERF_COUNT_SW_OFFCPU_TIME)
		return -EINVAL;

	return cmd == PERF_EVENT_IOC_OFFCPU_LIST ? ioctl_list(event, arg) : ioctl_read(event, arg);
}
