// SPDX-License-Identifier: GPL-2.0
/*
 * Run x86 instructions on symbols in place of values, and read unwind rules off
 * the result. There are two ways to:
 *
 * - Run from a frame's pc to a "ret". That tells where, at the pc, the values
 *   were that the caller gets back.
 * - Run from the function's entry to the pc. That tells where the caller's
 *   values have gone.
 *
 * Stores through other pointers than the stack's are taken to miss the words
 * that matter.
 */
#include "x86-state.h"

#include <elf.h>
#include <string.h>
#include <linux/bits.h>
#include <linux/kernel.h>

#include "arch.h"
#include "rules.h"

static const struct x86_value unknown = { .base = X86_NO_REG };

int x86_word_size(const struct unwind_arch *arch)
{
	return arch->e_machine == EM_X86_64 ? 8 : 4;
}

/* The DWARF number of a register. */
u8 x86_column(const struct unwind_arch *arch, u8 reg)
{
	static const u8 columns_64[] = { 0, 2, 1, 3, 7, 6, 4, 5 };

	return arch->e_machine == EM_X86_64 && reg < 8 ? columns_64[reg] : reg;
}

/* The registers that a call preserves, by the numbers of x86-op.h. */
u16 x86_preserved(const struct unwind_arch *arch)
{
	return BIT(X86_BX) | BIT(X86_BP) |
	       (arch->e_machine == EM_X86_64 ? GENMASK(15, 12) : BIT(X86_SI) | BIT(X86_DI));
}

static struct x86_value initial(u16 reg)
{
	return (struct x86_value){ .base = reg };
}

static struct x86_value plus(struct x86_value val, s32 offset)
{
	if (val.base != X86_NO_REG)
		val.offset[val.loads] += (u32)offset;
	return val;
}

static bool equal(struct x86_value a, struct x86_value b)
{
	return a.base != X86_NO_REG && !memcmp(&a, &b, sizeof(a));
}

/* Is @a a constant away from @b? */
static bool distance(struct x86_value a, struct x86_value b, s64 *result)
{
	*result = (s64)a.offset[a.loads] - b.offset[b.loads];
	return *result == (s32)*result && equal(a, plus(b, *result));
}

/* Is @val a word of memory as it was at the start? */
static bool address_of(struct x86_value val, struct x86_value *addr)
{
	if (!val.loads || val.offset[val.loads])
		return false;
	*addr = val;
	addr->loads--;
	return true;
}

static struct x86_value get(const struct x86_state *state, u8 reg)
{
	return reg == X86_NO_REG ? unknown : state->regs[reg];
}

static void set(struct x86_state *state, u8 reg, struct x86_value val)
{
	if (reg == X86_SP && val.base == X86_NO_REG)
		val = initial(state->next_base++);
	if (reg != X86_NO_REG)
		state->regs[reg] = val;
}

static struct x86_value load(const struct x86_state *state, struct x86_value addr)
{
	for (int i = 0; i < state->nr_slots; i++) {
		if (equal(state->slots[i].addr, addr))
			return state->slots[i].val;
	}
	if (addr.base >= X86_NO_REG || addr.loads == X86_MAX_LOADS)
		return unknown;
	addr.loads++;
	return addr;
}

static void store(struct x86_state *state, struct x86_value addr, struct x86_value val)
{
	s64 offset;

	for (int i = 0; i < state->nr_slots; i++) {
		if (equal(state->slots[i].addr, addr)) {
			state->slots[i].val = val;
			return;
		}
	}
	if (val.base != X86_NO_REG && state->nr_slots < X86_MAX_SLOTS &&
	    (addr.base == X86_SP || distance(addr, state->regs[X86_SP], &offset)))
		state->slots[state->nr_slots++] = (struct x86_slot){ addr, val };
}

