#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf inject of directories and pipes
# shellcheck disable=SC2317 # check() calls the tests by name

dir=$(mktemp -d /tmp/__perf_test.inject_inputs.XXXXX) || exit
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

test_directory() {
	perf record -B --threads -e task-clock:u -o threads.data true &&
		perf inject -i threads.data -o injected.data
}
check "A recording made with --threads" test_directory

test_pipe_to_file() {
	perf record -e page-faults:u -c 1 -o - true | perf inject -b -i - -o file.data &&
		perf buildid-list -i file.data | grep '^[0-9a-f]\{16,\} .*/true$'
}
check "The features of a pipe that becomes a file" test_pipe_to_file

exit $err
