// SPDX-License-Identifier: GPL-2.0
/*
 * Parse an ELF core, and the traces and histories in it. It may be hostile or cut
 * short, so nothing in it is trusted, and what is there is kept.
 */
#include "file.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>

#include "stream.h"
#include "util/debug.h"
#include "util/util.h"

#ifndef NT_PERF_PROCESS
#define NT_PERF_PROCESS	0x50455250
#define NT_PERF_THREAD	0x50455254
#endif
#ifndef NT_PERF_HISTORY
#define NT_PERF_HISTORY	0x50455248
#endif
#ifndef NT_ARM_PAC_MASK
#define NT_ARM_PAC_MASK	0x406
#endif

#define X86_PAGE_SIZE	4096

struct span {
	u8	*data;
	size_t	size;
};

struct note {
	u32		type;
	struct span	name;
	struct span	desc;
	/* The description is shorter than its header says. */
	bool		cut;
};

struct parser {
	struct core_file	*core;
	struct core_stream	*stream;
	/* The first thing that was wrong with the notes */
	const char		*damage;
	/* The version or format of a trace that this perf cannot read */
	u32			new_version, new_format;
	u32			expected_threads, seen_threads;
	bool			has_files;
	/* The first page of a file, and so its build ID, was cut off. */
	bool			lost_ids;
};

/* What lies beyond the end reads as nothing, and so as zero. */
static struct span span__slice(struct span span, u64 offset, u64 size)
{
	if (offset >= span.size)
		return (struct span){};

	return (struct span){ span.data + offset, min_t(u64, size, span.size - offset) };
}

static void span__copy(struct span span, void *to, size_t size)
{
	memset(to, 0, size);
	if (span.size)
		memcpy(to, span.data, min(size, span.size));
}

static u64 span__int(struct span span, u64 offset, size_t size)
{
	u64 value;

	span__copy(span__slice(span, offset, size), &value, sizeof(value));
	return value;
}

#define ELF_SIZE(is_64_bit, type) ((is_64_bit) ? sizeof(Elf64_##type) : sizeof(Elf32_##type))
#define FIELD(span, type, name) span__int(span, offsetof(type, name), sizeof(((type *)0)->name))

static Elf64_Ehdr parse_ehdr(struct span span)
{
	Elf64_Ehdr ehdr;

	/* The classes agree up to e_version. */
	span__copy(span, &ehdr, sizeof(ehdr));
	if (ehdr.e_ident[EI_CLASS] != ELFCLASS64) {
		ehdr.e_phoff = FIELD(span, Elf32_Ehdr, e_phoff);
		ehdr.e_phnum = FIELD(span, Elf32_Ehdr, e_phnum);
	}

	return ehdr;
}

static Elf64_Phdr parse_phdr(struct span span, bool is_64_bit)
{
	Elf64_Phdr phdr;

	span__copy(span, &phdr, sizeof(phdr));
	if (!is_64_bit) {
		phdr.p_flags = FIELD(span, Elf32_Phdr, p_flags);
		phdr.p_offset = FIELD(span, Elf32_Phdr, p_offset);
		phdr.p_vaddr = FIELD(span, Elf32_Phdr, p_vaddr);
		phdr.p_filesz = FIELD(span, Elf32_Phdr, p_filesz);
		phdr.p_memsz = FIELD(span, Elf32_Phdr, p_memsz);
	}

	return phdr;
}

/* Take the first note off @notes. */
static bool next_note(struct span *notes, struct note *note)
{
	u64 name_size = FIELD(*notes, Elf64_Nhdr, n_namesz);
	u64 desc_size = FIELD(*notes, Elf64_Nhdr, n_descsz);
	u64 desc = sizeof(Elf64_Nhdr) + round_up(name_size, 4);

	if (notes->size < desc)
		return false;

	note->type = FIELD(*notes, Elf64_Nhdr, n_type);
	note->name = span__slice(*notes, sizeof(Elf64_Nhdr), name_size);
	note->desc = span__slice(*notes, desc, desc_size);
	note->cut = note->desc.size < desc_size;
	*notes = span__slice(*notes, desc + round_up(desc_size, 4), UINT64_MAX);

	return true;
}

