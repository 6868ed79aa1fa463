// SPDX-License-Identifier: GPL-2.0
/* Show on the terminal how far a long job has got, on a line that is wiped afterwards. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <linux/time64.h>

#include "../progress.h"
#include "util/debug.h"
#include "util/time-utils.h"

#define QUIET_TIME	NSEC_PER_SEC

static int terminal = -1;
static u64 start;
static bool shown;

static void stdio_progress__finish(void)
{
	if (shown)
		dprintf(terminal, "\r\033[K");
	shown = false;
}

static void stdio_progress__update(struct ui_progress *p)
{
	/* A job in the background leaves the terminal alone. */
	if (rdclock() - start < QUIET_TIME || !p->total || tcgetpgrp(terminal) != getpgrp())
		return;

	dprintf(terminal, "\r%s %d%%\033[K", p->title, (int)(100.0 * p->curr / p->total));
	shown = true;
}

static struct ui_progress_ops stdio_progress__ops = {
	.update	= stdio_progress__update,
	.finish	= stdio_progress__finish,
};

/* For a command that prints nothing on the terminal while it reads. Call it before the pager. */
void stdio_progress__init(void)
{
	if (terminal >= 0 || quiet || verbose > 0 || dump_trace || !isatty(STDERR_FILENO))
		return;

	terminal = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	start = rdclock();
	ui_progress__ops = &stdio_progress__ops;
}
