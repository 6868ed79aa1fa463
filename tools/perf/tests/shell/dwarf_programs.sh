#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Call chains of programs that are built to differ
# shellcheck disable=SC2317 # check() calls the tests by name

if ! perf check feature -q libdw-dwarf-unwind || ! command -v cc >/dev/null; then
	echo "Needs libdw and a compiler [Skipped]"
	exit 2
fi

dir=$(mktemp -d /tmp/__perf_test.dwarf_programs.XXXXX) || exit
trap 'rm -rf "$dir"' EXIT
cd "$dir" || exit
err=0

# The page fault in leaf() gives a sample at a known place, whatever the timing.
cat >chain.c <<'EOF'
static volatile char untouched[1 << 20];
void leaf(void) { untouched[1 << 19] = 1; }
int middle(void) { volatile char frame[FRAME]; frame[0] = 0; leaf(); return frame[0]; }
EOF
echo 'int middle(void); int main(void) { return middle() + middle(); }' >main.c

build() {
	cc -g -O1 -fno-inline -fomit-frame-pointer -fasynchronous-unwind-tables \
		-DFRAME="${FRAME:-16}" "$@"
}

record() {
	perf record -q -B -e page-faults:u -c 1 --call-graph dwarf -o perf.data "$@"
}

# has_chain FILE "FUNCTION CALLER...": whether a sample's chain begins so.
has_chain() {
	perf script -i "$1" --no-inline -F ip,sym |
		awk 'NF { printf "%s ", $2; next } { print "" }' | grep "^$2 "
}

# check TITLE FUNCTION: which returns as a test script does.
check() {
	"$2"
	case $? in
	0) echo "$1 [Success]" ;;
	2) echo "$1 [Skipped]" ;;
	*) echo "$1 [Failed]"; err=1 ;;
	esac
}

test_32_bit() {
	build -m32 -o prog main.c chain.c && ./prog || return 2
	record ./prog && has_chain perf.data "leaf middle main"
}
check "A 32-bit program" test_32_bit

# As lld has it, the code is further from the file's start in memory than on disk.
test_displaced_code() {
	build -fPIE -pie -Wl,--section-start=.text=0x200000 -o prog main.c chain.c &&
		record ./prog && has_chain perf.data "leaf middle main"
}
check "Code whose address is not its file offset" test_displaced_code

test_replaced_library() {
	cat >load.c <<-'EOF'
	#include <dlfcn.h>
	int main(int argc, char **argv)
	{
		for (int i = 1; i < argc; i++) {
			void *lib = dlopen(argv[i], RTLD_NOW);

			((int (*)(void))dlsym(lib, "middle"))();
			dlclose(lib);
		}
	}
	EOF
	build -shared -fPIC -Dleaf=first -o first.so chain.c &&
		FRAME=1024 build -shared -fPIC -Dleaf=second -o second.so chain.c &&
		build -o prog load.c -ldl && record ./prog ./first.so ./second.so &&
		has_chain perf.data "second middle main"
}
check "A library in the place of another" test_replaced_library

test_convert_worker() {
	cat >worker.c <<-'EOF'
	#include <pthread.h>
	int middle(void);
	static pthread_t leader, thread;
	void *worker(void *arg) { pthread_join(leader, 0); middle(); return arg; }
	int main(void)
	{
		leader = pthread_self();
		pthread_create(&thread, 0, worker, 0);
		pthread_exit(0);
	}
	EOF
	build -pthread -o prog worker.c chain.c && record ./prog &&
		perf inject --convert-callchain -i perf.data -o converted.data &&
		has_chain converted.data "leaf middle worker"
}
check "Converting the chains of a thread that outlives main()" test_convert_worker

test_low_source_line() {
	printf '[addr2line]\nstyle = libdw\n' >config
	build -fPIE -pie -o prog main.c chain.c && record ./prog &&
		PERF_CONFIG=config perf script -i perf.data -G -F ip,sym,srcline -S leaf |
		grep 'chain\.c:2$'
}
check "Source lines of a small PIE" test_low_source_line

test_convert_compressed() {
	perf check feature -q zstd || return 2
	build -o prog main.c chain.c && record -z ./prog &&
		perf inject --convert-callchain -i perf.data -o converted.data &&
		has_chain converted.data "leaf middle main"
}
check "Converting the chains of a compressed recording" test_convert_compressed

exit $err