void x86_state__init(struct x86_state *state, const struct unwind_arch *arch)
{
	state->arch = arch;
	state->next_base = X86_NO_REG + 1;
	state->nr_slots = 0;
	for (int reg = 0; reg < X86_NR_REGS; reg++)
		state->regs[reg] = initial(reg);
}

static void pop(struct x86_state *state, struct x86_value sp, u8 reg)
{
	set(state, X86_SP, plus(sp, x86_word_size(state->arch)));
	set(state, reg, load(state, sp));
}

void x86_state__apply(struct x86_state *state, const struct x86_op *op)
{
	struct x86_value src;

	switch (op->kind) {
	case X86_ADDRESS:
	case X86_MOVE:
		set(state, op->dst, plus(get(state, op->src), op->disp));
		break;
	case X86_LOAD:
		set(state, op->dst, load(state, plus(get(state, op->src), op->disp)));
		break;
	case X86_STORE:
		store(state, plus(get(state, op->dst), op->disp), get(state, op->src));
		break;
	case X86_PUSH:
		src = get(state, op->src);
		state->regs[X86_SP] = plus(state->regs[X86_SP], -x86_word_size(state->arch));
		store(state, state->regs[X86_SP], src);
		break;
	case X86_POP:
		pop(state, state->regs[X86_SP], op->dst);
		break;
	case X86_LEAVE:
		pop(state, state->regs[X86_BP], X86_BP);
		break;
	default:
		break;
	}
	for (u16 left = op->clobbers; left; left &= left - 1)
		set(state, __builtin_ctz(left), unknown);
}

/* Express a value as a register plus a constant, or as a word there plus a constant. */
static bool to_rule(const struct unwind_arch *arch, struct x86_value val, struct unwind_rule *rule)
{
	if (val.base >= X86_NO_REG || val.loads > 1)
		return false;

	*rule = (struct unwind_rule){
		.how = val.loads ? RULE_AT_REG : RULE_REG,
		.column = x86_column(arch, val.base),
		.offset = val.offset[0],
		.addend = val.offset[1],
	};
	return true;
}

static void add_rule(struct unwind_rules *rules, const struct unwind_arch *arch, u8 reg,
		     struct x86_value val, struct x86_value cfa)
{
	struct unwind_rule *rule = &rules->regs[rules->nr];
	struct x86_value addr;
	s64 offset;

	if (address_of(val, &addr) && distance(addr, cfa, &offset))
		*rule = (struct unwind_rule){ .how = RULE_AT_CFA, .offset = offset };
	else if (!to_rule(arch, val, rule))
		return;
	rule->reg = x86_column(arch, reg);
	rules->nr++;
}

/**
 * x86_state__at_return - the rules at the start of a path that has come to a "ret"
 * @state: begun by x86_state__init()
 * @rules: the result
 *
 * Return: false if the return address is not one that the frame had at the start.
 */
bool x86_state__at_return(const struct x86_state *state, struct unwind_rules *rules)
{
	const struct unwind_arch *arch = state->arch;
	struct x86_value cfa;

	/* Some code moves its return address before it returns. What counts is where it was. */
	if (!address_of(load(state, state->regs[X86_SP]), &cfa))
		return false;

	/* One below the stack pointer has yet to be pushed; one in a structure is a longjmp. */
	if (cfa.loads ? cfa.base != X86_SP && cfa.base != X86_BP :
			cfa.base == X86_SP && cfa.offset[0] < 0)
		return false;

	cfa = plus(cfa, x86_word_size(arch));
	unwind_rules__init(rules, arch, x86_word_size(arch));
	if (!to_rule(arch, cfa, &rules->cfa))
		return false;

	for (int reg = 0; reg < arch->nr_regs; reg++) {
		if (!(x86_preserved(arch) & BIT(reg)))
			continue;
		if (equal(state->regs[reg], initial(reg)))
			rules->same |= BIT_ULL(x86_column(arch, reg));
		else
			add_rule(rules, arch, reg, state->regs[reg], cfa);
	}
	return true;
}

