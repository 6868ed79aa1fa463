#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Read a file that is cut short

set -e

dir=$(mktemp -d /tmp/__perf_test.read_damaged.XXXXX)
trap 'rm -rf "$dir"' EXIT
cd "$dir"

perf record -q -B -e page-faults:u -c 1 -o whole.data true
perf script -i whole.data -F ip >whole

# The header gives the offset and the size of the data. End the file within its last record.
read -r offset size < <(od -An -tu8 -j40 -N16 whole.data)
head -c $((offset + size - 4)) whole.data >cut.data

if perf script -i cut.data -F ip >rest 2>errors; then
	echo "The damage was not reported"
	exit 1
fi
grep 'is truncated' errors
[ "$(wc -l <rest)" -ge $(($(wc -l <whole) - 1)) ]

# A recorder that is killed leaves a size of 0 in the header.
head -c $((offset + size)) whole.data >killed.data
dd if=/dev/zero of=killed.data bs=8 seek=6 count=1 conv=notrunc status=none
perf script -i killed.data -F ip | cmp - whole
