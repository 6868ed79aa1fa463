/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_ADVICE_H
#define __PERF_JIT_ADVICE_H

#include <stdbool.h>
#include <stdio.h>
#include <linux/types.h>

struct map;
struct thread;

#define NR_JIT_RUNTIMES	7

/**
 * struct jit_advice - the chains whose generated code has no names
 * @chains: how many there are, by what would name the code
 * @pid: the process of the last one
 * @generation: that of its mappings
 * @runtime: its index in @chains
 */
struct jit_advice {
	u64	chains[NR_JIT_RUNTIMES];
	int	pid;
	u64	generation;
	int	runtime;
};

void jit_advice__count(struct jit_advice *advice, struct thread *thread, struct map *map);
bool jit_advice__is_due(const struct jit_advice *advice);
size_t jit_advice__fprintf(const struct jit_advice *advice, FILE *fp);

#endif /* __PERF_JIT_ADVICE_H */