static bool note__is(const struct note *note, const char *name, u32 type)
{
	return note->type == type && note->name.size == strlen(name) + 1 &&
	       !memcmp(note->name.data, name, note->name.size);
}

/* Find the build ID in the first @size bytes of an ELF file. */
u8 *elf_image__find_build_id(u8 *data, size_t size, size_t *id_size)
{
	struct span image = { data, size };
	Elf64_Ehdr ehdr = parse_ehdr(image);
	bool is_64_bit = ehdr.e_ident[EI_CLASS] == ELFCLASS64;
	size_t phdr_size = ELF_SIZE(is_64_bit, Phdr);

	if (memcmp(ehdr.e_ident, ELFMAG, SELFMAG))
		return NULL;

	for (size_t i = 0; i < ehdr.e_phnum; i++) {
		Elf64_Phdr phdr = parse_phdr(span__slice(image, ehdr.e_phoff + i * phdr_size,
							 phdr_size), is_64_bit);
		struct span notes = span__slice(image, phdr.p_offset, phdr.p_filesz);
		struct note note;

		while (phdr.p_type == PT_NOTE && next_note(&notes, &note)) {
			if (note__is(&note, "GNU", NT_GNU_BUILD_ID) && !note.cut) {
				*id_size = note.desc.size;
				return note.desc.data;
			}
		}
	}

	return NULL;
}

static void damaged(struct parser *parser, const char *what)
{
	if (!parser->damage)
		parser->damage = what;
}

/* Names are the process's to choose, and must not be able to drive a terminal. */
void make_printable(char *text)
{
	for (; *text; text++) {
		if ((u8)*text < ' ' || *text == 0x7f)
			*text = '?';
	}
}

static void copy_comm(struct span span, char comm[16])
{
	span__copy(span, comm, 16);
	comm[15] = '\0';
	make_printable(comm);
}

/*
 * The kernel's structures differ between x86-64, x32 and i386, and the host may
 * be none of them. Hence the offsets.
 */
static void parse_prstatus(struct core_file *core, struct span desc)
{
	struct core_thread *thread = &core->threads[core->nr_threads++];
	size_t regs = core->is_64_bit ? 112 : 72;

	thread->tid = span__int(desc, core->is_64_bit ? 32 : 24, 4);
	if (core->machine == EM_X86_64)
		thread->ip = span__int(desc, regs + 16 * 8, 8);
	else if (core->machine == EM_AARCH64)
		thread->ip = span__int(desc, regs + 32 * 8, 8);
	else
		thread->ip = span__int(desc, regs + 12 * 4, 4);

	if (core->nr_threads == 1) {
		core->signo = span__int(desc, 0, 4);
		core->pid = thread->tid;
	}
}

static void parse_prpsinfo(struct core_file *core, struct span desc)
{
	core->pid = span__int(desc, core->is_64_bit ? 24 : 12, 4);
	copy_comm(span__slice(desc, core->is_64_bit ? 40 : 28, 16), core->comm);
}

static void parse_siginfo(struct core_file *core, struct span desc)
{
	core->si_code = span__int(desc, 8, 4);
	core->si_addr = core->is_64_bit ? span__int(desc, 16, 8) : span__int(desc, 12, 4);
}

static void parse_auxv(struct core_file *core, struct span desc)
{
	size_t word = ELF_SIZE(core->is_64_bit, Addr);

	for (size_t pos = 0; pos < desc.size; pos += 2 * word) {
		if (span__int(desc, pos, word) == AT_SYSINFO_EHDR)
			core->vdso = span__int(desc, pos + word, word);
	}
}

static int compare_segments(const void *a, const void *b)
{
	const struct core_segment *x = a, *y = b;

	return (x->start > y->start) - (x->start < y->start);
}

