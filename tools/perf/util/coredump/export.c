// SPDX-License-Identifier: GPL-2.0
/*
 * Write the traces of a core as the perf.data that "perf record --per-thread
 * --snapshot" would have written, or its histories as samples.
 */
#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/mman.h>
#include <internal/lib.h>
#include <linux/bits.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "coredump.h"
#include "file.h"
#include "samples.h"
#include "util/auxtrace.h"
#include "util/data.h"
#include "util/debug.h"
#include "util/event.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/header.h"
#include "util/intel-pt.h"
#include "util/sample.h"
#include "util/session.h"
#include "util/synthetic-events.h"

/* The bits of IA32_RTIT_CTL, which attr.config mirrors */
#define PT_CYC		BIT_ULL(1)
#define PT_MTC		BIT_ULL(9)
#define PT_TSC		BIT_ULL(10)
#define PT_NORETCOMP	BIT_ULL(11)
#define PT_MTC_PERIOD	GENMASK_ULL(17, 14)
/* In EBX of CPUID leaf 0x14 */
#define PT_CAP_EVENT_TRACE BIT(7)

#define SAMPLE_TYPE	(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
			 PERF_SAMPLE_IDENTIFIER)
#define EVENT_ID	1
/* Any dynamic PMU's will do. The core's might be one that perf treats specially. */
#define EVENT_TYPE	PERF_TYPE_MAX

struct writer {
	const struct core_file	*core;
	int			fd;
	/* The first failure; all writing after it is skipped. */
	int			err;
	/* For its header and index only */
	struct perf_session	session;
	struct feat_copier	features;
};

static void put(void *arg, const void *data, size_t size)
{
	struct writer *writer = arg;

	if (!writer->err && size && writen(writer->fd, data, size) < 0)
		writer->err = -errno;
	writer->session.header.data_size += size;
}

/* Append the sample ID. Its time of 0 puts the record before every branch. */
static void put_kernel_record(struct writer *writer, union perf_event *event, u32 tid)
{
	struct perf_sample sample;
	u64 id[8];
	int size;

	perf_sample__init(&sample, /*all=*/true);
	sample.pid = writer->core->pid;
	sample.tid = tid;
	sample.id = EVENT_ID;
	size = perf_event__synthesize_id_sample((__u64 *)id, SAMPLE_TYPE, &sample);
	perf_sample__exit(&sample);

	event->header.size += size;
	put(writer, event, event->header.size - size);
	put(writer, id, size);
}

static void put_info(struct writer *writer)
{
	const struct perf_coredump_intel_pt *pt = &writer->core->pt;
	const u64 priv[] = {
		[INTEL_PT_PMU_TYPE]		= EVENT_TYPE,
		[INTEL_PT_TIME_SHIFT]		= pt->time_shift,
		[INTEL_PT_TIME_MULT]		= pt->time_mult,
		[INTEL_PT_TIME_ZERO]		= pt->time_zero,
		[INTEL_PT_CAP_USER_TIME_ZERO]	= !!pt->time_mult,
		[INTEL_PT_TSC_BIT]		= PT_TSC,
		[INTEL_PT_NORETCOMP_BIT]	= PT_NORETCOMP,
		[INTEL_PT_SNAPSHOT_MODE]	= true,
		[INTEL_PT_MTC_BIT]		= PT_MTC,
		[INTEL_PT_MTC_FREQ_BITS]	= PT_MTC_PERIOD,
		[INTEL_PT_TSC_CTC_N]		= pt->tsc_art_num,
		[INTEL_PT_TSC_CTC_D]		= pt->tsc_art_den,
		[INTEL_PT_CYC_BIT]		= PT_CYC,
		[INTEL_PT_MAX_NONTURBO_RATIO]	= pt->max_nonturbo_ratio,
		/* This follows the filter string, of which there is none. */
		[INTEL_PT_AUXTRACE_PRIV_MAX]	= !!(pt->caps[0][1] & PT_CAP_EVENT_TRACE),
	};
	struct perf_record_auxtrace_info info = {
		.header.type	= PERF_RECORD_AUXTRACE_INFO,
		.header.size	= sizeof(info) + sizeof(priv),
		.type		= PERF_AUXTRACE_INTEL_PT,
	};

	put(writer, &info, sizeof(info));
	put(writer, priv, sizeof(priv));
}

