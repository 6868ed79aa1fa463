// SPDX-License-Identifier: GPL-2.0
/*
 * Turn stack dumps into call chains while recording.
 *
 * Whoever drains the rings only copies records into a queue, and so does not
 * wait for the unwinder. A thread takes them from there, sorts them by time,
 * follows the mappings, and sends them through the sample pipeline.
 */
#include "live-convert.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <internal/evlist.h>
#include <linux/kernel.h>

#include "debug.h"
#include "event.h"
#include "evlist.h"
#include "evsel.h"
#include "kept-files.h"
#include "machine.h"
#include "mutex.h"
#include "ordered-events.h"
#include "sample.h"
#include "sample-pipeline.h"
#include "tool.h"
#include "unwinder/sites.h"

enum {
	/* With this much in the queue, dumps are left out. With all of QUEUE_MAX, a push waits. */
	QUEUE_FULL	= SZ_32M,
	QUEUE_MAX	= SZ_32M + SZ_16M,
	BATCH_SIZE	= SZ_256K,
};

struct batch {
	struct list_head	node;
	size_t			used;
	bool			ends_round, flush;
	u64			data[BATCH_SIZE / sizeof(u64)];
};

struct live_converter {
	/* Copies of the events, as the kernel has them. */
	struct evlist		*evlist;
	pthread_t		thread;
	/* Dumps have been left out. Only the side that pushes uses this. */
	bool			was_behind;

	/* Guards all down to @err. */
	struct mutex		lock;
	struct cond		changed;
	/* The last batch is still being filled, unless it ends a round. */
	struct list_head	queue;
	size_t			queued;
	bool			stop;
	int			err;

	/* The rest is the thread's. */
	struct ordered_events	order;
	/* The batches that @order may still point into: of this round, and of the one before. */
	struct list_head	sorted, sorted_before;
	struct perf_tool	tool;
	struct sample_pipeline	pipeline;
	struct machine		machine;
	struct kept_files	*files;
	bool			round_has_records;
	live_write_t		write;
	void			*arg;
	size_t			out_used;
	u64			out[LIVE_WRITE_SIZE / sizeof(u64)];
};

static int write_out(struct live_converter *converter)
{
	size_t size = converter->out_used;

	converter->out_used = 0;
	return size ? converter->write(converter->arg, converter->out, size) : 0;
}

static int put(struct live_converter *converter, const struct perf_event_header *header)
{
	int err = converter->out_used + header->size > LIVE_WRITE_SIZE ? write_out(converter) : 0;

	memcpy((void *)converter->out + converter->out_used, header, header->size);
	converter->out_used += header->size;
	return err;
}

static int sink(struct sample_stage *stage, union perf_event *event, struct perf_sample *sample,
		struct machine *machine)
{
	struct live_converter *converter = container_of(stage, typeof(*converter), pipeline.sink);

	switch (event->header.type) {
	case PERF_RECORD_SAMPLE:
		converter->pipeline.nr_held--;
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		if (sample->cpumode != PERF_RECORD_MISC_USER)
			break;
		if (converter->files && event->header.type == PERF_RECORD_MMAP2)
			kept_files__lend(converter->files, &event->mmap2, machine);
		fallthrough;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		machine__process_event(machine, event, sample);
		break;
	default:
		break;
	}
	converter->round_has_records = true;
	return put(converter, &event->header);
}

static int deliver(struct live_converter *converter, union perf_event *event)
{
	struct perf_sample sample;
	int err;

	perf_sample__init(&sample, /*all=*/false);
	err = evlist__parse_sample(converter->evlist, event, &sample) ?:
	      sample_pipeline__event(&converter->pipeline, &converter->tool, event, &sample,
				     &converter->machine);
	perf_sample__exit(&sample);
	return err;
}

static int deliver_ordered(struct ordered_events *order, struct ordered_event *queued)
{
	return deliver(order->data, queued->event);
}

static void free_batches(struct list_head *batches)
{
	struct batch *batch, *next;

	list_for_each_entry_safe(batch, next, batches, node)
		free(batch);
	INIT_LIST_HEAD(batches);
}

static int end_round(struct live_converter *converter, bool flush)
{
	static const struct perf_event_header round = {
		.type = PERF_RECORD_FINISHED_ROUND, .size = sizeof(round),
	};
	int err = ordered_events__flush(&converter->order,
					flush ? OE_FLUSH__FINAL : OE_FLUSH__ROUND);

	free_batches(&converter->sorted_before);
	list_splice_init(&converter->sorted, &converter->sorted_before);

	if (!err && flush)
		err = sample_pipeline__flush(&converter->pipeline);

	/* A sample that still waits for its dump will be older than all that is written by then. */
	if (!err && converter->round_has_records && !converter->pipeline.nr_held) {
		converter->round_has_records = false;
		err = put(converter, &round);
	}
	if (machine__trim_unwind_sites(&converter->machine)) {
#ifdef M_TRIM_THRESHOLD
		malloc_trim(0);
#endif
	}
	return err ?: write_out(converter);
}

