// SPDX-License-Identifier: GPL-2.0
/* Unwind made-up stacks through made-up ELF files. No event is opened. */
#include <dwarf.h>
#include <elf.h>
#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/mman.h>
#include <linux/kernel.h>

#include "callchain.h"
#include "callchain-cut.h"
#include "debug.h"
#include "dso.h"
#include "env.h"
#include "event.h"
#include "evsel.h"
#include "machine.h"
#include "map.h"
#include "symbol.h"
#include "tests.h"
#include "thread.h"
#include "unwind.h"
#include "unwinder/unwinder.h"
#include "util.h"

#define PROGRAM		0x400000
#define LIBRARY		0x800000
#define STACK		0x70000000
#define TEXT_OFFSET	0x1000
#define FUNCTION_SIZE	0x40
#define CALL_OFFSET	0x10
#define CALL_SIZE	5
#define MAX_WORDS	6000

/* perf's numbers for %rbp, %rsp and %rip, and DWARF's for the first. */
#define SAMPLED_REGS	(BIT(6) | BIT(7) | BIT(8))
#define RBP		6

/* Every file has these functions, each of which makes one call. */
enum function {
	START, PLAIN, FRAMED, POPPED, BAD_RULE, STUCK, BAD_OPCODE,
	/* The rest have no unwind information. */
	BARE_FRAMED, BARE_PUSHES, BARE_REALIGNED, BARE_LOOP, BARE_FATAL, BARE_DISPATCH,
	BARE_CLONE, BARE_SIGNAL, NR_FUNCTIONS
};

/* An address in a function, and the one that its call returns to. */
#define IN(base, function)	((base) + (function) * FUNCTION_SIZE + CALL_OFFSET + CALL_SIZE - 1)
#define RET(base, function)	(IN(base, function) + 1)

struct file {
	const char	*name;
	bool		is_32;
	/* The size of PLAIN's frame, if not 2 words. */
	u8		plain_words;
	/* How much higher the code's address is than its offset. */
	u32		skew;
	enum function	entry;
	bool		truncated;
	bool		other_build;
	/* The size that START's FDE gives, if not the true one. */
	u32		start_size;
	/* PLAIN's instructions have a frame of 4 words, whatever its FDE says. */
	bool		fixed;
};

struct image {
	Elf64_Ehdr	ehdr;
	Elf64_Phdr	phdrs[2];
	Elf64_Shdr	sections[4];
	char		names[32];
	struct {
		u8	formats[4];
		s32	eh_frame;
		u32	nr;
		struct { s32 function, fde; } table[NR_FUNCTIONS];
	} hdr;
	u8		eh_frame[512];
	u8		text[NR_FUNCTIONS][FUNCTION_SIZE] __aligned(TEXT_OFFSET);
};

static struct {
	char		dir[32];
	struct machines	machines;
	struct thread	*thread;
	struct evsel	*evsel;
	/* The next sample. */
	bool		is_32;
	u64		mask;
	u64		fp;
	int		max_stack;
	/* The last one's chain. */
	u64		ips[MAX_WORDS];
	size_t		nr;
	int		cut;
	u32		nr_reused;
} t;

/* Everything but the code has its offset for its address. */
static u8 *put_fde(u8 *pos, struct image *image, u32 start, const u8 *cfi, size_t size)
{
	u32 addr = pos - (u8 *)image, base = offsetof(struct image, hdr);
	u32 head[] = {
		3 * sizeof(u32) + 1 + size, pos + 4 - image->eh_frame, start - (addr + 8),
		FUNCTION_SIZE,
	};

	image->hdr.table[image->hdr.nr].function = start - base;
	image->hdr.table[image->hdr.nr++].fde = addr - base;
	return mempcpy((u8 *)mempcpy(pos, head, sizeof(head)) + 1, cfi, size);
}

#define FDE(function, ...) \
	put_fde(pos, image, vaddr + (function) * FUNCTION_SIZE, (u8[]){ __VA_ARGS__ }, \
		sizeof((u8[]){ __VA_ARGS__ }))