static void put_comm(struct writer *writer, u32 tid, const char comm[16])
{
	union perf_event event = { .comm = {
		.header	= { PERF_RECORD_COMM, 0, sizeof(event.comm) },
		.pid	= writer->core->pid,
		.tid	= tid,
	} };

	memcpy(event.comm.comm, comm, sizeof(event.comm.comm));
	put_kernel_record(writer, &event, tid);
}

/* The record has no sample ID. */
void core_mapping__synthesize(const struct core_mapping *mapping, u32 pid, union perf_event *event)
{
	event->mmap2 = (struct perf_record_mmap2){
		.header	= { PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, 0 },
		.pid	= pid,
		.tid	= pid,
		.start	= mapping->start,
		.len	= mapping->size,
		.pgoff	= mapping->pgoff,
		.prot	= PROT_READ | PROT_EXEC,
		.flags	= MAP_PRIVATE,
	};

	if (mapping->bid.size) {
		event->header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		event->mmap2.build_id_size = mapping->bid.size;
		memcpy(event->mmap2.build_id, mapping->bid.data, mapping->bid.size);
	}
	strlcpy(event->mmap2.filename, mapping->name, sizeof(event->mmap2.filename));
	event->header.size = offsetof(struct perf_record_mmap2, filename) +
			     PERF_ALIGN(strlen(event->mmap2.filename) + 1, sizeof(u64));
}

static void put_mapping(struct writer *writer, const struct core_mapping *mapping)
{
	union perf_event event;

	core_mapping__synthesize(mapping, writer->core->pid, &event);
	put_kernel_record(writer, &event, writer->core->pid);
}

static void put_trace(struct writer *writer, u32 index, const struct core_thread *thread,
		      size_t length)
{
	static const u8 padding[PERF_AUXTRACE_RECORD_ALIGNMENT];
	struct perf_header *header = &writer->session.header;
	off_t offset = header->data_offset + header->data_size;
	union perf_event event = { .auxtrace = {
		.header		= { PERF_RECORD_AUXTRACE, 0, sizeof(event.auxtrace) },
		.size		= PERF_ALIGN(length, sizeof(padding)),
		.reference	= writer->core->pt.tsc,
		.idx		= index,
		.tid		= thread->tid,
		.cpu		= -1,
	} };

	if (!writer->err)
		writer->err = auxtrace_index__auxtrace_event(&writer->session.auxtrace_index,
							     &event, offset);

	/* In front, so that it cannot complete a packet that was cut. */
	put(writer, &event, event.header.size);
	put(writer, padding, event.auxtrace.size - length);
	put(writer, thread->trace + thread->trace_size - length, length);
}

/* Describe the machine that crashed, not this one. */
static int write_feature(struct feat_copier *features, int feat, struct feat_writer *out)
{
	const struct core_file *core = container_of(features, struct writer, features)->core;
	struct {
		u32	size;
		char	text[64];
	} string = { .size = sizeof(string.text) };

	/* Readers want a number of CPUs, though no record names one. */
	if (feat == HEADER_NRCPUS)
		return out->write(out, (u32[]){ 1, 1 }, 2 * sizeof(u32)) ?: 1;

	if (feat == HEADER_ARCH)
		strcpy(string.text, core->machine == EM_386 ? "i686" :
				    core->machine == EM_AARCH64 ? "aarch64" : "x86_64");
	else if (feat == HEADER_CPUID)
		scnprintf(string.text, sizeof(string.text), "GenuineIntel,%u,%u,%u",
			  core->pt.family, core->pt.model, core->pt.stepping);
	else
		return 0;

	return out->write(out, &string, sizeof(string)) ?: 1;
}

static struct evlist *new_evlist(const struct core_file *core)
{
	struct perf_event_attr attr = {
		.type		= EVENT_TYPE,
		.size		= sizeof(attr),
		.config		= core->attr.config,
		.sample_period	= 1,
		.sample_type	= SAMPLE_TYPE,
		.sample_id_all	= 1,
		.exclude_kernel	= 1,
		.exclude_hv	= 1,
	};
	struct evlist *evlist = evlist__new();
	struct evsel *evsel = evlist ? evsel__new(&attr) : NULL;

	if (evsel) {
		evlist__add(evlist, evsel);
		evsel->name = strdup(INTEL_PT_PMU_NAME "//u");
	}
	if (!evsel || !evsel->name || perf_evsel__alloc_id(&evsel->core, 1, 1)) {
		evlist__put(evlist);
		return NULL;
	}
	perf_evlist__id_add(evlist__core(evlist), &evsel->core, 0, 0, EVENT_ID);

	return evlist;
}

