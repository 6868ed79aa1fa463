#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf coredump commands and their messages (exclusive)

# shellcheck source=lib/coredump.sh
. "$(dirname "$0")/lib/coredump.sh"
set_up

null_call="guilty_null calls 0x0"

# limited OPTION VALUE COMMAND...: with this soft limit
# shellcheck disable=SC2317 # called by check()
limited() (
	ulimit -S "$1" "$2"
	"${@:3}"
)

# The offset in ./core of the contents of the first note with this type and owner
note_offset() {
	echo $(($(grep -a -b -o -m 1 "$1" core | head -n 1 | cut -d: -f1) + 12))
}

# poke FILE OFFSET: set that byte to 2.
poke() {
	printf '\2' | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

begin "run becomes the command, and leaves it its environment"
check 7 perf coredump run -- sh -c 'exit 7'
"${as_user[@]}" ./perf coredump run -m 8K sh -c 'echo $$' > out &
wait $!
expect "^$!$"
# Like one with file capabilities, a perf that cannot be read is not dumpable.
chmod 111 perf
check 0 "${as_user[@]}" env -i PATH=/usr/bin:/bin ./perf coredump run env
[ "$(cat out)" = PATH=/usr/bin:/bin ] || fail "the environment has changed"
chmod 755 perf
check 0 perf coredump run grep SigBlk /proc/self/status
expect "$(grep SigBlk /proc/self/status)"

begin "run explains failures"
check 127 perf coredump run ./missing
complains "Cannot run ./missing: No such file"
check 129 perf coredump run -m 12K true
grep -q "power of two from 8K to 64M" errors || fail "no explanation"
check 0 perf coredump run ./perf coredump run true
complains "without arming it: it is armed already"

begin "run warns if there will be no core, or no trace"
check 0 limited -c 0 perf coredump run true
complains "no core: RLIMIT_CORE is 0"
check 0 limited -l 32 perf coredump run true
complains "RLIMIT_MEMLOCK leaves room to trace 0 threads"
if [ "$EUID" = 0 ]; then
	for bad in "|/bin/false" /missing/core; do
		echo "$bad" > $pattern_file
		check 0 perf coredump run true
		complains "no core: kernel.core_pattern is '$bad'"
	done
	echo core > $pattern_file
fi

begin "attach and detach"
mkfifo go ready
(cd cores && ulimit -S -c 0 && exec "${as_user[@]}" ../crash after_input) < go > ready &
exec 3> go
read -r < ready
check 0 perf coredump attach $!
complains "no core: RLIMIT_CORE is 0"
check 1 perf coredump attach $!
complains "Cannot arm process $!: it is armed already"
check 0 perf coredump detach $!
! grep CoreTrace /proc/$!/status || fail "it is still armed"
check 1 perf coredump detach $!
complains "Cannot disarm process $!: it is not armed"
check 0 perf coredump attach $!
"${as_user[@]}" prlimit --pid $! --core=unlimited:
exec 3>&-
wait $! 2> /dev/null
take_core
show core
expect "after_input calls guilty_null" "$null_call"
check 1 perf coredump attach $!
complains "Cannot arm process $!: No such process"
check 1 perf coredump detach $!
complains "Cannot disarm process $!: No such process"
check 1 perf coredump detach 12x
complains "'12x' is not a process ID"

if [ "$EUID" = 0 ]; then
	begin "Turned off"
	echo 0 > /proc/sys/kernel/perf_event_coredump
	check 7 perf coredump run sh -c 'exit 7'
	echo 1 > /proc/sys/kernel/perf_event_coredump
	complains "without arming it: kernel.perf_event_coredump is 0"
fi

begin "A core from a pipe, or compressed"
cp crash victim
# The trace must not wrap, so that even its first bytes can be decoded below.
crash -m 1M ../victim guilty_null
show core
mv out plain
show - < <(cat core)
cmp out plain || fail "a pipe reads differently"
if perf check -q feature zstd && zstd -q - < core > core.zst; then
	show core.zst
	cmp out plain || fail "a compressed core reads differently"
fi

begin "Views"
show -n 2 --branches core
expect "innocent(\+0x.+)? returns to guilty_null\+0x" "guilty_null\+0x.+ calls 0x0" SIGSEGV
[ "$(grep -c '^  ' out)" = 3 ] || fail "not two branches"
show -n 4 --insns core
expect "^  innocent.* (c3|ret)" "^  guilty_null\+0x.* (ff|call)" SIGSEGV
[ "$(grep -c '^  ' out)" = 5 ] || fail "not four instructions"

begin "export"
check 0 perf coredump export core -o exported
check 0 perf script -i exported --itrace=be -F comm,flags,ip,sym,addr
expect "victim +call .* main => .* guilty_null" "call .* guilty_null => +0 "
reject "instruction trace error"
check 0 perf --buildid-dir /dev/null coredump export core -o uncached
complains "Cannot write to /dev/null .*code that only the core has is left out"
check 0 perf script -i uncached --itrace=b -F ip,sym,addr
expect "guilty_null => +0 "

begin "A binary that has changed, and --symfs"
mkdir -p "root$dir"
mv victim "root$dir"
cp crash.other victim
check 0 perf coredump show core
complains "victim has changed since the crash.*build ID [0-9a-f]{40}"
expect "libc" "returns to victim\+0x" "the trace does not reach the end" "SIGSEGV at 0x0"
reject guilty
show --symfs "$(
	for file in $(ldd crash | grep -o '/[^ ]*'); do
		cp --parents "$(realpath "$file")" root
	done
	echo root
)" core
expect "$null_call"
mv "root$dir/victim" .