/* Give a function these instructions before and after its call, and nops to fill. */
#define CODE(function, before, after) do {						\
	u8 *text = image->text[function];						\
											\
	memcpy((u8 *)memset(text, 0x90, CALL_OFFSET) + CALL_OFFSET - (sizeof(before) - 1),	\
	       before, sizeof(before) - 1);						\
	memcpy(text + CALL_OFFSET + CALL_SIZE, after, sizeof(after) - 1);		\
} while (0)

static void make_image(struct image *image, const struct file *file)
{
	const u8 word = file->is_32 ? 4 : 8, sp = file->is_32 ? 4 : 7, ra = file->is_32 ? 8 : 16;
	const u8 pcrel = DW_EH_PE_pcrel | DW_EH_PE_sdata4;
	const u8 cie[] = {
		18, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x80 - word, ra, 1, pcrel,
		DW_CFA_def_cfa, sp, word, DW_CFA_offset | ra, 1,
	};
	u32 vaddr = TEXT_OFFSET + file->skew;
	u8 *pos;

	*image = (struct image){
		.ehdr = {
			.e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			.e_type = ET_DYN, .e_machine = file->is_32 ? EM_386 : EM_X86_64,
			.e_version = EV_CURRENT, .e_entry = vaddr + file->entry * FUNCTION_SIZE,
			.e_ehsize = sizeof(Elf64_Ehdr), .e_phoff = offsetof(struct image, phdrs),
			.e_phentsize = sizeof(Elf64_Phdr), .e_phnum = 2,
			.e_shoff = offsetof(struct image, sections),
			.e_shentsize = sizeof(Elf64_Shdr), .e_shnum = 4, .e_shstrndx = 1,
		},
		.phdrs[0] = {
			.p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_offset = TEXT_OFFSET,
			.p_vaddr = vaddr, .p_filesz = sizeof(image->text),
		},
		.phdrs[1] = {
			.p_type = PT_GNU_EH_FRAME, .p_offset = offsetof(struct image, hdr),
			.p_vaddr = offsetof(struct image, hdr), .p_filesz = sizeof(image->hdr),
		},
		.sections[1] = {
			.sh_type = SHT_STRTAB, .sh_offset = offsetof(struct image, names),
			.sh_size = sizeof(image->names),
		},
		.sections[2] = {
			.sh_name = 11, .sh_type = SHT_PROGBITS, .sh_size = sizeof(image->hdr),
			.sh_offset = offsetof(struct image, hdr),
			.sh_addr = offsetof(struct image, hdr),
		},
		.sections[3] = {
			.sh_name = 1, .sh_type = SHT_PROGBITS,
			.sh_offset = offsetof(struct image, eh_frame),
			.sh_addr = offsetof(struct image, eh_frame),
		},
		.names = "\0.eh_frame\0.eh_frame_hdr",
		.hdr.formats = { 1, pcrel, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4 },
		.hdr.eh_frame = sizeof(image->hdr) - sizeof(image->hdr.formats),
	};

	pos = mempcpy(image->eh_frame, cie, sizeof(cie));
	pos = FDE(START, DW_CFA_undefined, ra);
	pos = FDE(PLAIN, DW_CFA_def_cfa_offset, (file->plain_words ?: 2) * word);
	pos = FDE(FRAMED, DW_CFA_def_cfa, RBP, 16, DW_CFA_offset | RBP, 2);
	pos = FDE(POPPED, DW_CFA_offset | RBP, 2);
	pos = FDE(BAD_RULE, DW_CFA_def_cfa_expression, 1, DW_OP_plus);
	pos = FDE(STUCK, DW_CFA_expression, ra, 2, DW_OP_breg0 + RBP, 0);
	pos = FDE(BAD_OPCODE, DW_CFA_high_user);
	image->sections[3].sh_size = pos + 4 - image->eh_frame;
	if (file->start_size)
		memcpy(image->eh_frame + sizeof(cie) + 12, &file->start_size, sizeof(u32));

	/* Traps, from which nothing can be derived. */
	memset(image->text, 0xcc, sizeof(image->text));
	for (int i = 0; i < NR_FUNCTIONS; i++)
		image->text[i][CALL_OFFSET] = 0xe8;

	/* push %rbp; mov %rsp, %rbp; sub %rax, %rsp ... leave; ret */
	CODE(BARE_FRAMED, "\x55\x48\x89\xe5\x48\x29\xc4", "\xc9\xc3");
	/* push %rbp; push %rbx; push %rax ... pop %rdx; pop %rbx; pop %rbp; ret */
	CODE(BARE_PUSHES, "\x55\x53\x50", "\x5a\x5b\x5d\xc3");
	/* ... mov -8(%rbp), %r10; leave; lea -8(%r10), %rsp; ret */
	CODE(BARE_REALIGNED, "", "\x4c\x8b\x55\xf8\xc9\x49\x8d\x62\xf8\xc3");
	/* push %rax; 1: ... jmp 1b */
	CODE(BARE_LOOP, "\x50", "\xeb\xf9");
	/* push %rax ... and then a function that has no symbol: ret */
	CODE(BARE_FATAL, "\x50", "\xc3");
	/* sub %rax, %rsp ... jmp *%rax */
	CODE(BARE_DISPATCH, "\x48\x29\xc4", "\xff\xe0");
	/* mov $__NR_clone, %al; syscall; test %eax, %eax; jnz 1f; pop %rdi ... hlt; 1: ret */
	CODE(BARE_CLONE, "\xb0\x38\x0f\x05\x85\xc0\x75\x07\x5f", "\xf4\xc3");
	/* mov $__NR_rt_sigreturn, %rax; syscall */
	memcpy(image->text[BARE_SIGNAL], "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9);
	if (file->fixed)
		CODE(PLAIN, "", "\x5a\x5a\x5a\xc3");
}

static int map_path(u64 base, char *path, const struct dso_id *id)
{
	struct map *map = map__new(&t.machines.host, base, TEXT_OFFSET, TEXT_OFFSET, id,
				   PROT_READ | PROT_EXEC, MAP_PRIVATE, path, t.thread);
	struct dso *dso;
	int err;

	if (!map)
		return -1;

	dso = map__dso(map);
	for (int i = 0; i < NR_FUNCTIONS && !dso__loaded(dso); i++) {
		struct symbol *sym = symbol__new(TEXT_OFFSET + i * FUNCTION_SIZE, FUNCTION_SIZE,
						 STB_GLOBAL, STT_FUNC, "function");

		if (sym)
			dso__insert_symbol(dso, sym);
	}
	dso__set_loaded(dso);

	err = thread__insert_map(t.thread, map);
	map__put(map);
	return err;
}

static int map_file(u64 base, const struct file *file)
{
	size_t size = file->truncated ? TEXT_OFFSET : sizeof(struct image);
	struct dso_id id = { .build_id.size = file->other_build ? BUILD_ID_SIZE : 0 };
	static struct image image;
	char path[PATH_MAX];
	bool written;
	int fd;

	memset(id.build_id.data, 1, id.build_id.size);
	make_image(&image, file);
	snprintf(path, sizeof(path), "%s/%s", t.dir, file->name);
	fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	if (fd < 0)
		return -1;

	written = write(fd, &image, size) == (ssize_t)size;
	return close(fd) || !written ? -1 : map_path(base, path, &id);
}

#define MAP(base, ...) \
	TEST_ASSERT_VAL("cannot map", !map_file(base, &(struct file){ .name = __VA_ARGS__ }))

static int note_frame(struct unwind_entry *entry, void *arg __maybe_unused)
{
	t.cut = entry->cut;
	if (!t.cut && t.nr < MAX_WORDS)
		t.ips[t.nr++] = entry->ip;
	return 0;
}

static int unwind(u64 pc, const void *stack, size_t size)
{
	u64 regs[] = { t.fp, STACK, pc };
	struct regs_dump dump = {
		.abi = t.is_32 ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64,
		.mask = t.mask,
		.regs = regs + !(t.mask & BIT(RBP)),
	};
	struct perf_sample sample = {
		.evsel = t.evsel,
		.user_regs = &dump,
		.user_stack = { .size = size, .data = (char *)stack },
	};
	struct unwind_result result;

	t.nr = 0;
	t.cut = CUT_NONE;
	/* This walk follows another sample's, and the next one its own. */
	if (unwinder__walk(t.thread, &sample, /*symbols=*/true, &result))
		return -1;

	t.nr_reused = result.nr_reused;
	return libdw__get_entries(note_frame, NULL, t.thread, &sample, t.max_stack,
				  UNWIND_SYMBOLS | UNWIND_MARK_CUT) < 0;
}

static bool chain_is(int cut, const u64 *ips, size_t nr)
{
	if (t.cut == cut && t.nr == nr && !memcmp(t.ips, ips, nr * sizeof(*ips)))
		return true;

	pr_debug("Got %zu frames and cut %d:\n", t.nr, t.cut);
	for (size_t i = 0; i < t.nr && i < 8; i++)
		pr_debug("  %#llx\n", (unsigned long long)t.ips[i]);
	return false;
}

#define UNWIND(pc, ...) \
	TEST_ASSERT_VAL("cannot unwind", \
			!unwind(pc, (u64[]){ __VA_ARGS__ }, sizeof((u64[]){ __VA_ARGS__ })))

#define EXPECT(cut, ...) \
	TEST_ASSERT_VAL("wrong chain", chain_is(cut, (u64[]){ __VA_ARGS__ }, \
						sizeof((u64[]){ __VA_ARGS__ }) / sizeof(u64)))

static int skewed_segment(void)
{
	MAP(PROGRAM, "program", .skew = 0x1000 + FUNCTION_SIZE);
	UNWIND(IN(PROGRAM, PLAIN), 0, RET(PROGRAM, PLAIN), 0, RET(PROGRAM, START));
	EXPECT(CUT_NONE, IN(PROGRAM, PLAIN), IN(PROGRAM, PLAIN), IN(PROGRAM, START));
	return TEST_OK;
}

/* A stack that suits a frame of 2 words and one of 4, with different results. */
static int expect_library_frame(int words)
{
	UNWIND(IN(LIBRARY, PLAIN), 0, RET(PROGRAM, PLAIN), 0, RET(PROGRAM, START));
	if (words == 2)
		EXPECT(CUT_NONE, IN(LIBRARY, PLAIN), IN(PROGRAM, PLAIN), IN(PROGRAM, START));
	else
		EXPECT(CUT_NONE, IN(LIBRARY, PLAIN), IN(PROGRAM, START));
	return TEST_OK;
}

static int replaced_library(void)
{
	MAP(PROGRAM, "program");
	MAP(LIBRARY, "first");
	TEST_ASSERT_VAL("first library", !expect_library_frame(2));
	MAP(LIBRARY, "second", .plain_words = 4);
	return expect_library_frame(4);
}

static int overwritten_library(void)
{
	MAP(PROGRAM, "program");
	MAP(LIBRARY, "library");
	TEST_ASSERT_VAL("first contents", !expect_library_frame(2));
	MAP(LIBRARY, "library", .truncated = true);
	UNWIND(IN(LIBRARY, FRAMED), 0);
	EXPECT(CUT_BINARY_CORRUPT, IN(LIBRARY, FRAMED));
	return TEST_OK;
}

static int exec_32_bit(void)
{
	u32 stack[] = { 0, RET(LIBRARY, PLAIN), 0, RET(LIBRARY, START) };

	MAP(PROGRAM, "shell");
	TEST_ASSERT_VAL("exec", !__thread__set_comm(t.thread, "program", 1, /*exec=*/true));
	MAP(LIBRARY, "program", .is_32 = true);
	TEST_ASSERT_EQUAL("architecture", thread__e_machine(t.thread, NULL, NULL), EM_386);

	t.is_32 = true;
	TEST_ASSERT_VAL("cannot unwind", !unwind(IN(LIBRARY, PLAIN), stack, sizeof(stack)));
	EXPECT(CUT_NONE, IN(LIBRARY, PLAIN), IN(LIBRARY, PLAIN), IN(LIBRARY, START));
	return TEST_OK;
}

static int foreign_recording(void)
{
	static struct perf_env env = { .arch = (char *)"aarch64", .e_machine = EM_AARCH64 };

	t.machines.host.env = &env;
	MAP(PROGRAM, "of this machine");
	TEST_ASSERT_EQUAL("architecture", thread__e_machine(t.thread, NULL, NULL), EM_AARCH64);
	return TEST_OK;
}

static int epilogue(void)
{
	MAP(PROGRAM, "program");
	t.fp = STACK + 16;
	UNWIND(IN(PROGRAM, POPPED), RET(PROGRAM, FRAMED), 0, 0, RET(PROGRAM, START));
	EXPECT(CUT_NONE, IN(PROGRAM, POPPED), IN(PROGRAM, FRAMED), IN(PROGRAM, START));
	return TEST_OK;
}

static int depth(void)
{
	static u64 stack[MAX_WORDS];

	MAP(PROGRAM, "program");
	for (int i = 1; i < MAX_WORDS; i += 2)
		stack[i] = RET(PROGRAM, i < MAX_WORDS - 1 ? PLAIN : START);

	TEST_ASSERT_VAL("cannot unwind", !unwind(IN(PROGRAM, PLAIN), stack, sizeof(stack)));
	TEST_ASSERT_VAL("not whole", t.nr == MAX_WORDS / 2 + 1 && !t.cut);

	t.max_stack = 2;
	TEST_ASSERT_VAL("cannot unwind", !unwind(IN(PROGRAM, PLAIN), stack, sizeof(stack)));
	EXPECT(CUT_MAX_STACK, IN(PROGRAM, PLAIN), IN(PROGRAM, PLAIN));
	return TEST_OK;
}

static int reuse(void)
{
	u64 plain = RET(PROGRAM, PLAIN), start = RET(PROGRAM, START), pc = IN(PROGRAM, PLAIN);

	MAP(PROGRAM, "program");
	UNWIND(pc, 0, plain, 0, plain, 0, start);
	UNWIND(pc - 1, 1, plain, 1, plain, 1, start);
	EXPECT(CUT_NONE, pc - 1, pc, pc, start - 1);
	TEST_ASSERT_EQUAL("frames reused", t.nr_reused, 3);

	/* The same registers, and another caller further out. */
	UNWIND(pc - 1, 1, plain, 1, start, 1, start);
	EXPECT(CUT_NONE, pc - 1, pc, start - 1);
	return TEST_OK;
}

static int missing_stack(void)
{
	MAP(PROGRAM, "program");
	UNWIND(IN(PROGRAM, PLAIN), 0, RET(PROGRAM, PLAIN));
	EXPECT(CUT_STACK_MISSING, IN(PROGRAM, PLAIN), IN(PROGRAM, PLAIN));

	t.evsel->core.attr.sample_stack_user = 16;
	UNWIND(IN(PROGRAM, PLAIN), 0, RET(PROGRAM, PLAIN));
	EXPECT(CUT_DUMP_SHORT, IN(PROGRAM, PLAIN), IN(PROGRAM, PLAIN));

	t.mask &= ~BIT(RBP);
	UNWIND(IN(PROGRAM, FRAMED), 0, RET(PROGRAM, START));
	EXPECT(CUT_REGS_MISSING, IN(PROGRAM, FRAMED));
	return TEST_OK;
}

static int expect_cut_in_library(int cut)
{
	UNWIND(IN(PROGRAM, PLAIN), 0, RET(LIBRARY, PLAIN), 0, RET(PROGRAM, START));
	EXPECT(cut, IN(PROGRAM, PLAIN), IN(LIBRARY, PLAIN));
	return TEST_OK;
}

static int missing_code(void)
{
	char absent[PATH_MAX], uprobes[] = "[uprobes]";

	MAP(PROGRAM, "program");
	UNWIND(IN(LIBRARY, PLAIN), 0, RET(PROGRAM, START));
	EXPECT(CUT_NO_MAPPING, IN(LIBRARY, PLAIN));

	snprintf(absent, sizeof(absent), "%s/absent", t.dir);
	TEST_ASSERT_VAL("cannot map", !map_path(LIBRARY, absent, &dso_id_empty));
	TEST_ASSERT_VAL("missing", !expect_cut_in_library(CUT_BINARY_MISSING));
	MAP(LIBRARY, "changed", .other_build = true);
	TEST_ASSERT_VAL("changed", !expect_cut_in_library(CUT_BINARY_CHANGED));
	MAP(LIBRARY, "corrupt", .truncated = true);
	TEST_ASSERT_VAL("corrupt", !expect_cut_in_library(CUT_BINARY_CORRUPT));

	TEST_ASSERT_VAL("cannot map", !map_path(LIBRARY, uprobes, &dso_id_empty));
	UNWIND(IN(PROGRAM, PLAIN), 0, LIBRARY + 1);
	EXPECT(CUT_RETURN_PROBE, IN(PROGRAM, PLAIN));
	return TEST_OK;
}

static int garbage(void)
{
	MAP(PROGRAM, "program");
	UNWIND(IN(PROGRAM, BAD_RULE), RET(PROGRAM, START), RET(PROGRAM, START));
	EXPECT(CUT_BAD_INFO, IN(PROGRAM, BAD_RULE));

	UNWIND(IN(PROGRAM, BAD_OPCODE), RET(PROGRAM, START), RET(PROGRAM, START));
	EXPECT(CUT_BAD_INFO, IN(PROGRAM, BAD_OPCODE));

	/* An FDE that reaches over other functions must not make them a thread's entry. */
	MAP(LIBRARY, "overlap", .start_size = NR_FUNCTIONS * FUNCTION_SIZE);
	UNWIND(IN(LIBRARY, START), 0);
	UNWIND(IN(LIBRARY, PLAIN), 0, RET(PROGRAM, START));
	EXPECT(CUT_NONE, IN(LIBRARY, PLAIN), IN(PROGRAM, START));

	/* Return addresses that are zero, in no mapping, and after no call. */
	UNWIND(IN(PROGRAM, PLAIN), 0, 0);
	EXPECT(CUT_BAD_RETURN, IN(PROGRAM, PLAIN));
	UNWIND(IN(PROGRAM, PLAIN), 0, STACK);
	EXPECT(CUT_BAD_RETURN, IN(PROGRAM, PLAIN));
	UNWIND(IN(PROGRAM, PLAIN), 0, RET(PROGRAM, PLAIN) + 8);
	EXPECT(CUT_BAD_RETURN, IN(PROGRAM, PLAIN));

	/* Rules that give the same caller for ever. */
	t.fp = STACK + 0x100;
	UNWIND(IN(PROGRAM, STUCK), [0x100 / 8] = RET(PROGRAM, STUCK));
	EXPECT(CUT_BAD_RETURN, IN(PROGRAM, STUCK));

	/* A frame record that points at itself. */
	t.fp = STACK;
	UNWIND(IN(PROGRAM, FRAMED), STACK, RET(PROGRAM, FRAMED));
	EXPECT(CUT_BAD_RETURN, IN(PROGRAM, FRAMED), IN(PROGRAM, FRAMED));
	return TEST_OK;
}

static int no_tables(void)
{
	u64 start = RET(PROGRAM, START), after = RET(PROGRAM, BARE_PUSHES);

	MAP(PROGRAM, "program");
	t.fp = STACK + 8;
	UNWIND(RET(PROGRAM, BARE_FRAMED), 0, 0, after, 0, 0, STACK + 56, RET(PROGRAM, FRAMED),
	       0, start);
	EXPECT(CUT_NONE, RET(PROGRAM, BARE_FRAMED), after - 1, IN(PROGRAM, FRAMED), start - 1);

	/* The frame pointer is a caller's, and following it would skip a frame. */
	t.fp = STACK + 32;
	UNWIND(after + 1, 0, STACK + 32, RET(PROGRAM, FRAMED), 0, 0, start);
	EXPECT(CUT_NONE, after + 1, IN(PROGRAM, FRAMED), start - 1);
	UNWIND(RET(PROGRAM, BARE_DISPATCH), 0, 0, 0, RET(PROGRAM, FRAMED), 0, start);
	EXPECT(CUT_NO_INFO, RET(PROGRAM, BARE_DISPATCH));

	/* This one's record has a copy of the return address, and the original is further up. */
	t.fp = STACK + 8;
	UNWIND(RET(PROGRAM, BARE_REALIGNED), STACK + 40, 0, RET(PROGRAM, PLAIN), 0,
	       RET(PROGRAM, PLAIN), 0, start);
	EXPECT(CUT_NONE, RET(PROGRAM, BARE_REALIGNED), IN(PROGRAM, PLAIN), start - 1);

	/* A derived return address has to follow a call. */
	UNWIND(after + 3, start + 1);
	EXPECT(CUT_NO_INFO, after + 3);
	return TEST_OK;
}

static int no_return(void)
{
	u64 start = RET(PROGRAM, START), stale = RET(PROGRAM, FRAMED);

	MAP(PROGRAM, "program");
	UNWIND(IN(PROGRAM, PLAIN), 0, RET(PROGRAM, BARE_FATAL), stale, RET(PROGRAM, BARE_LOOP),
	       stale, start);
	EXPECT(CUT_NONE, IN(PROGRAM, PLAIN), IN(PROGRAM, BARE_FATAL), IN(PROGRAM, BARE_LOOP),
	       start - 1);

	UNWIND(IN(PROGRAM, PLAIN), 0, RET(PROGRAM, BARE_CLONE), stale, stale);
	EXPECT(CUT_NONE, IN(PROGRAM, PLAIN), IN(PROGRAM, BARE_CLONE));

	/* The entry point has no caller, unless it is that of a jitdump's function. */
	MAP(LIBRARY, "ld.so", .entry = BARE_LOOP);
	UNWIND(RET(LIBRARY, BARE_LOOP), stale, stale);
	EXPECT(CUT_NONE, RET(LIBRARY, BARE_LOOP));
	t.fp = 0;
	MAP(LIBRARY, "jitted-1-1.so", .entry = BARE_DISPATCH);
	UNWIND(RET(LIBRARY, BARE_DISPATCH), 0);
	EXPECT(CUT_GENERATED, RET(LIBRARY, BARE_DISPATCH));
	return TEST_OK;
}

static int wrong_tables(void)
{
	MAP(PROGRAM, "program", .fixed = true);
	UNWIND(RET(PROGRAM, PLAIN), 0, 0, 0, RET(PROGRAM, START));
	EXPECT(CUT_NONE, RET(PROGRAM, PLAIN), IN(PROGRAM, START));
	return TEST_OK;
}

static int signal_frame(void)
{
	/* The sigcontext is 5 words up, and has %rsp and %rip as its words 15 and 16. */
	u64 trampoline = PROGRAM + BARE_SIGNAL * FUNCTION_SIZE, pc = IN(PROGRAM, PLAIN);

	MAP(PROGRAM, "program");
	UNWIND(pc, 0, trampoline, [2 + 5 + 15] = STACK + 25 * 8, pc, 0, 0, RET(PROGRAM, START));
	EXPECT(CUT_NONE, pc, trampoline, pc, IN(PROGRAM, START));

	/* At the system call, and in it. */
	for (u64 in = trampoline + 7; in <= trampoline + 9; in += 2) {
		UNWIND(in, [5 + 15] = STACK + 22 * 8, pc, 0, RET(PROGRAM, START));
		EXPECT(CUT_NONE, in, pc, IN(PROGRAM, START));
	}
	return TEST_OK;
}

static int converted_cuts(void)
{
	for (enum callchain_cut cut = CUT_NONE; cut < CUT_NR; cut++) {
		for (u64 nr = 1; nr <= 2; nr++) {
			u64 words[3 + CUT_MAX_ENTRIES] = { nr, PERF_CONTEXT_USER, PROGRAM };
			struct ip_callchain *chain = (struct ip_callchain *)words;

			ip_callchain__append_cut(chain, cut);
			TEST_ASSERT_VAL("overflow", chain->nr <= nr + CUT_MAX_ENTRIES);
			TEST_ASSERT_EQUAL("reason", ip_callchain__cut(chain), cut);
		}
	}
	return TEST_OK;
}

static int with_process(int (*test)(void))
{
	struct perf_event_attr attr = { .sample_stack_user = 65528 };
	enum chain_order order = callchain_param.order;
	int ret = TEST_FAIL;

	if (__BYTE_ORDER != __LITTLE_ENDIAN)
		return TEST_SKIP;

	memset(&t, 0, sizeof(t));
	strcpy(t.dir, "/tmp/perf-test-unwinder-XXXXXX");
	TEST_ASSERT_VAL("cannot make a directory", mkdtemp(t.dir));
	t.mask = SAMPLED_REGS;
	t.max_stack = CALLCHAIN_NO_LIMIT;
	callchain_param.order = ORDER_CALLEE;

	if (!machines__init(&t.machines, /*session=*/NULL)) {
		t.evsel = evsel__new(&attr);
		t.thread = machine__findnew_thread(&t.machines.host, getpid(), getpid());
		if (t.evsel && t.thread && !thread__set_comm(t.thread, "test", 0))
			ret = test();
		thread__put(t.thread);
		evsel__put(t.evsel);
		machines__exit(&t.machines);
	}
	callchain_param.order = order;
	rm_rf(t.dir);
	return ret;
}

#define DEFINE_CASE(name) \
static int test__##name(struct test_suite *test __maybe_unused, int subtest __maybe_unused) \
{ \
	return with_process(name); \
}

DEFINE_CASE(skewed_segment)
DEFINE_CASE(replaced_library)
DEFINE_CASE(overwritten_library)
DEFINE_CASE(exec_32_bit)
DEFINE_CASE(foreign_recording)
DEFINE_CASE(epilogue)
DEFINE_CASE(depth)
DEFINE_CASE(reuse)
DEFINE_CASE(missing_stack)
DEFINE_CASE(missing_code)
DEFINE_CASE(garbage)
DEFINE_CASE(no_tables)
DEFINE_CASE(no_return)
DEFINE_CASE(wrong_tables)
DEFINE_CASE(signal_frame)
DEFINE_CASE(converted_cuts)

#define CASE(description, name) TEST_CASE_REASON(description, name, "big-endian host")

static struct test_case tests__unwinder[] = {
	CASE("Code whose address is not its offset", skewed_segment),
	CASE("A library in the place of another", replaced_library),
	CASE("A library that is overwritten", overwritten_library),
	CASE("A 32-bit program", exec_32_bit),
	CASE("Another machine's recording", foreign_recording),
	CASE("A register popped in an epilogue", epilogue),
	CASE("Deep chains and max-stack", depth),
	CASE("Reuse of outer frames", reuse),
	CASE("Missing stack and registers", missing_stack),
	CASE("Missing, changed and corrupt files", missing_code),
	CASE("Bad rules and garbage stacks", garbage),
	CASE("Code without unwind information", no_tables),
	CASE("Such code that never returns", no_return),
	CASE("Rules that the instructions belie", wrong_tables),
	CASE("A signal's trampoline without rules", signal_frame),
	CASE("Cuts in converted chains", converted_cuts),
	{ .name = NULL, }
};

struct test_suite suite__unwinder = {
	.desc = "DWARF unwinder on made-up processes",
	.test_cases = tests__unwinder,
};
