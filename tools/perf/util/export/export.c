// SPDX-License-Identifier: GPL-2.0
/* Write a profile to the files that were asked for. One that fails stays as it was. */
#include "export.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "profile.h"
#include "util/debug.h"
#include "util/util.h"

static int (* const writers[EXPORT_NR_FORMATS])(const struct export_profile *, FILE *) = {
	[EXPORT_FOLDED]		= export_profile__write_folded,
	[EXPORT_HTML]		= export_profile__write_html,
	[EXPORT_PPROF]		= export_profile__write_pprof,
	[EXPORT_FIREFOX]	= export_profile__write_firefox,
};

bool export__wanted(const struct export *export)
{
	for (int i = 0; i < EXPORT_NR_FORMATS; i++) {
		if (export->paths[i])
			return true;
	}
	return false;
}

/* Open a file that is to replace @path, and name it in @temp; or open what cannot be replaced. */
static FILE *open_output(const char *path, char *temp)
{
	mode_t mask = umask(0);
	struct stat st = { .st_mode = S_IFREG | (0666 & ~mask) };
	int fd;

	umask(mask);
	*temp = '\0';
	if (!strcmp(path, "-"))
		return fdopen(dup(STDOUT_FILENO), "w");
	if (!*path || (!lstat(path, &st) && !S_ISREG(st.st_mode)))
		return fopen(path, "w");

	snprintf(temp, PATH_MAX, "%s.XXXXXX", path);
	fd = mkstemp(temp);
	if (fd < 0)
		return NULL;
	fchmod(fd, st.st_mode & 0777);
	return fdopen(fd, "w");
}

static int write_output(const struct export *export, int format)
{
	const char *path = export->paths[format];
	char temp[PATH_MAX];
	FILE *fp = open_output(path, temp);
	int err = fp ? writers[format](export->profile, fp) : -errno;

	if (fp) {
		if (!err && (fflush(fp) || ferror(fp)))
			err = -errno;
		if (fclose(fp) && !err)
			err = -errno;
		if (!err && *temp && rename(temp, path))
			err = -errno;
		if (err && *temp)
			unlink(temp);
	}
	if (err)
		pr_err("Cannot write '%s': %s.\n", path, strerror(-err));
	return err;
}

/* Return: why a format cannot be written, as far as can be told before the recording is read. */
static const char *check_output(const struct export *export, int format, const char *recording)
{
	const char *path = export->paths[format];
	struct stat input, st;
	char temp[PATH_MAX];
	FILE *fp;

	for (int i = 0; i < format; i++) {
		if (export->paths[i] && !strcmp(export->paths[i], path))
			return "it is given for two formats";
	}
	if (!stat(path, &st)) {
		if (!stat(recording, &input) && input.st_dev == st.st_dev &&
		    input.st_ino == st.st_ino)
			return "it is the recording";
		return S_ISDIR(st.st_mode) ? strerror(EISDIR) : NULL;
	}

	fp = open_output(path, temp);
	if (!fp)
		return strerror(errno);
	fclose(fp);
	unlink(temp);
	return NULL;
}

/* Return: 0, or a negative error that has been reported. */
int export__begin(struct export *export, const char *recording)
{
	for (int i = 0; i < EXPORT_NR_FORMATS; i++) {
		const char *why = export->paths[i] ? check_output(export, i, recording) : NULL;

		if (why) {
			pr_err("Cannot write '%s': %s.\n", export->paths[i], why);
			return -EINVAL;
		}
	}

	export->profile = export_profile__new(perf_basename(recording));
	if (!export->profile)
		return -ENOMEM;
	export->profile->keep_samples = export->paths[EXPORT_FIREFOX];
	return 0;
}

/* Write the samples so far, even if reading them ended in @err. Return: the first error. */
int export__end(struct export *export, int err)
{
	if (!export->profile)
		return err;

	if (export->profile->totals.nr) {
		if (err)
			pr_err("Reading stopped early; writing the samples before that.\n");
		for (int i = 0; i < EXPORT_NR_FORMATS; i++) {
			int failed = export->paths[i] ? write_output(export, i) : 0;

			err = err ?: failed;
		}
	} else if (!err) {
		pr_err("There are no samples to write.\n");
		err = -ENODATA;
	}
	export_profile__delete(export->profile);
	return err;
}
