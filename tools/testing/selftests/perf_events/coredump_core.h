/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Read the traces in a native ELF core, going by the uapi headers and Intel's
 * manual alone.
 */
#ifndef COREDUMP_CORE_H
#define COREDUMP_CORE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <linux/elf.h>
#include <linux/perf_coredump.h>
#include <linux/perf_event.h>

#ifdef __LP64__
#define elf_hdr		elf64_hdr
#define elf_phdr	elf64_phdr
#define PR_PID_OFFSET	32
#else
#define elf_hdr		elf32_hdr
#define elf_phdr	elf32_phdr
#define PR_PID_OFFSET	24
#endif

#define MAX_THREADS	2048
#define PSB_SIZE	16

struct thread {
	struct perf_coredump_thread	note;
	const uint8_t			*trace;
};

struct core {
	size_t				size;
	size_t				notes_end;
	size_t				segments_end;
	int				nr_other_notes;
	int				nr_tids;
	uint32_t			tids[MAX_THREADS];
	int				nr_process_notes;
	struct perf_coredump_process	process;
	struct perf_event_attr		attr;
	struct perf_coredump_intel_pt	pt;
	int				nr_threads;
	struct thread			threads[MAX_THREADS];
};

static bool parse_process(struct core *core, const uint8_t *desc, size_t size)
{
	struct perf_coredump_process *head = &core->process;

	core->nr_process_notes++;
	memcpy(head, desc, sizeof(*head));
	memcpy(&core->attr, desc + head->size, PERF_ATTR_SIZE_VER0);
	memcpy(&core->pt, desc + head->size + head->attr_size, sizeof(core->pt));

	return head->version == PERF_COREDUMP_VERSION && head->info_size >= sizeof(core->pt) &&
	       head->size + head->attr_size + head->info_size == size;
}

/* The thread must have had its NT_PRSTATUS, and no other note of this kind. */
static bool parse_thread(struct core *core, const uint8_t *desc, size_t size)
{
	struct thread *thread = &core->threads[core->nr_threads++];

	memcpy(&thread->note, desc, sizeof(thread->note));
	thread->trace = desc + thread->note.size;

	for (int i = 0; i < core->nr_tids; i++) {
		if (core->tids[i] != thread->note.tid)
			continue;

		core->tids[i] = 0;
		return thread->note.version == PERF_COREDUMP_VERSION &&
		       thread->note.size + thread->note.data_size == size;
	}

	return false;
}

/* False unless the notes fill their segment exactly, and each thread has its own. */
static bool parse_core(struct core *core, const uint8_t *file, size_t size)
{
	const struct elf_phdr *phdr = (void *)(file + ((struct elf_hdr *)file)->e_phoff);
	const struct elf_phdr *last = phdr + ((struct elf_hdr *)file)->e_phnum - 1;
	size_t pos = phdr->p_offset;

	memset(core, 0, sizeof(*core));
	core->size = size;
	core->notes_end = pos + phdr->p_filesz;
	core->segments_end = last->p_offset + last->p_filesz;
	if (phdr->p_type != PT_NOTE || core->notes_end > size)
		return false;

	while (pos < core->notes_end) {
		const struct elf32_note *note = (void *)(file + pos);
		const uint8_t *desc = (uint8_t *)(note + 1) + ((note->n_namesz + 3) & ~3);
		bool ok = true;

		pos = desc - file + ((note->n_descsz + 3) & ~3);
		if (pos > core->notes_end || !note->n_namesz || core->nr_tids == MAX_THREADS)
			return false;

		if (note->n_type == NT_PRSTATUS)
			memcpy(&core->tids[core->nr_tids++], desc + PR_PID_OFFSET, 4);

		if (note->n_type == NT_PERF_PROCESS)
			ok = !strcmp((char *)(note + 1), NN_PERF_PROCESS) &&
			     parse_process(core, desc, note->n_descsz);
		else if (note->n_type == NT_PERF_THREAD)
			ok = !strcmp((char *)(note + 1), NN_PERF_THREAD) &&
			     parse_thread(core, desc, note->n_descsz);
		else
			core->nr_other_notes++;
		if (!ok)
			return false;
	}

	if (!core->nr_process_notes)
		return !core->nr_threads;

	return core->nr_process_notes == 1 && core->nr_threads == core->nr_tids &&
	       core->nr_threads == core->process.nr_threads;
}

static const uint8_t *first_psb(const struct thread *thread)
{
	return memmem(thread->trace, thread->note.data_size,
		      "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202", PSB_SIZE);
}

/* The size of a packet that has no IP, or 0 if the default configuration has no such packet */
static size_t packet_size(const uint8_t *packet)
{
	if (packet[0] == 0x02) {
		switch (packet[1]) {
		case 0x82: return PSB_SIZE;
		case 0x23: return 2;	/* PSBEND */
		case 0x03: return 4;	/* CBR */
		case 0xa3: return 8;	/* long TNT */
		case 0x43: return 8;	/* PIP */
		case 0xc8: return 7;	/* VMCS */
		default:   return 0;
		}
	}

	if (packet[0] == 0x19)		/* TSC */
		return 8;
	if (packet[0] == 0x99)		/* MODE */
		return 2;

	return !(packet[0] & 1);	/* PAD or short TNT */
}

/*
 * Store the targets of the indirect branches from the first PSB on, and in
 * @stop the address of the last interrupt or fault. Return their number, or -1.
 */
static long decode_targets(const struct thread *thread, uint64_t *targets, uint64_t *stop)
{
	static const int ip_sizes[8] = { 0, 2, 4, 6, 6, 0, 8, 0 };
	const uint8_t *pos = first_psb(thread), *end = thread->trace + thread->note.data_size;
	uint64_t ip = 0;
	long count = 0;

	while (pos && pos < end) {
		enum { TIP_PGD = 0x01, TIP = 0x0d, TIP_PGE = 0x11, FUP = 0x1d };
		int kind = *pos & 0x1f, form = *pos >> 5;
		size_t size = packet_size(pos);

		if (size == PSB_SIZE)
			ip = 0;

		if (kind == TIP_PGD || kind == TIP || kind == TIP_PGE || kind == FUP) {
			size = 1 + ip_sizes[form];
			memcpy(&ip, pos + 1, ip_sizes[form]);
			if (form == 3)
				ip = (int64_t)(ip << 16) >> 16;
			if (kind == TIP)
				targets[count++] = ip;
			if (kind == FUP)
				*stop = ip;
		}
		pos = size ? pos + size : NULL;
	}

	return pos == end ? count : -1;
}

#endif /* COREDUMP_CORE_H */
