// SPDX-License-Identifier: GPL-2.0
/*
 * Decode the traces of a core, by way of a perf.data, and print how they end.
 */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <linux/err.h>
#include <linux/kernel.h>

#include "coredump.h"
#include "file.h"
#include "history.h"
#include "samples.h"
#include "util/addr_location.h"
#include "util/auxtrace.h"
#include "util/data.h"
#include "util/debug.h"
#include "util/dso.h"
#include "util/event.h"
#include "util/evsel.h"
#include "util/intel-pt-decoder/intel-pt-insn-decoder.h"
#include "util/machine.h"
#include "util/map.h"
#include "util/namespaces.h"
#include "util/path.h"
#include "util/print_insn.h"
#include "util/sample.h"
#include "util/session.h"
#include "util/srcline.h"
#include "util/symbol.h"
#include "util/thread.h"
#include "util/tool.h"

enum {
	/* Of other threads, so much trace is tried first. It holds a PSB packet. */
	SHORT_TRACE	= 4096,
	MAX_OPEN_CALLS	= 24,
	MAX_INDENT	= 32,
	SOURCE_COLUMN	= 64,
	TEXT_SIZE	= 1024,
};

struct show {
	const struct core_file		*core;
	const struct core_show_opts	*opts;
	struct core_code		code;
	/* For each thread: how much of its trace to decode next, and the result */
	size_t				*lengths;
	struct history			*histories;
	struct perf_tool		tool;
	struct itrace_synth_opts	itrace;
	struct perf_data		data;
	char				data_path[PATH_MAX];
	struct perf_session		*session;
	struct thread			*process;
	/* The decoder does not pass on the failure of a callback. */
	int				err;
	FILE				*out;
};

static struct history *find_history(struct show *show, u32 tid)
{
	const struct core_thread *thread = core_file__find_thread(show->core, tid);

	return thread ? &show->histories[thread - show->core->threads] : NULL;
}

static int process_sample(const struct perf_tool *tool, union perf_event *event __maybe_unused,
			  struct perf_sample *sample, struct machine *machine __maybe_unused)
{
	struct show *show = container_of(tool, struct show, tool);
	struct history *history = find_history(show, sample->tid);

	if (!history || show->err)
		return show->err;

	if (sample->evsel->core.attr.config == PERF_COUNT_HW_INSTRUCTIONS)
		show->err = history__add_insn(history, sample);
	else
		show->err = history__add_branch(history, show->process, sample);

	return show->err;
}

static int process_error(const struct perf_tool *tool, struct perf_session *session __maybe_unused,
			 union perf_event *event)
{
	struct show *show = container_of(tool, struct show, tool);
	struct history *history = find_history(show, event->auxtrace_error.tid);

	if (verbose > 0)
		perf_event__fprintf_auxtrace_error(event, stderr);
	if (history && !show->err)
		show->err = history__add_gap(history, event->auxtrace_error.ip);

	return show->err;
}

static void end_session(struct show *show)
{
	thread__zput(show->process);
	perf_session__delete(show->session);
	show->session = NULL;
}

static int write_data(struct show *show)
{
	int fd, err;

	path__join(show->data_path, sizeof(show->data_path), show->code.scratch, "XXXXXX");
	fd = mkstemp(show->data_path);
	err = fd < 0 ? -errno : coredump__write_data(show->core, &show->code, show->lengths, fd);
	if (err)
		pr_err("Cannot write %s: %s.\n", show->data_path, strerror(-err));
	if (fd >= 0)
		close(fd);

	return err;
}

/* Decode what show->lengths asks for. The session stays, for its symbols. */
static int decode(struct show *show)
{
	struct perf_session *session;
	int err;

	end_session(show);
	for (size_t i = 0; i < show->core->nr_threads; i++) {
		if (show->lengths[i])
			history__reset(&show->histories[i], show->opts);
	}

	err = write_data(show);
	if (err)
		return err;

	show->data = (struct perf_data){ .path = show->data_path, .mode = PERF_DATA_MODE_READ };
	session = perf_session__new(&show->data, &show->tool);
	if (IS_ERR(session))
		return PTR_ERR(session);
	show->session = session;
	session->itrace_synth_opts = &show->itrace;

	show->process = machine__findnew_thread(&session->machines.host, show->core->pid,
						show->core->pid);
	if (!show->process || symbol__init(perf_session__env(session)))
		return -ENOMEM;

	/* Whatever has that process ID now is somebody else. */
	if (thread__nsinfo(show->process))
		nsinfo__clear_need_setns(thread__nsinfo(show->process));

	return perf_session__process_events(session) ?: show->err;
}

