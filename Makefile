# SPDX-License-Identifier: MIT OR Apache-2.0
# Every entry point. `make help` lists them.

KDIR ?= /lib/modules/$(shell uname -r)/build
CARGO ?= cargo
CARGO_FLAGS ?= --quiet
TOOLS := kprof kprof-read
PROFILE := release
MIN_RUST = $(shell sed -n 's/^rust-version = "\(.*\)"/\1/p' user/Cargo.toml)
# Debian 13's own kernel, which needs the least setting up.
STOCK := 6.12
DEMO_KERNEL := $(or $(KPROF_KERNEL),$(STOCK))
KPROF_KERNEL ?= 7.3
export KPROF_KERNEL

MODULE_SOURCES := Kbuild include/kprof.h $(shell find kmod -type f)
KERNEL_CRATES := kmod/kprof.rs $(addprefix kmod/sys/standalone/,lib.rs builtins.rs)
GUEST := build/$(KPROF_KERNEL)$(addprefix -,$(KPROF_RUST))$(addprefix -,$(KPROF_UNWINDER))
PAGE := user/kprof/src/render/export/html
SCRIPTS = .ci/run $(shell grep -rlE '^\#(!/.*sh$$| shellcheck shell=)' scripts kmod user/kprof/tests)

.PHONY: all module metadata tools user has-cargo install install-module install-tools uninstall deb
.PHONY: guest host test test-stock test-host test-install test-vm lint format soak fuzz demo bench clean help

all: has-cargo module tools ## build the module for KDIR (default: the running kernel) and the tools

module: ## build build/module/kprof.ko for KDIR, or say what is missing; takes KPROF_RUST and LLVM
	+@scripts/package/build-module "$(KDIR)" build/module

metadata: ## as root, on Debian: regenerate the metadata that builds on KDIR's own Rust need
	@scripts/package/metadata "$(KDIR)"

tools: user ## build the tools, their man pages and their completions
	rm -rf build/share
	user/target/release/kprof generate build/share
	user/target/release/kprof-read --generate build/share

# Only the last link is static, so that tests and tools share their dependencies' builds.
# RUSTC names the kernel's compiler, which may be too old for them.
user: has-cargo ## build only the tools' programs, statically linked, in user/target/release
	cd user && unset RUSTC && for tool in $(TOOLS); do \
		$(CARGO) rustc $(CARGO_FLAGS) --locked --profile $(PROFILE) --target-dir target -p kprof --bin $$tool -- \
			-C target-feature=+crt-static || exit; \
	done

has-cargo:
	@printf '%s\n' "cargo $(MIN_RUST)" "$$($(CARGO) --version 2>/dev/null)" | sort -CV || { \
		echo "kprof: the tools need cargo $(MIN_RUST) or later; install it (Debian 13: apt install cargo), and build without sudo" >&2; exit 1; }

install: install-module install-tools ## install what was built; takes DESTDIR and PREFIX (/usr/local)

install-module: ## install only the module
	@scripts/package/install module

install-tools: ## install only the tools
	@scripts/package/install tools

uninstall: ## remove what `make install` installed
	@scripts/package/install remove

deb: tools ## build the packages kprof and kprof-dkms in build/
	scripts/package/deb

guest: $(GUEST)/kprof.ko ## build the module for the VM's kernel, series KPROF_KERNEL

$(GUEST)/kprof.ko: $(MODULE_SOURCES)
	scripts/toolchain -- sh -c 'MAKEFLAGS= scripts/package/kbuild "$$KDIR" $(GUEST) --no-print-directory -j"$$(nproc)"'
	touch $@

test: host lint test-host test-install test-vm test-stock ## everything that CI runs

host: ## install what the tests need on this machine, with one sudo if anything is missing
	@scripts/host
	@scripts/node

test-host: ## the tests that need no VM
	cd user && $(CARGO) test --locked -p kprof -p kmod-host

test-install: tools ## the preflight, install, uninstall and the packages' contents
	scripts/package/test

test-vm: ## the scenarios in the VM; ONLY=TEXT picks those with TEXT in their name; LONG=1 adds the long ones
	scripts/vm --build-only
	cd user && $(CARGO) test --locked -p vmtest -- $(ONLY) $(if $(LONG),$(if $(filter only,$(LONG)),--ignored,--include-ignored))

test-stock: ## the main job on Debian 13's own kernel, which has no Rust
	$(MAKE) test-vm KPROF_KERNEL=$(STOCK) KPROF_RUST= ONLY=kernels:: LONG=
	scripts/toolchain --kernel $(STOCK) -- scripts/check-module build/$(STOCK)/kprof.ko

soak: ## the long tests: every kernel, full counts, then MINUTES (30) on a kernel with KASAN and lockdep
	scripts/soak $(ONLY)

fuzz: ## fuzz every parser for MINUTES (10); ONLY=TARGET picks one
	scripts/fuzz $$(($(or $(MINUTES),10) * 60)) $(ONLY)

lint: guest ## rustfmt, clippy, shellcheck, tsc and biome, with warnings denied
	cd user && $(CARGO) fmt --all --check
	cd user && $(CARGO) clippy --quiet --locked --workspace --all-targets -- -D warnings
	cp user/Cargo.lock user/fuzz/
	cd user/fuzz && $(CARGO) fmt --check && $(CARGO) clippy --quiet --target-dir ../target \
		--no-default-features --all-targets -- -D warnings
	scripts/toolchain -- rustfmt --edition 2021 --check $(KERNEL_CRATES)
	scripts/toolchain -- scripts/lint-module $(GUEST)-lint
	KPROF_RUST= scripts/toolchain --kernel $(STOCK) -- scripts/lint-module build/$(STOCK)-lint
	scripts/toolchain -- shellcheck -x $(SCRIPTS)
	cd $(PAGE) && $(CURDIR)/scripts/node -- sh -c 'tsc && biome check --error-on-warnings'
	scripts/bindings --check
	scripts/check-flow
	scripts/toolchain -- scripts/check-module $(GUEST)/kprof.ko

format: ## run rustfmt on all Rust, and biome on the page's script
	cd user && $(CARGO) fmt --all
	cd user/fuzz && $(CARGO) fmt
	scripts/toolchain -- rustfmt --edition 2021 $(KERNEL_CRATES)
	cd $(PAGE) && $(CURDIR)/scripts/node -- biome check --write

demo: ## profile a real workload in the VM, with the README's three lines
	scripts/vm --kernel $(DEMO_KERNEL) --quick --smp 2 -- bash -c "$$(cat scripts/demo)"

bench: ## measure kprof beside its peers; ONLY=NAME picks rows; docs/performance.md has the names
	scripts/vm --build-only
	[ '$(ONLY)' = annotate ] || (cd user && $(CARGO) run --quiet --locked -p vmtest --bin bench -- $(ONLY))
	[ '$(or $(ONLY),annotate)' != annotate ] || scripts/bench-annotate

clean: ## remove what was built; the cache outside the checkout stays
	rm -rf build user/target

help: ## this list
	@sed -n 's/^\([a-z-]*\):.* ## \(.*\)/\1\t\2/p' Makefile | expand -t 16
