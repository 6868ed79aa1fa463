// SPDX-License-Identifier: GPL-2.0
/*
 * Derive an entry's graph from the call tree.
 *
 * The graph is what callchain_append() would have made, less the branches that
 * are below the threshold. It holds the whole chain of each sample that hit the
 * entry itself, and for other samples the part from the entry's first frame on.
 * "First" and "on" are in callchain_param.order.
 *
 * Samples that are at one node of the tree move through it together, as a flow.
 * Flows stay in one branch of the graph for as long as their frames look alike.
 */

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>

#include "call-tree.h"
#include "debug.h"
#include "hist.h"

struct flow {
	struct call_node	*node;
	struct call_weight	weight;
	/* These samples hit the graph's entry. That matters only on the way to callees. */
	bool			own;
};

struct flows {
	struct flow		*at;
	size_t			nr;
	size_t			max;
	struct call_weight	sum;
};

/* A node of the graph that is yet to be made. All its flows are at frames with one label. */
struct call_branch {
	struct call_branch	*next;
	struct callchain_node	*parent;
	struct flows		flows;
};

struct graph {
	u64			min_hit;
	struct call_branch	*todo;
	struct flows		onward;
	struct callchain_cursor	cursor;
	int			err;
};

static void flows__clear(struct flows *flows)
{
	flows->nr = 0;
	flows->sum = (struct call_weight){};
}

static void add_flow(struct graph *graph, struct flows *flows, struct call_node *node,
		     struct call_weight weight, bool own)
{
	if (!weight.count || !node->frame)
		return;

	if (flows->nr == flows->max) {
		struct flow *at = reallocarray(flows->at, 2 * flows->max + 4, sizeof(*at));

		if (!at) {
			graph->err = -ENOMEM;
			return;
		}
		flows->at = at;
		flows->max = 2 * flows->max + 4;
	}
	flows->at[flows->nr++] = (struct flow){ node, weight, own };
	call_weight__add(&flows->sum, weight);
}

/* The samples at @node that hit other entries than the graph's. */
static struct call_weight others(const struct call_node *node)
{
	return call_weight__less(node->total, node->own);
}

static void flow_to_callees(struct graph *graph, struct call_node *node, bool own)
{
	for (node = node->child; node; node = node->sibling)
		add_flow(graph, &graph->onward, node, own ? node->own : others(node), own);
}

/* Set graph->onward to where @flows are one frame later. */
static void advance(struct graph *graph, const struct flows *flows)
{
	flows__clear(&graph->onward);
	for (const struct flow *flow = flows->at; flow < flows->at + flows->nr; flow++) {
		if (callchain_param.order == ORDER_CALLER)
			flow_to_callees(graph, flow->node, flow->own);
		else
			add_flow(graph, &graph->onward, flow->node->parent, flow->weight, false);
	}
}

static struct call_frame *label_of(const struct flows *flows, size_t i)
{
	return flows->at[i].node->frame->label;
}

static bool all_have_one_label(const struct flows *flows)
{
	for (size_t i = 1; i < flows->nr; i++) {
		if (label_of(flows, i) != label_of(flows, 0))
			return false;
	}
	return true;
}

/* Part graph->onward by label, and plan a child of @parent for each part that will be shown. */
static void branch_out(struct graph *graph, struct callchain_node *parent)
{
	const struct flows *flows = &graph->onward;
	u64 min_hit = graph->min_hit;

	parent->children_hit = flows->sum.period;
	parent->children_count = flows->sum.count;
	if (callchain_param.mode == CHAIN_GRAPH_REL)
		min_hit = ceil(parent->children_hit * (callchain_param.min_percent / 100.0));

	for (size_t i = 0; i < flows->nr; i++)
		call_weight__add(&label_of(flows, i)->sum, flows->at[i].weight);

	for (size_t i = 0; i < flows->nr; i++) {
		struct call_frame *label = label_of(flows, i);
		const struct flow *flow = &flows->at[i];

		if (label->sum.period < min_hit)
			continue;

		if (!label->branch) {
			label->branch = zalloc(sizeof(*label->branch));
			if (!label->branch) {
				graph->err = -ENOMEM;
				break;
			}
			label->branch->parent = parent;
			label->branch->next = graph->todo;
			graph->todo = label->branch;
		}
		add_flow(graph, &label->branch->flows, flow->node, flow->weight, flow->own);
	}

	for (size_t i = 0; i < flows->nr; i++) {
		label_of(flows, i)->sum = (struct call_weight){};
		label_of(flows, i)->branch = NULL;
	}
}

