// SPDX-License-Identifier: GPL-2.0
/**
 * DOC: The DWARF unwinder
 *
 * libdw parses ELF files and call frame information. The rest is here:
 *
 *   stack.c     the sample's memory, as sorted ranges
 *   binary.c    a DSO's file, its code and its call frame information
 *   fde-table.c a check on that information, against the linker's table
 *   rules.c     one row of that information, decoded
 *   sites.c     each DSO's cache of the rules and symbol at an address
 *   place.c     rules for code that has none
 *   arm-exidx.c rules from the table of 32-bit Arm
 *   go.c        rules from Go's table
 *   arch*.c     registers, and what the instructions tell; x86-*.c follow them
 *   step.c      one frame to the next, with expr.c for DWARF expressions
 *   chain.c     frames, with the registers and words that they came from
 *   unwinder.c  the walk
 *
 * A thread's outer frames seldom change, so its last chain is kept. The walk
 * stops at the first frame whose registers are those of a kept frame, provided
 * that the mappings, and every word read from there outwards, are the same. The
 * result is thus exactly that of a walk to the end.
 *
 * No input is trusted. A frame is believed if its pc is in executable code and,
 * where the instructions can be checked, follows a call. One that does not, or
 * that was found without climbing the stack, is kept only if the chain goes on
 * from it to the thread's entry. The walk ends because each step either uses up
 * some of the stack or is one of MAX_JUMPS.
 *
 * One thread at a time may unwind a machine's samples: that which processes
 * its events.
 */
#include "unwinder.h"

#include <dwarf-regs.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <linux/bitops.h>
#include <linux/kernel.h>
#include <linux/sizes.h>
#include <linux/zalloc.h>

#include "sites.h"
#include "step.h"
#include "util/env.h"
#include "util/machine.h"
#include "util/map.h"
#include "util/maps.h"
#include "util/perf_regs.h"
#include "util/sample.h"
#include "util/thread.h"

enum {
	/* Threads whose last chain is kept, and the memory for all but the latest. */
	NR_MEMOS	= 64,
	MEMO_BUDGET	= SZ_16M,
	/* A memo that has gathered more maps than this starts afresh. */
	MAX_MEMO_MAPS	= 64,
	/* Steps that do not climb the stack: from a leaf, or to another stack. */
	MAX_JUMPS	= 1024,
	/* The perf number of powerpc's link register maps to this alias of its column. */
	PPC_LINK_ALIAS	= 108,
	/* From advance(): there is a caller. Other results are the chain's cut, or errors. */
	WALK_ON		= CUT_NR,
	/* The cuts that wrong rules can cause. */
	DOUBTED_CUTS	= BIT(CUT_STACK_MISSING) | BIT(CUT_REGS_MISSING) | BIT(CUT_NO_INFO) |
			  BIT(CUT_BAD_INFO) | BIT(CUT_BAD_RETURN) | BIT(CUT_GENERATED),
};

/* A thread's last chain, outermost first, and references to the maps in it. */
struct memo {
	u64				generation;
	const struct unwind_arch	*arch;
	bool				symbols;
	u64				vg;
	struct unwind_chain		chain;
	struct map			**maps;
	unsigned int			nr_maps;
};

struct unwinder {
	struct memo			memos[NR_MEMOS];
	size_t				footprint;
	/* The frames of this walk that are new, innermost first. */
	struct unwind_chain		fresh;
	/* For @arch, the number in struct unwind_regs of each register in @mask, or -1. */
	const struct unwind_arch	*arch;
	u64				mask;
	s8				reg_of[PERF_SAMPLE_REGS_CACHE_SIZE];
};

struct walk {
	struct unwind_step	step;
	struct maps		*maps;
	struct memo		*memo;
	/* The registers that the sample has. */
	u64			sampled;
	/* About the frame that step.regs describes. */
	struct map		*map;
	struct unwind_site	site;
	bool			doubtful;
};

