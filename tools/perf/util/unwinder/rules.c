// SPDX-License-Identifier: GPL-2.0
/* Turn a row of call frame information, as libdw gives it, into rules that are quick to apply. */
#include "rules.h"

#include <dwarf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/bits.h>

#include "arch.h"

/* Begin the rules of a frame whose call pushed its return address, just below the CFA. */
void unwind_rules__init(struct unwind_rules *rules, const struct unwind_arch *arch, int word_size)
{
	memset(rules, 0, offsetof(struct unwind_rules, regs));
	rules->ra = (struct unwind_rule){ .how = RULE_AT_CFA, .offset = -word_size };
	rules->regs[rules->nr++] = (struct unwind_rule){ .how = RULE_CFA, .reg = arch->sp };
}

static void set_reg_rule(struct unwind_rule *rule, u64 column, s64 offset)
{
	if (column != (u16)column)
		return;
	rule->how = RULE_REG;
	rule->column = column;
	rule->offset = offset;
}

static bool decode_cfa(struct unwind_rule *rule, Dwarf_Frame *frame)
{
	Dwarf_Op *ops;
	size_t nr;

	if (dwarf_frame_cfa(frame, &ops, &nr) || !nr)
		return false;

	/* Only this form lives in @frame. Expressions last as long as the CFI. */
	if (nr == 1 && ops[0].atom == DW_OP_bregx) {
		set_reg_rule(rule, ops[0].number, ops[0].number2);
	} else {
		rule->how = RULE_EXPR;
		rule->ops = ops;
		rule->nr_ops = nr;
	}
	return rule->how != RULE_UNDEFINED;
}

static bool decode_column(struct unwind_rule *rule, Dwarf_Frame *frame, int column)
{
	Dwarf_Op simple[3], *ops;
	bool is_value;
	size_t nr;

	memset(rule, 0, sizeof(*rule));
	if (dwarf_frame_register(frame, column, simple, &ops, &nr))
		return false;

	if (!nr) {
		rule->how = ops ? RULE_UNDEFINED : RULE_SAME;
		return true;
	}

	is_value = ops[nr - 1].atom == DW_OP_stack_value;
	nr -= is_value;
	if (ops != simple) {
		rule->how = is_value ? RULE_EXPR : RULE_AT_EXPR;
		rule->ops = ops;
		rule->nr_ops = nr;
	} else if (ops[0].atom == DW_OP_regx) {
		set_reg_rule(rule, ops[0].number, 0);
	} else if (ops[0].atom == DW_OP_call_frame_cfa) {
		rule->how = is_value ? RULE_CFA : RULE_AT_CFA;
		rule->offset = nr > 1 ? ops[1].number : 0;
	}
	return rule->how != RULE_UNDEFINED;
}

static bool is_expr(const struct unwind_rule *rule)
{
	return rule->how == RULE_EXPR || rule->how == RULE_AT_EXPR;
}

/* Is @rule's value in a 64-bit slot under the CFA? If so, widen @size to include that. */
static bool is_plain_slot(const struct unwind_rule *rule, u16 *size)
{
	if (rule->how != RULE_AT_CFA || rule->offset > -(s64)sizeof(u64) ||
	    rule->offset < -UINT16_MAX)
		return false;

	if (*size < -rule->offset)
		*size = -rule->offset;
	return true;
}

u16 unwind_rules__plain_size(const struct unwind_rules *rules, const struct unwind_arch *arch)
{
	bool has_sp = false;
	u16 size = 0;

	if (rules->signal || rules->cfa.how != RULE_REG || arch->sp_from_cfa ||
	    unwind_arch__reg(arch, rules->cfa.column) != rules->cfa.column ||
	    !is_plain_slot(&rules->ra, &size) || rules->nr >= UNWIND_MAX_REGS)
		return 0;

	for (const struct unwind_rule *rule = rules->regs; rule < rules->regs + rules->nr; rule++) {
		if (rule->reg == arch->sp)
			has_sp = rule->how == RULE_CFA && !rule->offset;
		else if (!is_plain_slot(rule, &size))
			return 0;
	}
	return has_sp ? size : 0;
}

static bool decode_frame(struct unwind_rules *rules, const struct unwind_arch *arch,
			 Dwarf_Frame *frame)
{
	bool signal = false;
	int ra_column = dwarf_frame_info(frame, NULL, NULL, &signal);

	rules->signal = signal;
	if (ra_column < 0 || !decode_column(&rules->ra, frame, ra_column))
		return false;

	/* Most columns start out undefined, so a stray one proves nothing. */
	if (rules->ra.how == RULE_UNDEFINED)
		return ra_column == arch->ra_column;

	if (rules->ra.how == RULE_SAME) {
		rules->ra.how = RULE_UNDEFINED;
		set_reg_rule(&rules->ra, ra_column, 0);
	}
	if (rules->ra.how == RULE_UNDEFINED || !decode_cfa(&rules->cfa, frame))
		return false;

	rules->has_expr = is_expr(&rules->cfa) || is_expr(&rules->ra);
	for (int reg = 0; reg < arch->nr_regs; reg++) {
		struct unwind_rule *rule = &rules->regs[rules->nr];

		/* A register with an invalid rule is lost, which matters only if it is needed. */
		if (!decode_column(rule, frame, unwind_arch__column(arch, reg)))
			continue;

		if (reg == arch->sp && (rule->how == RULE_UNDEFINED || rule->how == RULE_SAME)) {
			rule->how = RULE_CFA;
			rule->offset = arch->sp_from_cfa;
		}

		if (rule->how == RULE_SAME || rule->how == RULE_UNDEFINED) {
			if (arch->preserved & BIT_ULL(reg) ||
			    (rule->how == RULE_SAME && !arch->preserved))
				rules->same |= BIT_ULL(reg);
			continue;
		}
		rules->has_expr |= is_expr(rule);
		rule->reg = reg;
		rules->nr++;
	}
	return true;
}

/**
 * unwind_rules__from_cfi - find the rules for an address
 * @rules: the result, which may point into @cfi
 * @arch: the architecture of the code
 * @cfi: the file's .eh_frame or .debug_frame
 * @vaddr: the address, as the file has it
 *
 * Return: 0, -ENOENT if @cfi has no usable row for @vaddr, or -EINVAL if the
 * row makes no sense.
 */
int unwind_rules__from_cfi(struct unwind_rules *rules, const struct unwind_arch *arch,
			   Dwarf_CFI *cfi, u64 vaddr)
{
	Dwarf_Frame *frame;
	bool valid;

	if (!cfi || dwarf_cfi_addrframe(cfi, vaddr, &frame))
		return -ENOENT;

	memset(rules, 0, offsetof(struct unwind_rules, regs));
	valid = decode_frame(rules, arch, frame);
	free(frame);
	return valid ? 0 : -EINVAL;
}