static bool is_chosen(const struct show *show, size_t index)
{
	if (show->opts->all)
		return true;

	return show->opts->tid ? show->core->threads[index].tid == show->opts->tid : !index;
}

/* Most of a trace is older than anything shown, so under --all try the ends first. */
static int decode_chosen(struct show *show)
{
	const struct core_file *core = show->core;
	bool again = false;
	int err;

	for (size_t i = 0; i < core->nr_threads; i++) {
		if (!is_chosen(show, i) || core_thread__why_no_trace(&core->threads[i]))
			continue;

		show->lengths[i] = core->threads[i].trace_size;
		if (i && show->opts->all && show->opts->count)
			show->lengths[i] = min_t(size_t, show->lengths[i], SHORT_TRACE);
	}

	err = decode(show);
	if (err)
		return err;

	for (size_t i = 0; i < core->nr_threads; i++) {
		size_t whole = core->threads[i].trace_size;
		bool too_short = show->lengths[i] && show->lengths[i] < whole &&
				 show->histories[i].total <= show->opts->count;

		show->lengths[i] = too_short ? whole : 0;
		again |= too_short;
	}

	return again ? decode(show) : 0;
}

static const struct core_segment *find_segment(const struct core_file *core, u64 ip)
{
	for (size_t i = 0; i < core->nr_segments; i++) {
		if (ip - core->segments[i].start < core->segments[i].size)
			return &core->segments[i];
	}

	return NULL;
}

/* Leave out a default version, as in dlsym@@GLIBC_2.34. */
static int name_length(const struct symbol *sym)
{
	const char *version = strstr(sym->name, "@@");

	return version ? version - sym->name : TEXT_SIZE;
}

/* The best name there is for @ip. With @exact, an offset into a function is part of it. */
static const char *name_of(struct show *show, u64 ip, bool exact, char *text)
{
	const struct core_segment *segment = find_segment(show->core, ip);
	struct symbol *sym;
	u64 offset;

	sym = thread__symbol_at(show->process, ip, &offset);
	if (sym && offset && exact)
		scnprintf(text, TEXT_SIZE, "%.*s+0x%" PRIx64, name_length(sym), sym->name, offset);
	else if (sym)
		scnprintf(text, TEXT_SIZE, "%.*s", name_length(sym), sym->name);
	else if (segment && segment->path && !is_anon_memory(segment->path))
		scnprintf(text, TEXT_SIZE, "%s+0x%" PRIx64, perf_basename(segment->path),
			  ip - segment->start + segment->pgoff);
	else
		scnprintf(text, TEXT_SIZE, "0x%" PRIx64, ip);

	return text;
}

/* End a line that is @width long with the source line of @ip, or else its file. */
static void print_source(struct show *show, u64 ip, int width)
{
	struct addr_location al;
	char text[TEXT_SIZE];
	char *line = NULL;

	addr_location__init(&al);
	thread__find_symbol(show->process, PERF_RECORD_MISC_USER, ip, &al);
	if (al.map) {
		struct dso *dso = map__dso(al.map);

		/* This would open whatever has the name, even a FIFO. */
		if (dso__has_symbols(dso))
			line = get_srcline(dso, map__rip_2objdump(al.map, al.addr), al.sym,
					   /*show_sym=*/false, /*show_addr=*/false, ip);
		scnprintf(text, sizeof(text), "%s",
			  line && line != SRCLINE_UNKNOWN ? line : dso__short_name(dso));
		zfree_srcline(&line);
		make_printable(text);
		fprintf(show->out, "%*s %s", max(SOURCE_COLUMN - width, 1), "", text);
	}
	fputc('\n', show->out);
	addr_location__exit(&al);
}

