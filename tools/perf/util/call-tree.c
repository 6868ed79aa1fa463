// SPDX-License-Identifier: GPL-2.0
/**
 * DOC: The call tree
 *
 * With --children, each function in a sample's chain has an entry, whose graph
 * holds the rest of that chain. Building all the graphs sample by sample takes
 * time and memory in the square of a chain's depth, and nearly all that is
 * built is below the threshold and never shown.
 *
 * So keep each chain once, in one tree that is rooted at the outermost frames,
 * and add up only the entries' totals as samples come. call-tree-graph.c derives
 * an entry's graph when it is to be shown.
 *
 * A frame's entry is looked up once. That is right only if the sort keys depend
 * on nothing but the frame and its task.
 */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>

#include "addr_location.h"
#include "call-tree.h"
#include "dso.h"
#include "evsel.h"
#include "hashmap.h"
#include "hist.h"
#include "map.h"
#include "sample.h"
#include "symbol.h"
#include "thread.h"

/* What entries take from a sample besides its frames. */
struct call_task {
	pid_t		tid;
	bool		filtered;
	const char	*comm;
};

#define NODES_PER_BLOCK		1024
#define RECENT_FRAMES_BITS	14

struct node_block {
	struct node_block	*next;
	size_t			used;
	struct call_node	nodes[NODES_PER_BLOCK];
};

struct call_tree {
	struct call_node	root;
	struct node_block	*blocks;
	/* Sets. The first two own their members, and @nodes lacks each node's oldest child. */
	struct hashmap		tasks;
	struct hashmap		frames;
	struct hashmap		labels;
	struct hashmap		nodes;
	struct call_entry	*entries;
	u64			nr_samples;
	/* The last sample's nodes, outermost first, and this sample's frames. */
	struct call_node	**path;
	struct call_frame	**chain;
	size_t			path_len;
	size_t			max_len;
	struct call_frame	*recent_frames[1 << RECENT_FRAMES_BITS];
};

static size_t task_hash(long key, void *ctx __maybe_unused)
{
	const struct call_task *task = (void *)key;

	return str_hash(task->comm) + task->tid;
}

static bool task_equal(long key_a, long key_b, void *ctx __maybe_unused)
{
	const struct call_task *a = (void *)key_a, *b = (void *)key_b;

	return a->tid == b->tid && a->filtered == b->filtered && !strcmp(a->comm, b->comm);
}

static bool address_matters(const struct callchain_cursor_node *call)
{
	return !call->ms.sym || callchain_param.key != CCKEY_FUNCTION;
}

static const struct dso *dso_of(const struct callchain_cursor_node *call)
{
	return call->ms.map ? map__dso(call->ms.map) : NULL;
}

static bool frame_is(const struct call_frame *frame, const struct call_task *task,
		     const struct callchain_cursor_node *call)
{
	const struct callchain_cursor_node *known = &frame->call;

	if (frame->task != task || known->ms.sym != call->ms.sym)
		return false;

	/* A symbol belongs to one DSO. */
	return !address_matters(call) ||
	       (known->ip == call->ip && known->srcline == call->srcline &&
		RC_CHK_EQUAL(dso_of(known), dso_of(call)));
}

static size_t call_hash(const struct call_task *task, const struct callchain_cursor_node *call)
{
	return (size_t)task * 31 + (size_t)call->ms.sym + (address_matters(call) ? call->ip : 0);
}

static size_t frame_hash(long key, void *ctx __maybe_unused)
{
	const struct call_frame *frame = (void *)key;

	return call_hash(frame->task, &frame->call);
}

static bool frame_equal(long key_a, long key_b, void *ctx __maybe_unused)
{
	const struct call_frame *b = (void *)key_b;

	return frame_is((void *)key_a, b->task, &b->call);
}

static size_t label_hash(long key, void *ctx __maybe_unused)
{
	const struct callchain_cursor_node *call = &((struct call_frame *)key)->call;

	if (callchain_param.key == CCKEY_SRCLINE && call->srcline)
		return str_hash(call->srcline);
	if (callchain_param.key != CCKEY_ADDRESS && call->ms.sym)
		return str_hash(call->ms.sym->name);
	return call->ip;
}

static bool label_equal(long key_a, long key_b, void *ctx __maybe_unused)
{
	struct call_frame *a = (void *)key_a, *b = (void *)key_b;

	return callchain_cursor_node__matches(&a->call, &b->call);
}