static void parse_files(struct parser *parser, struct span desc)
{
	struct core_file *core = parser->core;
	size_t word = ELF_SIZE(core->is_64_bit, Addr);
	u64 count = span__int(desc, 0, word), page_size = span__int(desc, word, word);
	struct span names = {};

	parser->has_files = true;
	if (count < desc.size)
		names = span__slice(desc, (2 + 3 * count) * word, UINT64_MAX);

	for (u64 i = 0; i < count; i++) {
		struct core_segment key = { .start = span__int(desc, (2 + 3 * i) * word, word) };
		u8 *end = names.size ? memchr(names.data, '\0', names.size) : NULL;
		struct core_segment *segment;

		if (!end) {
			damaged(parser, "its list of files is incomplete");
			return;
		}

		segment = bsearch(&key, core->segments, core->nr_segments, sizeof(key),
				  compare_segments);
		if (segment) {
			segment->path = (char *)names.data;
			segment->pgoff = span__int(desc, (4 + 3 * i) * word, word) * page_size;
		}
		names = span__slice(names, end + 1 - names.data, UINT64_MAX);
	}
}

static bool known_version(struct parser *parser, u32 version)
{
	if (version > PERF_COREDUMP_VERSION)
		parser->new_version = version;
	else if (!version)
		damaged(parser, "a note of the trace has no version");

	return version == PERF_COREDUMP_VERSION;
}

/* The decoder divides by the frequency of the TSC, in units of 100 MHz. */
static bool is_valid_clock(const struct perf_coredump_intel_pt *pt)
{
	u64 ratio;

	if (!pt->time_mult)
		return !pt->time_shift;
	if (pt->time_shift >= 32)
		return false;

	ratio = (10ULL << pt->time_shift) / pt->time_mult;

	return ratio >= 1 && ratio <= UINT8_MAX;
}

static void parse_process(struct parser *parser, struct span desc)
{
	struct core_file *core = parser->core;
	struct perf_coredump_process head;

	span__copy(desc, &head, sizeof(head));
	if (!known_version(parser, head.version))
		return;

	if (head.format > PERF_COREDUMP_FORMAT_INTEL_PT) {
		parser->new_format = head.format;
		return;
	}

	if (!head.format || head.size < sizeof(head) || head.attr_size < PERF_ATTR_SIZE_VER0 ||
	    head.info_size < sizeof(core->pt) ||
	    (u64)head.size + head.attr_size + head.info_size > desc.size) {
		damaged(parser, "the description of the trace is malformed");
		return;
	}

	span__copy(span__slice(desc, head.size, head.attr_size), &core->attr, sizeof(core->attr));
	span__copy(span__slice(desc, (u64)head.size + head.attr_size, head.info_size), &core->pt,
		   sizeof(core->pt));
	if (!is_valid_clock(&core->pt)) {
		damaged(parser, "the clock of the trace is malformed");
		core->pt.time_mult = 0;
		core->pt.time_shift = 0;
	}
	parser->expected_threads = head.nr_threads;
	core->has_trace = true;
}

static void parse_thread(struct parser *parser, const struct note *note)
{
	struct perf_coredump_thread head;
	struct core_thread *thread;
	struct span trace;

	parser->seen_threads++;
	span__copy(note->desc, &head, sizeof(head));
	if (!known_version(parser, head.version))
		return;

	thread = core_file__find_thread(parser->core, head.tid);
	trace = span__slice(note->desc, head.size, head.data_size);
	if (!thread || thread->has_note || head.size < sizeof(head) ||
	    head.size > note->desc.size) {
		damaged(parser, "the note of a thread's trace is malformed");
		return;
	}
	if (trace.size < head.data_size)
		damaged(parser, "a thread's trace is shorter than it claims");

	thread->has_note = true;
	thread->note = head;
	copy_comm((struct span){ (u8 *)head.comm, sizeof(head.comm) }, thread->note.comm);
	thread->trace = trace.data;
	thread->trace_size = trace.size;
}

