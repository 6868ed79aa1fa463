// SPDX-License-Identifier: GPL-2.0
/* A library whose builds are told apart by the name and the size of a frame. */
#ifdef LARGE
__asm__(".text; .fill 5 << 20, 1, 0xcc");
#endif

__attribute__((noipa)) void NAME(void (*callback)(void))
{
	volatile char frame[SIZE];

	callback();
	frame[0] = 0;
}

void run(void (*callback)(void))
{
	NAME(callback);
	__asm__ volatile("");
}

void touch(char *byte)
{
	*byte = 1;
}
