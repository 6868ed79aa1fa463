// SPDX-License-Identifier: GPL-2.0
/* Apply one frame's rules to its registers, giving the caller's. */
#include "step.h"

/* powerpc keeps the return address in the first words of the caller's frame. */
#define LINKAGE_AREA	32

/* Find what @rule gives. If it is in memory, @slot is where. */
static __always_inline enum callchain_cut apply(struct unwind_step *step,
						const struct unwind_rule *rule, u64 *slot, u64 *val)
{
	enum callchain_cut cut;

	switch (rule->how) {
	case RULE_AT_CFA:
		*slot = unwind_step__wrap(step, step->cfa + rule->offset);
		return unwind_step__load(step, *slot, val);
	case RULE_CFA:
		*val = unwind_step__wrap(step, step->cfa + rule->offset);
		return CUT_NONE;
	case RULE_REG:
		cut = unwind_step__column(step, rule->column, val);
		if (!cut)
			*val = unwind_step__wrap(step, *val + rule->offset);
		return cut;
	case RULE_AT_REG:
		cut = unwind_step__column(step, rule->column, slot) ?:
		      unwind_step__load(step, unwind_step__wrap(step, *slot + rule->offset), val);
		if (!cut)
			*val = unwind_step__wrap(step, *val + rule->addend);
		return cut;
	case RULE_AT_EXPR:
		return unwind_step__eval(step, rule, true, slot) ?:
		       unwind_step__load(step, *slot, val);
	case RULE_EXPR:
		return unwind_step__eval(step, rule, true, val);
	default:
		return CUT_BAD_INFO;
	}
}

/*
 * In an x86 epilogue, a rule may name a slot that has just been popped. A dump
 * need not hold it, but then the register has its value back.
 */
static bool was_popped(struct unwind_step *step, const struct unwind_rule *rule, u64 sp)
{
	u64 slot = step->cfa + rule->offset, val;

	if (!step->arch->stale_after_pop || rule->how != RULE_AT_CFA ||
	    slot >= sp || sp > step->cfa)
		return false;

	if (sp - slot <= step->arch->red_zone && unwind_stack__read_word(step->stack, slot, &val))
		return false;

	step->repeatable = false;
	return true;
}

/*
 * Nearly every frame is plain. If the part of the stack that holds its slots is
 * at hand, nothing can go wrong, and no rule depends on another.
 */
static bool take_plain(struct unwind_step *step, const struct unwind_rules *rules)
{
	const struct stack_range *range = &step->stack->recent;
	struct unwind_regs *regs = &step->regs;
	u64 sp = regs->val[step->arch->sp], known = regs->known & rules->same;
	u64 cfa = regs->val[rules->cfa.column] + rules->cfa.offset;
	struct unwind_word *word = step->words;
	const char *top;

	if (!(regs->known & BIT_ULL(rules->cfa.column)) || sp < range->start || cfa < sp ||
	    cfa - sp < rules->plain_size || cfa - range->start > range->size)
		return false;

	top = range->data + (cfa - range->start);
	word->addr = cfa + rules->ra.offset;
	memcpy(&word->val, top + rules->ra.offset, sizeof(u64));
	regs->pc = word++->val & step->return_mask;

	for (const struct unwind_rule *rule = rules->regs; rule < rules->regs + rules->nr; rule++) {
		known |= BIT_ULL(rule->reg);
		if (rule->how == RULE_AT_CFA) {
			word->addr = cfa + rule->offset;
			memcpy(&word->val, top + rule->offset, sizeof(u64));
			regs->val[rule->reg] = word++->val;
		}
	}

	regs->val[step->arch->sp] = cfa;
	regs->known = known;
	regs->interrupted = false;
	regs->sp_guessed = false;
	step->cfa = cfa;
	step->nr_words = word - step->words;
	step->ra_in_memory = true;
	step->climbed = true;
	step->repeatable = true;
	return true;
}

/**
 * unwind_step__take - move to the calling frame
 * @step: the state; see there for what goes in and comes out
 * @rules: the rules at the frame's pc, which must have a return address
 *
 * Return: CUT_NONE, or why there is no telling who the caller is.
 */
enum callchain_cut unwind_step__take(struct unwind_step *step, const struct unwind_rules *rules)
{
	const struct unwind_arch *arch = step->arch;
	struct unwind_regs *regs = &step->regs;
	u64 sp = regs->val[arch->sp], known = regs->known & rules->same;
	u64 ra, ra_slot = 0, slot, vals[UNWIND_MAX_REGS];
	enum callchain_cut cut;

	if (rules->plain_size && step->stack->word_size == sizeof(u64) && take_plain(step, rules))
		return CUT_NONE;

	step->nr_words = 0;
	step->repeatable = true;

	if (likely(rules->cfa.how != RULE_EXPR))
		cut = apply(step, &rules->cfa, &slot, &step->cfa);
	else
		cut = unwind_step__eval(step, &rules->cfa, false, &step->cfa);
	cut = cut ?: apply(step, &rules->ra, &ra_slot, &ra);
	if (cut)
		return cut;

	/* Every rule reads the old registers, so change none until all are done. */
	for (unsigned int i = 0; i < rules->nr; i++) {
		const struct unwind_rule *rule = &rules->regs[i];

		vals[i] = 0;
		if (regs->interrupted && was_popped(step, rule, sp)) {
			vals[i] = regs->val[rule->reg];
			known |= regs->known & BIT_ULL(rule->reg);
			continue;
		}

		cut = apply(step, rule, &slot, &vals[i]);
		if (!cut)
			known |= BIT_ULL(rule->reg);
		else if (rule->reg == arch->sp)
			return cut;
	}
	if (!(known & BIT_ULL(arch->sp)))
		return CUT_BAD_INFO;

	for (unsigned int i = 0; i < rules->nr; i++)
		regs->val[rules->regs[i].reg] = vals[i];
	regs->known = known;
	regs->val[arch->sp] &= step->address_mask;
	regs->pc = ra & step->return_mask;
	regs->interrupted = rules->signal;

	step->ra_in_memory = rules->ra.how == RULE_AT_CFA || rules->ra.how == RULE_AT_EXPR;
	regs->sp_guessed = arch->loose_record && rules->guessed && step->ra_in_memory;
	step->climbed = step->ra_in_memory && regs->val[arch->sp] > sp && ra_slot >= sp &&
			ra_slot < regs->val[arch->sp] - arch->sp_from_cfa + LINKAGE_AREA;
	return CUT_NONE;
}
