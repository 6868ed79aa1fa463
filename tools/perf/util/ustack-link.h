/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_USTACK_LINK_H
#define __PERF_USTACK_LINK_H

#include <linux/types.h>

struct stack_dump;
struct unwind_range;

void stack_dump__find_links(struct stack_dump *dump, u64 field_size);
unsigned int stack_dump__ranges(const struct stack_dump *dump, u64 sp, struct unwind_range *ranges);

#endif /* __PERF_USTACK_LINK_H */