static void memo__clear(struct memo *memo)
{
	unwind_chain__truncate(&memo->chain, 0);
	while (memo->nr_maps)
		map__put(memo->maps[--memo->nr_maps]);
}

static void memo__exit(struct memo *memo)
{
	memo__clear(memo);
	unwind_chain__exit(&memo->chain);
	zfree(&memo->maps);
}

static struct memo *unwinder__memo(struct unwinder *unwinder, struct thread *thread, bool symbols,
				   u64 vg)
{
	struct memo *memo = &unwinder->memos[(u32)thread__tid(thread) % NR_MEMOS];
	u64 generation = maps__generation(thread__maps(thread));

	if (unwinder->footprint - unwind_chain__footprint(&memo->chain) > MEMO_BUDGET) {
		for (int i = 0; i < NR_MEMOS; i++)
			memo__exit(&unwinder->memos[i]);
		unwinder->footprint = 0;
	}

	if (memo->generation != generation || memo->arch != unwinder->arch ||
	    memo->symbols != symbols || memo->vg != vg || memo->nr_maps > MAX_MEMO_MAPS) {
		memo__clear(memo);
		memo->generation = generation;
		memo->arch = unwinder->arch;
		memo->symbols = symbols;
		memo->vg = vg;
	}
	return memo;
}

void machine__exit_unwinder(struct machine *machine)
{
	struct unwinder *unwinder = machine->unwinder;

	if (!unwinder)
		return;

	for (int i = 0; i < NR_MEMOS; i++)
		memo__exit(&unwinder->memos[i]);
	unwind_chain__exit(&unwinder->fresh);
	zfree(&machine->unwinder);
}

static void unwinder__set_arch(struct unwinder *unwinder, const struct unwind_arch *arch,
			       u32 e_flags, u64 mask)
{
	unwinder->arch = arch;
	unwinder->mask = mask;
	for (int i = 0; mask; mask &= mask - 1, i++) {
		int reg = __builtin_ctzll(mask);
		int column = get_dwarf_regnum_for_perf_regnum(reg, arch->e_machine, e_flags,
							      /*only_libdw_supported=*/true);

		if (column == PPC_LINK_ALIAS)
			column = arch->ra_column;
		unwinder->reg_of[i] = column < 0 ? -1 : unwind_arch__reg(arch, column);
	}
}

static bool unwinder__load_regs(const struct unwinder *unwinder, struct regs_dump *dump,
				struct unwind_regs *regs)
{
	const struct unwind_arch *arch = unwinder->arch;
	u64 mask = dump->abi == PERF_SAMPLE_REGS_ABI_32 ? UINT32_MAX : UINT64_MAX;
	int nr = hweight64(dump->mask);

	regs->interrupted = true;
	regs->sp_guessed = false;
	regs->known = BIT_ULL(arch->sp);
	for (int i = 0; i < nr; i++) {
		int reg = unwinder->reg_of[i];

		if (reg >= 0) {
			regs->val[reg] = dump->regs[i] & mask;
			regs->known |= BIT_ULL(reg);
		}
	}

	if (perf_reg_value(&regs->pc, dump, perf_arch_reg_ip(arch->e_machine)) ||
	    perf_reg_value(&regs->val[arch->sp], dump, perf_arch_reg_sp(arch->e_machine)))
		return false;
	regs->pc &= mask;
	regs->val[arch->sp] &= mask & ~arch->tag_bits;
	return true;
}

static void step__set_machine(struct unwind_step *step, const struct machine *machine,
			      struct regs_dump *dump)
{
	const struct unwind_arch *arch = step->arch;
	u64 pac_bits = arch->pac_bits && machine->env ? machine->env->pac_mask : 0;

	step->address_mask = dump->abi == PERF_SAMPLE_REGS_ABI_32 ? UINT32_MAX : ~arch->tag_bits;
	step->return_mask = step->address_mask & ~(u64)arch->mode_bits &
			    ~(pac_bits ?: arch->pac_bits);

