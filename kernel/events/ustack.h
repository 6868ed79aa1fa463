/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_EVENTS_USTACK_H
#define _KERNEL_EVENTS_USTACK_H

#include <linux/perf_event.h>
#include <linux/sizes.h>
#include <uapi/linux/perf_ustack.h>

struct perf_buffer;
struct ustack_dict;

/* User addresses from @start up to, but not including, @end. */
struct ustack_range {
	unsigned long	start;
	unsigned long	end;
};

/* ustack.c */
bool perf_ustack_find(unsigned long sp, struct ustack_range *stack);
bool perf_ustack_find_vma(unsigned long addr, struct ustack_range *range);
int perf_ustack_check_attr(const struct perf_event_attr *attr);
u16 perf_ustack_exact_size(struct perf_event *event, struct pt_regs *regs);
void perf_ustack_output_exact(struct perf_output_handle *handle, struct perf_sample_data *data);

static inline bool perf_ustack_deferred(const struct perf_event_attr *attr)
{
	return IS_ENABLED(CONFIG_UNWIND_USER) && attr->defer_stack;
}

/* The most stack in one record, which bounds the time with preemption off. */
#define USTACK_CHUNK_SIZE	SZ_32K

static inline unsigned int perf_ustack_nr_lines(const struct perf_stack_chunk *chunk)
{
	return DIV_ROUND_UP((u32)chunk->addr % PERF_STACK_LINE + chunk->size, PERF_STACK_LINE);
}

/* ustack_read.c */

/**
 * struct ustack_reader - how a dump reads the memory of current
 * @present_only: in: bring no page in
 * @blocked: out: something was left out, since it could not be had without waiting
 */
struct ustack_reader {
	bool	present_only;
	bool	blocked;
};

bool perf_ustack_mapping(unsigned long addr, struct ustack_range *range);
unsigned long perf_ustack_read(struct ustack_reader *reader, void *buf, unsigned long addr,
			       unsigned long size);
unsigned long perf_ustack_next_page(struct ustack_reader *reader, unsigned long addr,
				    unsigned long end);

/* ustack_access.c */
bool perf_ustack_restricted(struct perf_event *event);

/* ustack_request.c */
u32 perf_ustack_recorder(bool capable);
u16 perf_ustack_key_size(struct perf_event *event, u32 header_size);
void perf_ustack_output_key(struct perf_output_handle *handle);

/* ustack_defer.c */
void perf_ustack_dump(u32 recorder, const struct perf_stack_key *key);

/* ustack_dict.c */
struct ustack_delta {
	struct perf_stack_delta	header;
	struct ustack_dict	*dict;
	unsigned int		nr_lines;
	u64			changed[USTACK_CHUNK_SIZE / PERF_STACK_LINE / 64];
};

unsigned int perf_ustack_delta_prepare(struct ustack_delta *delta, struct ustack_dict *dict,
				       const struct perf_stack_chunk *chunk, const void *lines);
void perf_ustack_delta_output(struct perf_output_handle *handle, struct ustack_delta *delta,
			      const void *lines);

#ifdef CONFIG_UNWIND_USER

int perf_ustack_check_deferred(const struct perf_event_attr *attr);
void perf_ustack_open(struct perf_event *event, struct task_struct *task);
void perf_ustack_init_task(struct task_struct *child);
void perf_ustack_init(void);
int perf_ustack_dict_set(struct perf_event *event, unsigned long size);
void perf_ustack_dict_release(struct perf_buffer *rb);

#else

static inline int perf_ustack_check_deferred(const struct perf_event_attr *attr)
{
	return -EOPNOTSUPP;
}

static inline int perf_ustack_dict_set(struct perf_event *event, unsigned long size)
{
	return -EOPNOTSUPP;
}

static inline void perf_ustack_dict_release(struct perf_buffer *rb) { }
static inline void perf_ustack_open(struct perf_event *event, struct task_struct *task) { }
static inline void perf_ustack_init_task(struct task_struct *child) { }
static inline void perf_ustack_init(void) { }

#endif /* CONFIG_UNWIND_USER */

#endif /* _KERNEL_EVENTS_USTACK_H */
