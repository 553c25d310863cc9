# shellcheck shell=bash
# SPDX-License-Identifier: MIT OR Apache-2.0
# The soak kernel: a small one, full of checkers, built from the source of the stock kernel.

SOAK_CONFIG=$TOP/scripts/guest/soak.config

# Rust and KASAN go together only under Clang. The build root has LLVM already, for bindgen.
fetch_clang() {
	local llvm
	llvm=$(in_root rustc -vV | sed -n 's/^LLVM version: \([0-9]*\).*/\1/p')
	unpack_debs root_apt "$1" "clang-$llvm" "libclang-cpp$llvm"
	ln -sf "usr/lib/llvm-$llvm/bin/clang" "$1/clang"
}

# build_soak_kernel SOURCE CC
build_soak_kernel() {
	local make=(in_root make -C "$1" O="$KDIR" CC="$2") lost
	rm -f "$KDIR"/made-*/{,boot/}.done
	"${make[@]}" KCONFIG_ALLCONFIG="$SOAK_CONFIG" allnoconfig
	lost=$(grep '^CONFIG_' "$SOAK_CONFIG" | grep -vxFf "$KDIR/.config") &&
		die "this kernel's Kconfig dropped ${lost//$'\n'/ }"
	"${make[@]}" -j"$(($(nproc) * 2))" bzImage modules
	# Lets a plain `make -C "$KDIR"` use the same compiler.
	sed -i "1i MAKE += CC=$2" "$KDIR/Makefile"
}

# ensure_soak_kernel: as ensure_kernel. A changed configuration rebuilds in the same folder.
ensure_soak_kernel() {
	SERIES=$DEFAULT_SERIES ensure_packages
	SERIES=$DEFAULT_SERIES ensure_source
	step "$CACHE/clang" "fetching Clang" fetch_clang "$CACHE/clang"
	export KDIR=$KERNEL/soak
	SOAK_BUILD=$KDIR/made-$(grep '^CONFIG_' "$SOAK_CONFIG" | sort | digest)
	step "$SOAK_BUILD" "building the soak kernel" build_soak_kernel "$KERNEL/source" "$CACHE/clang/clang"
	RELEASE=$(<"$KDIR/include/config/kernel.release")
}

# make_soak_image DIR: as make_kernel_image. All that the guest needs is built in.
make_soak_image() {
	local dir=$1 tree=$1/tree
	rm -rf "$tree" "$dir/initrd.d"
	mkdir -p "$tree/usr/lib/modules/$RELEASE"
	ln -s usr/lib "$tree/lib"
	cp "$KDIR"/modules.{builtin,builtin.modinfo,order} "$tree/usr/lib/modules/$RELEASE/"
	pack_kernel "$dir" "$KDIR/arch/x86/boot/bzImage" "$KDIR/.config"
}