static void parse_history(struct parser *parser, struct span desc)
{
	struct core_thread *thread;
	const char *damage;

	if (!known_version(parser, FIELD(desc, struct perf_coredump_history, version)))
		return;

	thread = core_file__find_thread(parser->core,
					FIELD(desc, struct perf_coredump_history, tid));
	if (!thread || thread->history.version)
		damage = "a history is of no thread, or of one that has another";
	else
		damage = core_thread__set_history(thread, desc.data, desc.size);

	if (damage)
		damaged(parser, damage);
	parser->core->has_history |= thread && thread->history.version;
}

static int compare_threads(const void *a, const void *b)
{
	const struct core_thread *x = a, *y = b;

	return (x->tid > y->tid) - (x->tid < y->tid);
}

struct core_thread *core_file__find_thread(const struct core_file *core, u32 tid)
{
	struct core_thread key = { .tid = tid };

	if (core->threads[0].tid == tid)
		return core->threads;

	return bsearch(&key, core->threads + 1, core->nr_threads - 1, sizeof(key), compare_threads);
}

void core_file__sort_threads(struct core_file *core)
{
	qsort(core->threads + 1, core->nr_threads - 1, sizeof(*core->threads), compare_threads);
}

static int parse_threads(struct core_file *core, struct span notes)
{
	struct note note;
	size_t count = 0;

	for (struct span left = notes; next_note(&left, &note);)
		count += note__is(&note, "CORE", NT_PRSTATUS) && !note.cut;
	if (!count)
		return -ENODATA;

	core->threads = calloc(count, sizeof(*core->threads));
	if (!core->threads)
		return -ENOMEM;

	while (next_note(&notes, &note)) {
		if (note__is(&note, "CORE", NT_PRSTATUS) && !note.cut)
			parse_prstatus(core, note.desc);
	}
	core_file__sort_threads(core);

	return 0;
}

static void parse_notes(struct parser *parser, struct span notes)
{
	struct core_file *core = parser->core;
	struct note note;

	while (next_note(&notes, &note)) {
		if (note.cut)
			damaged(parser, "a note runs past the end of the notes");

		if (note__is(&note, "LINUX", NT_PERF_THREAD) && core->has_trace)
			parse_thread(parser, &note);
		else if (note__is(&note, "LINUX", NT_PERF_HISTORY))
			parse_history(parser, note.desc);
		else if (note.cut)
			break;
		else if (note__is(&note, "LINUX", NT_PERF_PROCESS))
			parse_process(parser, note.desc);
		else if (note__is(&note, "CORE", NT_PRPSINFO))
			parse_prpsinfo(core, note.desc);
		else if (note__is(&note, "CORE", NT_SIGINFO))
			parse_siginfo(core, note.desc);
		else if (note__is(&note, "CORE", NT_AUXV))
			parse_auxv(core, note.desc);
		else if (note__is(&note, "CORE", NT_FILE))
			parse_files(parser, note.desc);
		else if (note__is(&note, "LINUX", NT_ARM_PAC_MASK))
			core->pac_mask = span__int(note.desc, sizeof(u64), sizeof(u64));
	}

	if (parser->seen_threads < parser->expected_threads)
		damaged(parser, "the traces of some threads are missing");
}

static int read_ehdr(struct parser *parser, Elf64_Ehdr *ehdr)
{
	struct core_file *core = parser->core;
	/* This has all the fields we need, and ends before any program header. */
	u8 buf[sizeof(Elf64_Ehdr)] = {};
	size_t size = core_stream__read(parser->stream, 0, buf, sizeof(Elf32_Ehdr));

	core->is_64_bit = buf[EI_CLASS] == ELFCLASS64;
	size += core_stream__read(parser->stream, size, buf + size,
				  ELF_SIZE(core->is_64_bit, Ehdr) - size);
	*ehdr = parse_ehdr((struct span){ buf, size });
	core->machine = ehdr->e_machine;

	if (core_stream__error(parser->stream) ||
	    (!memcmp(buf, ELFMAG, min_t(size_t, size, SELFMAG)) &&
	     size < ELF_SIZE(core->is_64_bit, Ehdr))) {
		core->truncated = true;
		return -ENODATA;
	}
	if (memcmp(buf, ELFMAG, SELFMAG) || (buf[EI_DATA] == ELFDATA2LSB &&
					     buf[offsetof(Elf64_Ehdr, e_type)] != ET_CORE)) {
		pr_err("%s is not an ELF core, plain or compressed with zstd.\n", core->name);
		return -EINVAL;
	}
	if (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__) {
		pr_err("Cores can be read only on a little-endian machine.\n");
		return -EINVAL;
	}
	if (buf[EI_DATA] != ELFDATA2LSB ||
	    (core->machine != EM_X86_64 && core->machine != EM_386 &&
	     core->machine != EM_AARCH64)) {
		pr_err("%s is not the core of an x86 or arm64 process.\n", core->name);
		return -EINVAL;
	}

	return 0;
}

