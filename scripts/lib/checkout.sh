# shellcheck shell=bash
# SPDX-License-Identifier: MIT OR Apache-2.0
# What the guest gets of this checkout: the module, the tools and the workloads. If QUICK is set,
# that is only what the README's three lines need.

# built: the folder in which the module and the workloads are built.
built() { echo "$TOP/build/$SERIES${KPROF_RUST:+-$KPROF_RUST}${KPROF_UNWINDER:+-$KPROF_UNWINDER}"; }

build_tools() {
	unset MAKEFLAGS
	make -C "$TOP" user ${QUICK:+TOOLS=kprof-read PROFILE=quick} CARGO_FLAGS=
}

build_modules() {
	local out
	out=$(built)/workload
	unset MAKEFLAGS
	# Another configuration of one release has other layouts, and would load the old modules.
	[[ ! -e $(built)/kprof.ko || ! $KDIR/.config -nt $(built)/kprof.ko ]] || rm -rf "$(built)"
	KPROF_KERNEL=$SERIES env -u KDIR make -C "$TOP" guest
	in_root make -j"$(nproc)" -C "$TOP/scripts/workload" OUT="$out" ${QUICK:+"$out/bin/kpwork-tcp"}
}

prepare_tools() { logged "$TOP/build/tools.log" "building the tools" build_tools; }

prepare_modules() {
	ensure_kernel
	logged "$TOP/build/vm.log" "building the module and the workloads" build_modules
}

# stage_checkout TREE: put it all where the guest expects it.
stage_checkout() {
	local work=$1/work bin=$1/usr/local/bin build
	build=$(built)
	cp "$build/kprof.ko" "$work/"
	cp "$MAP" "$work/System.map"
	cp "$build"/workload/bin/* "$bin/"
	if [[ $QUICK ]]; then
		cp "$TOP/user/target/quick/kprof-read" "$bin/"
	else
		cp "$build"/workload/*.ko "$work/"
		cp "$TOP"/user/target/release/{kprof,kprof-read} "$bin/"
	fi
}
