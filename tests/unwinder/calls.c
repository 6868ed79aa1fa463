// SPDX-License-Identifier: GPL-2.0
// main, outer, realigned, hot, and a call through the PLT. ./build makes it in many ways.
#include "../cases/stacks/case.h"

// With an argument it does each thing once, so that it can be stepped through.
static int is_brief;

FRAME void hot(void)
{
	if (is_brief) {
		keep((long)abs((int)cpu_ms()));
		return;
	}
	// By the millisecond, so that a pause of the whole guest does not use up the time.
	for (int ms = 0; ms < RUN_MS / 4; ms++)
		for (long start = cpu_ms(); cpu_ms() == start; )
			for (int i = 0; i < 20000; i++)
				keep((long)abs(i));
}

// An aligned variable beside one of variable size makes gcc describe the frame by expressions.
FRAME void realigned(int size)
{
	_Alignas(64) char aligned[64];
	char variable[size];

	keep(aligned);
	keep(variable);
	hot();
	keep(aligned);
}

FRAME void outer(void)
{
	realigned(100);
	no_tail_call();
}

int main(int argc, char **argv)
{
	is_brief = argc > 1;
	outer();
	return 0;
}
