// Handlers with and without siginfo, one inside the other. musl's trampoline has no unwind table.
// build: musl-gcc -O2 -static -o "$OUT" "$SOURCE"
// chain: ^hot ^inner ^outer ^worker ^main
#include <signal.h>
#include <time.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

FRAME static void hot(void)
{
	for (int i = 0; i < 1000000; i++)
		__asm__ volatile("");
}

FRAME static void inner(int signal, siginfo_t *info, void *context)
{
	hot();
}

FRAME static void outer(int signal)
{
	raise(SIGUSR2);
}

FRAME static void worker(void)
{
	while (clock() < CLOCKS_PER_SEC)
		raise(SIGUSR1);
}

FRAME int main(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = outer }, NULL);
	sigaction(SIGUSR2, &(struct sigaction){ .sa_sigaction = inner, .sa_flags = SA_SIGINFO }, NULL);
	worker();
	return 0;
}
