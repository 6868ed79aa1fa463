// SPDX-License-Identifier: GPL-2.0
// cut WAY: call hot() in a way that ends its chain early, unless perf's advice is followed.
#include "../cases/stacks/case.h"
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

// Its instructions do not show the size of its frame.
void by_hand(void (*function)(void));
__asm__(".pushsection .text\n"
	".type by_hand, @function\n"
	"by_hand:\n"
#ifdef TABLE
	"	.cfi_startproc\n"
	"	.cfi_def_cfa_offset 48\n"
	"	" TABLE "\n"
#endif
	"	mov $40, %eax\n"
	"	sub %rax, %rsp\n"
	"	call *%rdi\n"
	"	mov $40, %eax\n"
	"	add %rax, %rsp\n"
	"	ret\n"
#ifdef TABLE
	"	.cfi_endproc\n"
#endif
	".size by_hand, . - by_hand\n"
	".popsection");

FRAME void hot(void)
{
	spin(RUN_MS / 2);
}

// Only the frame pointer tells the size of this frame.
FRAME void hot_sized(int size)
{
	char room[size];

	keep(room);
	spin(RUN_MS / 2);
	keep(room);
}

FRAME void descend(int depth)
{
	char room[1000];

	depth ? descend(depth - 1) : hot();
	keep(room);
}

FRAME void coroutine(void)
{
	descend(100);
	exit(0);
}

FRAME void start_coroutine(void)
{
	static char stack[1 << 20];
	ucontext_t context;

	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&context, coroutine, 0);
	setcontext(&context);
}

// push %rbp; mov %rsp, %rbp or mov %rdi, %rbp; call *%rdi; pop %rbp; ret
FRAME void generate(int keeps_frame_pointer, int lists_it)
{
	unsigned char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[32];
	FILE *map;

	require(code != MAP_FAILED);
	memcpy(code, "\x55\x48\x89\xfd\xff\xd7\x5d\xc3", 8);
	if (keeps_frame_pointer)
		code[3] = 0xe5;
	if (lists_it) {
		sprintf(path, "/tmp/perf-%d.map", getpid());
		require(map = fopen(path, "w"));
		fprintf(map, "%lx 8 made_up\n", (long)code);
		fclose(map);
	}
	((void (*)(void (*)(void)))code)(hot);
	no_tail_call();
}

int main(int argc, char **argv)
{
	require(argc > 1);
	if (!strcmp(argv[1], "assembly"))
		by_hand(hot);
	else if (!strcmp(argv[1], "sized"))
		hot_sized(argc);
	else if (!strcmp(argv[1], "coroutine"))
		start_coroutine();
	else if (!strcmp(argv[1], "generated"))
		generate(strchr(argv[2], 'f') != NULL, strchr(argv[2], 'm') != NULL);
	else
		descend(atoi(argv[1]));
	return 0;
}