static __printf(3, 4) int print_text(struct show *show, int indent, const char *format, ...)
{
	char text[3 * TEXT_SIZE];
	va_list args;

	va_start(args, format);
	vscnprintf(text, sizeof(text), format, args);
	va_end(args);
	make_printable(text);

	return fprintf(show->out, "%*s%s", 2 + 2 * indent, "", text);
}

static bool read_insn(struct show *show, u64 ip, struct intel_pt_insn *insn, bool *is_64_bit)
{
	u8 code[INTEL_PT_INSN_BUF_SZ];
	int len = thread__memcpy(show->process, &show->session->machines.host, code, ip,
				 sizeof(code), is_64_bit);

	return len > 0 && !intel_pt_get_insn(code, len, *is_64_bit, insn);
}

static int print_insn(struct show *show, u64 ip)
{
	struct intel_pt_insn insn;
	bool is_64_bit;
	int width;

	if (!read_insn(show, ip, &insn, &is_64_bit))
		return 0;

	fputs("  ", show->out);
	width = fprintf_insn_asm(&show->session->machines.host, show->process,
				 PERF_RECORD_MISC_USER, is_64_bit, insn.buf, insn.length, ip, NULL,
				 PRINT_INSN_IMM_HEX, show->out);
	if (width > 0)
		return 2 + width;

	for (int i = 0; i < insn.length; i++)
		fprintf(show->out, "%s%02x", i ? " " : "", insn.buf[i]);

	return 1 + 3 * insn.length;
}

static void print_step(struct show *show, const struct step *step, int indent)
{
	static const char * const verbs[] = {
		[STEP_CALL]	= "calls",
		[STEP_RETURN]	= "returns to",
		[STEP_JUMP]	= "jumps to",
		[STEP_DIVERTED]	= "is diverted by the kernel to",
	};
	bool exact = show->opts->view != CORE_VIEW_CALLS;
	char from[TEXT_SIZE], to[TEXT_SIZE];
	int width;

	name_of(show, step->from, exact, from);
	switch (step->kind) {
	case STEP_GAP:
		print_text(show, indent, "[cannot decode the trace at %s]", from);
		fputc('\n', show->out);
		return;
	case STEP_INSN:
		width = print_text(show, indent, "%-24s", from);
		width += print_insn(show, step->from);
		break;
	case STEP_SYSCALL:
		width = print_text(show, indent, "%s makes a system call", from);
		break;
	default:
		width = print_text(show, indent, "%s %s %s", from, verbs[step->kind],
				   name_of(show, step->to, exact || step->kind != STEP_RETURN, to));
	}

	if (step->times > 1)
		width += fprintf(show->out, " (%u times)", step->times);
	print_source(show, step->from, width);
}

static const char *signal_name(int signo, char *text)
{
	/* Those that dump core, by their numbers on x86 */
	static const char * const names[] = {
		[3] = "SIGQUIT", [4] = "SIGILL", [5] = "SIGTRAP", [6] = "SIGABRT", [7] = "SIGBUS",
		[8] = "SIGFPE", [11] = "SIGSEGV", [24] = "SIGXCPU", [25] = "SIGXFSZ",
		[31] = "SIGSYS",
	};

	if ((size_t)signo < ARRAY_SIZE(names) && names[signo])
		return names[signo];

	scnprintf(text, TEXT_SIZE, "signal %d", signo);
	return text;
}

static void print_signal(const struct core_file *core, FILE *out)
{
	enum { X86_SIGBUS = 7, X86_SIGSEGV = 11, MAPERR = 1, ACCERR = 2, KERNEL = 0x80 };
	bool is_segv = core->signo == X86_SIGSEGV;
	char text[TEXT_SIZE];

	if (core->alive) {
		fprintf(out, "Process %u (%s) is alive.\n", core->pid, core->comm);
		return;
	}

	fprintf(out, "Process %u (%s) was killed by %s", core->pid, core->comm,
		signal_name(core->signo, text));

	if (is_segv && core->si_code == KERNEL)
		fputs(": general protection fault", out);
	else if (is_segv && core->si_code == MAPERR)
		fprintf(out, ": nothing is mapped at 0x%" PRIx64, core->si_addr);
	else if (is_segv && core->si_code == ACCERR)
		fprintf(out, ": no permission for 0x%" PRIx64, core->si_addr);
	else if ((is_segv || core->signo == X86_SIGBUS) && core->si_code > 0 &&
		 core->si_code < KERNEL)
		fprintf(out, ": fault at 0x%" PRIx64, core->si_addr);
	fputs(".\n", out);
}