static size_t node_hash(long key, void *ctx __maybe_unused)
{
	const struct call_node *node = (void *)key;

	return (size_t)node->parent * 31 + ((size_t)node->frame ?: (size_t)node->entry);
}

static bool node_equal(long key_a, long key_b, void *ctx __maybe_unused)
{
	const struct call_node *a = (void *)key_a, *b = (void *)key_b;

	return a->parent == b->parent && a->frame == b->frame && a->entry == b->entry;
}

static struct call_tree *call_tree__new(void)
{
	struct call_tree *tree = zalloc(sizeof(*tree));

	if (tree) {
		hashmap__init(&tree->tasks, task_hash, task_equal, NULL);
		hashmap__init(&tree->frames, frame_hash, frame_equal, NULL);
		hashmap__init(&tree->labels, label_hash, label_equal, NULL);
		hashmap__init(&tree->nodes, node_hash, node_equal, NULL);
	}
	return tree;
}

static void free_members(struct hashmap *set)
{
	struct hashmap_entry *member;
	size_t bucket;

	hashmap__for_each_entry(set, member, bucket)
		free(member->pvalue);
	hashmap__clear(set);
}

void call_tree__delete(struct call_tree *tree)
{
	struct hashmap_entry *member;
	size_t bucket;

	if (!tree)
		return;

	while (tree->blocks) {
		struct node_block *block = tree->blocks;

		tree->blocks = block->next;
		free(block);
	}
	while (tree->entries) {
		struct call_entry *entry = tree->entries;

		tree->entries = entry->next;
		free(entry);
	}
	hashmap__for_each_entry(&tree->frames, member, bucket)
		map_symbol__exit(&((struct call_frame *)member->pvalue)->call.ms);
	hashmap__clear(&tree->labels);
	hashmap__clear(&tree->nodes);
	free_members(&tree->frames);
	free_members(&tree->tasks);
	free(tree->path);
	free(tree->chain);
	free(tree);
}

struct call_node *call_tree__root(struct call_tree *tree)
{
	return &tree->root;
}

/* Can the samples of @hists go into a call tree? */
bool call_tree__serves(struct hists *hists)
{
	struct perf_hpp_fmt *fmt;

	if (hists->call_tree)
		return true;

	/* These want more of each sample than its period. */
	if (symbol_conf.show_branchflag_count || symbol_conf.res_sample || hists->nr_mem_stats ||
	    symbol_conf.report_hierarchy || hists->nr_entries)
		return false;

	hists__for_each_sort_list(hists, fmt) {
		if (perf_hpp__is_dynamic_entry(fmt))
			return false;
		if (perf_hpp__is_sort_entry(fmt) &&
		    !perf_hpp__is_comm_entry(fmt) && !perf_hpp__is_thread_entry(fmt) &&
		    !perf_hpp__is_dso_entry(fmt) && !perf_hpp__is_sym_entry(fmt))
			return false;
	}
	return true;
}

/* Add a copy of @key to @set, with @extra bytes after it. */
static void *add_copy(struct hashmap *set, const void *key, size_t size, size_t extra)
{
	void *copy = malloc(size + extra);

	if (!copy)
		return NULL;

	memcpy(copy, key, size);
	if (hashmap__add(set, copy, copy)) {
		free(copy);
		return NULL;
	}
	return copy;
}

static const struct call_task *findnew_task(struct call_tree *tree, struct hist_entry *self,
					    struct thread *thread)
{
	struct call_task *task, key = {
		.tid = hists__has(self->hists, thread) ? thread__tid(thread) : 0,
		.filtered = self->filtered,
		.comm = thread__comm_str(thread) ?: "",
	};
	size_t size;

	if (hashmap__find(&tree->tasks, &key, &task))
		return task;

	size = strlen(key.comm) + 1;
	task = add_copy(&tree->tasks, &key, sizeof(key), size);
	if (task)
		task->comm = memcpy(task + 1, key.comm, size);
	return task;
}

static struct call_entry *findnew_entry(struct call_tree *tree, struct hist_entry *he)
{
	if (he && !he->calls) {
		he->calls = zalloc(sizeof(*he->calls));
		if (!he->calls)
			return NULL;
		he->calls->he = he;
		he->calls->sum = he->stat_acc;
		he->calls->next = tree->entries;
		tree->entries = he->calls;
	}
	return he ? he->calls : NULL;
}

