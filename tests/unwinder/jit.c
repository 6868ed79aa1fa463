// SPDX-License-Identifier: GPL-2.0
// Call hot() through generated code that has no frame pointer, and describe it in a jitdump.
#include "../cases/stacks/case.h"
#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CODE_LOAD = 0, UNWINDING_INFO = 4, EH_FRAME_SIZE = 52, EH_FRAME_HDR_SIZE = 20 };

// sub $40, %rsp; call *%rdi; add $40, %rsp; ret; padding
static const char code[16] = "\x48\x83\xec\x28\xff\xd7\x48\x83\xc4\x28\xc3";
static FILE *dump;

#define PUT(type, ...) fwrite((type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }), 1, dump)

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

// perf puts .eh_frame right after the code, and .eh_frame_hdr after that.
static void put_unwinding_info(void)
{
	int size = EH_FRAME_SIZE + EH_FRAME_HDR_SIZE, before = sizeof(code);

	PUT(uint32_t, UNWINDING_INFO, 40 + size);
	PUT(uint64_t, now(), size, EH_FRAME_HDR_SIZE, size);
	PUT(int32_t, 20, 0);
	PUT(uint8_t, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0);
	PUT(int32_t, 20, 28, -before - 32, sizeof(code));
	PUT(uint8_t, 0, 0x44, 0x0e, 48, 0x46, 0x0e, 8, 0);
	PUT(int32_t, 0);
	PUT(uint8_t, 1, 0x1b, 0x03, 0x3b);
	PUT(int32_t, -EH_FRAME_SIZE - 4, 1, -EH_FRAME_SIZE - before, 24 - EH_FRAME_SIZE);
}

static void describe(void *text)
{
	char path[32];

	// Stock perf unwinds through generated code only if its files are in /tmp.
	snprintf(path, sizeof(path), "/tmp/jit-%d.dump", getpid());
	require(dump = fopen(path, "w+"));
	puts(path);
	PUT(uint32_t, 0x4a695444, 1, 40, EM_X86_64, 0, getpid());
	PUT(uint64_t, now(), 0);
	require(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) != MAP_FAILED);

	put_unwinding_info();
	PUT(uint32_t, CODE_LOAD, 56 + 8 + sizeof(code));
	PUT(uint64_t, now());
	PUT(uint32_t, getpid(), getpid());
	PUT(uint64_t, (uintptr_t)text, (uintptr_t)text, sizeof(code), 1);
	fwrite("made_up", 8, 1, dump);
	fwrite(code, sizeof(code), 1, dump);
	require(!fclose(dump));
}

FRAME void hot(void)
{
	for (int ms = 0; ms < RUN_MS / 4; ms++)
		spin(1);
}

int main(void)
{
	void *text = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(text != MAP_FAILED);
	memcpy(text, code, sizeof(code));
	describe(text);
	((void (*)(void (*)(void)))text)(hot);
	return 0;
}
