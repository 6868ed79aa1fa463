#!/bin/bash
# perf inject of directories and pipes
# SPDX-License-Identifier: GPL-2.0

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
	perf record -e task-clock:u -o - true | perf inject -i - -o file.data &&
		perf report --header-only -i file.data >header &&
		grep -Fx "# hostname : $(uname -n)" header &&
		grep -Fx "# os release : $(uname -r)" header
}
check "The features of a pipe that becomes a file" test_pipe_to_file

exit $err
