/* SPDX-License-Identifier: GPL-2.0 */
/* Read and set the files of /proc/sys/kernel that hold one number. */
#ifndef __SELFTESTS_PERF_SYSCTL_H
#define __SELFTESTS_PERF_SYSCTL_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

#define NO_SYSCTL	INT_MIN

static inline FILE *sysctl_open(const char *name, const char *mode)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/sys/kernel/%s", name);
	return fopen(path, mode);
}

static inline int sysctl_get(const char *name)
{
	FILE *file = sysctl_open(name, "r");
	int value;

	if (!file)
		return NO_SYSCTL;
	if (fscanf(file, "%d", &value) != 1)
		value = NO_SYSCTL;
	fclose(file);
	return value;
}

static inline bool sysctl_set(const char *name, int value)
{
	FILE *file = value == NO_SYSCTL ? NULL : sysctl_open(name, "w");

	if (!file)
		return false;
	fprintf(file, "%d\n", value);
	return !fclose(file);
}

#endif /* __SELFTESTS_PERF_SYSCTL_H */
