/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_SAMPLE_PIPELINE_H
#define __PERF_SAMPLE_PIPELINE_H

#include <stdbool.h>
#include <linux/list.h>

struct evsel;
struct machine;
struct perf_sample;
struct perf_tool;
union perf_event;

/**
 * struct sample_stage - one step on the way from a parsed record to a tool
 * @node: in the pipeline
 * @event: passes a record on with sample_stage__pass(), now, later or never
 * @flush: passes on whatever is still held, as no more records will come; optional
 * @exit: frees the stage; optional
 */
struct sample_stage {
	struct list_head node;
	int (*event)(struct sample_stage *stage, union perf_event *event,
		     struct perf_sample *sample, struct machine *machine);
	int (*flush)(struct sample_stage *stage);
	void (*exit)(struct sample_stage *stage);
};

/**
 * struct sample_pipeline - the stages, in order
 * @sink: the owner sets its @event, which gets what the last stage passes on
 * @stages: ends in @sink, once the first record has come
 * @nr_held: the samples that have gone in, less those that @sink has counted off
 */
struct sample_pipeline {
	struct sample_stage	sink;
	struct list_head	stages;
	u64			nr_held;
};

static inline int sample_stage__pass(struct sample_stage *stage, union perf_event *event,
				     struct perf_sample *sample, struct machine *machine)
{
	struct sample_stage *next = list_next_entry(stage, node);

	return next->event(next, event, sample, machine);
}

int sample_pipeline__event(struct sample_pipeline *pipeline, const struct perf_tool *tool,
			   union perf_event *event, struct perf_sample *sample,
			   struct machine *machine);
int sample_pipeline__flush(struct sample_pipeline *pipeline);
void sample_pipeline__exit(struct sample_pipeline *pipeline);

struct sample_stage *callchain_join__new(void);

/* Tells the converter that a sample's dump was thrown away. No file has this. */
#define PERF_RECORD_MISC_STACK_SKIPPED	0x1000

struct sample_stage *callchain_converter__new(void);
void evsel__drop_stack_dumps(struct evsel *evsel);

#endif /* __PERF_SAMPLE_PIPELINE_H */
