// SPDX-License-Identifier: GPL-2.0
/*
 * Read the user stack of current without changing it or waiting for user space.
 *
 * An ordinary fault would populate pages that the program never touched, and
 * could wait for ever on a userfaultfd or a FUSE server. So the only pages
 * brought in are anonymous ones that have contents: those in swap, in
 * migration, or unmapped for NUMA balancing.
 *
 * Nor does the task wait for mmap_lock or for a VMA, which the program may
 * have taken care never to do.
 */
#include <linux/highmem.h>
#include <linux/mm.h>
#include <linux/pagewalk.h>
#include <linux/uaccess.h>
#include <linux/unaligned.h>
#include <linux/unwind_user.h>
#include <linux/uprobes.h>

#include "ustack.h"

/**
 * perf_ustack_mapping - Find the first mapping of current that ends above an address
 * @addr: the address
 * @range: receives the mapping's bounds
 *
 * This takes no lock, so another thread may have changed the mapping by now.
 *
 * Return: false if there is none.
 */
bool perf_ustack_mapping(unsigned long addr, struct ustack_range *range)
{
	MA_STATE(mas, &current->mm->mm_mt, addr, addr);

	guard(rcu)();
	if (!mas_find(&mas, ULONG_MAX))
		return false;

	*range = (struct ustack_range){ mas.index, mas.last + 1 };
	return true;
}

static int found_page(unsigned long addr, struct mm_walk *walk)
{
	*(unsigned long *)walk->private = addr;
	return 1;
}

static int next_page_pmd(pmd_t *pmd, unsigned long addr, unsigned long end, struct mm_walk *walk)
{
	pmd_t entry = pmdp_get_lockless(pmd);

	/* Going on to the PTEs would split a huge page. */
	return pmd_present(entry) && !pmd_leaf(entry) ? 0 : found_page(addr, walk);
}

static int next_page_pte(pte_t *pte, unsigned long addr, unsigned long end, struct mm_walk *walk)
{
	return pte_none(ptep_get(pte)) ? 0 : found_page(addr, walk);
}

static const struct mm_walk_ops next_page_ops = {
	.pmd_entry	= next_page_pmd,
	.pte_entry	= next_page_pte,
	.walk_lock	= IS_ENABLED(CONFIG_PER_VMA_LOCK) ? PGWALK_VMA_RDLOCK_VERIFY :
							    PGWALK_RDLOCK,
};

/* Set @next to the first page of @range that may have contents. Return: false if it is locked. */
static bool search_mapping(struct ustack_range range, unsigned long *next)
{
	struct mm_struct *mm = current->mm;
	struct vm_area_struct *vma;

	if (IS_ENABLED(CONFIG_PER_VMA_LOCK))
		vma = lock_vma_under_rcu(mm, range.start);
	else if (mmap_read_trylock(mm))
		vma = vma_lookup(mm, range.start);
	else
		return false;

	if (vma && !(vma->vm_flags & (VM_IO | VM_PFNMAP)))
		walk_page_range_vma(vma, range.start, min(range.end, vma->vm_end),
				    &next_page_ops, next);

	if (!IS_ENABLED(CONFIG_PER_VMA_LOCK))
		mmap_read_unlock(mm);
	else if (vma)
		vma_end_read(vma);
	return vma;
}

/**
 * perf_ustack_next_page - Skip a hole in the stack
 * @reader: the dump
 * @addr: the first page to look at
 * @end: where to give up
 *
 * Return: the first page that may have contents, or @end if there is none.
 */
unsigned long perf_ustack_next_page(struct ustack_reader *reader, unsigned long addr,
				    unsigned long end)
{
	unsigned long next = end;
	struct ustack_range map;

	while (next == end && addr < end && perf_ustack_mapping(addr, &map) && map.start < end) {
		map.start = max(map.start, addr);
		map.end = min(map.end, PAGE_ALIGN(end));
		if (!search_mapping(map, &next)) {
			reader->blocked = true;
			break;
		}
		addr = map.end;
		cond_resched();
	}
	return next;
}

