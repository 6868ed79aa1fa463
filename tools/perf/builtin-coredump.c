// SPDX-License-Identifier: GPL-2.0
/*
 * perf coredump: put hardware traces and histories into core dumps, and read them.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/log2.h>
#include <subcmd/parse-options.h>

#include "builtin.h"
#include "util/coredump/file.h"
#include "util/coredump/coredump.h"
#include "util/debug.h"
#include "util/symbol.h"

#define MIN_SIZE	(8ULL << 10)
#define MAX_SIZE	(64ULL << 20)
#define DEFAULT_COUNT	40

static int parse_size(const struct option *opt, const char *arg, int unset)
{
	u64 *size = opt->value;
	unsigned int shift = 0;
	char *end;

	*size = 0;
	if (unset)
		return 0;

	*size = strtoull(arg, &end, 10);
	if (*end == 'K' || *end == 'k')
		shift = 10;
	else if (*end == 'M' || *end == 'm')
		shift = 20;

	if (end[!!shift] || *size > MAX_SIZE >> shift || *size << shift < MIN_SIZE ||
	    !is_power_of_2(*size)) {
		pr_err("The size of a buffer is a power of two from 8K to 64M, not '%s'.\n", arg);
		return -1;
	}
	*size <<= shift;

	return 0;
}

static int parse_span(const struct option *opt, const char *arg, int unset)
{
	u32 *span_ms = opt->value;
	double seconds;
	char *end;

	*span_ms = unset ? 0 : CORE_DEFAULT_SPAN_MS;
	if (unset || !arg)
		return 0;

	seconds = strtod(arg, &end);
	if (end[*end == 's'] || !(seconds >= 0.1 && seconds <= 3600)) {
		pr_err("--history takes seconds, from 0.1 to 3600, not '%s'.\n", arg);
		return -1;
	}
	*span_ms = seconds * 1000;

	return 0;
}

static struct core_arm_opts arm_opts;

static const struct option arm_options[] = {
	OPT_CALLBACK('m', "size", &arm_opts.size, "size", "each thread's buffer (default: 64K)",
		     parse_size),
	OPT_CALLBACK_OPTARG(0, "history", &arm_opts.span_ms, NULL, "seconds",
			    "keep where each thread ran and waited (default: 10)", parse_span),
	OPT_END()
};

static unsigned int live_pid;

static const struct option reading_options[] = {
	OPT_UINTEGER('p', "pid", &live_pid, "read the history of this process, which goes on"),
	OPT_CALLBACK(0, "symfs", NULL, "directory[,layout]", SYMFS_HELP, symbol__config_symfs),
	OPT_INCR('v', "verbose", &verbose, "be more verbose"),
	OPT_END()
};

/* An option's value that may be left out has to follow a "=". */
static bool has_stray_span(const struct core_arm_opts *opts, int argc, const char **argv)
{
	if (!opts->span_ms || argc < 2 || !strchr("0123456789", *argv[0]) ||
	    argv[0][strspn(argv[0], "0123456789.s")])
		return false;

	pr_err("Write the seconds as --history=%s.\n", argv[0]);
	return true;
}

static int cmd_run(int argc, const char **argv)
{
	static const char * const usage[] = {
		"perf coredump run [<options>] [--] <command> [<arguments>]", NULL
	};

	argc = parse_options(argc, argv, arm_options, usage, PARSE_OPT_STOP_AT_NON_OPTION);
	if (!argc || has_stray_span(&arm_opts, argc, argv))
		usage_with_options(usage, arm_options);

	return coredump__run(argv, arm_opts);
}

/* Return: the only argument, or 0 if that is not a process ID. */
static pid_t parse_pid(int argc, const char **argv, const struct option *options,
		       const char * const *usage)
{
	char *end;
	long pid;

	if (parse_options(argc, argv, options, usage, 0) != 1)
		usage_with_options(usage, options);

	pid = strtol(argv[0], &end, 10);
	if (*end || pid <= 0 || pid > INT_MAX) {
		pr_err("'%s' is not a process ID.\n", argv[0]);
		return 0;
	}

	return pid;
}

