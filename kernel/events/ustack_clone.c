// SPDX-License-Identifier: GPL-2.0
/*
 * The extent of a stack of which clone() was given only the top.
 */
#include <linux/mm.h>
#include <linux/pagewalk.h>
#include <linux/sched.h>
#include <linux/sizes.h>

#include "ustack.h"

/**
 * DOC: the bottom of a stack
 *
 * A VMA says nothing about who owns its pages. Adjacent mappings merge, and a
 * stack may be cut from a heap that has coroutines' stacks further down. If
 * those were taken for part of it, their dumps would hold all that lies
 * between. So the first of these rules that applies gives the bottom:
 *
 * 1. A thread without CLONE_CHILD_CLEARTID is not a C library's. Its runtime
 *    manages stacks by itself, as Go's does, and there is no evidence.
 * 2. If the pages under the top 24 KiB (on arm64, or 136 KiB) have never been
 *    touched, the stack is those pages. It ends at an allocator's header, a
 *    neighbour, or a guard marker. A smaller stack may so take in its neighbour.
 * 3. Outside the heaps of malloc(), the stack reaches the start of its VMA if
 *    that has a guard mapping below it or was made with MAP_STACK, or if the
 *    child is a new process.
 * 4. Otherwise there is no evidence.
 *
 * Without evidence, only the top 8 KiB are taken to be the task's own stack.
 */

enum {
	USTACK_LEAST_SIZE	= SZ_8K,
	/* glibc leaves up to this much populated in a stack that it will use again. */
	USTACK_REUSED_SIZE	= SZ_16K + SZ_8K,
	USTACK_REUSED_ARM64	= SZ_128K + SZ_8K,
};

static int touched_pmd(pmd_t *pmd, unsigned long addr, unsigned long end, struct mm_walk *walk)
{
	pmd_t entry = pmdp_get_lockless(pmd);

	if (!pmd_present(entry) || pmd_leaf(entry)) {
		*(unsigned long *)walk->private = end;
		walk->action = ACTION_CONTINUE;
	}
	return 0;
}

static int touched_pte(pte_t *pte, unsigned long addr, unsigned long end, struct mm_walk *walk)
{
	if (!pte_none(ptep_get(pte)))
		*(unsigned long *)walk->private = end;
	return 0;
}

static const struct mm_walk_ops touched_ops = {
	.pmd_entry	= touched_pmd,
	.pte_entry	= touched_pte,
	.walk_lock	= PGWALK_RDLOCK,
};

/* Return: the start of the untouched pages from @skip under @top, or 0 if there are none. */
static unsigned long untouched_start(struct vm_area_struct *vma, unsigned long top,
				     unsigned long skip)
{
	unsigned long floor, end, start, touched = 0;

	if (!vma_is_anonymous(vma) || top - vma->vm_start < skip + PAGE_SIZE)
		return 0;

	top = PAGE_ALIGN_DOWN(top - skip);
	floor = top - min_t(unsigned long, top - vma->vm_start, USTACK_LARGEST_SIZE);

	/* One page table at a time, so as not to walk all of a heap. */
	for (end = top; end > floor && !touched; end = start) {
		start = max(floor, ALIGN_DOWN(end - 1, PMD_SIZE));
		walk_page_range_vma(vma, start, end, &touched_ops, &touched);
	}
	return touched == top ? 0 : touched ?: floor;
}

static bool is_stack_mapping(struct vm_area_struct *vma, u64 clone_flags)
{
	struct vm_area_struct *below;

	if (vma_is_initial_heap(vma) || (vma->vm_flags & VM_NORESERVE))
		return false;

	/* This is the only trace that MAP_STACK leaves, and only if there is THP. */
	if (!(clone_flags & CLONE_THREAD) || (vma->vm_flags & VM_NOHUGEPAGE))
		return true;

	below = vma_lookup(vma->vm_mm, vma->vm_start - 1);
	return below && !vma_is_accessible(below);
}

/* Return: the bottom of the stack, or 0 if there is no evidence. */
static unsigned long find_bottom(struct vm_area_struct *vma, unsigned long top, u64 clone_flags)
{
	unsigned long start;

	if ((clone_flags & (CLONE_THREAD | CLONE_CHILD_CLEARTID)) == CLONE_THREAD)
		return 0;

	start = untouched_start(vma, top, USTACK_REUSED_SIZE);
	if (!start && IS_ENABLED(CONFIG_ARM64))
		start = untouched_start(vma, top, USTACK_REUSED_ARM64);

	return start ?: is_stack_mapping(vma, clone_flags) ? vma->vm_start : 0;
}

/**
 * perf_ustack_guess - Find the extent of the stack that current gives a child
 * @sp: the child's first stack pointer
 * @clone_flags: the flags of the call
 * @stack: receives the stack's bounds
 *
 * Return: false if nothing is mapped below @sp, or the task is being killed.
 */
bool perf_ustack_guess(unsigned long sp, u64 clone_flags, struct ustack_range *stack)
{
	struct mm_struct *mm = current->mm;
	struct vm_area_struct *vma;

	if (mmap_read_lock_killable(mm))
		return false;

	vma = vma_lookup(mm, sp - 1);
	if (vma) {
		stack->end = min(sp + USTACK_SLACK, vma->vm_end);
		stack->start = find_bottom(vma, sp, clone_flags) ?:
			       sp - min_t(unsigned long, sp - vma->vm_start, USTACK_LEAST_SIZE);
	}
	mmap_read_unlock(mm);

	return vma;
}
