// SPDX-License-Identifier: GPL-2.0
/*
 * Write the hardware traces of an armed process as notes of its ELF core.
 *
 * The other threads wait in coredump_task_exit(), short of giving up their
 * events, and a process that dumps core cannot be armed, nor disarmed once its
 * notes are being sized. So nothing changes between that and writing them.
 */
#include <linux/coredump.h>
#include <linux/elf.h>
#include <linux/mm.h>
#include <linux/sched/clock.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>

#include "coredump.h"
#include "history.h"
#include "internal.h"

#define NOTE_ALIGN	4
/* The size of the note segment is an int, and debuggers read all of it into memory. */
#define MAX_TRACE_BYTES	SZ_1G
/* Ample for a thread's registers, and for the notes of the process. */
#define OTHER_NOTES_SIZE	SZ_16K

/* The thread that dumps comes first. */
static struct core_thread *first_thread(void)
{
	return &current->signal->core_state->dumper;
}

static unsigned int count_threads(void)
{
	unsigned int count = 0;

	for (struct core_thread *ct = first_thread(); ct; ct = ct->next)
		count++;

	return count;
}

size_t perf_coredump_note_size(size_t name_size, size_t desc_size)
{
	return sizeof(struct elf_note) + ALIGN(name_size, NOTE_ALIGN) +
	       ALIGN(desc_size, NOTE_ALIGN);
}

/* The header is the same in both ELF classes, so compat cores need nothing more. */
bool perf_coredump_begin_note(struct coredump_params *cprm, const char *name, u32 type,
			      size_t desc_size)
{
	struct elf_note note = {
		.n_namesz	= strlen(name) + 1,
		.n_descsz	= desc_size,
		.n_type		= type,
	};

	return dump_emit(cprm, &note, sizeof(note)) &&
	       dump_emit(cprm, name, note.n_namesz) && dump_align(cprm, NOTE_ALIGN);
}

static size_t process_desc_size(const struct perf_coredump_template *template)
{
	return sizeof(struct perf_coredump_process) + sizeof(template->attr) +
	       template->ops->info_size;
}

static bool write_process(struct coredump_params *cprm,
			  const struct perf_coredump_template *template)
{
	struct perf_coredump_process head = {
		.version	= PERF_COREDUMP_VERSION,
		.size		= sizeof(head),
		.format		= template->ops->format,
		.nr_threads	= count_threads(),
		.buffer_size	= (u64)template->nr_pages << PAGE_SHIFT,
		.attr_size	= sizeof(template->attr),
		.info_size	= template->ops->info_size,
	};
	u64 info[PERF_COREDUMP_MAX_INFO_SIZE / sizeof(u64)] = {};

	template->ops->describe(info);

	return perf_coredump_begin_note(cprm, NN_PERF_PROCESS, NT_PERF_PROCESS,
					process_desc_size(template)) &&
	       dump_emit(cprm, &head, sizeof(head)) &&
	       dump_emit(cprm, &template->attr, head.attr_size) &&
	       dump_emit(cprm, info, head.info_size) && dump_align(cprm, NOTE_ALIGN);
}

/*
 * Fill in @head for the last @limit bytes at most of the thread's trace, and
 * return the offset of the first of them in its buffer.
 */
static size_t describe_thread(struct coredump_params *cprm, struct task_struct *task,
			      size_t limit, struct perf_coredump_thread *head)
{
	const struct perf_coredump_task *state = &task->perf_coredump;
	struct perf_buffer *rb;
	size_t end, size;

	*head = (struct perf_coredump_thread) {
		.version	= PERF_COREDUMP_VERSION,
		.size		= sizeof(*head),
		.tid		= task_pid_vnr(task),
		.status		= state->template ? state->status : PERF_COREDUMP_NOT_STARTED,
		.error		= state->template ? state->error : 0,
	};
	get_task_comm(head->comm, task);

	/* suid_dumpable lets memory out, but says nothing of how it was used. */
	if (cprm->dumpable != TASK_DUMPABLE_OWNER) {
		head->status = PERF_COREDUMP_NOT_DUMPABLE;
		head->error = 0;
	}
	if (head->status != PERF_COREDUMP_TRACED)
		return 0;

	rb = state->rb;
	end = rb->aux_head & (perf_aux_size(rb) - 1);
	size = state->template->ops->wrapped(rb->aux_priv, end) ? perf_aux_size(rb) : end;

	head->data_size = min(size, limit);
	if (size > end || size > limit)
		head->flags = PERF_COREDUMP_FLAG_WRAPPED;
	if (rb->aux_partial)
		head->flags |= PERF_COREDUMP_FLAG_PARTIAL;

	return (end - head->data_size) & (perf_aux_size(rb) - 1);
}

