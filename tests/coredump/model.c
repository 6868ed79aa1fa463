// SPDX-License-Identifier: GPL-2.0
/*
 * Check the machine's Intel PT against two witnesses that share nothing with
 * perf or the series: ptrace single-steps a routine, and Intel's libipt decodes
 * a trace of it. Both must give the same instructions.
 *
 * With the argument "kernel", ask for a trace of the kernel instead, which the
 * model must refuse.
 */
#define _GNU_SOURCE
#include <cpuid.h>
#include <intel-pt.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "kselftest.h"

#define PAGE		4096
#define AUX_SIZE	(1 << 20)
#define MAX_INSNS	(1 << 20)
#define TSC		(1 << 10)
#define NORETCOMP	(1 << 11)
#define PSB_PERIOD(n)	((n) << 24)

/* In branches.S */
void routine(void);
void handler(int sig);
void restorer(void);
extern const char routine_end[], software_interrupt[];

struct run {
	uint64_t	ips[MAX_INSNS];
	size_t		count;
	bool		done;
};

struct trace {
	uint8_t		*data;
	size_t		size;
	/* Of PSB packets, and of CBR packets, which every enabling brings */
	int		psbs, cbrs;
	size_t		longest_without_psb;
};

static struct run stepped, decoded;

static void need(bool ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(1);
	}
}

/* A repeated string instruction, or one that is interrupted, is seen more than once. */
static void note(struct run *run, uint64_t ip)
{
	if (run->done || (!run->count && ip != (uintptr_t)routine))
		return;

	/* Its packets are those of an interrupt that came before it. */
	if (ip == (uintptr_t)software_interrupt)
		return;

	run->done = ip == (uintptr_t)routine_end || run->count == MAX_INSNS - 1;
	if (!run->count || run->ips[run->count - 1] != ip)
		run->ips[run->count++] = ip;
}

static pid_t start_stopped_child(void)
{
	const struct {
		void		(*handler)(int sig);
		unsigned long	flags;
		void		(*restorer)(void);
		unsigned long	mask;
	} action = { handler, 0x04000000 /* SA_RESTORER */, restorer, 0 };
	pid_t child = fork();

	if (!child) {
		syscall(SYS_rt_sigaction, SIGUSR1, &action, NULL, sizeof(action.mask));
		ptrace(PTRACE_TRACEME);
		kill(getpid(), SIGSTOP);
		routine();
		_exit(0);
	}
	need(waitpid(child, NULL, 0) == child, "fork");

	return child;
}

/* Run the child to its end, passing on its signal. */
static void drive(pid_t child, enum __ptrace_request how)
{
	long sig = 0;
	int status;

	while (!ptrace(how, child, NULL, sig) && waitpid(child, &status, 0) && WIFSTOPPED(status)) {
		struct user_regs_struct regs;

		sig = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
		ptrace(PTRACE_GETREGS, child, NULL, &regs);
		if (how != PTRACE_SINGLESTEP)
			continue;

		/* The instruction that a signal comes before does not run yet. */
		if (!sig)
			note(&stepped, regs.rip);
		else if (stepped.count && stepped.ips[stepped.count - 1] == regs.rip)
			stepped.count--;
	}
}

static struct trace record(int type, uint64_t config, bool kernel)
{
	struct perf_event_attr attr = {
		.type = type, .size = sizeof(attr), .config = config, .exclude_kernel = !kernel,
	};
	pid_t child = start_stopped_child();
	int fd = syscall(SYS_perf_event_open, &attr, child, -1, -1, 0);
	struct perf_event_mmap_page *page;
	struct trace trace = {};

	need(fd >= 0, "perf_event_open");
	page = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	need(page != MAP_FAILED, "mmap");
	page->aux_offset = 2 * PAGE;
	page->aux_size = AUX_SIZE;
	trace.data = mmap(NULL, AUX_SIZE, PROT_READ, MAP_SHARED, fd, page->aux_offset);
	need(trace.data != MAP_FAILED, "mmap");

	drive(child, PTRACE_CONT);
	trace.size = page->aux_head;

	return trace;
}

/* The child was a copy of this process. */
static int read_code(uint8_t *buffer, size_t size, const struct pt_asid *asid, uint64_t ip,
		     void *context)
{
	memcpy(buffer, (void *)ip, size);

	return size;
}

