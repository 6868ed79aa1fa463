// SPDX-License-Identifier: GPL-2.0
/*
 * Delta coding of deferred user stack dumps.
 */
#include <linux/capability.h>
#include <linux/hash.h>
#include <linux/log2.h>
#include <linux/mutex.h>
#include <linux/perf_event.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/sched/user.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "internal.h"
#include "ustack.h"

/**
 * DOC: dictionary
 *
 * Successive dumps of a stack differ in their innermost frames and little
 * else. A ring may have a dictionary: a circular buffer of the stack lines
 * last written to it, of which the reader keeps a mirror. A record names the
 * place of its chunk in that buffer, and holds only the lines that differ
 * from what is there.
 *
 * Lines are compared byte for byte, so any place is a correct one, and the
 * choice is not part of the ABI. Stacks that are given the same place merely
 * overwrite each other and cost more bytes.
 *
 * The dictionary and its sequence number change only when a record is
 * written, so a full ring does not put the mirror out of step. A reader that
 * sees a gap in the sequence must forget its mirror, and may then trust only
 * the lines that later records bring. A record that races with
 * PERF_EVENT_IOC_SET_OUTPUT may land in the new ring with the old one's
 * dictionary, so mirrors go by dictionary id and not by ring.
 *
 * The dictionary lives until it is replaced or the ring is unmapped, and so may
 * outlive the process that asked for it. Until then it is charged to that
 * process's memory cgroup, and against RLIMIT_MEMLOCK to its user as well.
 */

/*
 * @seq and @data belong to the ring's one writing CPU, and are used only in
 * task context with preemption off.
 */
struct ustack_dict {
	struct rcu_head		rcu;
	struct mm_struct	*mm;	/* whose pinned_vm pays for it */
	struct user_struct	*user;	/* whose locked_vm does, unless there is no limit */
	void			*data;
	u32			size;
	u32			id;
	u32			seq;
};

/* Orders changes of perf_buffer::stack_dict against the ring's last unmap. */
static DEFINE_MUTEX(dict_mutex);
static atomic_t dict_ids;

static void dict_free_rcu(struct rcu_head *head)
{
	struct ustack_dict *dict = container_of(head, struct ustack_dict, rcu);

	vfree(dict->data);
	kfree(dict);
}

static void dict_destroy(struct ustack_dict *dict)
{
	if (!dict)
		return;

	atomic64_sub(dict->size >> PAGE_SHIFT, &dict->mm->pinned_vm);
	mmdrop(dict->mm);
	if (dict->user)
		atomic_long_sub(dict->size >> PAGE_SHIFT, &dict->user->locked_vm);
	free_uid(dict->user);
	call_rcu(&dict->rcu, dict_free_rcu);
}

/* Return: whether it is within the limit. Either way, dict_destroy() takes the charge back. */
static bool dict_charge(struct ustack_dict *dict)
{
	unsigned long pages = dict->size >> PAGE_SHIFT;
	unsigned long limit = rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT;
	u64 pinned;

	dict->mm = current->mm;
	mmgrab(dict->mm);
	pinned = atomic64_add_return(pages, &dict->mm->pinned_vm);

	/* The rule for a ring that goes beyond perf_event_mlock_kb. */
	if (!perf_is_paranoid() || ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK))
		return true;

	dict->user = get_current_user();
	return atomic_long_add_return(pages, &dict->user->locked_vm) <= limit && pinned <= limit;
}

static struct ustack_dict *dict_create(u32 size)
{
	struct ustack_dict *dict;

	dict = kzalloc_obj(*dict, GFP_KERNEL_ACCOUNT);
	if (!dict)
		return ERR_PTR(-ENOMEM);

	dict->id = atomic_inc_return(&dict_ids);
	dict->size = size;
	if (!dict_charge(dict)) {
		dict_destroy(dict);
		return ERR_PTR(-EPERM);
	}

