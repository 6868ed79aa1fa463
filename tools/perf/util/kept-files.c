// SPDX-License-Identifier: GPL-2.0
/*
 * Keep hold of binaries until perf record knows which of them have samples.
 *
 * The build id cache is filled when a recording ends. By then a file may have
 * been deleted or replaced, or have gone with its container. So each is opened
 * when it is first mapped, stands in for the cache's copy while the samples are
 * read, and is saved if it was hit and its path no longer leads to it.
 *
 * An open file costs nothing, but it keeps its mount busy and can be written
 * over. So one that is mapped during the recording is soon swapped for a copy
 * in memory, unless it is large or one of the system's.
 *
 * A file without a build id is known by its inode, and saved under a hash of its
 * contents. The recording's table of build ids gives that for a name which is
 * made of the inode's numbers.
 */
#include "kept-files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <linux/ctype.h>
#include <linux/kernel.h>
#include <linux/list.h>
#include <linux/sizes.h>
#include <linux/string.h>
#include <linux/zalloc.h>
#include <perf/event.h>

#include "blake2s.h"
#include "build-id.h"
#include "debug.h"
#include "dso.h"
#include "hashmap.h"
#include "machine.h"
#include "mapped-file.h"
#include "mutex.h"
#include "namespaces.h"
#include "rlimit.h"
#include "symbol.h"
#include "util.h"

enum {
	COPY_STEP	= SZ_256K,
	MAX_COPY	= SZ_32M,
	MAX_COPIES	= SZ_256M,
};

/* Whatever is held may be deleted, and so be pinned by perf alone and have to be saved. */
#define MAX_FILE	(2LL * SZ_1G)
#define MAX_FILES	(8LL * SZ_1G)

/* An open file. A copy takes over the descriptor's number. */
struct held {
	int			fd;
	bool			is_too_large;
	struct stat		stat;
	bool			is_copy;
	struct list_head	to_copy;
};

struct kept_file {
	struct dso_id	id;
	/* The file and its debug file. If the cache has the file, neither is held. */
	struct held	held[2];
	bool		is_rebuilt;
	/* Set once a file that is known by its inode has been saved. */
	struct build_id	saved_as;
	bool		was_rewritten;
};

struct kept_files {
	struct mutex		lock;	/* over all that follows */
	struct hashmap		by_id;
	u64			spare_fds;
	s64			held_bytes;
	bool			overflowed;
	/* The first of these is being copied to @copy. */
	struct list_head	to_copy;
	int			copy;
	off_t			copied;
	off_t			spare_bytes;
};

static size_t id_hash(long key, void *ctx __maybe_unused)
{
	const struct dso_id *id = (const void *)key;
	size_t hash;

	memcpy(&hash, id->build_id.data, sizeof(hash));
	return hash ^ id->ino;
}

static bool id_equal(long a, long b, void *ctx __maybe_unused)
{
	const struct dso_id *x = (const void *)a, *y = (const void *)b;

	return x->mmap2_valid == y->mmap2_valid && !dso_id__cmp(x, y);
}

static bool read_id(const struct perf_record_mmap2 *event, struct dso_id *id)
{
	*id = dso_id_empty;
	if (!(event->prot & PROT_EXEC) || !(event->header.misc & PERF_RECORD_MISC_USER))
		return false;

	if (event->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		build_id__init(&id->build_id, event->build_id, event->build_id_size);
		return build_id__is_defined(&id->build_id);
	}

	id->maj = event->maj;
	id->min = event->min;
	id->ino = event->ino;
	id->ino_generation = event->ino_generation;
	id->mmap2_valid = true;
	id->mmap2_ino_generation_valid = true;
	/* Loaders make private mappings, and JITs shared ones. */
	return id->ino && !(event->flags & MAP_SHARED);
}

static char *inode_name(const struct dso_id *id, char *name, size_t size)
{
	scnprintf(name, size, "/[kept]/inode-%u-%u-%" PRIu64 "-%" PRIu64, id->maj, id->min,
		  (u64)id->ino, (u64)id->ino_generation);
	return name;
}

static bool cache_path(const struct build_id *bid, char path[PATH_MAX])
{
	char hex[SBUILD_ID_SIZE];

	build_id__snprintf(bid, hex, sizeof(hex));
	return bid->size && build_id_cache__linkname(hex, path, PATH_MAX - sizeof("/elf")) &&
	       strcat(path, "/elf");
}

