# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The tests' TAP writer. tap.py is its face in Python.

tap_count=0 tap_failed=0

# result pass|fail|skip NAME [REASON]: one test, whose verdict is known. A skip has a reason.
result() {
	local line="ok $((++tap_count)) ${2//[#$'\n']/ }"
	case $1 in
	pass) echo "$line" ;;
	skip) echo "$line # SKIP ${3-}" ;;
	*) echo "not $line" && tap_failed=1 ;;
	esac
}

# note: show the standard input, in such a way that no line of it can be taken for a result.
note() {
	sed -u 's/^/> /'
}

# check NAME COMMAND...: one test. The first command in it that fails ends it.
check() {
	local name=$1 status
	shift
	(
		set -eE -o pipefail
		trap 'echo "failed at line $LINENO: $BASH_COMMAND" >&2' ERR
		"$@"
	) >"/tmp/tap.$$" 2>&1
	status=$?
	if ((status)); then
		awk 1 "/tmp/tap.$$" | note
		result fail "$name"
	else
		result pass "$name"
	fi
	rm -f "/tmp/tap.$$"
}

# refuses PATTERN COMMAND...: the command must fail, with a message that matches.
refuses() {
	local pattern=$1 output
	shift
	if output=$("$@" 2>&1); then
		echo "'$*' did not fail"
		return 1
	fi
	echo "$output"
	grep -qE -- "$pattern" <<<"$output"
}

# finish: the last command of a test script.
finish() {
	echo "1..$tap_count"
	return "$tap_failed"
}