	/* perf and DWARF have the same number for it. */
	if (!arch->vg_column || perf_reg_value(&step->vg, dump, arch->vg_column))
		step->vg = 0;
}

static bool map_holds(const struct map *map, u64 addr)
{
	return addr >= map__start(map) && addr < map__end(map);
}

/* Set walk->map to the map that holds @addr, or NULL. The memo owns the reference. */
static int find_map(struct walk *walk, u64 addr)
{
	struct memo *memo = walk->memo;
	struct map **maps;

	if (walk->map && map_holds(walk->map, addr))
		return 0;

	for (unsigned int i = 0; i < memo->nr_maps; i++) {
		walk->map = memo->maps[i];
		if (map_holds(walk->map, addr))
			return 0;
	}

	maps = reallocarray(memo->maps, memo->nr_maps + 1, sizeof(*maps));
	if (!maps)
		return -ENOMEM;
	memo->maps = maps;

	walk->map = maps__find(walk->maps, addr);
	if (walk->map)
		maps[memo->nr_maps++] = walk->map;
	return 0;
}

static u64 frame_ip(const struct walk *walk)
{
	return walk->step.regs.pc - !(walk->step.regs.interrupted || walk->site.exact);
}

/* Look up the pc in walk->step.regs. */
static int locate(struct walk *walk)
{
	const struct unwind_regs *regs = &walk->step.regs;
	struct unwind_site *site;

	if (find_map(walk, regs->pc - !regs->interrupted))
		return -ENOMEM;

	if (!walk->map) {
		bool is_probe = regs->pc && regs->pc == walk->step.arch->return_probe;

		walk->site = (struct unwind_site){
			.cut = is_probe ? CUT_RETURN_PROBE : CUT_NO_MAPPING,
		};
		return 0;
	}

	site = unwind_site__find(walk->map, walk->step.arch, regs->pc, regs->interrupted);
	if (!site)
		return -ENOMEM;

	if (walk->memo->symbols && !site->has_sym) {
		u64 ip = regs->pc - !(regs->interrupted || site->exact);

		site->sym = map__find_symbol(walk->map, map__map_ip(walk->map, ip));
		site->has_sym = true;
	}
	walk->site = *site;
	return 0;
}

/* Could a thread have been running here? */
static bool is_code(const struct walk *walk)
{
	const struct unwind_site *site = &walk->site;

	if (!walk->map || (!site->rules && !site->cut))
		return false;
	/* With a file, its segments have decided that. Injected maps have no valid protection. */
	if (!site->anonymous &&
	    (site->rules || site->cut == CUT_NO_INFO || site->cut == CUT_GENERATED))
		return true;
	return map__prot(walk->map) & PROT_EXEC;
}

static bool is_outermost(const struct unwind_rules *rules, const struct unwind_regs *regs)
{
	return rules->ra.how == RULE_UNDEFINED ||
	       (rules->ends_at_null && regs->known & BIT_ULL(rules->ends_at_null - 1) &&
		!regs->val[rules->ends_at_null - 1]);
}

/* Apply @rules to the current frame's registers. */
static enum callchain_cut take_step(struct walk *walk, const struct unwind_rules *rules)
{
	struct unwind_step *step = &walk->step;
	enum callchain_cut cut;

	if (rules->has_expr)
		step->bias = unwind_site__bias(walk->map, step->regs.pc - !step->regs.interrupted);

	if (likely(!rules->sp_is_lost))
		return unwind_step__take(step, rules);

	cut = unwind_site__find_sp(walk->map, step) ?: unwind_step__take(step, rules);
	step->climbed = false;
	return cut;
}

/*
 * Assembly code may keep its frame in a scratch register, over a call that it
 * knows to leave the register alone. The callee's rules do not say so.
 */
