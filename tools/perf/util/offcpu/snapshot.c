// SPDX-License-Identifier: GPL-2.0
/* Read one task that is still waiting, and write the records that it would have written. */
#include <dwarf-regs.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/ioctl.h>
#include <linux/bitops.h>
#include <linux/kernel.h>
#include <linux/perf_ustack.h>
#include <linux/sizes.h>

#include "internal.h"
#include "util/event.h"
#include "util/evsel.h"
#include "util/perf_regs.h"
#include "util/sample.h"
#include "util/ustack/ustack.h"
#include "util/util.h"

#if defined(__i386__) || defined(__x86_64__)
#include "../../../arch/x86/include/uapi/asm/perf_regs.h"
/* It points at the caller's, which the return address follows. */
#define FRAME_POINTER	BIT_ULL(PERF_REG_X86_BP)
#elif defined(__aarch64__) && !defined(__AARCH64EB__)
#define FRAME_POINTER	BIT_ULL(29)
#else
#define FRAME_POINTER	0
#endif

#define INSN_POINTER	BIT_ULL(perf_arch_reg_ip(EM_HOST))
#define STACK_POINTER	BIT_ULL(perf_arch_reg_sp(EM_HOST))

enum {
	/* How much stack is searched for frame pointers. */
	FRAMES_SIZE		= SZ_1M,
	FOREIGN_FRAMES_SIZE	= SZ_64K,
	CHUNK_SIZE		= SZ_32K,
	RED_ZONE		= 128,
	/* For a lock that the task's process holds only for a moment. */
	LOCK_TRIES		= 3,
	LOCK_WAIT_US		= 200,
};

static struct perf_offcpu_read make_request(const struct perf_event_attr *attr, u32 tid)
{
	struct perf_offcpu_read request = {
		.tid		= tid,
		.regs_mask	= attr->sample_regs_user | INSN_POINTER | STACK_POINTER |
				  FRAME_POINTER,
	};

	if (attr->defer_stack) {
		request.stack_size = attr->sample_stack_user;
		/* As in a deferred dump, the red zone counts against the guess. */
		if (attr->sample_stack_foreign)
			request.foreign_size = attr->sample_stack_foreign * SZ_1K - RED_ZONE;
	} else if (!attr->exclude_callchain_user) {
		request.stack_size = FRAMES_SIZE;
		request.foreign_size = FOREIGN_FRAMES_SIZE;
	}
	return request;
}

/* Return: a snapshot to be freed, or NULL with errno set. */
struct offcpu_snapshot *offcpu_snapshot__take(struct evsel *evsel, int fd, u64 id, u32 tid)
{
	struct offcpu_snapshot *snapshot = NULL, *resized;
	struct perf_offcpu_read request;
	size_t size = SZ_32K;
	int tries = 0, err;

	for (;;) {
		resized = realloc(snapshot, sizeof(*snapshot) + size);
		if (!resized) {
			err = ENOMEM;
			break;
		}
		snapshot = resized;

		request = make_request(&evsel->core.attr, tid);
		request.data = (uintptr_t)snapshot->data;
		request.size = size;
		err = ioctl(fd, PERF_EVENT_IOC_OFFCPU_READ, &request) ? errno : 0;

		if (err == ENOSPC)
			size = request.size;
		else if ((err == EAGAIN || (request.wait.flags & PERF_OFFCPU_NO_STACK)) &&
			 ++tries < LOCK_TRIES)
			usleep(LOCK_WAIT_US);
		else
			break;
	}

	if (err) {
		free(snapshot);
		errno = err;
		return NULL;
	}

	snapshot->read = request;
	snapshot->id = id;
	return realloc(snapshot, sizeof(*snapshot) + request.size) ?: snapshot;
}

/* @bit is one of those in regs_mask. */
static u64 reg(const struct offcpu_snapshot *snapshot, u64 bit)
{
	const u64 *regs = snapshot->data + snapshot->read.nr_ips;

	return regs[hweight64(snapshot->read.regs_mask & (bit - 1))];
}

