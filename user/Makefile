# SPDX-License-Identifier: MIT OR Apache-2.0
# Builds the tools into target/release; the top-level `make user` calls this.

CARGO ?= cargo

# Linked statically, so that the same binaries run in the guest. The flag reaches only the last
# step, so that the dependencies are those of any other release build.
.PHONY: all
all:
	for tool in kprof kprof-read; do \
		$(CARGO) rustc --quiet --locked --release --target-dir target -p kprof --bin $$tool -- \
			-C target-feature=+crt-static || exit; \
	done
