// SPDX-License-Identifier: GPL-2.0
/* Rules for code without unwind information, from its instructions and its file's symbols. */
#include "place.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "binary.h"
#include "rules.h"
#include "util/dso.h"
#include "util/map.h"
#include "util/symbol.h"

/* How far the start-up code at a file's entry point may reach. */
#define ENTRY_CODE_SIZE	128

/* The code of a function in another file cannot show that it never returns. */
static const char * const no_return[] = {
	"_Exit", "_Unwind_Resume", "_ZSt9terminatev", "__assert_fail", "__chk_fail",
	"__cxa_bad_cast", "__cxa_rethrow", "__cxa_throw", "__cxa_throw_bad_array_new_length",
	"__longjmp_chk", "__stack_chk_fail", "_exit", "_longjmp", "abort", "err", "errx", "exit",
	"longjmp", "pthread_exit", "quick_exit", "siglongjmp",
};

static bool is_jitted(const struct unwind_place *place)
{
	return strstarts(dso__short_name(map__dso(place->map)), "jitted-");
}

/* Is the code a compiler's that keeps to its own conventions: a jitdump's, or V8's built-ins? */
bool unwind_place__is_generated(const struct unwind_place *place)
{
	struct symbol *sym;

	if (is_jitted(place))
		return true;

	/* Many a PLT has no rules, which is no reason to load all the symbols of its file. */
	if (place->code.in_plt)
		return false;
	sym = map__find_symbol(place->map, place->offset - !place->code.interrupted);
	return sym && strstarts(sym->name, "Builtins_");
}

static bool never_returns(const char *name)
{
	size_t size = strcspn(name, "@");

	for (size_t i = 0; i < ARRAY_SIZE(no_return); i++) {
		if (!strncmp(name, no_return[i], size) && !no_return[i][size])
			return true;
	}
	return strstarts(name, "std::__throw_") || strstr(name, "St20__throw_");
}

static enum unwind_label label(const struct unwind_code *code, u32 at)
{
	const struct unwind_place *place = container_of(code, struct unwind_place, code);
	u64 offset = place->offset - code->before + at;
	struct symbol *sym;

	/* A jitdump's function is the entry point of its file. */
	if (place->vaddr - code->before + at == unwind_binary__entry(place->binary))
		return is_jitted(place) ? LABEL_FUNCTION : LABEL_START_UP;

	/* A symbol without a type may be any label in assembly code. */
	sym = map__find_symbol(place->map, offset);
	if (!sym || sym->start != offset || symbol__type(sym) != STT_FUNC)
		return LABEL_NONE;
	if (strstr(sym->name, ".cold") || strstarts(sym->name, "Builtins_"))
		return LABEL_PART;
	return never_returns(sym->name) ? LABEL_NO_RETURN : LABEL_FUNCTION;
}

/**
 * unwind_place__init - find a frame's code
 * @place: the result
 * @binary: the file of @map
 * @map: holds the frame's instruction
 * @arch: the task's architecture
 * @offset: in the file, of the pc if @interrupted, and else of the byte before
 * @interrupted: the pc is where the thread stopped, not a return address
 *
 * Return: false if the file has no code at @offset.
 */
bool unwind_place__init(struct unwind_place *place, struct unwind_binary *binary, struct map *map,
			const struct unwind_arch *arch, u64 offset, bool interrupted)
{
	struct unwind_code *code = &place->code;

	*place = (struct unwind_place){
		.code = {
			.arch = arch, .interrupted = interrupted, .label = label,
			.flow = unwind_binary__flow(binary),
		},
		.map = map, .binary = binary, .offset = offset + !interrupted,
	};
	if (!unwind_binary__locate(binary, offset, &place->vaddr, code))
		return false;

	place->vaddr += !interrupted;
	code->pc += !interrupted;
	code->before += !interrupted;
	code->after -= !interrupted;
	return true;
}

/* Is this the code at the file's entry point, and does that lack unwind information too? */
static bool is_start_up(const struct unwind_place *place, const struct symbol *sym)
{
	u64 entry = unwind_binary__entry(place->binary);
	u64 into = place->vaddr - !place->code.interrupted - entry;
	struct unwind_rules rules;

	if (!entry || into >= ENTRY_CODE_SIZE || is_jitted(place) ||
	    unwind_binary__rules(place->binary, map__dso(place->map), entry, &rules) != -ENOENT)
		return false;
	return !sym || sym->start <= place->offset - !place->code.interrupted - into ||
	       !strcmp(sym->name, "_dl_start_user");
}

/* Where the instructions are not followed, trust the frame pointer unless they belie it. */
static bool guess(struct unwind_place *place, struct unwind_rules *rules)
{
	struct symbol *sym = map__find_symbol(place->map, place->offset - !place->code.interrupted);
	const struct unwind_rules *guess = place->code.arch->frame_record;
	struct unwind_code *code = &place->code;
	bool at_start = is_start_up(place, sym);

	memset(rules, 0, offsetof(struct unwind_rules, regs));
	if (code->arch->guess && !at_start) {
		if (sym && !code->in_plt && !strstr(sym->name, ".cold") &&
		    !unwind_place__is_generated(place)) {
			code->into = place->offset - sym->start;
			code->in_function = code->into <= code->before;
		}
		return code->arch->guess(code, rules);
	}

	/* Start-up code has a zero frame pointer, and the dynamic linker's has no rules. */
	if (guess)
		memcpy(rules, guess, unwind_rules__size(guess));
	if (guess && at_start)
		rules->ends_at_null = code->arch->fp + 1;
	return guess || at_start;
}

/* Find rules without the file's tables. Return: whether there are any. */
bool unwind_place__derive(struct unwind_place *place, struct unwind_rules *rules)
{
	struct unwind_code *code = &place->code;

	code->in_plt = unwind_binary__in_plt(place->binary, place->vaddr - !code->interrupted,
					     &code->into);
	if (!code->arch->derive)
		return guess(place, rules);

	/* V8's built-ins have a frame pointer at a call, and their callees move the stack's. */
	code->generated = unwind_place__is_generated(place);
	if (!code->interrupted && code->generated && !is_jitted(place)) {
		*rules = *code->arch->frame_record;
		return true;
	}
	return code->arch->derive(code, rules);
}