static void copy_regs(u64 *to, const struct offcpu_snapshot *snapshot, u64 mask)
{
	for (; mask; mask &= mask - 1)
		*to++ = reg(snapshot, mask & -mask);
}

/* Return: the segment after @segment, or the first if that is NULL, or NULL. */
static const struct perf_offcpu_segment *next_segment(const struct offcpu_snapshot *snapshot,
						      const struct perf_offcpu_segment *segment)
{
	const struct perf_offcpu_read *read = &snapshot->read;
	const void *next = segment ? (void *)(segment + 1) + round_up(segment->size, sizeof(u64)) :
				     snapshot->data + read->nr_ips + hweight64(read->regs_mask);

	return next < (void *)snapshot->data + read->size ? next : NULL;
}

static bool read_word(const struct offcpu_snapshot *snapshot, u64 addr, size_t size, u64 *word)
{
	const struct perf_offcpu_segment *segment = NULL;

	while ((segment = next_segment(snapshot, segment))) {
		u64 offset = addr - segment->addr;

		if (offset < segment->size && segment->size - offset >= size) {
			/* FRAME_POINTER is only known for little-endian machines. */
			*word = 0;
			memcpy(word, (void *)(segment + 1) + offset, size);
			return true;
		}
	}
	return false;
}

static struct ip_callchain *make_callchain(const struct offcpu_snapshot *snapshot,
					   const struct perf_event_attr *attr)
{
	size_t word = snapshot->read.abi == PERF_SAMPLE_REGS_ABI_32 ? sizeof(u32) : sizeof(u64);
	u64 depth = attr->sample_max_stack ?: sysctl__max_stack();
	/* Two contexts and the user's IP come on top, and all has to fit in a record. */
	u64 room = min_t(u64, depth + 3, SZ_4K), frame, ip;
	struct ip_callchain *chain = malloc(sizeof(*chain) + room * sizeof(u64));

	if (!chain)
		return NULL;

	chain->nr = min_t(u64, snapshot->read.nr_ips, room - 2);
	memcpy(chain->ips, snapshot->data, chain->nr * sizeof(u64));
	if (!snapshot->read.abi || attr->exclude_callchain_user)
		return chain;

	chain->ips[chain->nr++] = PERF_CONTEXT_USER;
	chain->ips[chain->nr++] = reg(snapshot, INSN_POINTER);

	/* AArch32 has no such convention. */
	if (!FRAME_POINTER || (EM_HOST == EM_AARCH64 && word == sizeof(u32)))
		return chain;

	frame = reg(snapshot, FRAME_POINTER);
	while (chain->nr < room - 1 && read_word(snapshot, frame + word, word, &ip) &&
	       read_word(snapshot, frame, word, &frame))
		chain->ips[chain->nr++] = ip & ~perf_pac_mask();
	return chain;
}

struct writer {
	const struct offcpu_snapshot	*snapshot;
	const struct perf_event_attr	*attr;
	const struct perf_tool		*tool;
	perf_event__handler_t		process;
	struct perf_sample		sample;
	struct perf_stack_chunk		chunk;
	union perf_event		*event;
};

static int write_chunk(struct writer *writer, u64 addr, const void *bytes, u16 size, u16 flags)
{
	u64 regs[2 + PERF_SAMPLE_REGS_CACHE_SIZE] = {
		writer->snapshot->read.abi, writer->attr->sample_regs_user,
	};
	struct perf_event_header *header = &writer->event->header;

	copy_regs(&regs[2], writer->snapshot, regs[1]);
	writer->chunk.addr = addr;
	writer->chunk.size = size;
	writer->chunk.flags = flags;
	ustack_record__synthesize(writer->event, &writer->chunk, regs, bytes);
	writer->chunk.index++;

	header->size += perf_event__synthesize_id_sample((void *)header + header->size,
							 writer->attr->sample_type,
							 &writer->sample);
	return writer->process(writer->tool, writer->event, NULL, NULL);
}