static void keep_frame_register(struct walk *walk)
{
	const struct unwind_rules *rules = walk->site.rules;
	struct unwind_step *step = &walk->step;
	u64 reg;

	if (!rules || rules->cfa.how != RULE_REG || rules->cfa.column >= step->arch->nr_regs)
		return;

	reg = BIT_ULL(rules->cfa.column);
	if (unlikely(reg & ~step->regs.known & walk->sampled & ~step->arch->preserved) &&
	    step->arch->preserved) {
		step->regs.known |= reg;
		step->repeatable = false;
	}
}

/* Can the step that was just taken from @pc be believed, by what it did to the registers? */
static int judge_step(const struct unwind_step *step, const struct unwind_rules *rules, u64 pc)
{
	bool is_inferred = rules->guessed || rules->derived;

	if (rules->guessed && !step->climbed && step->ra_in_memory)
		return CUT_NO_INFO;
	if (!step->ra_in_memory && step->regs.pc == pc)
		return is_inferred ? CUT_NO_INFO : CUT_BAD_INFO;

	/* Start-up code may clear the link register. Elsewhere, zero is likelier to be damage. */
	return !step->regs.pc && step->arch->has_link_reg && !is_inferred ? CUT_NONE : WALK_ON;
}

/* And by where it has led? */
static int judge_caller(const struct walk *walk, const struct unwind_rules *rules)
{
	bool is_inferred = rules->guessed || rules->derived;

	if (walk->site.cut == CUT_RETURN_PROBE && !walk->step.regs.interrupted)
		return CUT_RETURN_PROBE;
	if (!is_code(walk) || (is_inferred && walk->site.no_call))
		return is_inferred ? CUT_NO_INFO : CUT_BAD_RETURN;
	return WALK_ON;
}

/* Without climbing, only a signal's frame or one that is not yet built has a caller. */
static bool is_stuck(const struct unwind_step *step, const struct unwind_rules *rules,
		     bool interrupted, u64 sp)
{
	if (step->climbed || rules->signal || rules->switches_stack)
		return false;
	return !interrupted || (step->ra_in_memory && step->regs.val[step->arch->sp] != sp);
}

/* Move to the caller of the current frame by @rules, if they give one that can be believed. */
static int advance_by(struct walk *walk, const struct unwind_rules *rules)
{
	struct unwind_step *step = &walk->step;
	bool interrupted = step->regs.interrupted, sp_guessed = step->regs.sp_guessed;
	u64 pc = step->regs.pc, sp = step->regs.val[step->arch->sp];
	int end;

	if (is_outermost(rules, &step->regs))
		return CUT_NONE;

	end = take_step(walk, rules);
	if (end)
		return rules->guessed && end != CUT_DUMP_SHORT ? CUT_NO_INFO : end;

	end = judge_step(step, rules, pc);
	if (end == WALK_ON)
		end = locate(walk) ? -ENOMEM : judge_caller(walk, rules);
	if (end != WALK_ON)
		return end;

	keep_frame_register(walk);
	walk->doubtful = is_stuck(step, rules, interrupted, sp) || walk->site.no_call ||
			 (sp_guessed && rules->cfa.column == step->arch->sp);
	return WALK_ON;
}

/* Put a cut in terms of the kind of code that @site is, so that the advice fits. */
static int explain(const struct unwind_site *site, int cut)
{
	const struct unwind_rules *rules = site->rules;

	if (!rules)
		return cut;
	if (rules->is_go &&
	    (cut == CUT_STACK_MISSING || (cut == CUT_DUMP_SHORT && rules->switches_stack)))
		return CUT_GOROUTINE;
	if (rules->switches_stack && (cut == CUT_NO_INFO || cut == CUT_BAD_RETURN))
		return CUT_SWITCHING;
	return cut == CUT_NO_INFO && site->cut ? site->cut : cut;
}