begin "A truncated core"
head -c -4096 core > part
check 0 perf coredump show part
complains "truncated; decoding what is left"
expect "$null_call"
head -c $(($(note_offset TREPLINUX) + 1000)) core > part
check 0 perf coredump show part
complains "truncated; decoding what is left, and assuming that no binary has changed"
expect " calls " "the trace does not reach the end" "SIGSEGV at 0x0"
head -c "$(note_offset PREPLINUX)" core > part
check 1 perf coredump show part
complains "truncated before any trace"

begin "Newer notes"
cat core > newer
poke newer "$(note_offset PREPLINUX)"
check 1 perf coredump show newer
complains "notes of version 2; this perf reads version 1"
expect "killed by SIGSEGV"

begin "No list of files"
cat core > unlisted
poke unlisted $(($(note_offset ELIFCORE) - 12))
check 0 perf coredump show unlisted
complains "does not say which files were mapped"

begin "No trace, and no core"
(cd cores && "${as_user[@]}" ../crash guilty_null; true) 2> /dev/null
take_core
check 1 perf coredump show core
complains "has no trace: the process was not armed"
expect "killed by SIGSEGV"
check 1 perf coredump show crash
complains "not an ELF core"

begin "A thread without a buffer"
limited -l 32 crash ../crash guilty_null
check 1 perf coredump show core
expect "has no trace: the locked-memory limit"

begin "A library that has been unloaded"
crash ../crash after_dlclose "$dir/libcrash.so"
check 0 perf coredump show -n 0 core
expect "cannot decode the trace at 0x" "after_dlclose calls guilty_null" "$null_call"

begin "Beside perf record"
mkfifo -m 666 ready2
perf record -q -N --no-bpf-event -e intel_pt//u -m 8,16 -Se -o recorded -- \
	sh -c 'echo > ready2; while [ ! -e crashed ]; do :; done' &
read -r < ready2
crash ../crash sequence 20000
touch crashed
wait $! || fail "perf record failed"
show core
expect "$null_call"
check 0 perf script -i recorded --itrace=be -F flags,ip
expect "call"

begin "Under perf record"
check 0 perf record -q -N --no-bpf-event -e intel_pt//u -m 8,16 -Se -o recorded -- \
	./perf coredump run true
complains "running true without arming it: something else is using Intel PT"

exit $err
