# shellcheck shell=bash
# SPDX-License-Identifier: MIT OR Apache-2.0
# The soak kernel: a small one, full of checkers, built from the source of the stock kernel.

# soak_config: its options. KPROF_UNWINDER=frame-pointer makes a second kernel, without ORC tables.
soak_config() {
	local unwinder=ORC
	[[ -z ${KPROF_UNWINDER:-} ]] || unwinder=FRAME_POINTER
	sed "s/UNWINDER_ORC/UNWINDER_$unwinder/" "$TOP/scripts/guest/soak.config"
}

# Rust and KASAN go together only under Clang. The build root has LLVM already, for bindgen.
fetch_clang() {
	local llvm
	llvm=$(in_root rustc -vV | sed -n 's/^LLVM version: \([0-9]*\).*/\1/p')
	unpack_debs root_apt "$1" "clang-$llvm" "libclang-cpp$llvm"
	ln -sf "usr/lib/llvm-$llvm/bin/clang" "$1/clang"
}

# build_soak_kernel SOURCE CC
build_soak_kernel() {
	local make=(in_root make -C "$1" O="$KDIR" CC="$2") wanted=$SOAK_BUILD/config lost
	# Of the debug information only lines are needed. KASAN itself unwinds the stack at each
	# allocation, so checking the unwinder would slow everything.
	make+=(KCFLAGS=-gline-tables-only KASAN_SANITIZE_unwind_orc.o=n)
	rm -f "$KDIR"/made-*/{,boot/,debug/}.done
	soak_config >"$wanted"
	"${make[@]}" KCONFIG_ALLCONFIG="$wanted" allnoconfig
	lost=$(grep '^CONFIG_' "$wanted" | grep -vxFf "$KDIR/.config") &&
		die "this kernel's Kconfig dropped ${lost//$'\n'/ }"
	"${make[@]}" -j"$(nproc)" bzImage modules
	rm -rf "${SOAK_BUILD:?}/lib"
	"${make[@]}" INSTALL_MOD_PATH="$SOAK_BUILD" INSTALL_MOD_STRIP=1 modules_install
	# Lets a plain `make -C "$KDIR"` use the same compiler.
	sed -i "1i MAKE += CC=$2" "$KDIR/Makefile"
}

# ensure_soak_kernel: as ensure_kernel. A changed configuration rebuilds in the same folder.
ensure_soak_kernel() {
	[[ ${KPROF_UNWINDER:-frame-pointer} == frame-pointer ]] ||
		die "KPROF_UNWINDER is '$KPROF_UNWINDER'; use frame-pointer, or unset it for ORC"
	SERIES=$DEFAULT_SERIES ensure_packages
	SERIES=$DEFAULT_SERIES ensure_source
	step "$CACHE/clang" "fetching Clang" fetch_clang "$CACHE/clang"
	export KDIR=$KERNEL/soak${KPROF_UNWINDER:+-$KPROF_UNWINDER}
	SOAK_BUILD=$KDIR/made-$(soak_config | grep '^CONFIG_' | sort | digest)
	step "$SOAK_BUILD" "building the soak kernel" build_soak_kernel "$KERNEL/source" "$CACHE/clang/clang"
	RELEASE=$(<"$KDIR/include/config/kernel.release")
}

# make_soak_image DIR: as make_kernel_image.
make_soak_image() {
	local dir=$1 tree=$1/tree
	local modules=$tree/usr/lib/modules/$RELEASE
	rm -rf "$tree" "$dir/initrd.d"
	mkdir -p "$modules"
	ln -s usr/lib "$tree/lib"
	cp -a "$SOAK_BUILD/lib/modules/$RELEASE"/{kernel,modules.*} "$modules/"
	pack_kernel "$dir" "$KDIR/arch/x86/boot/bzImage" "$KDIR/.config"
}

# make_soak_debug DIR: lays the unstripped files out as Debian's debug package does.
make_soak_debug() (
	local files=$1/usr/lib/debug/lib/modules/$RELEASE
	mkdir -p "$files/kernel"
	cd "$KDIR" || exit
	cp vmlinux System.map "$files/"
	sed 's/\.o$/.ko/' modules.order | xargs cp --parents -t "$files/kernel"
	ln -sf "lib/modules/$RELEASE/vmlinux" "$1/usr/lib/debug/vmlinux-$RELEASE"
)
