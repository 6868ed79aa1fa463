// A thread's stack pointer has a tag, as when its stack is from a tagging malloc().
// One frame is found by the frame pointer, and one by a signal's saved registers.
// build: -O2 -fomit-frame-pointer -pthread
// through: foreign
#include "case.h"
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>

#define STACK_SIZE (256 * 1024)
#define TAG (0x2aUL << 56)

FRAME void hot(void)
{
	spin(RUN_MS);
}

FRAME void handler(int number)
{
	char variable[number];

	require((unsigned long)variable >= TAG);
	keep(variable);
	hot();
	keep(variable);
}

FRAME void *interrupted(void *unused)
{
	raise(SIGUSR1);
	return unused;
}

int main(void)
{
	pthread_attr_t attr;
	pthread_t thread;

	puts("chain hot handler interrupted");
	signal(SIGUSR1, handler);
	require(!prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE, 0, 0, 0));
	pthread_attr_init(&attr);
	pthread_attr_setstack(&attr, (char *)malloc(STACK_SIZE) + TAG, STACK_SIZE);
	require(!pthread_create(&thread, &attr, interrupted, NULL));
	return pthread_join(thread, NULL);
}