/* Of thread i, write the last @lengths[i] bytes of trace. With no @lengths, write the histories. */
int coredump__write_data(const struct core_file *core, const struct core_code *code,
			 const size_t *lengths, int fd)
{
	const int features[] = {
		HEADER_ARCH, HEADER_NRCPUS, HEADER_EVENT_DESC,
		lengths ? HEADER_CPUID : HEADER_SAMPLE_TIME,
		lengths ? HEADER_AUXTRACE : HEADER_EXTENSIONS,
	};
	struct writer writer = { .core = core, .fd = fd, .features.copy = write_feature };
	struct perf_session *session = &writer.session;
	u32 nr_traces = 0;

	session->evlist = lengths ? new_evlist(core) :
				    core_samples__new_evlist(SAMPLE_TYPE, EVENT_ID);
	if (!session->evlist)
		return -ENOMEM;
	INIT_LIST_HEAD(&session->auxtrace_index);
	for (size_t i = 0; i < ARRAY_SIZE(features); i++)
		perf_header__set_feat(&session->header, features[i]);

	session->header.data_offset = perf_session__data_offset(session->evlist);
	if (lseek(fd, session->header.data_offset, SEEK_SET) < 0)
		writer.err = -errno;

	if (lengths)
		put_info(&writer);
	put_comm(&writer, core->pid, core->comm);
	for (size_t i = 0; i < code->nr_mappings; i++)
		put_mapping(&writer, &code->mappings[i]);
	for (size_t i = 0; i < core->nr_threads; i++) {
		const struct core_thread *thread = &core->threads[i];

		if (lengths ? lengths[i] : thread->samples_size)
			put_comm(&writer, thread->tid,
				 lengths ? thread->note.comm : thread->history.comm);
	}
	if (!lengths && core_samples__write(core, code, session->evlist, put, &writer))
		writer.err = -ENOMEM;
	for (size_t i = 0; lengths && i < core->nr_threads; i++) {
		if (lengths[i])
			put_trace(&writer, nr_traces++, &core->threads[i], lengths[i]);
	}

	if (!writer.err)
		writer.err = perf_session__inject_header(session, session->evlist, fd,
							 &writer.features,
							 /*write_attrs_after_data=*/false);
	auxtrace_index__free(&session->auxtrace_index);
	evlist__put(session->evlist);

	return writer.err;
}

static int write_file(const struct core_file *core, const size_t *lengths, const char *path)
{
	struct perf_data data = { .path = path, .mode = PERF_DATA_MODE_WRITE };
	struct core_code code;
	int err;

	err = core_code__init(&code, core, /*keep=*/true) ?: perf_data__open(&data);
	if (!err) {
		err = coredump__write_data(core, &code, lengths, perf_data__fd(&data));
		if (err)
			pr_err("Cannot write %s: %s.\n", path, strerror(-err));
		perf_data__close(&data);
	}
	core_code__exit(&code);

	return err;
}

static int export_histories(const struct core_file *core, const char *path)
{
	const char *why = NULL;
	size_t without = 0;

	for (size_t i = 0; i < core->nr_threads; i++) {
		const char *reason = core_thread__why_no_history(&core->threads[i]);

		if (reason && !without++)
			why = reason;
	}
	if (without)
		pr_warning("%zu of %zu threads have no history; the first because %s.\n", without,
			   core->nr_threads, why);

	return without < core->nr_threads ? write_file(core, NULL, path) : -ENODATA;
}

/* Write the traces, unless @history is set or there are only histories. */
int coredump__export(const struct core_file *core, const char *path, bool history)
{
	size_t *lengths, untraced = 0;
	const char *why = NULL;
	int err = -ENODATA;

	if (core->has_history && (history || !core->has_trace))
		return export_histories(core, path);
	if (core->has_trace && history)
		pr_err("%s has a trace, but no history: it was armed without --history.\n",
		       core->name);
	if (!core->has_trace || history)
		return err;

	lengths = calloc(core->nr_threads, sizeof(*lengths));
	if (!lengths)
		return -ENOMEM;

	for (size_t i = 0; i < core->nr_threads; i++) {
		const char *reason = core_thread__why_no_trace(&core->threads[i]);

		if (reason && !untraced++)
			why = reason;
		lengths[i] = reason ? 0 : core->threads[i].trace_size;
	}

	if (untraced && !core->truncated)
		pr_warning("%zu of %zu threads have no trace; the first because %s.\n", untraced,
			   core->nr_threads, why);
	if (untraced < core->nr_threads)
		err = write_file(core, lengths, path);
	free(lengths);

	return err;
}
