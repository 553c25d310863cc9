# shellcheck shell=bash
# SPDX-License-Identifier: MIT OR Apache-2.0
# The small kernels that are built from the source of the stock kernel: soak, which is full of
# checkers, and lean, which has the least that kprof needs.

is_custom() { [[ $SERIES == soak || $SERIES == lean ]]; }

# custom_config: its options. KPROF_UNWINDER=frame-pointer makes a second soak kernel, without ORC tables.
custom_config() {
	local unwinder=ORC
	[[ -z ${KPROF_UNWINDER:-} ]] || unwinder=FRAME_POINTER
	sed "s/UNWINDER_ORC/UNWINDER_$unwinder/" "$TOP"/scripts/guest/{guest,"$SERIES"}.config
}

# Rust and KASAN go together only under Clang. The build root has LLVM already, for bindgen.
fetch_clang() {
	local llvm
	llvm=$(in_root rustc -vV | sed -n 's/^LLVM version: \([0-9]*\).*/\1/p')
	unpack_debs root_apt "$1" "clang-$llvm" "libclang-cpp$llvm"
	ln -sf "usr/lib/llvm-$llvm/bin/clang" "$1/clang"
}

# build_custom_kernel SOURCE CC
build_custom_kernel() {
	local make=(in_root make -C "$1" O="$KDIR" CC="$2") wanted=$CUSTOM_BUILD/config lost
	# Of the debug information only lines are needed. KASAN itself unwinds the stack at each
	# allocation, so checking the unwinder would slow everything.
	make+=(KCFLAGS=-gline-tables-only KASAN_SANITIZE_unwind_orc.o=n)
	rm -f "$KDIR"/made-*/{,boot/,debug/}.done
	custom_config >"$wanted"
	"${make[@]}" KCONFIG_ALLCONFIG="$wanted" allnoconfig
	lost=$(grep '^CONFIG_' "$wanted" | grep -vxFf "$KDIR/.config") &&
		die "this kernel's Kconfig dropped ${lost//$'\n'/ }"
	"${make[@]}" -j"$(nproc)" bzImage modules
	rm -rf "${CUSTOM_BUILD:?}/lib"
	"${make[@]}" INSTALL_MOD_PATH="$CUSTOM_BUILD" INSTALL_MOD_STRIP=1 modules_install
	# Lets a plain `make -C "$KDIR"` use the same compiler.
	sed -i "1i MAKE += CC=$2" "$KDIR/Makefile"
}

# ensure_custom_kernel: as ensure_kernel. A changed configuration rebuilds in the same folder.
ensure_custom_kernel() {
	[[ ${KPROF_UNWINDER:-frame-pointer} == frame-pointer ]] ||
		die "KPROF_UNWINDER is '$KPROF_UNWINDER'; use frame-pointer, or unset it for ORC"
	SERIES=$DEFAULT_SERIES ensure_packages
	SERIES=$DEFAULT_SERIES ensure_source
	step "$CACHE/clang" "fetching Clang" fetch_clang "$CACHE/clang"
	export KDIR=$KERNEL/$SERIES${KPROF_UNWINDER:+-$KPROF_UNWINDER}
	CUSTOM_BUILD=$KDIR/made-$(custom_config | grep '^CONFIG_' | sort | digest)
	step "$CUSTOM_BUILD" "building the $SERIES kernel" build_custom_kernel "$KERNEL/source" "$CACHE/clang/clang"
	RELEASE=$(<"$KDIR/include/config/kernel.release")
}

# make_custom_image DIR: as make_kernel_image.
make_custom_image() {
	local dir=$1 tree=$1/tree
	local modules=$tree/usr/lib/modules/$RELEASE
	rm -rf "$tree" "$dir/initrd.d"
	mkdir -p "$modules" "$CUSTOM_BUILD/lib/modules/$RELEASE/kernel"
	ln -s usr/lib "$tree/lib"
	cp -a "$CUSTOM_BUILD/lib/modules/$RELEASE"/{kernel,modules.*} "$modules/"
	pack_kernel "$dir" "$KDIR/arch/x86/boot/bzImage" "$KDIR/.config"
}

# make_custom_debug DIR: lays the unstripped files out as Debian's debug package does.
make_custom_debug() (
	local files=$1/usr/lib/debug/lib/modules/$RELEASE
	mkdir -p "$files/kernel"
	cd "$KDIR" || exit
	cp vmlinux System.map "$files/"
	sed 's/\.o$/.ko/' modules.order | xargs -r cp --parents -t "$files/kernel"
	ln -sf "lib/modules/$RELEASE/vmlinux" "$1/usr/lib/debug/vmlinux-$RELEASE"
)
