// SPDX-License-Identifier: GPL-2.0
/* Ask the debuginfod servers in DEBUGINFOD_URLS for a file that this machine lacks. */
#include "dso-fetch.h"

#ifdef HAVE_DEBUGINFOD_SUPPORT
#include <elfutils/debuginfod.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "debug.h"
#include "dso.h"

/*
 * Make the server's copy of @dso, or of its debug file, its stand-in. The
 * caller holds the DSO's lock, and is in perf's own mount namespace.
 *
 * Return: true if there is now a stand-in that there was not before.
 */
bool dso__fetch(struct dso *dso, bool is_debug)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
	const struct build_id *bid = dso__bid(dso);
	debuginfod_client *client;
	char *path = NULL;
	int fd;

	if (!urls || !*urls || !dso__has_build_id(dso) || dso__kernel(dso) ||
	    dso__stand_in(dso, is_debug))
		return false;

	client = debuginfod_begin();
	if (!client)
		return false;

	if (is_debug)
		fd = debuginfod_find_debuginfo(client, bid->data, bid->size, &path);
	else
		fd = debuginfod_find_executable(client, bid->data, bid->size, &path);
	debuginfod_end(client);

	pr_debug("debuginfod: %s of %s: %s\n", is_debug ? "debug file" : "executable",
		 dso__long_name(dso), fd < 0 ? strerror(-fd) : path);
	if (fd < 0)
		return false;

	close(fd);
	dso__set_stand_in(dso, is_debug, path);
	free(path);
	return dso__stand_in(dso, is_debug);
}
#endif /* HAVE_DEBUGINFOD_SUPPORT */
