// SPDX-License-Identifier: GPL-2.0
/* Tell how to get names for generated code. The files that a process maps show its runtime. */
#include "jit-advice.h"

#include <inttypes.h>
#include <linux/kernel.h>

#include "dso.h"
#include "map.h"
#include "maps.h"
#include "string2.h"
#include "thread.h"

/* The first that a process has a file of is its runtime. */
static const struct {
	const char *files;
	const char *advice;
} runtimes[NR_JIT_RUNTIMES] = {
	/* The jitdump is in use, so what it has not named has no names. */
	{ "jitted-*.so", "" },
	{ "jit-*.dump", "record with -k mono, and read the output of 'perf inject --jit'" },
	{ "libjvm.so", "run java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit" },
	{ "node", "run node with --perf-basic-prof" },
	{ "libnode.so*", "run node with --perf-basic-prof" },
	{ "libcoreclr.so", "run dotnet with DOTNET_PerfMapEnabled=1" },
	{ "*", "have the program list its code in /tmp/perf-PID.map, and keep that file" },
};

static int note_runtime(struct map *map, void *data)
{
	int *runtime = data;

	for (int i = 0; i < *runtime; i++) {
		if (strglobmatch(dso__short_name(map__dso(map)), runtimes[i].files))
			*runtime = i;
	}
	return 0;
}

/* A chain of @thread has a frame without a name in @map, which is anonymous memory. */
void jit_advice__count(struct jit_advice *advice, struct thread *thread, struct map *map)
{
	struct maps *maps = thread__maps(thread);

	/* The runtime has been asked for names already, and has none for this code. */
	if (dso__has_symbols(map__dso(map)))
		return;

	if (advice->pid != thread__pid(thread) || advice->generation != maps__generation(maps)) {
		advice->pid = thread__pid(thread);
		advice->generation = maps__generation(maps);
		advice->runtime = NR_JIT_RUNTIMES - 1;
		maps__for_each_map(maps, note_runtime, &advice->runtime);
	}
	if (*runtimes[advice->runtime].advice)
		advice->chains[advice->runtime]++;
}

bool jit_advice__is_due(const struct jit_advice *advice)
{
	for (int i = 0; i < NR_JIT_RUNTIMES; i++) {
		if (advice->chains[i])
			return true;
	}
	return false;
}

size_t jit_advice__fprintf(const struct jit_advice *advice, FILE *fp)
{
	size_t printed = 0;

	for (int i = 0; i < NR_JIT_RUNTIMES; i++) {
		if (!advice->chains[i])
			continue;
		printed += fprintf(fp, "Generated code has no names in %" PRIu64 " chains: %s\n",
				   advice->chains[i], runtimes[i].advice);
	}
	return printed;
}
