#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf record: waits, wakers and target tasks

set -o pipefail

dir=$(mktemp -d /tmp/__perf_test.waits.XXXXX)
stuck=
err=0

# shellcheck disable=SC2317 # called by the trap
cleanup() {
	[ -z "$stuck" ] || kill "$stuck"
	rm -rf "$dir"
}
trap cleanup EXIT
trap 'exit 1' TERM INT
cd "$dir" || exit 1
# Given a pipe, perf would read that and not perf.data.
exec < /dev/null

fail() {
	echo "$name [Failed: $*]"
	head -n 40 out
	err=1
}

begin() {
	name=$1
	echo "$name"
}

# run COMMAND...: its output goes to ./out
run() {
	"$@" > out 2>&1 || fail "$* exited with $?"
}

record() {
	run perf record --no-buildid-cache --no-bpf-event --proc-map-timeout 60000 "$@"
}

expect() {
	grep -E -q -- "$1" out || fail "nothing matches '$1'"
}

reject() {
	! grep -E -q -- "$1" out || fail "something matches '$1'"
}

# refused PATTERN COMMAND...
refused() {
	! "${@:2}" > out 2>&1 || fail "${*:2} succeeded"
	expect "$1"
}

# Keep only the samples in ./out that match, each on one line.
samples() {
	awk -v RS= -v pattern="$1" '{ gsub(/[ \t\n]+/, " ") } $0 ~ pattern' out > kept
	mv kept out
}

if ! perf record --off-cpu=kernel --no-bpf-event -N true > out 2>&1; then
	echo "[Skipped: $(head -n 1 out)]"
	exit 2
fi

is_root() {
	[ "$(id -u)" = 0 ]
}

# Where the kernel naps, reads and writes. For other users, any frame will do.
if is_root; then
	naps=do_nanosleep reads=vfs_read writes=vfs_write
else
	naps='[^ ]+' reads='[^ ]+' writes='[^ ]+'
fi

begin "A wait has its time, state, chain and waker"
mkfifo fifo
# shellcheck disable=SC2016 # for the inner shell
record --wakers -- sh -c 'cat < fifo & exec > fifo
	until grep -q "cat) S" /proc/$!/stat; do sleep 0.1; done
	sleep 0.5; echo; exec >&-; wait'
run perf script -F comm,period,event,wait,ip,sym
cp out all
samples "$naps"
expect '^ ?sleep [0-9]{9,} offcpu-time: sleeping.* woken by an interrupt'
cp all out
samples "$reads"
expect "^ ?cat [0-9]+ offcpu-time: sleeping.* $reads .* woken by sh, thread [0-9]+ .* $writes( |\$)"
run perf script --no-wakers
reject 'woken by| waker:'

begin "Wall-clock time is one event"
run perf report --stdio --wall-clock --sort sym -g graph,0
expect "of event 'wall-clock'"
[ "$(grep -c '^# Samples' out)" = 1 ] || fail "more than one event"
expect '\[sleeping\]'
expect '\[on CPU\]'
expect '\[woken by sh\]'
expect "<- $writes"
run perf script --wall-clock --no-wakers -F comm,period,ip,sym
samples "$naps"
expect '^ ?sleep [0-9]{9,} [0-9a-f]+ \[sleeping\] '
expect '^ ?sleep [0-9]+ [0-9a-f]+ \[runnable\] '

begin "A wait below the threshold stands for a whole one, or has no sample"
record --off-cpu --off-cpu-thresh 100000 -e dummy -- sleep 0.1
run perf script -F period,event
! grep offcpu-time out | grep -q -v ' *100000000000 ' || fail "a sample has another period"

# Yama may keep a user from the threads that perf did not start.
if is_root || ! grep -q -s '[1-9]' /proc/sys/kernel/yama/ptrace_scope; then
	begin "A process that never wakes is read"
	sleep 1000 &
	stuck=$!
	until grep -q 'sleep) S' "/proc/$stuck/stat"; do sleep 0.1; done
	record --wakers -p "$stuck" -- sleep 0.2
	run perf script -F tid,period,event,wait,ip,sym
	samples "$naps"
	expect "^ ?$stuck [0-9]{9,} offcpu-time: sleeping, unfinished .* not woken"
	[ "$(wc -l < out)" = 1 ] || fail "not one sample"
fi

if is_root && perf list tracepoint 2> /dev/null | grep sched:sched_wakeup > /dev/null; then
	begin "target-task describes the sleeper"
	record -e sched:sched_wakeup/target-task/ -g -- sleep 0.2
	run perf script -F comm,ip,sym,dso
	samples do_nanosleep
	expect '^ ?sleep .* do_nanosleep .*\(/[^)]*(libc|sleep|coreutils|busybox)'
	reject 'try_to_wake_up'

	refused 'is for sched:' perf record -e sched:sched_switch/target-task/ true
	refused 'per-thread' perf record --per-thread -e sched:sched_wakeup/target-task/ true
fi

begin "Mistakes are explained"
refused "takes 'kernel' or 'bpf'" perf record --off-cpu=ebpf true
refused 'number of milliseconds' perf record --off-cpu --off-cpu-thresh 1s true
refused 'cannot be used with' perf record --off-cpu=bpf --wakers true
record -e task-clock true
refused 'needs a recording made with' perf report --stdio --wall-clock

exit $err