struct kept_files *kept_files__new(void)
{
	struct kept_files *files = zalloc(sizeof(*files));
	enum rlimit_action raised = NO_CHANGE;
	struct rlimit limit;

	if (!files)
		return NULL;

	/* Events need descriptors too, and DSOs may take half. */
	rlimit__increase_nofile(&raised);
	if (!getrlimit(RLIMIT_NOFILE, &limit))
		files->spare_fds = limit.rlim_cur / 4;
	files->spare_bytes = MAX_COPIES;
	files->copy = -1;
	mutex_init(&files->lock);
	hashmap__init(&files->by_id, id_hash, id_equal, NULL);
	INIT_LIST_HEAD(&files->to_copy);
	return files;
}

void kept_files__delete(struct kept_files *files)
{
	struct hashmap_entry *entry;
	size_t bucket;

	if (!files)
		return;

	hashmap__for_each_entry(&files->by_id, entry, bucket) {
		struct kept_file *file = entry->pvalue;

		for (int i = 0; i < 2; i++) {
			if (file->held[i].fd >= 0)
				close(file->held[i].fd);
		}
		free(file);
	}
	if (files->copy >= 0)
		close(files->copy);
	hashmap__clear(&files->by_id);
	mutex_destroy(&files->lock);
	free(files);
}

static bool has_build_id(const char *path, const struct build_id *wanted)
{
	struct build_id bid = { .size = 0 };

	return filename__read_build_id(path, &bid) > 0 && bid.size == wanted->size &&
	       !memcmp(bid.data, wanted->data, bid.size);
}

/* An image from memory has few names, so it is in the cache only until the true file is seen. */
static bool is_cached_image(const struct build_id *bid)
{
	char path[PATH_MAX], real[PATH_MAX];

	return cache_path(bid, path) && realpath(path, real) && strstr(real, "/[rebuilt]/");
}

/* An entry may be a hard link to a file that has since been written over. */
static bool is_cached(const struct build_id *bid)
{
	char path[PATH_MAX];

	return cache_path(bid, path) && has_build_id(path, bid) && !is_cached_image(bid);
}

static void hold(struct kept_files *files, struct held *held, int fd, bool copy)
{
	held->fd = fd;
	if (fd < 0)
		return;

	if (fstat(fd, &held->stat) ||
	    held->stat.st_size > min_t(s64, MAX_FILE, MAX_FILES - files->held_bytes)) {
		held->is_too_large = true;
		held->fd = -1;
		close(fd);
		return;
	}

	files->spare_fds--;
	files->held_bytes += held->stat.st_size;
	if (copy && held->stat.st_size <= MAX_COPY && held->stat.st_size <= files->spare_bytes) {
		files->spare_bytes -= held->stat.st_size;
		list_add_tail(&held->to_copy, &files->to_copy);
	}
}

static int open_debug_file(const struct perf_record_mmap2 *event, const struct build_id *bid)
{
	char hex[SBUILD_ID_SIZE], name[PATH_MAX];

	build_id__snprintf(bid, hex, sizeof(hex));
	snprintf(name, sizeof(name), "/usr/lib/debug/.build-id/%.2s/%s.debug", hex,
		 hex + 2);
	return mapped_file__open_path(event, event->tid, name);
}

static bool open_file(struct kept_files *files, struct kept_file *file,
		      const struct perf_record_mmap2 *event, const pid_t *ancestors)
{
	int fd = mapped_file__open_path(event, /*pid=*/0, event->filename);
	bool copy = ancestors;

	if (fd >= 0) {
		hold(files, &file->held[0], fd, copy && !strstarts(event->filename, "/usr/"));
		return true;
	}

	/* A short process may be gone already, but it probably had its parent's root. */
	fd = mapped_file__open(event);
	for (; fd < 0 && ancestors && *ancestors; ancestors++)
		fd = mapped_file__open_path(event, *ancestors, event->filename);
	if (fd == -1 && geteuid()) {
		fd = mapped_file__rebuild(event);
		file->is_rebuilt = true;
	}
	if (fd < 0)
		return false;

	hold(files, &file->held[0], fd, copy && !file->is_rebuilt);
	if (!file->id.mmap2_valid)
		hold(files, &file->held[1], open_debug_file(event, &file->id.build_id), copy);
	return true;
}

