#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf script: formats of other tools

set -e

dir=$(mktemp -d /tmp/__perf_test.script_export.XXXXX)
trap 'rm -rf "$dir"' EXIT
cd "$dir"

perf record -q --no-bpf-event -e cpu-clock:u -F 199 -o perf.data perf test -w noploop 1
total=$(perf script -i perf.data -F period | awk '{ sum += $1 } END { printf "%.0f", sum }')

perf script -i perf.data --to-folded=stacks
[ "$(awk '{ sum += $NF } END { printf "%.0f", sum }' stacks)" = "$total" ]
grep '^perf-noploop;noploop ' stacks

perf script -i perf.data --to-html=- | grep -c '"noploop"'
perf script -i perf.data --to-pprof=- | gzip -dcf | grep -ac noploop
perf script -i perf.data --to-firefox=- | grep -c '"name":"perf-noploop"'
