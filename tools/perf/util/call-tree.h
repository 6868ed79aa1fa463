/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_CALL_TREE_H
#define __PERF_CALL_TREE_H

#include <stdbool.h>
#include <linux/types.h>

#include "callchain.h"

struct call_branch;
struct call_task;
struct call_tree;

/* Some samples. */
struct call_weight {
	u64	period;
	u64	count;
};

/**
 * struct call_frame - a frame, as far as entries and graphs tell frames apart
 * @task: who ran it
 * @entry: the entry that it counts towards
 * @call: its function, with the address and references of its first sample
 * @label: stands for all the frames that a graph shows as one
 * @sum: in a label, while a graph is derived: the samples that go on to it
 * @branch: likewise, where those are gathered
 */
struct call_frame {
	const struct call_task		*task;
	struct call_entry		*entry;
	struct callchain_cursor_node	call;
	struct call_frame		*label;
	struct call_weight		sum;
	struct call_branch		*branch;
};

/**
 * struct call_node - a frame that was reached through certain callers
 * @parent: its caller; NULL in the root
 * @frame: the frame; NULL in the root and in an end, which is where the chains
 *	of the samples that hit @entry stop
 * @entry: @frame's entry, or see above
 * @total: the samples whose chains pass through here
 * @child: the oldest of its callees and ends
 * @sibling: the next of @parent's
 * @next: in &call_entry.nodes or &call_entry.ends
 * @outer: the nearest of its callers that has the same @entry
 * @own: while a graph is derived: the part of @total that hit the graph's entry
 * @inner: likewise, the part of the rest that passes a node whose @outer this is
 */
struct call_node {
	struct call_node	*parent;
	struct call_frame	*frame;
	struct call_entry	*entry;
	struct call_weight	total;
	struct call_node	*child;
	struct call_node	*sibling;
	struct call_node	*next;
	struct call_node	*outer;
	struct call_weight	own;
	struct call_weight	inner;
};

/**
 * struct call_entry - where a hist entry is in the tree
 * @he: the hist entry; valid only while samples are added
 * @sum: its he->stat_acc, likewise
 * @max_depth: that of its graph
 * @counted: the last sample that was counted for it
 * @innermost: its last node in the path of the last sample
 * @nodes: all its nodes
 * @ends: the ends of the chains of its own samples
 * @merged: the next of the entries that were collapsed into one
 * @next: the next of all the tree's entries
 * @min_hit: the least period of a branch that its graph shows
 * @wanted: @min_hit has been set
 * @derived: the hist entry holds the graph
 */
struct call_entry {
	struct hist_entry	*he;
	struct he_stat		*sum;
	u64			max_depth;
	u64			counted;
	struct call_node	*innermost;
	struct call_node	*nodes;
	struct call_node	*ends;
	struct call_entry	*merged;
	struct call_entry	*next;
	u64			min_hit;
	bool			wanted;
	bool			derived;
};

struct call_node *call_tree__root(struct call_tree *tree);

static inline void call_weight__add(struct call_weight *weight, struct call_weight more)
{
	weight->period += more.period;
	weight->count += more.count;
}

static inline struct call_weight call_weight__less(struct call_weight a, struct call_weight b)
{
	return (struct call_weight){ a.period - b.period, a.count - b.count };
}

#endif /* __PERF_CALL_TREE_H */