static bool read_absent_page(struct ustack_reader *reader, void *buf, unsigned long addr,
			     unsigned long size)
{
	unsigned long start = addr & PAGE_MASK;
	struct page *page;
	long pinned = 0;

	if (reader->present_only || perf_ustack_next_page(reader, start, addr + 1) != start)
		return false;

	if (!mmap_read_trylock(current->mm)) {
		reader->blocked = true;
		return false;
	}
	/*
	 * This cannot drop the lock, so a userfaultfd fails rather than waits.
	 * It would complain about an address just below a stack's VMA.
	 */
	if (vma_lookup(current->mm, addr))
		pinned = get_user_pages(addr, 1, FOLL_ANON | FOLL_DUMP, &page);
	mmap_read_unlock(current->mm);
	if (pinned != 1)
		return false;

	memcpy_from_page(buf, page, offset_in_page(addr), size);
	put_page(page);
	return true;
}

/**
 * perf_ustack_unprobe - Undo a return probe that replaced the link register
 * @word: the contents of a register or a stack slot
 * @addr: the address of the slot, or 0 for a register
 *
 * The probed function may have saved the register anywhere in its frame, which
 * lies below the stack pointer that it was entered with.
 *
 * Return: the true return address, or else @word.
 */
u64 perf_ustack_unprobe(u64 word, unsigned long addr)
{
#ifdef CONFIG_UPROBES
	if (!UNWIND_USER_LINK_REGISTER || !current->utask ||
	    unwind_user_strip(word) != uprobe_get_trampoline_vaddr())
		return word;

	for (struct return_instance *ri = current->utask->return_instances; ri; ri = ri->next) {
		if (addr < untagged_addr(ri->stack))
			return ri->orig_ret_vaddr;
	}
#endif
	return word;
}

/* Elsewhere, a probe replaces the return address that the stack pointer points at on entry. */
static void undo_uretprobes(void *buf, unsigned long addr, unsigned long size)
{
#ifdef CONFIG_UPROBES
	struct uprobe_task *utask = current->utask;
	struct return_instance *ri;
	unsigned long trampoline;
	bool compat;

	if (likely(!utask || !utask->return_instances))
		return;

	if (UNWIND_USER_LINK_REGISTER) {
		for (unsigned long at = -addr % sizeof(u64); at + sizeof(u64) <= size;
		     at += sizeof(u64))
			*(u64 *)(buf + at) = perf_ustack_unprobe(*(u64 *)(buf + at), addr + at);
		return;
	}

	trampoline = uprobe_get_trampoline_vaddr();
	compat = perf_reg_abi(current) == PERF_SAMPLE_REGS_ABI_32;

	for (ri = utask->return_instances; ri; ri = ri->next) {
		unsigned long offset = ri->stack - addr;

		if (offset >= size || size - offset < (compat ? sizeof(u32) : sizeof(u64)))
			continue;

		if (compat && get_unaligned((u32 *)(buf + offset)) == trampoline)
			put_unaligned(ri->orig_ret_vaddr, (u32 *)(buf + offset));
		else if (!compat && get_unaligned((u64 *)(buf + offset)) == trampoline)
			put_unaligned(ri->orig_ret_vaddr, (u64 *)(buf + offset));
	}
#endif
}

/**
 * perf_ustack_read - Copy stack memory, up to the first page without contents
 * @reader: the dump
 * @buf: where to copy to
 * @addr: the user address
 * @size: the most to copy
 *
 * Return addresses that uretprobes replaced are restored in the copy.
 *
 * Return: the number of bytes copied.
 */
unsigned long perf_ustack_read(struct ustack_reader *reader, void *buf, unsigned long addr,
			       unsigned long size)
{
	unsigned long done, part;

	might_fault();

	for (done = 0; done < size; done += part) {
		part = min(size - done, PAGE_SIZE - offset_in_page(addr + done));
		if (copy_from_user_nofault(buf + done, (void __user *)(addr + done), part) &&
		    !read_absent_page(reader, buf + done, addr + done, part))
			break;
	}

	undo_uretprobes(buf, addr, done);
	return done;
}
