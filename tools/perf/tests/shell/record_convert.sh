#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf record: convert call chains while recording

set -e

perf check feature -q dwarf-unwind || exit 2

dir=$(mktemp -d /tmp/__perf_test.record_convert.XXXXX)
trap 'rm -rf "$dir"' EXIT
cd "$dir"
record=(perf record -q --no-bpf-event -e cpu-clock:u -F 199 -o perf.data --convert-callchain)

"${record[@]}" --call-graph dwarf perf test -w noploop 1
perf script -i perf.data -F ip,sym | awk 'NF { printf "%s ", $2; next } { print "" }' >chains
grep -c 'noploop .* main .*_start $' chains
perf evlist -v -i perf.data | grep 'STACK_USER\|REGS_USER' && exit 1

# What cannot work is refused in one line, with the workload and the last file untouched.
cp perf.data before
for options in -g "--call-graph=dwarf "{--overwrite,--user-regs,--intr-regs}; do
	# shellcheck disable=SC2086 # several words
	"${record[@]}" $options --no-quiet -- touch started 2>errors && exit 1
	grep '^Cannot use --convert-callchain' errors
	[ "$(wc -l <errors)" = 1 ]
	[ ! -e started ]
	cmp before perf.data
done