/* Find or make the hist entry of a frame, and count nothing for it yet. */
static struct hist_entry *findnew_hist_entry(struct hist_entry_iter *iter,
					     struct addr_location *al,
					     struct callchain_cursor_node *call)
{
	struct perf_sample weightless = *iter->sample;
	struct addr_location frame_al;
	struct hist_entry *he;

	addr_location__init(&frame_al);
	addr_location__copy(&frame_al, al);
	fill_callchain_info(&frame_al, call, /*hide_unresolved=*/false);
	frame_al.latency = 0;
	weightless.period = 0;

	he = hists__add_entry(iter->he->hists, &frame_al, iter->parent, NULL, NULL, NULL,
			      &weightless, /*sample_self=*/false);
	if (he)
		he->stat_acc->nr_events--;
	addr_location__exit(&frame_al);
	return he;
}

static struct call_frame *findnew_frame(struct call_tree *tree, struct hist_entry_iter *iter,
					struct addr_location *al, const struct call_task *task,
					struct callchain_cursor_node *call)
{
	struct call_frame *frame, key = {
		.call = { .ip = call->ip, .ms = call->ms, .srcline = call->srcline },
		.task = task,
	};

	if (hashmap__find(&tree->frames, &key, &frame))
		return frame;

	key.entry = findnew_entry(tree, findnew_hist_entry(iter, al, call));
	frame = key.entry ? add_copy(&tree->frames, &key, sizeof(key), 0) : NULL;
	if (!frame)
		return NULL;

	map_symbol__copy(&frame->call.ms, &call->ms);
	if (hashmap__find(&tree->labels, frame, &frame->label))
		return frame;

	frame->label = frame;
	return hashmap__add(&tree->labels, frame, frame) ? NULL : frame;
}

static struct call_node *alloc_node(struct call_tree *tree)
{
	if (!tree->blocks || tree->blocks->used == NODES_PER_BLOCK) {
		struct node_block *block = malloc(sizeof(*block));

		if (!block)
			return NULL;
		block->next = tree->blocks;
		block->used = 0;
		tree->blocks = block;
	}
	return &tree->blocks->nodes[tree->blocks->used++];
}

/* @parent must be the last node of tree->path. */
static struct call_node *findnew_node(struct call_tree *tree, struct call_node *parent,
				      struct call_frame *frame, struct call_entry *entry)
{
	struct call_node **list = frame ? &entry->nodes : &entry->ends;
	struct call_node *oldest = parent->child, *node, key;

	/* Most nodes have one child. */
	if (oldest && oldest->frame == frame && oldest->entry == entry)
		return oldest;

	key = (struct call_node){ .parent = parent, .frame = frame, .entry = entry };
	if (oldest && hashmap__find(&tree->nodes, &key, &node))
		return node;

	node = alloc_node(tree);
	if (!node)
		return NULL;

	*node = key;
	if (oldest) {
		if (hashmap__add(&tree->nodes, node, node))
			return NULL;
		node->sibling = oldest->sibling;
		oldest->sibling = node;
	} else {
		parent->child = node;
	}
	node->outer = entry->innermost;
	node->next = *list;
	*list = node;
	return node;
}

static int reserve(struct call_tree *tree, size_t len)
{
	void *array;

	if (len <= tree->max_len)
		return 0;

	array = reallocarray(tree->path, 2 * len, sizeof(*tree->path));
	if (!array)
		return -ENOMEM;
	tree->path = array;

	array = reallocarray(tree->chain, 2 * len, sizeof(*tree->chain));
	if (!array)
		return -ENOMEM;
	tree->chain = array;
	tree->max_len = 2 * len;
	return 0;
}

/* Note that the entry's graph has a chain of @depth frames, which breaks ties between entries. */
static void note_depth(struct call_entry *entry, u64 depth)
{
	if (depth <= entry->max_depth)
		return;

	entry->max_depth = depth;
	if (hist_entry__has_callchains(entry->he))
		entry->he->callchain->max_depth = depth;
}

/* Put the sample's frames in tree->chain, and count it once for each of their entries. */
static int count_frames(struct call_tree *tree, struct hist_entry_iter *iter,
			struct addr_location *al, struct callchain_cursor *cursor)
{
	const struct call_task *task = findnew_task(tree, iter->he, al->thread);
	struct callchain_cursor_node *call = cursor->first;

