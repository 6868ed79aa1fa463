/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * Deferred user stack dumps: perf_event_attr::defer_stack.
 * See Documentation/userspace-api/perf_user_stack.rst.
 */
#ifndef _UAPI_LINUX_PERF_USTACK_H
#define _UAPI_LINUX_PERF_USTACK_H

#include <linux/ioctl.h>
#include <linux/perf_event.h>
#include <linux/types.h>

/* The largest perf_event_attr::sample_stack_user with defer_stack. */
#define PERF_STACK_MAX_SIZE		(64U << 20)

/* Stack memory is written in aligned lines of this many bytes. */
#define PERF_STACK_LINE			64

/*
 * A sample belongs with the dump that has the same key. In the sample the key
 * is the data of PERF_SAMPLE_STACK_USER, and dyn_size is zero.
 */
struct perf_stack_key {
	__u64	cookie;		/* names one entry of one task into the kernel */
	__u64	ip;		/* user instruction pointer */
	__u64	sp;		/* user stack pointer */
};

/* perf_stack_chunk::flags */
#define PERF_STACK_LAST			0x01	/* the dump ends here */
#define PERF_STACK_TRUNCATED		0x02	/* a size limit cut this stack here */
#define PERF_STACK_LOST			0x04	/* no room or no memory for the rest */
#define PERF_STACK_FOREIGN		0x08	/* from a stack whose top is not known */
#define PERF_STACK_DELTA		0x10	/* coded against the ring's dictionary */

/*
 * PERF_RECORD_STACK_DEFERRED:
 *
 * struct {
 *	struct perf_event_header	header;
 *	struct perf_stack_chunk		chunk;
 *	{ struct perf_stack_delta	delta; } && PERF_STACK_DELTA
 *	{ u64				abi;	# enum perf_sample_regs_abi
 *	  u64				mask;	# as sample_regs_user
 *	  u64				regs[weight(mask)]; } && chunk.index == 0
 *	{ u64				changed[(nr_lines + 63) / 64]; } && PERF_STACK_DELTA
 *	char				lines[][PERF_STACK_LINE];
 *	struct sample_id		sample_id;
 * };
 *
 * The lines are those that overlap the chunk, lowest address first. Their
 * bytes outside the chunk are zero. A chunk of size 0 has no lines. With
 * PERF_STACK_DELTA, line n is present only if bit n % 64 of changed[n / 64] is
 * set.
 */
struct perf_stack_chunk {
	struct perf_stack_key	key;
	__u64			addr;	/* of the first byte */
	__u16			size;	/* in bytes */
	__u16			flags;
	__u32			index;	/* counts the records of one dump from 0 */
};

/*
 * Line n of the chunk is at (offset + n * PERF_STACK_LINE) % dict_size in the
 * dictionary, once the changed lines have been stored there.
 */
struct perf_stack_delta {
	__u32	dict_id;
	__u32	dict_size;	/* in bytes */
	__u32	seq;		/* 0 finds the dictionary all zero; wraps to 1 */
	__u32	offset;
};

#define PERF_STACK_DICT_MIN		(64U << 10)
#define PERF_STACK_DICT_MAX		PERF_STACK_MAX_SIZE

/*
 * Give the event's ring a new, empty dictionary. The argument is its size: a
 * power of two between the limits above, or 0 to do without.
 */
#define PERF_EVENT_IOC_STACK_DICT	_IO('$', 14)

#endif /* _UAPI_LINUX_PERF_USTACK_H */
