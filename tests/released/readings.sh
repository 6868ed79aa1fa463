# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# How the stored files are read, both to keep what was printed and to compare with that.

# set_up STORED: go to a new folder with copies of the files, and the program in a new cache.
set_up() {
	HOME=$(mktemp -d)
	# shellcheck disable=SC2064 # this folder
	trap "rm -rf '$HOME'" EXIT
	cp "$1"/{program,*.data,core.zst} "$HOME"
	cd "$HOME" || return
	export LC_ALL=C PERF_CONFIG=/dev/null
	zstd -qd core.zst
}

# each_reading FUNCTION: call it with NAME PERF COMMAND. PERF is the one whose output is kept:
# "released" or "stock". In the command, perf is the one that is being tried.
each_reading() {
	local name all='-F comm,pid,tid,time,period,event,ip,sym,symoff,dso --ns'
	local report='report --stdio -q'

	for name in dwarf defer compressed pipe converted waits; do
		"$1" "$name.script" released "perf script -i $name.data $all"
		"$1" "$name.report" released "perf $report -i $name.data"
	done
	"$1" defer.registers released "perf script -i defer.data -F ip,sym,uregs --max-stack 1"
	"$1" defer.self released "perf $report -i defer.data --no-children -g folded --sort sym,srcline"
	for name in dwarf defer compressed; do
		"$1" "$name.convert" released "perf inject --convert-callchain -i $name.data -o $name.new &&
			perf script -i $name.new $all"
	done
	"$1" defer.inject released "perf inject -b -i defer.data -o new && perf script -i new $all"
	"$1" waits.states released "perf script -i waits.data -F tid,period,event,wait,ip,sym"
	"$1" waits.wall-script released "perf script -i waits.data --wall-clock -F tid,period,ip,sym"
	"$1" waits.wall-report released "perf $report -i waits.data --wall-clock"
	"$1" waits.no-wakers released "perf $report -i waits.data --wall-clock --no-wakers"

	"$1" core.show released "perf coredump show core"
	"$1" core.branches released "perf coredump show --branches -n 0 - <core.zst"
	"$1" core.export released "perf coredump export core -o core.new &&
		perf script -i core.new --itrace=b -F comm,tid,time,ip,sym,addr,flags --ns"

	for name in stock stock-fp; do
		"$1" "$name.script" stock "perf script -i $name.data $all"
		"$1" "$name.report" stock "perf $report -i $name.data"
	done
}

# read_with PERF COMMAND
read_with() {
	rm -rf .debug
	"$1" buildid-cache --add program
	PATH=${1%/*}:$PATH bash -c "$2"
}