	if (!task || reserve(tree, cursor->nr))
		return -ENOMEM;

	for (size_t i = 0; i < cursor->nr; i++, call = call->next) {
		size_t depth = callchain_param.order == ORDER_CALLER ? i : cursor->nr - 1 - i;
		size_t slot = hash_bits(call_hash(task, call), RECENT_FRAMES_BITS);
		struct call_frame *frame = tree->recent_frames[slot];
		struct call_entry *entry;

		if (!frame || !frame_is(frame, task, call)) {
			frame = findnew_frame(tree, iter, al, task, call);
			if (!frame)
				return -ENOMEM;
			tree->recent_frames[slot] = frame;
		}
		tree->chain[depth] = frame;

		entry = frame->entry;
		if (entry->counted == tree->nr_samples)
			continue;

		entry->counted = tree->nr_samples;
		entry->sum->period += iter->sample->period;
		entry->sum->latency += al->latency;
		entry->sum->nr_events++;
		note_depth(entry, cursor->nr - i);
	}
	return 0;
}

/* Add a sample that hit @self, and whose @len frames are in tree->chain. */
static int add_chain(struct call_tree *tree, size_t len, struct call_entry *self, u64 period)
{
	struct call_weight weight = { period, 1 };
	struct call_node *node;
	size_t same = 0;

	while (same < len && same < tree->path_len && tree->path[same]->frame == tree->chain[same])
		same++;

	while (tree->path_len > same) {
		node = tree->path[--tree->path_len];
		node->entry->innermost = node->outer;
	}

	node = same ? tree->path[same - 1] : &tree->root;
	while (tree->path_len < len) {
		struct call_frame *frame = tree->chain[tree->path_len];

		node = findnew_node(tree, node, frame, frame->entry);
		if (!node)
			return -ENOMEM;
		node->entry->innermost = node;
		tree->path[tree->path_len++] = node;
	}

	node = findnew_node(tree, node, NULL, self);
	if (!node)
		return -ENOMEM;

	call_weight__add(&node->total, weight);
	for (size_t i = 0; i < len; i++)
		call_weight__add(&tree->path[i]->total, weight);
	return 0;
}

static int iter_prepare(struct hist_entry_iter *iter, struct addr_location *al __maybe_unused)
{
	struct hists *hists = evsel__hists(iter->sample->evsel);

	if (!hists->call_tree)
		hists->call_tree = call_tree__new();
	return hists->call_tree ? 0 : -ENOMEM;
}

static int iter_add(struct hist_entry_iter *iter, struct addr_location *al)
{
	struct callchain_cursor *cursor = get_tls_callchain_cursor();
	struct perf_sample *sample = iter->sample;
	struct hists *hists = evsel__hists(sample->evsel);
	struct call_tree *tree = hists->call_tree;
	struct call_entry *self;
	int err;

	iter->he = hists__add_entry(hists, al, iter->parent, NULL, NULL, NULL, sample,
				    /*sample_self=*/true);
	self = findnew_entry(tree, iter->he);
	if (!self || !cursor)
		return -ENOMEM;

	hists__inc_nr_samples(hists, iter->he->filtered);
	if (!sample->callchain || !cursor->nr)
		return 0;

	self->counted = ++tree->nr_samples;
	note_depth(self, cursor->nr);
	err = count_frames(tree, iter, al, cursor);
	if (err || !hist_entry__has_callchains(iter->he))
		return err;
	return add_chain(tree, cursor->nr, self, sample->period);
}

static int iter_nop(struct hist_entry_iter *iter __maybe_unused,
		    struct addr_location *al __maybe_unused)
{
	return 0;
}

const struct hist_iter_ops hist_iter_call_tree = {
	.prepare_entry		= iter_prepare,
	.add_single_entry	= iter_add,
	.next_entry		= iter_nop,
	.add_next_entry		= iter_nop,
	.finish_entry		= iter_nop,
};

/* Give @he the chains of @from, which is about to be deleted. */
void hist_entry__merge_calls(struct hist_entry *he, struct hist_entry *from)
{
	struct call_entry **last = &from->calls;

	while (*last)
		last = &(*last)->merged;
	*last = he->calls;
	he->calls = from->calls;
}