/* Make the node for @branch. It takes frames until a chain ends or the chains differ. */
static void grow(struct graph *graph, struct call_branch *branch)
{
	struct flows *flows = &branch->flows, spare;
	struct callchain_node *node;

	callchain_cursor_rewind(&graph->cursor);
	while (!graph->err) {
		struct callchain_cursor_node *call = &flows->at[0].node->frame->call;

		graph->err = callchain_cursor_append(&graph->cursor, call->ip, &call->ms, false,
						     NULL, 0, 0, 0, call->srcline);
		advance(graph, flows);
		if (graph->onward.sum.count != flows->sum.count ||
		    !all_have_one_label(&graph->onward))
			break;

		spare = *flows;
		*flows = graph->onward;
		graph->onward = spare;
	}

	node = graph->err ? NULL : callchain_node__add_child(branch->parent, &graph->cursor);
	if (!node) {
		graph->err = -ENOMEM;
		return;
	}
	node->hit = flows->sum.period - graph->onward.sum.period;
	node->count = flows->sum.count - graph->onward.sum.count;
	branch_out(graph, node);
}

static void mark_own(const struct call_entry *entry)
{
	for (struct call_node *end = entry->ends; end; end = end->next) {
		for (struct call_node *node = end->parent; node; node = node->parent)
			call_weight__add(&node->own, end->total);
	}
}

static void unmark_own(const struct call_entry *entry)
{
	for (struct call_node *end = entry->ends; end; end = end->next) {
		for (struct call_node *node = end->parent; node && node->own.count;
		     node = node->parent)
			node->own = (struct call_weight){};
	}
}

/* A chain that goes from callers to callees starts at the entry's outermost frame. */
static void start_at_outermost(struct graph *graph, const struct call_entry *entry)
{
	for (struct call_node *node = entry->nodes; node; node = node->next) {
		if (!node->outer)
			add_flow(graph, &graph->onward, node, others(node), false);
	}
}

/* The other way, a node starts those of its chains that do not meet the entry further in. */
static void start_at_innermost(struct graph *graph, const struct call_entry *entry)
{
	struct call_node *node;

	for (node = entry->nodes; node; node = node->next) {
		if (node->outer)
			call_weight__add(&node->outer->inner, others(node));
	}
	for (node = entry->nodes; node; node = node->next) {
		add_flow(graph, &graph->onward, node, call_weight__less(others(node), node->inner),
			 false);
		node->inner = (struct call_weight){};
	}
	for (node = entry->ends; node; node = node->next)
		add_flow(graph, &graph->onward, node->parent, node->total, true);
}

static int derive(struct hist_entry *he)
{
	struct graph graph = { .min_hit = he->calls->min_hit };
	const struct call_entry *entry;

	for (entry = he->calls; entry; entry = entry->merged)
		mark_own(entry);

	for (entry = he->calls; entry; entry = entry->merged) {
		if (callchain_param.order == ORDER_CALLER)
			start_at_outermost(&graph, entry);
		else
			start_at_innermost(&graph, entry);
	}
	if (callchain_param.order == ORDER_CALLER)
		flow_to_callees(&graph, call_tree__root(he->hists->call_tree), true);
	branch_out(&graph, &he->callchain->node);

	while (graph.todo) {
		struct call_branch *branch = graph.todo;

		graph.todo = branch->next;
		grow(&graph, branch);
		free(branch->flows.at);
		free(branch);
	}

	for (entry = he->calls; entry; entry = entry->merged)
		unmark_own(entry);
	free(graph.onward.at);
	callchain_cursor_cleanup(&graph.cursor);
	return graph.err;
}

/* Sort the graph of @he for output, or note how to once it is needed. */
void hist_entry__sort_graph(struct hist_entry *he, u64 min_hit)
{
	if (!he->calls) {
		callchain_param.sort(&he->sorted_chain, he->callchain, min_hit, &callchain_param);
		return;
	}

	hist_entry__drop_graph(he);
	he->calls->min_hit = min_hit;
	he->calls->wanted = hist_entry__has_callchains(he);
}

/* Call this before reading he->sorted_chain. */
void hist_entry__need_graph(struct hist_entry *he)
{
	struct call_entry *entry = he->calls;

	if (!entry || !entry->wanted || entry->derived)
		return;

	if (callchain_param.mode != CHAIN_GRAPH_REL && he->stat_acc->period < entry->min_hit)
		return;

	if (derive(he))
		pr_err("Not enough memory: a call graph is incomplete\n");
	callchain_param.sort(&he->sorted_chain, he->callchain, entry->min_hit, &callchain_param);
	entry->derived = true;
}

/* Free a graph that can be derived again. */
void hist_entry__drop_graph(struct hist_entry *he)
{
	if (!he->calls || !he->calls->derived)
		return;

	free_callchain(he->callchain);
	he->sorted_chain = RB_ROOT;
	he->calls->derived = false;
}
