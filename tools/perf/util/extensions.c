// SPDX-License-Identifier: GPL-2.0
/*
 * Attr bits and record types are only numbers, and another kernel may have
 * given them another meaning. A file that cannot be read without knowing ours
 * therefore names them, with a version, in its header.
 */
#include "extensions.h"

#include <errno.h>
#include <string.h>
#include <linux/bitops.h>
#include <linux/string.h>

#include "debug.h"
#include "evlist.h"
#include "evsel.h"
#include "offcpu/offcpu.h"
#include "ustack/ustack.h"

static bool uses_stack_deferred(const struct perf_event_attr *attr)
{
	return attr->defer_stack;
}

static bool uses_offcpu(const struct perf_event_attr *attr)
{
	return perf_event_attr__is_wait(attr) || perf_event_attr__is_waker(attr);
}

const struct perf_extension perf_extensions[] = {
	{ "stack_deferred", 1, uses_stack_deferred },
	{ "offcpu", 1, uses_offcpu },
	{}
};

/* Return: the extensions that the events rely on. */
u32 evlist__extensions(struct evlist *evlist)
{
	struct evsel *evsel;
	u32 used = 0;

	evlist__for_each_entry(evlist, evsel) {
		for (int i = 0; perf_extensions[i].name; i++) {
			if (perf_extensions[i].used(&evsel->core.attr))
				used |= BIT(i);
		}
	}
	return used;
}

/* Another recorder may use the ABI without naming it, or another kernel the same numbers. */
void evlist__check_extensions(struct evlist *evlist, u32 named)
{
	u32 unnamed = evlist__extensions(evlist) & ~named;

	if (unnamed)
		pr_warning("The file does not name the extension '%s'; reading it as if it did.\n",
			   perf_extensions[__ffs(unnamed)].name);
}

/* Add an extension that a file names to @named, or say why the file cannot be read. */
int perf_extensions__add(u32 *named, const char *name, u32 version)
{
	for (int i = 0; perf_extensions[i].name; i++) {
		if (!strcmp(name, perf_extensions[i].name) &&
		    version <= perf_extensions[i].version) {
			*named |= BIT(i);
			return 0;
		}
	}

	pr_err("The file needs version %u of the extension '%.64s'; please update perf.\n",
	       version, name);
	return -EOPNOTSUPP;
}

/*
 * Samples with exact-size dumps are ordinary samples. Leave the request for
 * them out of the file, as older readers distrust an attr with unknown bits.
 */
void perf_event_attr__prepare_for_file(struct perf_event_attr *attr)
{
	attr->linked_stacks = 0;
	if (attr->exact_stack && !attr->defer_stack)
		perf_event_attr__clear_ustack(attr);

	/* Nor need a reader know how a sample came about. */
	attr->target_task = 0;
	attr->fold_kernel = 0;
}

/* A reader refuses an attr that is longer than its own, even if the rest is zero. */
u32 evlist__attr_size_for_file(struct evlist *evlist)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (memchr_inv((void *)&evsel->core.attr + PERF_ATTR_SIZE_VER7, 0,
			       sizeof(evsel->core.attr) - PERF_ATTR_SIZE_VER7))
			return sizeof(evsel->core.attr);
	}
	return PERF_ATTR_SIZE_VER7;
}
