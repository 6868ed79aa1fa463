#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Intel PT decoding of made-up traces
# shellcheck disable=SC2317 # check() calls the tests by name

dir=$(mktemp -d /tmp/__perf_test.intel_pt_made_up.XXXXX) || exit
trap 'rm -rf "$dir"' EXIT
cd "$dir" || exit
err=0

check() {
	if "$2"; then
		echo "$1 [Success]"
	else
		echo "$1 [Failed]"
		err=1
	fi
}

# le BYTES VALUE...: write these as little-endian integers.
le() {
	local bytes=$1 value i

	for value in "${@:2}"; do
		for ((i = 0; i < bytes; i++)); do
			printf '%b' "\\x$(printf %x $((value >> 8 * i & 255)))"
		done
	done
}

# header TYPE SIZE: of a record from user space.
header() {
	le 4 "$1"
	le 2 2 "$2"
}

# decode BYTE...: as the trace of thread 1, which has "call *%rax" at 0x1000.
decode() {
	local pmu=99 path=$dir/code

	le 1 0xff 0xd0 >"$path"
	{
		printf PERFILE2; le 8 16
		# HEADER_ATTR, with PERF_SAMPLE_IP | PERF_SAMPLE_TID, exclude_kernel and an id
		header 64 80; le 4 "$pmu" 64; le 8 0 1 3 0 0x20 0 0 1
		# AUXTRACE_INFO, for Intel PT in a buffer for each thread
		header 70 96; le 4 1 0; le 8 "$pmu" 0 0 0 0 0 0 0 0 0
		# MMAP
		header 1 104; le 4 1 1; le 8 0x1000 2 0; printf %-64s "$path" | tr ' ' '\0'
		# AUXTRACE
		header 71 48; le 8 $# 0 0; le 4 0 1 -1 0; le 1 "$@"
		# EXIT
		header 4 32; le 4 1 1 1 1; le 8 0
	} | perf script -i - --itrace=be -F ip,addr,flags >decoded
	local status=$?

	cat decoded
	return "$status"
}

psb=(2 0x82 2 0x82 2 0x82 2 0x82 2 0x82 2 0x82 2 0x82 2 0x82)
psbend=(2 0x23)
tip_pge=0x51 tip=0x4d fup=0x5d tip_pgd=1
at_code=(0 0x10 0 0) at_null=(0 0 0 0)

test_null_call() {
	decode "${psb[@]}" "${psbend[@]}" "$tip_pge" "${at_code[@]}" "$tip" "${at_null[@]}" \
		"$fup" "${at_null[@]}" "$tip_pgd" &&
		grep -Eq 'call +1000 => +0$' decoded && ! grep -q error decoded
}
check "A call through a null pointer" test_null_call

test_early_overflow() {
	local ovf=(2 0xf3) tnt=6

	decode "${psb[@]}" "$fup" "${at_code[@]}" "${ovf[@]}" "$tnt" && grep -q Overflow decoded
}
check "An overflow in the first PSB+" test_early_overflow

exit $err