static bool is_unchanged(const struct stat *now, const struct stat *old)
{
	return now->st_size == old->st_size && now->st_mtime == old->st_mtime &&
	       now->st_mtim.tv_nsec == old->st_mtim.tv_nsec;
}

/* Unlike a build id, an inode stays the same when its file is written over. */
static void check_contents(struct kept_file *file, const struct perf_record_mmap2 *event)
{
	int fd = mapped_file__open_path(event, /*pid=*/0, event->filename);
	struct stat st;

	if (fd < 0)
		fd = mapped_file__open(event);
	if (fd < 0)
		return;

	if (!fstat(fd, &st) && !is_unchanged(&st, &file->held[0].stat))
		file->was_rewritten = true;
	close(fd);
}

/* A hard link may yet be written over. */
static bool is_safely_cached(const struct build_id *bid)
{
	char path[PATH_MAX];
	struct stat st;

	return cache_path(bid, path) && !stat(path, &st) && st.st_nlink == 1 && is_cached(bid);
}

static bool add(struct kept_files *files, const struct perf_record_mmap2 *event,
		const struct dso_id *id, const pid_t *ancestors)
{
	struct kept_file *file;

	if (hashmap__find(&files->by_id, id, &file)) {
		if (id->mmap2_valid && ancestors && !file->is_rebuilt)
			check_contents(file, event);
		return false;
	}

	if (files->spare_fds < ARRAY_SIZE(file->held)) {
		files->overflowed = true;
		return false;
	}

	file = zalloc(sizeof(*file));
	if (!file)
		return false;

	file->id = *id;
	file->held[0].fd = -1;
	file->held[1].fd = -1;
	if (!hashmap__add(&files->by_id, &file->id, file)) {
		if (is_safely_cached(&id->build_id) || open_file(files, file, event, ancestors))
			return true;
		/* There may be more luck with the next process. */
		hashmap__delete(&files->by_id, id, NULL, NULL);
	}
	free(file);
	return false;
}

/**
 * kept_files__add - keep the file that has been mapped
 * @files: the files
 * @event: the mapping
 * @ancestors: its process's, ending in 0; or NULL if the event is synthesized
 *
 * Return: true if the file is a new one.
 */
bool kept_files__add(struct kept_files *files, const struct perf_record_mmap2 *event,
		     const pid_t *ancestors)
{
	struct dso_id id;
	bool added;

	if (!read_id(event, &id))
		return false;

	mutex_lock(&files->lock);
	added = add(files, event, &id, ancestors);
	mutex_unlock(&files->lock);
	return added;
}

static void copy_step(struct kept_files *files, struct held *held)
{
	ssize_t sent;

	if (files->copy < 0) {
		files->copy = memfd_create("perf-kept", MFD_CLOEXEC);
		files->copied = 0;
	}

	sent = sendfile(files->copy, held->fd, &files->copied,
			min_t(off_t, COPY_STEP, held->stat.st_size - files->copied));
	if (files->copied == held->stat.st_size)
		held->is_copy = dup3(files->copy, held->fd, O_CLOEXEC) >= 0;
	else if (sent > 0)
		return;

	if (files->copy >= 0)
		close(files->copy);
	files->copy = -1;
	list_del(&held->to_copy);
}

/* Work for so short a time that no new process is missed. Return: true if there is more. */
bool kept_files__copy_some(struct kept_files *files)
{
	bool more;

	mutex_lock(&files->lock);
	if (!list_empty(&files->to_copy))
		copy_step(files, list_first_entry(&files->to_copy, struct held, to_copy));
	more = !list_empty(&files->to_copy);
	mutex_unlock(&files->lock);
	return more;
}

/* Let the kept file stand in for that of @event, which is about to be processed. */
void kept_files__lend(struct kept_files *files, const struct perf_record_mmap2 *event,
		      struct machine *machine)
{
	char path[FD_PATH_SIZE];
	struct kept_file *file;
	struct dso_id id;

	if (!read_id(event, &id))
		return;

