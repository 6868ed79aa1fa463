// SPDX-License-Identifier: GPL-2.0
// Start a thread and return from two kinds of signal handler, for ./edges to sample.
#include <pthread.h>
#include <signal.h>

static void handler(int signal)
{
}

static void *thread(void *unused)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_SIGINFO }, NULL);
	raise(SIGUSR1);
	raise(SIGUSR2);
	return unused;
}

int main(void)
{
	pthread_t id;

	return pthread_create(&id, NULL, thread, NULL) || pthread_join(id, NULL);
}
