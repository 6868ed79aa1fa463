// SPDX-License-Identifier: GPL-2.0
// 3,500 calls of six frames each, five of them inlined: 21,000 frames in a dump of 56 KB.
// It works on the way down too, so that a report's graph branches all along.
#include "../cases/stacks/case.h"

#define CALLS 3500

static long run_ms = RUN_MS / 2;

static void descend(int levels);

#define LEVEL(name, next) INLINE void name(int levels) { next(levels); no_tail_call(); }

LEVEL(level5, descend)
LEVEL(level4, level5)
LEVEL(level3, level4)
LEVEL(level2, level3)
LEVEL(level1, level2)

FRAME void hot(void)
{
	for (long ms = 0; ms < run_ms; ms++)
		spin(1);
}

static FRAME void descend(int levels)
{
	for (int i = 0; i < 20000; i++)
		__asm__ volatile("");
	if (levels > 1)
		level1(levels - 1);
	else
		hot();
	no_tail_call();
}

int main(int argc, char **argv)
{
	if (argc > 1)
		run_ms = atol(argv[1]);
	descend(CALLS);
	return 0;
}
