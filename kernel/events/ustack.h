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

/* Of the extended registers, those that are known without a PMU's help, and the others. */
#ifndef PERF_REG_TASK_MASK
#define PERF_REG_TASK_MASK	0
#endif
#define PERF_REG_PMU_MASK	(PERF_REG_EXTENDED_MASK & ~PERF_REG_TASK_MASK)

/* Stack dumps need VG for frames that hold SVE vectors, whatever the event is. */
static inline bool perf_ustack_needs_pmu_regs(struct perf_event *event)
{
	struct perf_event_attr *attr = &event->attr;

	if (attr->exact_stack && !(attr->sample_type & PERF_SAMPLE_REGS_INTR) &&
	    !(attr->sample_regs_user & PERF_REG_PMU_MASK))
		return false;

	return event_has_extended_regs(event);
}

/* See "DOC: stack range". */
#define USTACK_SLACK		16UL
/* mmap() keeps this far away from the initial stack. */
#define USTACK_LARGEST_SIZE	SZ_128M

/* ustack_clone.c */
bool perf_ustack_guess(unsigned long sp, u64 clone_flags, struct ustack_range *stack);

/* ustack.c */
bool perf_ustack_find_in(struct task_struct *task, unsigned long sp, struct ustack_range *stack);
bool perf_ustack_find(unsigned long sp, struct ustack_range *stack);
struct pt_regs *perf_ustack_regs(struct task_struct *task, struct pt_regs *regs);
int perf_ustack_check_attr(const struct perf_event_attr *attr);
u16 perf_ustack_exact_size(struct perf_event *event, struct perf_sample_data *data,
			   u32 header_size);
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

/* ustack_link.c */

/**
 * struct ustack_plan - the parts of a dump, which are disjoint
 * @live: of the stack that the task is on
 * @rest: of the task's own stack, if that is another
 * @links: of the stacks that the frame pointers lead to
 * @nr_links: how many of those there are
 */
struct ustack_plan {
	struct ustack_range	live;
	struct ustack_range	rest;
	struct ustack_range	links[PERF_STACK_MAX_LINKS];
	unsigned int		nr_links;
};

/**
 * struct ustack_source - a task whose frame pointers are to be followed
 * @task: the task
 * @mm: its address space, if any
 * @regs: its user registers
 * @read: copies a few bytes of @mm, or fails rather than wait
 */
struct ustack_source {
	struct task_struct	*task;
	struct mm_struct	*mm;
	struct pt_regs		*regs;
	bool (*read)(struct mm_struct *mm, void *buf, unsigned long addr, unsigned long size);
};

#ifdef CONFIG_HAVE_UNWIND_USER_FP

void perf_ustack_link_from(struct ustack_plan *plan, const struct ustack_source *from,
			   unsigned long limit);
void perf_ustack_link(struct ustack_plan *plan, struct pt_regs *regs, unsigned long limit);
u16 perf_ustack_link_exact(struct perf_event *event, struct perf_sample_data *data,
			   unsigned long sp, unsigned long room);
void perf_ustack_output_links(struct perf_output_handle *handle, struct perf_sample_data *data,
			      u64 dyn_size);

#else

static inline void perf_ustack_link_from(struct ustack_plan *plan, const struct ustack_source *from,
					 unsigned long limit) { }
static inline void perf_ustack_link(struct ustack_plan *plan, struct pt_regs *regs,
				    unsigned long limit) { }

static inline u16 perf_ustack_link_exact(struct perf_event *event, struct perf_sample_data *data,
					 unsigned long sp, unsigned long room)
{
	return 0;
}

static inline void perf_ustack_output_links(struct perf_output_handle *handle,
					    struct perf_sample_data *data, u64 dyn_size) { }

#endif /* CONFIG_HAVE_UNWIND_USER_FP */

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
u64 perf_ustack_unprobe(u64 word, unsigned long addr);
unsigned long perf_ustack_read(struct ustack_reader *reader, void *buf, unsigned long addr,
			       unsigned long size);
unsigned long perf_ustack_next_page(struct ustack_reader *reader, unsigned long addr,
				    unsigned long end);

/* ustack_access.c */
bool perf_ustack_restricted(struct perf_event *event);

/* ustack_request.c */
u32 perf_ustack_recorder(bool capable);
u16 perf_ustack_key_size(struct perf_event *event, struct pt_regs *regs, u32 header_size);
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
void perf_ustack_revoke(bool secureexec);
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
static inline void perf_ustack_revoke(bool secureexec) { }
static inline void perf_ustack_init_task(struct task_struct *child) { }
static inline void perf_ustack_init(void) { }

#endif /* CONFIG_UNWIND_USER */

#endif /* _KERNEL_EVENTS_USTACK_H */