	dict->data = __vmalloc(size, GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (!dict->data) {
		dict_destroy(dict);
		return ERR_PTR(-ENOMEM);
	}
	return dict;
}

static void dict_replace(struct perf_buffer *rb, struct ustack_dict *dict)
{
	guard(mutex)(&dict_mutex);

	/* After the last unmap nobody would release it. */
	if (dict && !refcount_read(&rb->mmap_count))
		dict_destroy(dict);
	else
		dict_destroy(rcu_replace_pointer(rb->stack_dict, dict,
						 lockdep_is_held(&dict_mutex)));
}

/**
 * perf_ustack_dict_set - Handle PERF_EVENT_IOC_STACK_DICT
 * @event: any event that writes to the ring
 * @size: the size of the new dictionary, or 0 for none
 *
 * On failure the ring keeps the dictionary that it had.
 *
 * Return: 0 on success, -EINVAL for a bad size or an event whose ring is
 * missing or overwrites itself, -EPERM beyond RLIMIT_MEMLOCK, or -ENOMEM.
 */
int perf_ustack_dict_set(struct perf_event *event, unsigned long size)
{
	struct ustack_dict *dict = ERR_PTR(-EINVAL);
	struct perf_buffer *rb;

	if (size && (!is_power_of_2(size) || size < PERF_STACK_DICT_MIN ||
		     size > PERF_STACK_DICT_MAX))
		return -EINVAL;

	rb = ring_buffer_get(event);
	if (!rb)
		return -EINVAL;

	/* A reader needs every record, in the order they were written. */
	if (rb->nr_pages && !rb->overwrite && !is_write_backward(event))
		dict = size ? dict_create(size) : NULL;
	if (!IS_ERR(dict))
		dict_replace(rb, dict);

	ring_buffer_put(rb);
	return PTR_ERR_OR_ZERO(dict);
}

/* Called when the ring's last mapping has gone. */
void perf_ustack_dict_release(struct perf_buffer *rb)
{
	dict_replace(rb, NULL);
}

/*
 * Put the top of each task's stack at a place of its own. The golden ratio
 * spreads consecutive pids evenly.
 */
static u32 dict_place(const struct ustack_dict *dict, unsigned long addr)
{
	u32 top = hash_32(current->pid, ilog2(dict->size / PERF_STACK_LINE));
	u32 line = addr / PERF_STACK_LINE - current->perf_ustack_top / PERF_STACK_LINE + top;

	return line * PERF_STACK_LINE & (dict->size - 1);
}

/* Return: the place of the chunk's line @n. @nr is cut down to the lines before the wrap. */
static void *dict_lines(const struct ustack_delta *delta, unsigned int n, unsigned int *nr)
{
	u32 offset = (delta->header.offset + n * PERF_STACK_LINE) & (delta->dict->size - 1);

	*nr = min(*nr, (delta->dict->size - offset) / PERF_STACK_LINE);
	return delta->dict->data + offset;
}

static bool line_differs(const u64 *a, const u64 *b)
{
	static_assert(PERF_STACK_LINE == 8 * sizeof(u64));

	return (a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) | (a[3] ^ b[3]) |
	       (a[4] ^ b[4]) | (a[5] ^ b[5]) | (a[6] ^ b[6]) | (a[7] ^ b[7]);
}

/**
 * perf_ustack_delta_prepare - Compare a chunk with the dictionary
 * @delta: receives the outcome
 * @dict: the dictionary of the ring that the chunk is for
 * @chunk: the chunk
 * @lines: its lines
 *
 * Context: Preemption must stay off until the record is written or given up.
 * Return: the bytes that @delta->header, the bitmap and the changed lines take.
 */
unsigned int perf_ustack_delta_prepare(struct ustack_delta *delta, struct ustack_dict *dict,
				       const struct perf_stack_chunk *chunk, const void *lines)
{
	unsigned int size = sizeof(delta->header);

	/* A chunk must not wrap onto itself. */
	static_assert(USTACK_CHUNK_SIZE <= PERF_STACK_DICT_MIN);
	lockdep_assert_preemption_disabled();

	*delta = (struct ustack_delta){
		.header = { dict->id, dict->size, dict->seq, dict_place(dict, chunk->addr) },
		.dict = dict,
		.nr_lines = perf_ustack_nr_lines(chunk),
	};

	for (unsigned int n = 0; n < delta->nr_lines; ) {
		unsigned int nr = delta->nr_lines - n;
		const void *old = dict_lines(delta, n, &nr);

		for (nr += n; n < nr; n++, lines += PERF_STACK_LINE, old += PERF_STACK_LINE) {
			if (line_differs(lines, old)) {
				delta->changed[n / 64] |= BIT_ULL(n % 64);
				size += PERF_STACK_LINE;
			}
		}
	}
	return size + BITS_TO_U64(delta->nr_lines) * sizeof(u64);
}

/**
 * perf_ustack_delta_output - Write the changed lines to the ring and the dictionary
 * @handle: the record's place in the ring
 * @delta: from perf_ustack_delta_prepare()
 * @lines: the chunk's lines
 */
void perf_ustack_delta_output(struct perf_output_handle *handle, struct ustack_delta *delta,
			      const void *lines)
{
	unsigned int words = BITS_TO_U64(delta->nr_lines);

	__output_copy(handle, delta->changed, words * sizeof(u64));

	/* Changed lines are mostly next to each other, so copy them in runs. */
	for (unsigned int word = 0; word < words; word++) {
		for (u64 bits = delta->changed[word]; bits; ) {
			unsigned int first = __ffs64(bits), n = word * 64 + first;
			u64 gaps = ~(bits >> first);
			unsigned int nr = gaps ? __ffs64(gaps) : 64;
			void *kept = dict_lines(delta, n, &nr);

			__output_mirror(handle, lines + n * PERF_STACK_LINE, kept,
					nr * PERF_STACK_LINE);
			bits &= ~GENMASK_ULL(first + nr - 1, first);
		}
	}

	delta->dict->seq = delta->header.seq + 1 ?: 1;
}