static bool write_thread(struct coredump_params *cprm, struct task_struct *task, size_t limit)
{
	struct perf_coredump_thread head;
	size_t pos = describe_thread(cprm, task, limit, &head);
	size_t left = head.data_size;

	if (!perf_coredump_begin_note(cprm, NN_PERF_THREAD, NT_PERF_THREAD, sizeof(head) + left) ||
	    !dump_emit(cprm, &head, sizeof(head)))
		return false;

	while (left) {
		struct perf_buffer *rb = task->perf_coredump.rb;
		size_t len = min_t(size_t, left, PAGE_SIZE - offset_in_page(pos));

		if (!dump_emit(cprm, rb->aux_pages[pos >> PAGE_SHIFT] + offset_in_page(pos), len))
			return false;

		pos = (pos + len) & (perf_aux_size(rb) - 1);
		left -= len;
		cond_resched();
	}

	return dump_align(cprm, NOTE_ALIGN);
}

/*
 * The most bytes of trace, and of history, for each thread. The notes come before
 * the memory, so under a size limit they get only what that is likely to leave.
 */
static size_t thread_share(struct coredump_params *cprm,
			   const struct perf_coredump_template *template)
{
	/* Holes do not count against the limit. */
	u64 pages = get_mm_counter_sum(current->mm, MM_ANONPAGES) +
		    get_mm_counter_sum(current->mm, MM_SHMEMPAGES) +
		    get_mm_counter_sum(current->mm, MM_SWAPENTS);
	u64 memory = (pages << PAGE_SHIFT) + OTHER_NOTES_SIZE;
	unsigned int nr_threads = count_threads();
	u64 room = cprm->limit;

	/* A file's mapping is dumped whole if any of it was written to. */
	for (int i = 0; i < cprm->vma_count; i++)
		memory += cprm->vma_meta[i].file ? cprm->vma_meta[i].dump_size : 0;

	room -= min(room, memory + (u64)nr_threads * OTHER_NOTES_SIZE);
	return div_u64(min_t(u64, room, MAX_TRACE_BYTES),
		       nr_threads * (!!template->ops + !!template->config.history_size));
}

/**
 * perf_coredump_stop - end the traces of the process that dumps core
 * @cprm:	the dump
 *
 * Return: the number of bytes that perf_coredump_write_notes() will write,
 * which is 0 if the process is not armed.
 */
size_t perf_coredump_stop(struct coredump_params *cprm)
{
	const struct perf_coredump_template *template;
	struct perf_coredump_thread head;
	struct core_thread *ct;
	size_t limit, size = 0;

	might_sleep();

	scoped_guard(spinlock_irq, current_siglock()) {
		template = current->perf_coredump.template;
		current->perf_coredump.dumping = template;
	}
	if (!template)
		return 0;

	limit = thread_share(cprm, template);
	current->perf_coredump.dump_share = limit;
	current->perf_coredump.dump_time = local_clock();

	for (ct = first_thread(); ct && template->config.history_size; ct = ct->next) {
		size += perf_history_note_size(cprm, ct->task, limit);
		cond_resched();
	}
	if (!template->ops)
		return size;

	size += perf_coredump_note_size(sizeof(NN_PERF_PROCESS), process_desc_size(template));
	for (ct = first_thread(); ct; ct = ct->next) {
		struct perf_coredump_task *state = &ct->task->perf_coredump;
		struct perf_event *event = state->event;

		/*
		 * Hardware holds data back until it is stopped. A waiting thread
		 * has been, but would add to its trace if it woke for a moment.
		 * And the dump may block for long, while others want the PMU.
		 */
		WRITE_ONCE(state->event, NULL);
		if (event)
			state->rb = perf_coredump_end_event(event);

		describe_thread(cprm, ct->task, limit, &head);
		size += perf_coredump_note_size(sizeof(NN_PERF_THREAD),
						sizeof(head) + head.data_size);
		cond_resched();
	}

	return size;
}

/**
 * perf_coredump_write_notes - write the notes that perf_coredump_stop() sized
 * @cprm:	the dump
 *
 * Return: false if the dump was cut short, else true.
 */
bool perf_coredump_write_notes(struct coredump_params *cprm)
{
	const struct perf_coredump_template *template = current->perf_coredump.template;
	size_t limit = current->perf_coredump.dump_share;
	struct core_thread *ct;

	if (!template)
		return true;

	if (template->ops && !write_process(cprm, template))
		return false;

	for (ct = first_thread(); ct && template->ops; ct = ct->next) {
		if (!write_thread(cprm, ct->task, limit))
			return false;
	}

	for (ct = first_thread(); ct && template->config.history_size; ct = ct->next) {
		if (!perf_history_write_note(cprm, ct->task, limit))
			return false;
	}

	return true;
}