static int write_dump(struct writer *writer)
{
	const struct offcpu_snapshot *snapshot = writer->snapshot;
	const struct perf_offcpu_segment *segment = NULL;
	u16 last = PERF_STACK_LAST;

	/* With the task's cookie, this also serves the samples that it took before it got stuck. */
	writer->chunk.key = (struct perf_stack_key){
		.cookie	= snapshot->read.cookie,
		.ip	= reg(snapshot, INSN_POINTER),
		.sp	= reg(snapshot, STACK_POINTER),
	};

	while ((segment = next_segment(snapshot, segment))) {
		u16 flags = segment->flags & PERF_OFFCPU_STACK_FOREIGN ? PERF_STACK_FOREIGN : 0;

		if (segment->flags & PERF_OFFCPU_STACK_TRUNCATED)
			last |= PERF_STACK_TRUNCATED;

		for (u32 done = 0; done < segment->size; done += CHUNK_SIZE) {
			if (write_chunk(writer, segment->addr + done, (void *)(segment + 1) + done,
					min_t(u32, segment->size - done, CHUNK_SIZE), flags))
				return -EIO;
		}
	}

	if (snapshot->read.wait.flags & PERF_OFFCPU_NO_STACK)
		last |= PERF_STACK_LOST;
	return write_chunk(writer, 0, NULL, 0, last) ? -EIO : 0;
}

static int write_sample(struct writer *writer)
{
	const struct offcpu_snapshot *snapshot = writer->snapshot;
	const struct perf_event_attr *attr = writer->attr;
	struct perf_event_header *header = &writer->event->header;
	struct perf_sample sample = writer->sample;
	char raw[sizeof(snapshot->read.wait) + sizeof(u32)] = {};
	u64 values[PERF_SAMPLE_REGS_CACHE_SIZE];
	struct regs_dump regs = { .mask = attr->sample_regs_user, .regs = values };
	bool in_kernel = snapshot->read.nr_ips > 1;

	sample.callchain = make_callchain(snapshot, attr);
	if (!sample.callchain)
		return -ENOMEM;

	if (in_kernel)
		sample.ip = snapshot->data[1];
	else if (snapshot->read.abi)
		sample.ip = reg(snapshot, INSN_POINTER);

	memcpy(raw, &snapshot->read.wait, sizeof(snapshot->read.wait));
	sample.raw_data = raw;
	sample.raw_size = sizeof(raw);

	if (snapshot->read.abi && attr->defer_stack) {
		sample.user_stack.data = (char *)&writer->chunk.key;
		sample.user_stack.field_size = sizeof(writer->chunk.key);
		sample.user_stack.is_key = true;
	} else if (snapshot->read.abi) {
		regs.abi = snapshot->read.abi;
		copy_regs(values, snapshot, regs.mask);
		sample.user_regs = &regs;
	}

	header->type = PERF_RECORD_SAMPLE;
	header->misc = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	header->size = perf_event__sample_event_size(&sample, attr->sample_type, 0, 0);
	perf_event__synthesize_sample(writer->event, attr->sample_type, 0, 0, &sample);
	free(sample.callchain);

	return writer->process(writer->tool, writer->event, NULL, NULL) ? -EIO : 0;
}

/* Return: 0 or a negative error. */
int offcpu_snapshot__write(const struct offcpu_snapshot *snapshot, struct evsel *evsel,
			   const struct perf_tool *tool, perf_event__handler_t process)
{
	struct writer writer = {
		.snapshot	= snapshot,
		.attr		= &evsel->core.attr,
		.tool		= tool,
		.process	= process,
		.event		= malloc(PERF_SAMPLE_MAX_SIZE),
		.sample = {
			.id	= snapshot->id,
			.pid	= snapshot->read.pid,
			.tid	= snapshot->read.tid,
			.time	= snapshot->read.time,
			.cpu	= snapshot->read.cpu,
			.cgroup	= snapshot->read.cgroup,
			.period	= offcpu_snapshot__time(snapshot),
		},
	};
	int err = writer.event ? 0 : -ENOMEM;

	if (!err && snapshot->read.abi && writer.attr->defer_stack)
		err = write_dump(&writer);
	if (!err)
		err = write_sample(&writer);

	free(writer.event);
	return err;
}