static int convert_batch(struct live_converter *converter, struct batch *batch)
{
	union perf_event *event;
	int err = 0;

	for (size_t at = 0; at < batch->used && !err; at += event->header.size) {
		u64 time;

		event = (void *)batch->data + at;
		if (evlist__parse_sample_timestamp(converter->evlist, event, &time))
			time = 0;
		err = ordered_events__queue(&converter->order, event, time, 0, NULL);
		if (err == -ETIME)
			err = deliver(converter, event);
	}
	return err;
}

static struct batch *next_batch(struct live_converter *converter)
{
	struct batch *batch = list_first_entry_or_null(&converter->queue, struct batch, node);

	return batch && (batch->ends_round || !list_is_singular(&converter->queue)) ? batch : NULL;
}

static void *convert_thread(void *arg)
{
	struct live_converter *converter = arg;
	struct batch *batch;
	int err = 0;

	/* Without this, a thread cannot enter the mount namespace of a container. */
	unshare(CLONE_FS);

	mutex_lock(&converter->lock);
	while (!converter->stop) {
		batch = next_batch(converter);
		if (!batch) {
			cond_wait(&converter->changed, &converter->lock);
			continue;
		}
		mutex_unlock(&converter->lock);
		err = err ?: convert_batch(converter, batch);
		if (!err && batch->ends_round)
			err = end_round(converter, batch->flush);
		mutex_lock(&converter->lock);

		converter->err = err;
		converter->queued -= sizeof(*batch);
		list_move(&batch->node, batch->ends_round ? &converter->sorted_before :
							    &converter->sorted);
		if (err) {
			free_batches(&converter->sorted);
			free_batches(&converter->sorted_before);
		}
		cond_broadcast(&converter->changed);
	}
	mutex_unlock(&converter->lock);
	return NULL;
}

/* Return: the last batch, which has room for @size bytes, or NULL. */
static struct batch *open_batch(struct live_converter *converter, size_t size)
	EXCLUSIVE_LOCKS_REQUIRED(converter->lock)
{
	struct batch *batch;

	while (converter->queued >= QUEUE_MAX)
		cond_wait(&converter->changed, &converter->lock);

	batch = list_last_entry(&converter->queue, struct batch, node);
	if (converter->queued && !batch->ends_round && batch->used + size <= BATCH_SIZE)
		return batch;

	batch = malloc(sizeof(*batch));
	if (!batch) {
		converter->err = -ENOMEM;
		return NULL;
	}
	memset(batch, 0, offsetof(struct batch, data));
	list_add_tail(&batch->node, &converter->queue);
	converter->queued += sizeof(*batch);
	cond_broadcast(&converter->changed);
	return batch;
}

/* Copy a sample, but of a fixed dump only what the kernel could read, and if @behind, nothing. */
static void copy_sample(union perf_event *to, const union perf_event *event,
			const struct stack_dump *dump, bool behind)
{
	const void *rest = dump->data + dump->field_size + sizeof(u64);
	u64 live = behind ? 0 : dump->size, size = round_up(live ?: 1, sizeof(u64));
	void *end;

	end = mempcpy(to, event, dump->offset);
	end = mempcpy(end, &size, sizeof(size));
	end = mempcpy(end, dump->data, size);
	end = mempcpy(end, &live, sizeof(live));
	end = mempcpy(end, rest, (void *)event + event->header.size - rest);
	to->header.size = end - (void *)to;
}

/* Queue a record of the kernel's kinds. Return: 0, or the converter's first error. */
int live_converter__push(struct live_converter *converter, union perf_event *event)
{
	const struct stack_dump *dump = NULL;
	struct perf_sample sample;
	struct batch *batch;
	bool behind;
	int err;

	perf_sample__init(&sample, /*all=*/false);
	if (event->header.type == PERF_RECORD_SAMPLE &&
	    !evlist__parse_sample(converter->evlist, event, &sample) &&
	    sample.user_stack.field_size)
		dump = &sample.user_stack;

	mutex_lock(&converter->lock);
	behind = converter->queued >= QUEUE_FULL;
	converter->was_behind |= behind;
	batch = behind && event->header.type == PERF_RECORD_STACK_DEFERRED ? NULL :
		open_batch(converter, event->header.size);
	if (batch) {
		union perf_event *copy = (void *)batch->data + batch->used;

		if (dump && !dump->is_key && (behind || !dump->nr_links))
			copy_sample(copy, event, dump, behind);
		else
			memcpy(copy, event, event->header.size);
		if (dump && behind)
			copy->header.misc |= PERF_RECORD_MISC_STACK_SKIPPED;
		batch->used += copy->header.size;
	}
	err = converter->err;
	mutex_unlock(&converter->lock);

	perf_sample__exit(&sample);
	return err;
}

/* Return: true once after dumps were left out, as soon as there is room for them again. */
bool live_converter__caught_up(struct live_converter *converter)
{
	bool caught_up;

	mutex_lock(&converter->lock);
	caught_up = converter->was_behind && converter->queued < QUEUE_FULL / 2;
	mutex_unlock(&converter->lock);
	converter->was_behind &= !caught_up;
	return caught_up;
}

