// SPDX-License-Identifier: GPL-2.0
/*
 * Open the very file that a live process has mapped, wherever its root is and
 * whatever has become of the file's name.
 *
 * The process may be hostile and perf may be root. So no symbolic link of the
 * process's is followed, nothing is opened for reading until it is known to be
 * a regular file, and the file must have the event's build id or inode.
 */
#include "mapped-file.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <linux/kernel.h>
#include <linux/magic.h>
#include <linux/string.h>
#include <perf/event.h>

#include "build-id.h"
#include "symbol.h"

/* There is a time limit for reading the maps of a process. */
#define MAX_LINKS_PER_PROCESS	16384

char *fd__path(int fd, char path[FD_PATH_SIZE])
{
	snprintf(path, FD_PATH_SIZE, "/proc/self/fd/%d", fd);
	return path;
}

int fd__read_build_id(int fd, struct build_id *bid)
{
	char path[FD_PATH_SIZE];

	return filename__read_build_id(fd__path(fd, path), bid);
}

/* The kernel's own regular files, which it can be harmful to read, are empty or in these. */
static bool is_plain_file(int handle, struct stat *st)
{
	struct statfs fs;

	return !fstat(handle, st) && S_ISREG(st->st_mode) && st->st_size &&
	       !fstatfs(handle, &fs) && fs.f_type != PROC_SUPER_MAGIC && fs.f_type != SYSFS_MAGIC;
}

static bool has_contents(int fd, const struct perf_record_mmap2 *event)
{
	struct build_id bid = { .size = 0 };
	char magic[SELFMAG];

	if (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG))
		return false;

	return !(event->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) ||
	       (fd__read_build_id(fd, &bid) > 0 && bid.size == event->build_id_size &&
		!memcmp(bid.data, event->build_id, bid.size));
}

/* Close @handle, which is O_PATH, and open its file if that is @event's. */
static int open_handle(int handle, const struct perf_record_mmap2 *event)
{
	bool by_build_id = event->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
	char path[FD_PATH_SIZE];
	struct stat st;
	int fd = -1;

	if (handle < 0)
		return -1;

	/* On overlayfs and btrfs, stat() has another device than the event. */
	if (is_plain_file(handle, &st) && (by_build_id || st.st_ino == event->ino))
		fd = open(fd__path(handle, path), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	close(handle);

	if (fd >= 0 && !has_contents(fd, event)) {
		close(fd);
		/* With the right inode, there is no other file to look for. */
		return by_build_id ? -1 : -ENOEXEC;
	}
	return fd;
}

/* The kernel's names of files have neither links nor "..". */
static int walk(const char *root, const char *name)
{
	int handle = open(root, O_PATH | O_CLOEXEC);
	char parts[PATH_MAX], *rest = parts, *part;

	strlcpy(parts, name, sizeof(parts));
	while (handle >= 0 && (part = strsep(&rest, "/"))) {
		int parent = handle;

		if (!*part)
			continue;
		handle = -1;
		if (strcmp(part, ".."))
			handle = openat(parent, part, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		close(parent);
	}
	return handle;
}

/* Open the file at @name as @pid sees it, or perf if @pid is 0, provided that it is @event's. */
int mapped_file__open_path(const struct perf_record_mmap2 *event, pid_t pid, const char *name)
{
	char root[64] = "/", prefix[PATH_MAX];
	ssize_t len;
	int fd;

	if (pid)
		snprintf(root, sizeof(root), "/proc/%d/root", pid);
	fd = open_handle(walk(root, name), event);
	if (fd != -1)
		return fd;

	/* After a chroot(), an event's name starts at the new root, but that in maps does not. */
	len = readlink(root, prefix, sizeof(prefix));
	if (len > 1 && !strncmp(name, prefix, len) && name[len] == '/')
		return open_handle(walk(root, name + len), event);
	return -1;
}

static int open_link(const struct perf_record_mmap2 *event, const char *link)
{
	char path[PATH_MAX];

	scnprintf(path, sizeof(path), "/proc/%d/%s", event->tid, link);
	return open_handle(open(path, O_PATH | O_CLOEXEC), event);
}

static int open_descriptor(const struct perf_record_mmap2 *event)
{
	static __thread unsigned int tid, links;
	const char *name = strrchr(event->filename, '/');
	char path[PATH_MAX];
	struct dirent *entry;
	int fd = -1;
	DIR *dir;

	if (tid != event->tid)
		links = 0;
	tid = event->tid;

	snprintf(path, sizeof(path), "/proc/%d/fd", event->tid);
	dir = opendir(path);
	if (!dir)
		return -1;

	for (; fd == -1 && links < MAX_LINKS_PER_PROCESS && (entry = readdir(dir)); links++) {
		ssize_t len = readlinkat(dirfd(dir), entry->d_name, path, sizeof(path));

		if (len > 0 && memmem(path, len, name, strlen(name)))
			fd = open_handle(openat(dirfd(dir), entry->d_name, O_PATH | O_CLOEXEC),
					 event);
	}
	closedir(dir);
	return fd;
}

/* Return: a descriptor of the ELF file that @event is about, -ENOEXEC if it is not ELF, or -1. */
int mapped_file__open(const struct perf_record_mmap2 *event)
{
	char range[64];
	int fd;

	if (event->filename[0] != '/' || event->filename[1] == '/')
		return -1;

	/* This needs CAP_CHECKPOINT_RESTORE, and the mapping to be as it was. */
	snprintf(range, sizeof(range), "map_files/%llx-%llx", (unsigned long long)event->start,
		 (unsigned long long)(event->start + event->len));
	fd = open_link(event, range);
	if (fd == -1)
		fd = mapped_file__open_path(event, event->tid, event->filename);
	if (fd == -1)
		fd = open_link(event, "exe");
	/* Loaders make private mappings. */
	if (fd == -1 && event->prot & PROT_EXEC && !(event->flags & MAP_SHARED))
		fd = open_descriptor(event);
	return fd;
}

/* As filename__read_build_id(), for an event that has an inode. 0 if the file has no id. */
int mapped_file__read_build_id(const struct perf_record_mmap2 *event, struct build_id *bid)
{
	/* A database may have thousands of these, and none is a binary. */
	bool is_data = event->flags & MAP_SHARED && !(event->prot & PROT_EXEC);
	int fd = is_data ? -1 : mapped_file__open(event), size;

	if (fd < 0)
		return -1;

	size = fd__read_build_id(fd, bid);
	close(fd);
	return max(size, 0);
}