	mutex_lock(&files->lock);
	if (hashmap__find(&files->by_id, &id, &file) && file->held[0].fd >= 0) {
		struct dso *dso = machine__findnew_dso_id(machine, event->filename, &id);

		for (int i = 0; dso && i < 2 && file->held[i].fd >= 0; i++)
			dso__set_stand_in(dso, i, fd__path(file->held[i].fd, path));
		dso__put(dso);
	}
	mutex_unlock(&files->lock);
}

/* Make @dir/@name a copy of @held, if that is still the build that it was. */
static int write_copy(const struct held *held, const struct build_id *bid, const char *dir,
		      const char *name)
{
	char temp[PATH_MAX], path[PATH_MAX];
	off_t done = 0;
	int fd, err;

	scnprintf(temp, sizeof(temp), "%s/.XXXXXX", dir);
	scnprintf(path, sizeof(path), "%s/%s", dir, name);
	fd = mkstemp(temp);
	if (fd < 0)
		return -errno;

	errno = ESTALE;
	while (sendfile(fd, held->fd, &done, held->stat.st_size - done) > 0)
		;
	if (done != held->stat.st_size)
		err = -errno;
	else if (bid->size && !has_build_id(temp, bid))
		err = -ESTALE;
	else if (fchmod(fd, held->stat.st_mode & 0004 ? 0644 : 0600) || rename(temp, path))
		err = -errno;
	else
		err = 0;

	close(fd);
	if (err)
		unlink(temp);
	return err;
}

/* The entries of the kernel and the vDSO have no "elf", and any program can claim their ids. */
static bool is_stale(const char *link, const struct build_id *bid)
{
	char path[PATH_MAX];

	scnprintf(path, sizeof(path), "%s/elf", link);
	return access(link, F_OK) || (!access(path, F_OK) && !is_cached(bid));
}

static int save(const struct kept_file *file, const struct build_id *bid, const struct dso *dso)
{
	char hex[SBUILD_ID_SIZE], name[64], link[PATH_MAX], *dir;
	const struct build_id *real = &file->id.build_id;
	int err;

	/* The task chose the name, and that of a memfd can even hold "/../". */
	scnprintf(name, sizeof(name), "/[%s]/%s", file->is_rebuilt ? "rebuilt" : "kept",
		  dso__short_name(dso));
	for (char *c = strchr(name + 1, '/') + 1; *c; c++) {
		if (!isalnum(*c) && !strchr("+-.", *c))
			*c = '_';
	}

	build_id__snprintf(bid, hex, sizeof(hex));
	dir = build_id_cache__cachedir(hex, name, NULL, false, false);
	if (!dir)
		return -ENOMEM;

	err = mkdir_p(dir, 0755) ? -errno : write_copy(&file->held[0], real, dir, "elf");
	if (!err && file->held[1].fd >= 0)
		err = write_copy(&file->held[1], real, dir, "debug");
	free(dir);
	if (err)
		return err;

	/* With the copy in place, this only makes the link and looks for a debug file. */
	if (build_id_cache__linkname(hex, link, sizeof(link)) && is_stale(link, bid))
		unlink(link);
	return build_id_cache__add(hex, name, NULL, NULL, false, false, NULL, NULL) ? -EIO : 0;
}

static int hash_contents(const struct held *held, struct build_id *bid)
{
	struct blake2s_ctx ctx;
	u8 block[SZ_64K];
	ssize_t size;

	blake2s_init(&ctx, BUILD_ID_SIZE);
	for (off_t at = 0; at < held->stat.st_size; at += size) {
		size = pread(held->fd, block, sizeof(block), at);
		if (size <= 0)
			return size ? -errno : -ESTALE;
		blake2s_update(&ctx, block, size);
	}
	blake2s_final(&ctx, bid->data);
	bid->size = BUILD_ID_SIZE;
	return 0;
}

static int save_by_inode(struct kept_file *file, const struct dso *dso)
{
	const struct held *held = &file->held[0];
	struct build_id bid = { .size = 0 };
	struct stat st;
	int err = 0;

	if (file->was_rewritten)
		pr_warning("%s was written over and run again: some of its names may be wrong.\n",
			   dso__long_name(dso));

	if (file->saved_as.size ||
	    (!stat(dso__long_name(dso), &st) && st.st_dev == held->stat.st_dev &&
	     st.st_ino == held->stat.st_ino && is_unchanged(&st, &held->stat)))
		return 0;

	if (!held->is_copy && (fstat(held->fd, &st) || !is_unchanged(&st, &held->stat)))
		return -ESTALE;

	/* The kernel reads only the ids in the page cache. Leave an id to the true file. */
	if (file->is_rebuilt || fd__read_build_id(held->fd, &bid) <= 0)
		err = hash_contents(held, &bid);
	if (!err && !is_cached(&bid))
		err = save(file, &bid, dso);
	if (!err)
		file->saved_as = bid;
	return err;
}