static int read_phdrs(struct parser *parser, const Elf64_Ehdr *ehdr, Elf64_Phdr *notes)
{
	struct core_file *core = parser->core;
	size_t size = ELF_SIZE(core->is_64_bit, Phdr), room = 0;
	u64 count = ehdr->e_phnum;

	for (u64 i = 0; i < count; i++) {
		u8 buf[sizeof(Elf64_Phdr)];
		Elf64_Phdr phdr;

		if (core_stream__read(parser->stream, ehdr->e_phoff + i * size, buf, size) < size) {
			core->truncated = true;
			return -ENODATA;
		}
		phdr = parse_phdr((struct span){ buf, size }, core->is_64_bit);

		if (phdr.p_type == PT_NOTE && !notes->p_filesz) {
			*notes = phdr;
			/* The true count is at the far end, but the notes follow the last. */
			if (count == PN_XNUM)
				count = (phdr.p_offset - ehdr->e_phoff) / size;
		}
		if (phdr.p_type != PT_LOAD || phdr.p_vaddr + phdr.p_memsz <= phdr.p_vaddr)
			continue;

		if (realloc_array_as_needed(core->segments, room, core->nr_segments, NULL))
			return -ENOMEM;
		core->segments[core->nr_segments++] = (struct core_segment){
			.start	= phdr.p_vaddr,
			.size	= phdr.p_memsz,
			.offset	= phdr.p_offset,
			.dumped	= min(phdr.p_filesz, phdr.p_memsz),
			.exec	= phdr.p_flags & PF_X,
		};
	}

	return core->nr_segments ? 0 : -ENODATA;
}

static int compare_offsets(const void *a, const void *b)
{
	const struct core_segment *x = a, *y = b;

	return (x->offset > y->offset) - (x->offset < y->offset);
}

static void read_segments(struct parser *parser)
{
	struct core_file *core = parser->core;
	u64 end = 0, pos = 0;
	u8 last;

	/* kernel.core_sort_vma orders them by size. */
	qsort(core->segments, core->nr_segments, sizeof(*core->segments), compare_offsets);

	for (size_t i = 0; i < core->nr_segments; i++) {
		struct core_segment *segment = &core->segments[i];
		u64 wanted = segment->dumped;

		if (!wanted)
			continue;
		end = segment->offset + wanted;

		if (!segment->exec && (!segment->path || segment->pgoff))
			continue;
		if (!segment->exec)
			wanted = min_t(u64, wanted, X86_PAGE_SIZE);

		segment->data = core_stream__load(parser->stream, segment->offset, wanted,
						  &segment->data_size);
		if (segment->data_size < wanted) {
			core->truncated = true;
			parser->lost_ids |= segment->path && !segment->pgoff;
		}
		pos = segment->offset + wanted;
	}

	/* This also lets the writer of a pipe finish. */
	if (pos < end && !core_stream__read(parser->stream, end - 1, &last, 1))
		core->truncated = true;

	qsort(core->segments, core->nr_segments, sizeof(*core->segments), compare_segments);
}