/**
 * live_converter__end_round - say that every ring has been drained once more
 * @converter: the converter
 * @flush: whether to wait until all that was pushed has been written
 *
 * Return: 0, or the converter's first error.
 */
int live_converter__end_round(struct live_converter *converter, bool flush)
{
	struct batch *batch;
	int err;

	mutex_lock(&converter->lock);
	batch = list_last_entry(&converter->queue, struct batch, node);

	/* While the thread is busy, let rounds merge rather than take a batch each. */
	if (flush || converter->queued <= 2 * sizeof(*batch) || batch->used >= BATCH_SIZE / 2) {
		batch = open_batch(converter, 0);
		if (batch) {
			batch->ends_round = true;
			batch->flush = flush;
			cond_broadcast(&converter->changed);
		}
		while (batch && flush && converter->queued)
			cond_wait(&converter->changed, &converter->lock);
	}
	err = converter->err;
	mutex_unlock(&converter->lock);
	return err;
}

/* Make the events' attrs describe either the converted records, or again those in the rings. */
void live_converter__set_attrs(struct live_converter *converter, struct evlist *evlist,
			       bool converted)
{
	struct evsel *evsel, *copy;

	if (!converter)
		return;

	copy = evlist__first(converter->evlist);
	evlist__for_each_entry(evlist, evsel) {
		evsel->core.attr = copy->core.attr;
		if (converted)
			evsel__drop_stack_dumps(evsel);
		copy = evsel__next(copy);
	}
}

static struct evlist *copy_events(struct evlist *evlist)
{
	struct evlist *copies = evlist__new();
	struct evsel *evsel, *copy;

	evlist__for_each_entry(evlist, evsel) {
		copy = copies ? evsel__new(&evsel->core.attr) : NULL;
		if (copy)
			evlist__add(copies, copy);
		if (!copy || perf_evsel__alloc_id(&copy->core, 1, evsel->core.ids)) {
			evlist__put(copies);
			return NULL;
		}
		for (u32 i = 0; i < evsel->core.ids; i++)
			perf_evlist__id_add(evlist__core(copies), &copy->core, 0, i,
					    evsel->core.id[i]);
	}
	return copies;
}

/**
 * live_converter__new - start converting
 * @evlist: the events, which are open and mapped
 * @env: this machine's, with its vDSOs
 * @files: binaries that may be gone from their paths, or NULL
 * @write: takes the converted records
 * @arg: for @write
 *
 * Return: the converter, or NULL.
 */
struct live_converter *live_converter__new(struct evlist *evlist, struct perf_env *env,
					   struct kept_files *files, live_write_t write, void *arg)
{
	struct live_converter *converter = calloc(1, sizeof(*converter));
	sigset_t all, old;
	int err;

	if (!converter)
		return NULL;

	converter->evlist = copy_events(evlist);
	if (!converter->evlist || machine__init(&converter->machine, "", HOST_KERNEL_ID)) {
		evlist__put(converter->evlist);
		free(converter);
		return NULL;
	}
	converter->machine.env = env;
	converter->files = files;
	converter->write = write;
	converter->arg = arg;
	converter->tool.convert_callchains = true;
	converter->pipeline.sink.event = sink;
	ordered_events__init(&converter->order, deliver_ordered, converter);
	INIT_LIST_HEAD(&converter->sorted);
	INIT_LIST_HEAD(&converter->sorted_before);
	INIT_LIST_HEAD(&converter->queue);
	mutex_init(&converter->lock);
	cond_init(&converter->changed);

#ifdef M_TRIM_THRESHOLD
	/* Else each round's batches go back to the kernel, and are faulted in again. */
	mallopt(M_MMAP_THRESHOLD, 2 * sizeof(struct batch));
	mallopt(M_TRIM_THRESHOLD, SZ_16M);
#endif

	/* Signals are for the thread that polls the rings. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_create(&converter->thread, NULL, convert_thread, converter);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (err) {
		converter->stop = true;
		live_converter__delete(converter);
		return NULL;
	}
	return converter;
}

/* Drop whatever has not been flushed, and tell of the chains that were cut. */
void live_converter__delete(struct live_converter *converter)
{
	bool running;

	if (!converter)
		return;

	mutex_lock(&converter->lock);
	running = !converter->stop;
	converter->stop = true;
	cond_broadcast(&converter->changed);
	mutex_unlock(&converter->lock);
	if (running)
		pthread_join(converter->thread, NULL);

	if (!quiet)
		callchain_cuts__fprintf(&converter->machine.cuts, stderr);

	free_batches(&converter->queue);
	free_batches(&converter->sorted);
	free_batches(&converter->sorted_before);
	sample_pipeline__exit(&converter->pipeline);
	ordered_events__free(&converter->order);
	machine__exit(&converter->machine);
	evlist__put(converter->evlist);
	cond_destroy(&converter->changed);
	mutex_destroy(&converter->lock);
	free(converter);
}