static struct kept_file *find_file(struct kept_files *files, const struct dso *dso)
{
	struct dso_id by_build_id = { .build_id = *dso__bid(dso) }, by_inode = *dso__id_const(dso);
	struct kept_file *file = NULL;

	memset(&by_inode.build_id, 0, sizeof(by_inode.build_id));
	if (dso__has_build_id(dso))
		hashmap__find(&files->by_id, &by_build_id, &file);
	if (!file && by_inode.mmap2_valid)
		hashmap__find(&files->by_id, &by_inode, &file);
	return file;
}

static int save_dso(struct dso *dso, struct machine *machine __maybe_unused, void *files)
{
	struct kept_file *file = dso__hit(dso) ? find_file(files, dso) : NULL;
	const struct build_id *bid = dso__bid(dso);
	const char *path = dso__long_name(dso);
	int err = 0;

	if (!file)
		return 0;

	if (file->held[0].is_too_large || file->held[1].is_too_large)
		pr_warning("Not keeping %s%s: the limits are %lld GiB a file and %lld in all.\n",
			   file->held[0].is_too_large ? "" : "the debug file of ",
			   dso__long_name(dso), MAX_FILE / SZ_1G, MAX_FILES / SZ_1G);
	if (file->held[0].is_too_large)
		return 0;

	/* The usual way of caching need not go into the task's namespace now. */
	mutex_lock(dso__lock(dso));
	dso__set_nsinfo(dso, NULL);
	mutex_unlock(dso__lock(dso));

	if (file->id.mmap2_valid)
		err = save_by_inode(file, dso);
	else if (file->held[0].fd >= 0 && !is_cached(bid) &&
		 (is_cached_image(bid) || !has_build_id(path, bid)))
		err = save(file, bid, dso);
	if (err)
		pr_warning("Cannot save %s in %s: %s\n", path, buildid_dir, strerror(-err));
	return 0;
}

/*
 * Put into the build id cache the files that were hit, and that are not at their paths.
 *
 * Return: true if the recording needs a table of build ids to find some of them.
 */
bool kept_files__save(struct kept_files *files, struct machine *machine)
{
	struct hashmap_entry *entry;
	bool needs_table = false;
	char name[128];
	size_t bucket;

	mutex_lock(&files->lock);
	machine__for_each_dso(machine, save_dso, files);
	hashmap__for_each_entry(&files->by_id, entry, bucket) {
		struct kept_file *file = entry->pvalue;
		struct dso *alias;

		if (!file->saved_as.size)
			continue;

		alias = machine__findnew_dso(machine, inode_name(&file->id, name, sizeof(name)));
		if (alias) {
			dso__set_build_id(alias, &file->saved_as);
			dso__set_hit(alias);
			needs_table = true;
		}
		dso__put(alias);
	}
	if (files->overflowed)
		pr_warning("Not every binary could be kept open; raise the limit of 'ulimit -n'.\n");
	mutex_unlock(&files->lock);
	return needs_table;
}

/* If the recording saved the file that has the inode in @id, make that @dso's stand-in. */
void dso__find_kept_file(struct dso *dso, const struct dso_id *id, struct machine *machine)
{
	char path[PATH_MAX];
	struct dso *alias;

	if (!id->mmap2_valid || !id->ino || dso__stand_in(dso, false))
		return;

	alias = dsos__find(&machine->dsos, inode_name(id, path, sizeof(path)), /*cmp_short=*/false);
	if (alias && cache_path(dso__bid(alias), path)) {
		/* For perf archive. */
		dso__set_hit(alias);
		if (!access(path, R_OK) &&
		    (!dso__has_build_id(dso) || has_build_id(path, dso__bid(dso))))
			dso__set_stand_in(dso, /*is_debug=*/false, path);
	}
	dso__put(alias);
}
