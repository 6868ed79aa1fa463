#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf archive without a build id cache

set -e

dir=$(mktemp -d /tmp/__perf_test.archive.XXXXX)
trap 'rm -rf "$dir"' EXIT
cd "$dir"
mkdir here there
unset PERF_BUILDID_DIR
export HOME=$dir/here

program=$(type -P true)
if ! id=$(perf buildid-list -i "$program") || [ -z "$id" ]; then
	echo "$program has no build id [Skipped]"
	exit 2
fi

perf record -N -e page-faults:u -c 1 -o perf.data "$program"
perf archive perf.data
HOME=$dir/there perf archive --unpack perf.data.tar.bz2
# For a missing file cmp gives 2, which would mean a skip.
cmp "$program" "there/.debug/.build-id/${id:0:2}/${id:2}/elf" || exit 1