/* A branch to a non-canonical address faults before it is taken, so name the instruction. */
static const char *describe_stop(struct show *show, u64 ip)
{
	const struct core_segment *segment = find_segment(show->core, ip);
	struct intel_pt_insn insn;
	bool is_64_bit;

	if (!segment || !segment->exec)
		return ", which is not code";
	if (!read_insn(show, ip, &insn, &is_64_bit))
		return "";

	if (insn.op == INTEL_PT_OP_CALL)
		return ", a call";
	if (insn.op == INTEL_PT_OP_RET)
		return ", a return";

	return insn.op == INTEL_PT_OP_JMP ? ", a jump" : "";
}

static void print_stop(struct show *show, const struct core_thread *thread, int indent)
{
	char signal[TEXT_SIZE], name[TEXT_SIZE];
	bool crashed = thread == show->core->threads;

	print_source(show, thread->ip,
		     print_text(show, indent, "%s at %s%s",
				crashed ? signal_name(show->core->signo, signal) : "stopped",
				name_of(show, thread->ip, true, name),
				crashed ? describe_stop(show, thread->ip) : ""));
}

/* Add to @lines the open calls that came before step @first, folding recursion. */
static size_t pick_open_calls(const struct history *history, u64 first, struct step *lines)
{
	struct step *end = lines + MAX_OPEN_CALLS, *line = end;

	for (size_t i = history->open.count; i--;) {
		const struct step *call = &history->open.at[i];

		if (call->number >= first)
			continue;

		if (line < end && line->from == call->from && line->to == call->to)
			line->times++;
		else if (line > lines)
			*--line = *call;
		else
			break;
	}
	memmove(lines, line, (end - line) * sizeof(*line));

	return end - line;
}