/* Move on from the current frame, which is frame @i of @chain. */
static int advance(struct walk *walk, struct unwind_chain *chain, u32 i)
{
	struct unwind_frame *frame = &chain->frames[i];
	struct unwind_site first = walk->site, *site;
	int end = first.rules ? advance_by(walk, first.rules) : first.cut, again;
	struct unwind_step *step = &walk->step;
	const struct unwind_rules *second;

	if (likely(end < 0 || end == WALK_ON))
		return end;
	if (!(BIT(end) & DOUBTED_CUTS))
		return explain(&first, end);

	unwind_chain__regs(chain, i, &step->regs);
	walk->map = frame->map;
	site = unwind_site__retry(walk->map, step->arch, step->regs.pc, step->regs.interrupted);
	if (!site)
		return -ENOMEM;

	/* Only a caller refutes the first rules. */
	second = site->rules;
	again = second ? advance_by(walk, second) : end;
	step->repeatable = false;
	if (again == WALK_ON && second->signal) {
		/* The frame is the trampoline's, which ends here. */
		frame->ip--;
		if (walk->memo->symbols)
			frame->sym = map__find_symbol(frame->map,
						      map__map_ip(frame->map, frame->ip));
	}
	return again < 0 || again == WALK_ON ? again : explain(&first, end);
}

/* How many of the kept frames, from the outermost, still hold? If any do, @end is the cut. */
static u32 check_memo(struct walk *walk, int *end)
{
	struct unwind_chain *kept = &walk->memo->chain;

	if (!kept->nr)
		return 0;

	/* What ended the chain is not logged, so try the last step again. */
	unwind_chain__regs(kept, 0, &walk->step.regs);
	*end = locate(walk) ?: advance(walk, kept, 0);
	if (*end < 0 || *end == WALK_ON)
		return 0;
	return unwind_chain__nr_intact(kept, walk->step.stack);
}

/* Find the current frame among the first @intact kept ones, whose stack pointers fall. */
static bool find_in_memo(const struct walk *walk, u32 intact, u32 *index)
{
	const struct unwind_chain *kept = &walk->memo->chain;
	u64 sp = walk->step.regs.val[walk->step.arch->sp];
	u32 i = *index;

	/* @index is where the last search ended, which a jump may have left too far out. */
	if (!intact)
		return false;
	if (!walk->step.climbed)
		i = intact - 1;

	while (i && kept->frames[i].sp < sp)
		i--;
	*index = i;
	return kept->frames[i].sp == sp && unwind_chain__has_regs(kept, i, &walk->step.regs);
}

static bool is_repeat(const struct walk *walk, const struct unwind_chain *fresh)
{
	u64 sp = walk->step.regs.val[walk->step.arch->sp], ip = frame_ip(walk);

	for (u32 i = 0; i < fresh->nr; i++) {
		if (fresh->frames[i].sp == sp && fresh->frames[i].ip == ip)
			return true;
	}
	return false;
}

/*
 * Walk from @regs, leaving the new frames in @fresh and the frames beyond them
 * in the memo. Return the cut or an error.
 */
static int walk_frames(struct walk *walk, const struct unwind_regs *regs,
		       struct unwind_chain *fresh)
{
	struct unwind_chain *kept = &walk->memo->chain;
	struct unwind_step *step = &walk->step;
	int kept_end = CUT_NONE, jumps = 0, end;
	u32 intact = check_memo(walk, &kept_end), index = 0;

	step->regs = *regs;
	step->climbed = false;
	walk->doubtful = false;
	unwind_chain__truncate(fresh, 0);

