# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# How the kernel, perf and the selftests are configured and compiled. Call use_ccache first.

export GUEST_CONFIG=$ROOT/scripts/guest.config

# use_arm64 SYSTEM: compile for arm64, with what "fetch arm64" has put there.
use_arm64() {
	export ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu- CROSS_COMPILE_COMPAT=arm-linux-gnueabihf-
	export PATH=$1/bin:$PATH PKG_CONFIG_SYSROOT_DIR=$1/root
	export PKG_CONFIG_LIBDIR=$1/root/usr/lib/aarch64-linux-gnu/pkgconfig
	COMPILER=${COMPILER%gcc}${CROSS_COMPILE}gcc
}

# kbuild SRC OBJ ARG...
kbuild() {
	make -C "$1" -j "$JOBS" O="$2" CC="$COMPILER" "${@:3}"
}

# configure_kernel SRC OBJ FRAGMENT...: merge these over tinyconfig. The last word on a symbol holds.
configure_kernel() {
	local src=$1 obj=$2 missing
	shift 2
	sed -E 's/^# (CONFIG_\w+) is not set/\1=n/' "$@" | grep ^CONFIG | tac | sort -t = -k 1,1 -su \
		>"$obj/wanted.config"
	# The base and the earlier patches do not offer this one.
	grep -q HAVE_PERF_COREDUMP "$src/arch/x86/Kconfig" || sed -i /PERF_COREDUMP/d "$obj/wanted.config"
	cmp -s "$obj"/{wanted,merged}.config && return
	kbuild "$src" "$obj" tinyconfig
	(cd "$obj" && "$src/scripts/kconfig/merge_config.sh" -m .config wanted.config)
	kbuild "$src" "$obj" olddefconfig
	missing=$(awk -F = 'NR == FNR { has[$1] = $2; next } $2 != ($1 in has ? has[$1] : "n")' \
		"$obj"/{,wanted}.config)
	if [[ $missing ]]; then
		echo "error: Kconfig does not accept these settings: ${missing//$'\n'/ }"
		return 1
	fi
	cp "$obj"/{wanted,merged}.config
}

# These are for the package alone, so that out/perf is quick to build and to start.
PERF_FEATURES=(NO_LIBPYTHON=1 NO_JVMTI=1 BUILD_BPF_SKEL=0)

# make_perf SRC OBJ ARG...
make_perf() {
	# WERROR=0: a newer compiler's complaints about the base must not stop a user.
	kbuild "$1/tools/perf" "$2" WERROR="${WERROR:-0}" NO_SHELLCHECK=1 NO_LIBLLVM=1 NO_RUST=1 \
		"${PERF_FEATURES[@]}" "${@:3}"
}

# make_perf_objects SRC OBJ ARG...: quickly, and with warnings as errors. The usual Makefile would
# start a make for each object, and those would race.
make_perf_objects() {
	# A lone object is not made to wait for libsymbol's headers.
	CPATH=$1/tools/lib WERROR=1 make_perf "$1" "$2" -f Makefile.perf DEBUG=1 NO_JEVENTS=1 "${@:3}"
}

# make_selftests SRC DIR ARG...: DIR holds the folders kernel and selftests. ARG may set TARGETS.
make_selftests() {
	kbuild "$1" "$2/kernel" headers
	kbuild "$1/tools/testing/selftests" "$2/selftests" TARGETS=perf_events FORCE_TARGETS=1 \
		KHDR_INCLUDES="-isystem $2/kernel/usr/include" "${@:3}"
}

# changed_sources OLD NEW: the C files that were added or changed between two commits.
changed_sources() {
	git --git-dir="$STORE" diff --name-only --no-renames --diff-filter=AM "$1" "$2" -- '*.c'
}

# perf_objects_of OBJ: the objects that make_perf builds from the sources on standard input.
perf_objects_of() {
	sed -nE "\%/(tests/shell|ui/gtk)/|libunwind|bpf_|python%d; s%^tools/perf/(.*)\.c$%$1/\1.o%p"
}