static int parse(struct parser *parser)
{
	struct core_file *core = parser->core;
	Elf64_Phdr phdr = {};
	struct span notes;
	Elf64_Ehdr ehdr;
	int err;

	err = read_ehdr(parser, &ehdr) ?: read_phdrs(parser, &ehdr, &phdr);
	if (err)
		return err;
	qsort(core->segments, core->nr_segments, sizeof(*core->segments), compare_segments);

	core->notes = core_stream__load(parser->stream, phdr.p_offset, phdr.p_filesz, &notes.size);
	notes.data = core->notes;
	core->truncated = notes.size < phdr.p_filesz;

	err = parse_threads(core, notes);
	if (err)
		return err;
	parse_notes(parser, notes);

	if (core->has_trace || core->has_history)
		read_segments(parser);

	return 0;
}

/* One message, for the cause and not for all that follows from it */
static void report(const struct parser *parser, int err)
{
	const struct core_file *core = parser->core;
	const char *error = core_stream__error(parser->stream);
	bool has_any = core->has_trace || core->has_history;

	if (error || err == -ENOMEM)
		pr_err("Cannot read %s%s: %s.\n", err ? "" : "all of ", core->name,
		       error ?: strerror(ENOMEM));
	else if (parser->new_version)
		pr_err("%s has trace notes of version %u; this perf reads version %d.\n",
		       core->name, parser->new_version, PERF_COREDUMP_VERSION);
	else if (parser->new_format)
		pr_err("%s has a trace in format %u; this perf reads only Intel PT.\n",
		       core->name, parser->new_format);
	else if (core->truncated)
		pr_err("%s is truncated%s%s. Was RLIMIT_CORE or the disk too small?\n", core->name,
		       has_any ? "; decoding what is left" : " before any trace",
		       parser->lost_ids ? ", and assuming that no binary has changed" : "");
	else if (parser->damage || err == -ENODATA)
		pr_err("%s is damaged: %s.\n", core->name,
		       parser->damage ?: "it has no threads or no memory");
	else if (!err && !has_any)
		pr_err("%s has no trace: the process was not armed by 'perf coredump run' or 'attach'.\n",
		       core->name);
	else if (!err && !parser->has_files)
		pr_err("%s does not say which files were mapped, so their code is left out. See kernel.core_file_note_size_limit.\n",
		       core->name);
}

/*
 * Read a core from @fd, and tell the user whatever is wrong with it. On success
 * there is a thread, but not always a trace.
 */
int core_file__read(struct core_file *core, int fd, const char *name)
{
	struct parser parser = { .core = core, .stream = core_stream__new(fd) };
	int err;

	*core = (struct core_file){ .name = name };
	if (!parser.stream) {
		pr_err("Cannot read %s: %s.\n", name, strerror(ENOMEM));
		return -ENOMEM;
	}

	err = parse(&parser);
	report(&parser, err);
	core_stream__delete(parser.stream);
	if (err)
		core_file__exit(core);

	return err;
}

void core_file__exit(struct core_file *core)
{
	for (size_t i = 0; i < core->nr_segments; i++)
		free(core->segments[i].data);
	for (size_t i = 0; i < core->nr_threads; i++)
		free(core->threads[i].own_note);
	free(core->segments);
	free(core->threads);
	free(core->notes);
}

/* Put into words an enum perf_coredump_status other than TRACED. */
const char *core_status__explain(u32 status, u32 error)
{
	switch (status) {
	case PERF_COREDUMP_NOT_STARTED:
		return "it has not run in user space since it was armed";
	case PERF_COREDUMP_MEMLOCK:
		return "the locked-memory limit (ulimit -l) was used up when it started";
	case PERF_COREDUMP_NO_MEMORY:
		return "the system or its memory cgroup had no room for a buffer";
	case PERF_COREDUMP_BUSY:
		return "something else was using the tracing hardware when it started";
	case PERF_COREDUMP_NOT_DUMPABLE:
		return "the process was not dumpable by its owner";
	default:
		return error ? strerror(error) : "the reason is unknown";
	}
}

/* NULL if the thread has a trace */
const char *core_thread__why_no_trace(const struct core_thread *thread)
{
	if (!thread->has_note)
		return "its note is missing or cannot be read";
	if (thread->note.status != PERF_COREDUMP_TRACED)
		return core_status__explain(thread->note.status, thread->note.error);

	return thread->trace_size ? NULL : "its trace is empty";
}
