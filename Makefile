# SPDX-License-Identifier: GPL-2.0
# The scripts keep their own stamps and locks, so every target here is phony.
# A target's "##" comment is its line in "make help".

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all kernel perf stock debug qemu arm64 run test runtimes pmu stress fuzz compare port
.PHONY: debian bench lint
.PHONY: import export apply mail mbox check-series install deb kernel-deb clean help

KERNEL ?= series
export T B P KERNEL

# ARCH names the test machine. kbuild would take it for what to build for.
TEST_ARCH := $(if $(filter command line,$(origin ARCH)),$(ARCH),x86_64)
unexport ARCH
ifeq ($(filter x86_64 arm64,$(TEST_ARCH)),)
$(error ARCH is x86_64 or arm64, not '$(TEST_ARCH)')
endif

all: ## build out/bzImage and out/perf
	@scripts/deps build
	@scripts/build series perf kernel

kernel: ## build out/bzImage alone
perf: ## build out/perf alone
kernel perf:
	@scripts/deps build
	@scripts/build series $@

stock: ## build out/stock/bzImage and out/stock/perf from the bare base
	@scripts/deps build
	@scripts/build stock perf kernel

debug: ## build out/debug/bzImage, with KASAN, lockdep and the like
	@scripts/deps build
	@scripts/build debug kernel

qemu: ## build out/qemu-pt, the test machine with models of Intel PT and a PMU
	@scripts/deps build run qemu
	@qemu/build

arm64: ## cross-build out/arm64/Image and out/arm64/perf, for scripts/vm --arch arm64
	@scripts/deps build run-arm64
	@scripts/build arm64 perf kernel

run: ## profile SQLite, musl beside stock perf, and a lock; leave recordings and flame graphs
	@scripts/deps build run
	@scripts/build series perf kernel
	@scripts/build stock perf
	@scripts/demo

test: ## run every test; T=NAME runs one, KERNEL=stock boots the base, STRICT=1 fails skips
ifeq ($(TEST_ARCH),arm64)
	@scripts/deps build run-arm64 test-arm64
	@set -f; scripts/run-tests --arch arm64 --check-names $$T
	@scripts/build series perf
	@scripts/build arm64 perf kernel selftests
	@set -f; scripts/run-tests --arch arm64 --kernel "$$KERNEL" $(if $(STRICT),--strict) $$T
else
	@scripts/deps build run test install deb kernel-deb
	@set -f; scripts/run-tests --check-names $$T
	@scripts/build series perf selftests
	@scripts/build stock perf
	@scripts/build "$$KERNEL" kernel
	@$(MAKE) qemu
	@set -f; scripts/run-tests --kernel "$$KERNEL" $(if $(STRICT),--strict) $$T
endif

runtimes: ## judge the chains of Go, Java, Node, Python and more, beside stock; T=NAME does some
	@scripts/deps build run test runtimes
	@scripts/build series perf kernel
	@scripts/build stock perf
	@set -f; tests/runtimes/all $$T

pmu: ## sweep an NMI over the kernel, and judge every case with cycles; ON=host or kvm for hardware
	@scripts/deps build run test
	@scripts/build series perf $(if $(filter host,$(ON)),,kernel)
	@$(if $(filter debug,$(KERNEL)),$(MAKE) debug)
	@$(if $(filter host kvm,$(ON)),,$(MAKE) qemu)
	@tests/pmu/all

stress: ## every selftest and then random abuse, on the debug kernel; MINUTES=30, SEED=N
	@scripts/deps build run test
	@scripts/build series perf selftests
	@$(MAKE) debug qemu
	@tests/stress/run

fuzz: ## give perf, built with sanitizers, damaged recordings, programs and cores; MINUTES=10
	@scripts/deps build run test
	@scripts/build series perf kernel
	@scripts/build stock perf
	@tests/fuzz/run

compare: ## run the base's own tests on stock and on the series; T=NAME runs some
	@scripts/deps build run test
	@scripts/build series perf kernel
	@scripts/build stock perf kernel selftests
	@set -f; scripts/compare $$T

port: ## build for i386, arm64, other configurations and clang, and boot arm64; P=NAME does one
	@scripts/deps build port
	@scripts/build series perf
	@set -f; scripts/port $$P

debian: ## try the packages with Debian's configuration and its kernel; MODULES=all takes hours
	@scripts/deps build run test install deb kernel-deb
	@scripts/build series perf selftests
	@$(MAKE) qemu
	@tests/debian/run

bench: ## measure beside stock; B=NAME runs bench/NAME alone
	@scripts/deps build run test
	@scripts/build series perf kernel
	@scripts/build stock perf
	@$(MAKE) qemu
	@bench/all $$B

lint: ## checkpatch, W=1, sparse, kernel-doc, Sphinx, shellcheck, flake8 and mypy
	@scripts/deps build lint
	@scripts/lint

import: ## turn the repository into a git tree to edit; TREE=dir, TOPICS="a b"
export: ## write that tree's commits back to the repository
import export:
	@scripts/deps build
	@scripts/edit $@

apply: ## commit the series onto your own kernel git tree; LINUX=dir, TOPICS="a b"
mail: ## write a topic's mails to out/mail, and send nothing; TOPIC=name, V=2, BASE=commit
mbox: ## write the series as ordinary patches to out/wholestack.mbox; TOPICS="a b"
check-series: ## check each patch and test each topic; TOPIC=name, CHECKS=rules takes seconds
apply mail mbox check-series:
	@scripts/deps build
	@scripts/$@

install: ## install perf as wholestack-perf; PREFIX=~/.local
kernel-deb: ## package the kernel with your own configuration; CONFIG=/boot/config-...
install kernel-deb:
	@scripts/deps build $@
	@scripts/$@

deb: ## package perf as out/deb/wholestack-perf_*.deb
	@scripts/deps build install deb
	@scripts/deb

clean: ## remove out/; the cache stays
	rm -rf out

help: ## show this text
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' Makefile
	@echo
	@echo "  LINUX=path    take the base from this tree or tarball, not from the network"
	@echo "  CACHE=dir     keep downloads and objects here (default ~/.cache/wholestack)"
	@echo "  TREE=dir      build and test this edit tree as it stands"
	@echo "  ARCH=arm64    test on an emulated arm64 machine"
	@echo "  JOBS=N        run N compilers or test suites at once (default: about one a processor)"
	@echo "  NO_DEPS=1     do not check or install packages"
