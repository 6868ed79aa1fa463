/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_COREDUMP_FILE_H
#define __PERF_COREDUMP_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <linux/perf_coredump.h>
#include <linux/perf_event.h>
#include <linux/types.h>

/**
 * struct core_segment - a mapping of the process that dumped core
 * @start:	its address
 * @size:	its size in memory
 * @offset:	where the core has its contents
 * @dumped:	how many bytes of them the kernel meant to write
 * @exec:	it was executable
 * @path:	the file behind it, or NULL
 * @pgoff:	its offset in that file, in bytes
 * @data:	what the core has of code, or of the first page of a file
 * @data_size:	the size of @data
 */
struct core_segment {
	u64		start;
	u64		size;
	u64		offset;
	u64		dumped;
	bool		exec;
	const char	*path;
	u64		pgoff;
	u8		*data;
	size_t		data_size;
};

/**
 * struct core_thread - one of its threads
 * @tid:	its ID
 * @ip:		where it stopped
 * @has_note:	@note was found and understood
 * @note:	from the kernel, with the name terminated
 * @trace:	its trace
 * @trace_size:	the size of @trace; below note.data_size in a truncated core
 * @history:	the start of the note of its history; with a version of 0 if there is none
 * @samples:	the samples in that
 * @samples_size: the size of those that are sound
 * @own_note:	the memory behind @samples, if that is not the core's
 */
struct core_thread {
	u32				tid;
	u64				ip;
	bool				has_note;
	struct perf_coredump_thread	note;
	const u8			*trace;
	size_t				trace_size;
	struct perf_coredump_history	history;
	const u8			*samples;
	size_t				samples_size;
	u8				*own_note;
};

/* One sample of a history. The pointers are not aligned. */
struct core_sample {
	struct perf_coredump_sample	head;
	const u8			*regs, *runs, *end;
};

/**
 * struct core_file - what is needed of an ELF core to decode its traces
 * @name:	for messages
 * @is_64_bit:	the ELF class
 * @machine:	the ELF machine
 * @truncated:	the file ends too soon, and the user has been told
 * @alive:	there is no core, and all this is from the process
 * @root:	where its paths begin, if it is alive and in a container
 * @pid:	the process
 * @comm:	its name
 * @signo:	the signal that killed it
 * @si_code:	as in siginfo_t
 * @si_addr:	as in siginfo_t
 * @vdso:	the address of the vDSO, or 0
 * @pac_mask:	as in &struct perf_env
 * @has_history: some thread has the note of one
 * @has_trace:	@attr and @pt are valid; with no history either, the user has been told why
 * @attr:	how the threads were traced
 * @pt:		by what
 * @segments:	in order of address
 * @nr_segments: their number
 * @threads:	the one that took the signal, then the others in order of ID
 * @nr_threads:	their number, at least 1
 * @notes:	the memory behind paths and traces
 */
struct core_file {
	const char			*name;
	bool				is_64_bit;
	u16				machine;
	bool				truncated;
	bool				alive;
	char				root[32];
	u32				pid;
	char				comm[16];
	int				signo;
	int				si_code;
	u64				si_addr;
	u64				vdso;
	u64				pac_mask;
	bool				has_history;
	bool				has_trace;
	struct perf_event_attr		attr;
	struct perf_coredump_intel_pt	pt;
	struct core_segment		*segments;
	size_t				nr_segments;
	struct core_thread		*threads;
	size_t				nr_threads;
	u8				*notes;
};

int core_file__read(struct core_file *core, int fd, const char *name);
int core_file__read_process(struct core_file *core, pid_t pid);
void core_file__sort_threads(struct core_file *core);
void core_file__exit(struct core_file *core);
struct core_thread *core_file__find_thread(const struct core_file *core, u32 tid);
const char *core_thread__why_no_trace(const struct core_thread *thread);
const char *core_status__explain(u32 status, u32 error);
void make_printable(char *text);

/* history-note.c */
const char *core_thread__set_history(struct core_thread *thread, const u8 *note, size_t size);
bool core_thread__next_sample(const struct core_thread *thread, struct core_sample *sample);
const char *core_thread__why_no_history(const struct core_thread *thread);

u8 *elf_image__find_build_id(u8 *image, size_t size, size_t *id_size);

#endif /* __PERF_COREDUMP_FILE_H */
