# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The main job in small: SQLite under a profiler.

# Print a query that takes some seconds in the guest.
short_query() {
	sed 's/1200000/20000/' "$ROOT/bench/workloads/query.sql"
}

# stacks_are_whole PERF FILE: 99% of the samples in SQLite's interpreter reach the program's start.
stacks_are_whole() {
	"$1" script --force -i "$2" --no-inline -F ip,sym | "$ROOT/tests/lib/perfscript.py" |
		awk '/sqlite3VdbeExec/ { all++; whole += /__libc_start_main/ }
			END { print whole, "of", all; exit all < 20 || whole < 0.99 * all }'
}