static int cmd_attach(int argc, const char **argv)
{
	static const char * const usage[] = {
		"perf coredump attach [--history[=<seconds>]] [-m <size>] <pid>", NULL
	};
	pid_t pid = parse_pid(argc, argv, arm_options, usage);

	return !pid || coredump__attach(pid, arm_opts) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int cmd_detach(int argc, const char **argv)
{
	static const char * const usage[] = { "perf coredump detach <pid>", NULL };
	const struct option options[] = { OPT_END() };
	pid_t pid = parse_pid(argc, argv, options, usage);

	return !pid || coredump__detach(pid) ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* With no path, or "-", read standard input. */
static int read_core(struct core_file *core, const char *path)
{
	int fd, err;

	if (live_pid && path) {
		pr_err("Name a core or a process, not both.\n");
		return -EINVAL;
	}
	if (live_pid)
		return core_file__read_process(core, live_pid);

	if (!path || !strcmp(path, "-")) {
		if (!isatty(STDIN_FILENO))
			return core_file__read(core, STDIN_FILENO, "The input");

		pr_err("Name a core, or pipe one in.\n");
		return -EINVAL;
	}

	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0) {
		pr_err("Cannot open %s: %m.\n", path);
		return -EINVAL;
	}
	err = core_file__read(core, fd, path);
	close(fd);

	return err;
}

static int cmd_show(int argc, const char **argv)
{
	static const char * const usage[] = { "perf coredump show [<options>] [<core>]", NULL };
	struct core_show_opts opts = { .count = DEFAULT_COUNT };
	bool branches = false, insns = false;
	const struct option options[] = {
		OPT_UINTEGER('n', "count", &opts.count,
			     "show the last n steps, or all for 0 (default: 40)"),
		OPT_UINTEGER('t', "tid", &opts.tid, "show this thread, not the one that crashed"),
		OPT_BOOLEAN('a', "all", &opts.all, "show every thread"),
		OPT_BOOLEAN('b', "branches", &branches, "show every taken branch"),
		OPT_BOOLEAN('i', "insns", &insns, "show every instruction"),
		OPT_PARENT(reading_options)
	};
	struct core_file core;
	int err;

	argc = parse_options(argc, argv, options, usage, 0);
	if (argc > 1)
		usage_with_options(usage, options);
	if (opts.all && opts.tid)
		usage_with_options_msg(usage, options, "--all and --tid exclude each other");
	if (branches && insns)
		usage_with_options_msg(usage, options, "--branches and --insns exclude each other");
	opts.view = insns ? CORE_VIEW_INSNS : branches ? CORE_VIEW_BRANCHES : CORE_VIEW_CALLS;

	if (read_core(&core, argc ? argv[0] : NULL))
		return EXIT_FAILURE;
	err = coredump__show(&core, &opts);
	core_file__exit(&core);

	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int cmd_export(int argc, const char **argv)
{
	static const char * const usage[] = { "perf coredump export [<options>] [<core>]", NULL };
	const char *output = "perf.data";
	bool history = false;
	const struct option options[] = {
		OPT_BOOLEAN(0, "history", &history, "write the history, though there is a trace"),
		OPT_STRING('o', "output", &output, "file", "write this file (default: perf.data)"),
		OPT_PARENT(reading_options)
	};
	struct core_file core;
	int err;

	argc = parse_options(argc, argv, options, usage, 0);
	if (argc > 1)
		usage_with_options(usage, options);
	if (!strcmp(output, "-")) {
		pr_err("A trace cannot be decoded reliably from a pipe; name a file with -o.\n");
		return EXIT_FAILURE;
	}

	if (read_core(&core, argc ? argv[0] : NULL))
		return EXIT_FAILURE;
	err = coredump__export(&core, output, history);
	core_file__exit(&core);

	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int cmd_coredump(int argc, const char **argv)
{
	static const struct {
		const char	*name;
		int		(*run)(int argc, const char **argv);
	} commands[] = {
		{ "run",	cmd_run },
		{ "attach",	cmd_attach },
		{ "detach",	cmd_detach },
		{ "show",	cmd_show },
		{ "export",	cmd_export },
	};
	static const char * const names[] = { "run", "attach", "detach", "show", "export", NULL };
	static const char * const usage[] = {
		"perf coredump {run|attach|detach|show|export} [<options>]", NULL
	};
	const struct option options[] = { OPT_END() };

	argc = parse_options_subcommand(argc, argv, options, names, (const char **)usage,
					PARSE_OPT_STOP_AT_NON_OPTION);
	if (!argc)
		usage_with_options(usage, options);

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(argv[0], commands[i].name))
			return commands[i].run(argc, argv);
	}

	usage_with_options_msg(usage, options, "Unknown subcommand '%s'", argv[0]);
}
