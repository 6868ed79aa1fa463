// SPDX-License-Identifier: GPL-2.0
/*
 * Some samples are not whole when they are read: a part of them comes in
 * another record. Records pass through a list of stages, in time order, and
 * each stage holds such samples back until it can complete them.
 */
#include "sample-pipeline.h"

#include <errno.h>

#include "event.h"
#include "offcpu/offcpu.h"
#include "tool.h"
#include "ustack/ustack.h"

static int add(struct sample_pipeline *pipeline, struct sample_stage *stage)
{
	if (!stage)
		return -ENOMEM;
	list_add_tail(&stage->node, &pipeline->sink.node);
	return 0;
}

static int build(struct sample_pipeline *pipeline, const struct perf_tool *tool)
{
	struct sample_stage *lookout = NULL;

	INIT_LIST_HEAD(&pipeline->stages);
	list_add(&pipeline->sink.node, &pipeline->stages);

	if (!tool->dont_join_stacks && add(pipeline, ustack_join__new()))
		return -ENOMEM;
	if (tool->merge_deferred_callchains && add(pipeline, callchain_join__new()))
		return -ENOMEM;
	if (tool->waits && add(pipeline, offcpu_join__new(tool->waits, &lookout)))
		return -ENOMEM;
	if (lookout)
		list_add(&lookout->node, &pipeline->stages);
	if (tool->convert_callchains && add(pipeline, callchain_converter__new()))
		return -ENOMEM;
	return 0;
}

/**
 * sample_pipeline__event - send a record on its way to the sink
 * @pipeline: zeroed but for its sink, if this is the first record
 * @tool: says which stages are wanted
 * @event: a record of any type that the kernel writes
 * @sample: the same, parsed, with its evsel
 * @machine: where it was taken
 *
 * Return: 0, or the first error of a stage or the sink.
 */
int sample_pipeline__event(struct sample_pipeline *pipeline, const struct perf_tool *tool,
			   union perf_event *event, struct perf_sample *sample,
			   struct machine *machine)
{
	struct sample_stage *first;

	if (!pipeline->stages.next && build(pipeline, tool))
		return -ENOMEM;

	pipeline->nr_held += event->header.type == PERF_RECORD_SAMPLE;
	first = list_first_entry(&pipeline->stages, struct sample_stage, node);
	return first->event(first, event, sample, machine);
}

/* No more records will come, so deliver the samples that are held as they are. */
int sample_pipeline__flush(struct sample_pipeline *pipeline)
{
	struct sample_stage *stage;
	int err = 0;

	if (!pipeline->stages.next)
		return 0;

	list_for_each_entry(stage, &pipeline->stages, node) {
		if (!err && stage->flush)
			err = stage->flush(stage);
	}
	return err;
}

/* Free the stages and what they hold. Another record would start the pipeline anew. */
void sample_pipeline__exit(struct sample_pipeline *pipeline)
{
	struct sample_stage *stage, *next;

	if (!pipeline->stages.next)
		return;

	list_for_each_entry_safe(stage, next, &pipeline->stages, node) {
		if (stage->exit)
			stage->exit(stage);
	}
	pipeline->stages.next = NULL;
}