	for (end = locate(walk) ?: WALK_ON; end == WALK_ON; ) {
		struct unwind_frame *frame;

		if (find_in_memo(walk, intact, &index)) {
			kept->frames[index].doubtful = walk->doubtful;
			unwind_chain__truncate(kept, index + 1);
			return kept_end;
		}

		frame = unwind_chain__add(fresh, &step->regs);
		if (!frame) {
			end = -ENOMEM;
			break;
		}
		frame->ip = frame_ip(walk);
		frame->sp = step->regs.val[step->arch->sp];
		frame->map = walk->map;
		frame->sym = walk->site.sym;
		frame->doubtful = walk->doubtful;
		frame->anonymous = walk->site.anonymous;

		end = advance(walk, fresh, fresh->nr - 1);
		if (end != WALK_ON)
			break;
		if (!step->climbed && (++jumps > MAX_JUMPS || is_repeat(walk, fresh)))
			end = CUT_BAD_RETURN;
		else
			unwind_chain__log_step(fresh, step);
	}
	unwind_chain__truncate(kept, 0);
	return end;
}

static void drop_doubtful(struct unwind_result *result)
{
	for (u32 i = result->nr; i--; ) {
		if (result->frames[i].doubtful) {
			result->frames += i + 1;
			result->nr -= i + 1;
			result->nr_reused -= min(result->nr_reused, i + 1);
			result->cut = CUT_BAD_RETURN;
			return;
		}
	}
}

/**
 * unwinder__walk - find a sample's user call chain
 * @thread: the thread that was sampled
 * @sample: has user registers
 * @symbols: whether the frames need their symbols
 * @result: the chain, which has no frames only if the pc or sp is missing
 *
 * Return: 0, -EOPNOTSUPP for an unknown architecture, or -ENOMEM.
 */
int unwinder__walk(struct thread *thread, struct perf_sample *sample, bool symbols,
		   struct unwind_result *result)
{
	struct machine *machine = maps__machine(thread__maps(thread));
	struct unwinder *unwinder = machine->unwinder;
	const struct unwind_arch *arch;
	struct unwind_stack stack;
	struct unwind_chain *kept;
	struct unwind_regs regs;
	struct walk walk;
	u32 e_flags;
	int end;

	arch = unwind_arch__find(thread__e_machine(thread, machine, &e_flags),
				 sample->user_regs->abi);
	if (!arch)
		return -EOPNOTSUPP;

	if (!unwinder) {
		unwinder = zalloc(sizeof(*unwinder));
		if (!unwinder)
			return -ENOMEM;
		machine->unwinder = unwinder;
	}
	if (unwinder->arch != arch || unwinder->mask != sample->user_regs->mask)
		unwinder__set_arch(unwinder, arch, e_flags, sample->user_regs->mask);

	*result = (struct unwind_result){ .cut = CUT_REGS_MISSING };
	if (!unwinder__load_regs(unwinder, sample->user_regs, &regs))
		return 0;
	unwind_stack__init(&stack, sample, regs.val[arch->sp]);

	walk.step.arch = arch;
	walk.step.stack = &stack;
	walk.maps = thread__maps(thread);
	step__set_machine(&walk.step, machine, sample->user_regs);
	walk.memo = unwinder__memo(unwinder, thread, symbols, walk.step.vg);
	walk.sampled = regs.known;
	walk.map = NULL;
	if (!find_map(&walk, regs.pc) && walk.map)
		unwind_site__prefetch(walk.map, regs.pc);
	end = walk_frames(&walk, &regs, &unwinder->fresh);
	if (end < 0)
		return end;

	/* If all registers were sampled, it is some frame's rules that have lost one. */
	if (end == CUT_REGS_MISSING && regs.known == GENMASK_ULL(arch->nr_regs - 1, 0))
		end = CUT_NO_INFO;

	kept = &walk.memo->chain;
	result->cut = unwind_stack__explain(sample, end);
	result->nr_reused = kept->nr;
	unwinder->footprint -= unwind_chain__footprint(kept);
	end = unwind_chain__add_reversed(kept, &unwinder->fresh);
	unwinder->footprint += unwind_chain__footprint(kept);
	if (end)
		return end;

	result->frames = kept->frames;
	result->nr = kept->nr;
	if (result->cut)
		drop_doubtful(result);
	return 0;
}