static int compare_ints(const void *a, const void *b)
{
	return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

/* Make depths into indents, leaving out the levels that no line is on. */
static int depths_to_indents(struct step *lines, size_t count)
{
	int *levels = calloc(count, sizeof(*levels)), hidden;
	size_t nr_levels = 1;

	if (!levels)
		return -ENOMEM;

	for (size_t i = 0; i < count; i++)
		levels[i] = lines[i].depth;
	qsort(levels, count, sizeof(*levels), compare_ints);
	for (size_t i = 1; i < count; i++) {
		if (levels[i] != levels[nr_levels - 1])
			levels[nr_levels++] = levels[i];
	}

	for (size_t i = 0; i < count; i++)
		lines[i].depth = (int *)bsearch(&lines[i].depth, levels, nr_levels, sizeof(*levels),
						compare_ints) - levels;

	/* Keep the end in view, however deep it is. */
	hidden = max(lines[count - 1].depth - MAX_INDENT * 3 / 4, 0);
	for (size_t i = 0; i < count; i++)
		lines[i].depth = min_t(int, max(lines[i].depth - hidden, 0), MAX_INDENT);
	free(levels);

	return 0;
}

static int print_history(struct show *show, const struct core_thread *thread,
			 const struct history *history)
{
	size_t count = min(history->steps.count, history->wanted ?: SIZE_MAX), open = 0;
	struct step *lines = calloc(MAX_OPEN_CALLS + count + 1, sizeof(*lines));
	int err;

	if (!lines)
		return -ENOMEM;

	if (history->view == CORE_VIEW_CALLS)
		open = pick_open_calls(history, history->total - count, lines);
	for (size_t i = 0; i < count; i++)
		lines[open + i] = history->steps.at[history->steps.count - count + i];
	count += open;
	lines[count].depth = history->depth;

	for (size_t i = 0; history->view != CORE_VIEW_CALLS && i <= count; i++)
		lines[i].depth = 0;
	err = depths_to_indents(lines, count + 1);

	for (size_t i = 0; !err && i < count; i++) {
		print_step(show, &lines[i], lines[i].depth);
		if (i + 1 == open) {
			print_text(show, lines[i + 1].depth, "...");
			fputc('\n', show->out);
		}
	}

	if (thread->trace_size < thread->note.data_size || !history->in_kernel ||
	    thread->ip - history->stop > MAX_SYSCALL_SKIP) {
		print_text(show, lines[count].depth, "[the trace does not reach the end]");
		fputc('\n', show->out);
	}
	if (thread->note.flags & PERF_COREDUMP_FLAG_PARTIAL) {
		print_text(show, lines[count].depth,
			   "[the trace has gaps: this processor does not trace while KVM is active]");
		fputc('\n', show->out);
	}
	print_stop(show, thread, lines[count].depth);
	free(lines);

	return err;
}

static int print_threads(struct show *show)
{
	int err = 0, result = -ENODATA;

	for (size_t i = 0; !err && i < show->core->nr_threads; i++) {
		const struct core_thread *thread = &show->core->threads[i];
		const char *why = core_thread__why_no_trace(thread);

		if (!is_chosen(show, i))
			continue;

		fprintf(show->out, "\nThread %u (%s)", thread->tid,
			thread->has_note ? thread->note.comm : show->core->comm);
		if (why) {
			fprintf(show->out, " has no trace: %s.\n", why);
			print_stop(show, thread, 0);
		} else {
			fputs(":\n", show->out);
			err = print_history(show, thread, &show->histories[i]);
			result = 0;
		}
	}

	return err ?: result;
}

static void show__init(struct show *show)
{
	perf_tool__init(&show->tool, /*ordered_events=*/true);
	show->tool.sample = process_sample;
	show->tool.comm = perf_event__process_comm;
	show->tool.mmap2 = perf_event__process_mmap2;
	show->tool.attr = perf_event__process_attr;
	show->tool.auxtrace_info = perf_event__process_auxtrace_info;
	show->tool.auxtrace = perf_event__process_auxtrace;
	show->tool.auxtrace_error = process_error;
	show->tool.no_warn = true;

	show->itrace = (struct itrace_synth_opts){
		.set			= true,
		.branches		= true,
		.errors			= true,
		.timeless_decoding	= true,
		.instructions		= show->opts->view == CORE_VIEW_INSNS,
		.period_type		= PERF_ITRACE_PERIOD_INSTRUCTIONS,
		.period			= 1,
	};
	symbol_conf.try_vmlinux_path = false;
}

int coredump__show(const struct core_file *core, const struct core_show_opts *opts)
{
	struct show show = { .core = core, .opts = opts };
	char *text = NULL;
	size_t size = 0;
	int err;

	if (opts->tid && !core_file__find_thread(core, opts->tid)) {
		pr_err("%s has no thread %u; --all shows those that it has.\n", core->name,
		       opts->tid);
		return -ESRCH;
	}

	print_signal(core, stdout);
	if (!core->has_trace && !core->has_history)
		return -ENODATA;

	/* Print last, so that a closed pipe cannot leave the scratch directory behind. */
	show.out = open_memstream(&text, &size);
	show.lengths = calloc(core->nr_threads, sizeof(*show.lengths));
	show.histories = calloc(core->nr_threads, sizeof(*show.histories));
	err = show.out && show.lengths && show.histories ? 0 : -ENOMEM;

	show__init(&show);
	err = err ?: core_code__init(&show.code, core, /*keep=*/false);
	err = err ?: core->has_trace ? decode_chosen(&show) ?: print_threads(&show) : -ENODATA;
	if (core->has_history && (!err || err == -ENODATA)) {
		int result = core_samples__fprintf(core, &show.code, opts, show.out);

		err = result == -ENODATA ? err : result;
	}
	if (err == -ENOMEM)
		pr_err("Cannot decode %s: %s.\n", core->name, strerror(ENOMEM));

	end_session(&show);
	core_code__exit(&show.code);
	for (size_t i = 0; show.histories && i < core->nr_threads; i++)
		history__exit(&show.histories[i]);
	free(show.histories);
	free(show.lengths);

	if (show.out && !fclose(show.out))
		fwrite(text, 1, size, stdout);
	free(text);

	return err;
}