/**
 * x86_state__assume - begin a path in the middle of a function
 * @state: as from x86_state__init(), which stands for the function's entry
 * @rules: those at the path's start
 *
 * Return: false if the rules are of a kind that cannot be assumed.
 */
bool x86_state__assume(struct x86_state *state, const struct unwind_rules *rules)
{
	const struct unwind_arch *arch = state->arch;
	struct x86_value cfa = plus(initial(X86_SP), x86_word_size(arch));

	for (int reg = 0; reg < arch->nr_regs; reg++) {
		u8 column = x86_column(arch, reg);

		if (column == rules->cfa.column)
			set(state, reg, plus(cfa, -rules->cfa.offset));
		else if (!(rules->same & BIT_ULL(column)))
			set(state, reg, unknown);

		for (int i = 0; i < rules->nr; i++) {
			if (rules->regs[i].reg != column || reg == X86_SP)
				continue;
			if (rules->regs[i].how != RULE_AT_CFA)
				return false;
			store(state, plus(cfa, rules->regs[i].offset), initial(reg));
		}
	}
	return rules->cfa.how == RULE_REG;
}

/* Express @val, which is in terms of the function's entry, by the registers of now. */
static bool from_registers(const struct x86_state *state, struct x86_value val,
			   struct x86_value *result)
{
	bool has_frame = equal(load(state, state->regs[X86_BP]), initial(X86_BP));
	s64 offset;

	/* A frame pointer holds on every path, whatever they do to the stack pointer. */
	for (int reg = has_frame ? X86_BP : X86_SP; reg >= X86_SP; reg--) {
		if (distance(val, state->regs[reg], &offset)) {
			*result = plus(initial(reg), offset);
			return true;
		}
	}
	return false;
}

/* Find the word on the stack that holds @val plus a constant, or with @exactly just @val. */
static bool from_slots(const struct x86_state *state, struct x86_value val, bool exactly,
		       struct x86_value cfa, struct x86_value *result)
{
	s64 offset, height;

	for (const struct x86_slot *slot = state->slots; slot < state->slots + state->nr_slots;
	     slot++) {
		if (!distance(val, slot->val, &offset) || (exactly && offset) ||
		    (distance(slot->addr, state->regs[X86_SP], &height) && height < 0))
			continue;

		if (exactly && distance(slot->addr, initial(X86_SP), &height))
			*result = plus(cfa, height - x86_word_size(state->arch));
		else if (!from_registers(state, slot->addr, result))
			continue;
		result->offset[++result->loads] = offset;
		return true;
	}
	return false;
}

/**
 * x86_state__since_entry - the rules at the end of a path from a function's entry
 * @state: begun by x86_state__init(), and perhaps x86_state__assume()
 * @rules: the result
 *
 * Return: false if the path has lost the stack pointer, or popped the return address.
 */
bool x86_state__since_entry(const struct x86_state *state, struct unwind_rules *rules)
{
	const struct unwind_arch *arch = state->arch;
	struct x86_value top = plus(initial(X86_SP), x86_word_size(arch)), cfa, val;
	s64 height;

	if (distance(state->regs[X86_SP], initial(X86_SP), &height) && height > 0)
		return false;
	if (!from_registers(state, top, &cfa) && !from_slots(state, top, false, unknown, &cfa))
		return false;

	unwind_rules__init(rules, arch, x86_word_size(arch));
	to_rule(arch, cfa, &rules->cfa);
	for (int reg = 0; reg < arch->nr_regs; reg++) {
		if (!(x86_preserved(arch) & BIT(reg)))
			continue;
		if (from_slots(state, initial(reg), true, cfa, &val))
			add_rule(rules, arch, reg, val, cfa);
		else if (equal(state->regs[reg], initial(reg)))
			rules->same |= BIT_ULL(x86_column(arch, reg));
	}
	return true;
}