static struct pt_config configure(const struct trace *trace)
{
	return (struct pt_config){
		.size = sizeof(struct pt_config),
		.begin = trace->data,
		.end = trace->data + trace->size,
	};
}

static bool count_packets(struct trace *trace)
{
	struct pt_config config = configure(trace);
	struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
	int status = pt_pkt_sync_set(decoder, 0);
	struct pt_packet packet;
	size_t since = 0;

	while (status >= 0 && (status = pt_pkt_next(decoder, &packet, sizeof(packet))) >= 0) {
		trace->psbs += packet.type == ppt_psb;
		trace->cbrs += packet.type == ppt_cbr;
		since = packet.type == ppt_psb ? 0 : since + packet.size;
		if (since > trace->longest_without_psb)
			trace->longest_without_psb = since;
	}
	pt_pkt_free_decoder(decoder);
	printf("# %zu bytes, %d PSB and %d CBR packets, at most %zu bytes without a PSB\n",
	       trace->size, trace->psbs, trace->cbrs, trace->longest_without_psb);

	return status == -pte_eos;
}

static bool same_instructions(struct trace *trace)
{
	struct pt_config config = configure(trace);
	struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&config);
	struct pt_event event;
	struct pt_insn insn;
	size_t same = 0;
	int status;

	decoded.count = 0;
	decoded.done = false;
	pt_image_set_callback(pt_insn_get_image(decoder), read_code, NULL);

	for (status = pt_insn_sync_forward(decoder); status >= 0;) {
		if (status & pts_event_pending) {
			status = pt_insn_event(decoder, &event, sizeof(event));
			continue;
		}
		status = pt_insn_next(decoder, &insn, sizeof(insn));
		if (status >= 0)
			note(&decoded, insn.ip);
	}
	pt_insn_free_decoder(decoder);

	while (same < stepped.count && same < decoded.count &&
	       stepped.ips[same] == decoded.ips[same])
		same++;
	printf("# %zu of %zu instructions agree; libipt ends with '%s'\n", same, stepped.count,
	       pt_errstr(pt_errcode(status)));
	if (same < stepped.count)
		printf("# stepped to %#lx, decoded %#lx\n", stepped.ips[same], decoded.ips[same]);

	return count_packets(trace) && status == -pte_eos && stepped.done && same == stepped.count;
}

static bool is_emulated(void)
{
	unsigned int regs[4];

	__cpuid(0x40000000, regs[0], regs[1], regs[2], regs[3]);

	return !memcmp(&regs[1], "TCGTCGTCGTCG", 12);
}

int main(int argc, char **argv)
{
	FILE *file = fopen("/sys/bus/event_source/devices/intel_pt/type", "r");
	struct trace plain, compressed, sparse;
	cpu_set_t one;
	int type;

	if (!file || fscanf(file, "%d", &type) != 1)
		ksft_exit_skip("This machine has no Intel PT\n");
	if (argc > 1 && !strcmp(argv[1], "kernel"))
		return record(type, 0, true).size > 0;

	/* The count towards the next PSB is the CPU's. */
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	need(!sched_setaffinity(0, sizeof(one), &one), "sched_setaffinity");
	drive(start_stopped_child(), PTRACE_SINGLESTEP);

	ksft_print_header();
	ksft_set_plan(5 + is_emulated());
	plain = record(type, TSC | NORETCOMP, false);
	ksft_test_result(same_instructions(&plain), "libipt decodes what ptrace steps through\n");
	compressed = record(type, TSC, false);
	ksft_test_result(same_instructions(&compressed), "the same with return compression\n");
	sparse = record(type, NORETCOMP | PSB_PERIOD(1), false);
	ksft_test_result(same_instructions(&sparse),
			 "the same without timestamps, at another PSB period\n");

	ksft_test_result(compressed.size < plain.size * 9 / 10, "return compression saves space\n");
	ksft_test_result(plain.psbs > 2 && plain.longest_without_psb < 4096 &&
			 sparse.longest_without_psb > 3072, "PSB packets keep to their period\n");

	/* Hardware may send more than it must. */
	if (is_emulated())
		ksft_test_result(plain.psbs <= plain.size / 2048 + 1 &&
				 plain.cbrs > plain.psbs + 10,
				 "enabling brings no PSB that the manual does not promise\n");
	ksft_finished();
}
