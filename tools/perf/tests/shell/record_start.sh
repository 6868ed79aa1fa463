#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf record gets started
# shellcheck disable=SC2016,SC2317 # the workload expands its own words; tests are called by name

dir=$(mktemp -d /tmp/__perf_test.record_start.XXXXX) || exit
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

# Only a kernel.perf_event_paranoid of 2 allows the one and denies the other.
test_user_callchain() {
	"${unprivileged[@]}" perf record -B -g -e task-clock -o perf.data true
}
unprivileged=(env)
[ "$(id -u)" != 0 ] || unprivileged=(setpriv --bounding-set=-all --inh-caps=-all)
if "${unprivileged[@]}" perf record -q -B -e task-clock -o perf.data true; then
	check "Call chains without the right to profile the kernel" test_user_callchain
else
	echo "Call chains without the right to profile the kernel [Skipped]"
fi

# The delay outlasts the first period. The workload ends once the output is switched.
test_late_switch() {
	perf record -B -e task-clock:u -D 1500 --switch-output=1s -o switched -- sh -c '
		for _ in $(seq 30); do
			ls switched.* 2>/dev/null && exec touch seen
			sleep 1
		done' && [ -e seen ]
}
check "Switching the output after a slow start" test_late_switch

exit $err
