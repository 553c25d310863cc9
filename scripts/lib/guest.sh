# shellcheck shell=bash
# SPDX-License-Identifier: MIT OR Apache-2.0
# The guest's three read-only disks, which it stacks into its root: Debian's programs, the kernel's
# files, and what this checkout built.

GUEST_PACKAGES=(
	bash coreutils grep sed mawk util-linux util-linux-extra mount kmod procps iproute2 e2fsprogs
	busybox kexec-tools xz-utils zstd jq "linux-perf/$SUITE-backports"
)
BOOT_MODULES=(virtio_blk erofs overlay)

# make_image IMAGE DIR
make_image() {
	rm -f "$1"
	in_root mkfs.erofs --quiet --all-root -x-1 "$1" "$2"
}

make_system_image() {
	unpack_root "$1" "${GUEST_PACKAGES[@]}"
	make_image "$1/system.img" "$1/root"
	rm -rf "$1/root"
}

# make_initrd FILE TREE: busybox, and the modules of TREE that mount the disks.
make_initrd() (
	local file=$1 tree=$2 module count=10
	mkdir -p "$file.d"/{bin,modules}
	cd "$file.d" || exit
	in_root cp /usr/bin/busybox bin/
	cp "$TOP/scripts/guest/initrd-init" init
	in_root modprobe -d "$tree" -S "$RELEASE" --show-depends -a "${BOOT_MODULES[@]}" |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
		in_root xz -dc "$module" >"modules/$count.ko"
		((++count))
	done
	# A kernel that has them built in loads none.
	[[ -e modules/10.ko ]] || sed -i "/insmod/d" init
	find . | in_root cpio --quiet -o -H newc -R 0:0 >"$file"
	rm -r "$file.d"
)

# pack_kernel DIR VMLINUZ CONFIG MAP: finishes DIR, whose tree/ holds the modules.
pack_kernel() {
	local dir=$1 tree=$1/tree
	in_root depmod -b "$tree" "$RELEASE"
	make_initrd "$dir/initrd" "$tree"
	cp "$2" "$dir/vmlinuz"
	install -D -m 644 "$3" "$tree/boot/config-$RELEASE"
	cp "$dir/vmlinuz" "$dir/initrd" "$tree/boot/"
	install -D -m 644 "$4" "$tree/work/System.map"
	make_image "$dir/kernel.img" "$tree"
	rm -rf "$tree"
}

make_kernel_image() {
	local dir=$1 tree=$1/tree
	local modules=$tree/usr/lib/modules/$RELEASE files=$KERNEL/files/usr/lib/modules/$RELEASE
	rm -rf "$tree" "$dir/initrd.d"
	mkdir -p "$modules"
	ln -s usr/lib "$tree/lib"
	cp -al "$files"/{kernel,modules.*} "$modules/"
	pack_kernel "$dir" "$files/vmlinuz.unsigned" "$files/config" "$DEBUG/lib/modules/$RELEASE/System.map"
}

# ensure_guest: sets SYSTEM_IMAGE, and BOOT to the folder of vmlinuz, initrd and kernel.img.
ensure_guest() {
	local dir
	dir=$CACHE/guest-$(echo "$SUITE ${GUEST_PACKAGES[*]}" | digest)
	step "$dir" "installing the guest's programs" make_system_image "$dir"
	# shellcheck disable=SC2034
	SYSTEM_IMAGE=$dir/system.img
	if [[ $SERIES == soak ]]; then
		BOOT=$SOAK_BUILD/boot
		step "$BOOT" "packing the soak kernel for the guest" make_soak_image "$BOOT"
		return
	fi
	ensure_debug
	BOOT=$KERNEL/boot-$({ echo "${BOOT_MODULES[*]}" && cat "$TOP/scripts/guest/initrd-init"; } | digest)
	step "$BOOT" "packing Linux $RELEASE for the guest" make_kernel_image "$BOOT"
}

# stage_scripts TREE: put scripts/guest where the guest expects it.
stage_scripts() {
	mkdir -p "$1"/{work,usr/local/bin,vm}
	cp "$TOP"/scripts/guest/{init,shares} "$1/vm/"
	cp "$TOP"/scripts/guest/bin/* "$1/usr/local/bin/"
}

# stage_checkout TREE: put the module, the tools and the workloads where the guest expects them.
stage_checkout() {
	local tree=$1 build=$TOP/build/$SERIES
	cp "$build/kprof.ko" "$build"/workload/*.ko "$tree/work/"
	cp "$TOP"/user/target/release/{kprof,kprof-read} "$build"/workload/bin/* "$tree/usr/local/bin/"
}

# build_checkout: bring what stage_checkout copies up to date.
build_checkout() {
	unset MAKEFLAGS
	in_root make -C "$TOP/scripts/workload" OUT="$TOP/build/$SERIES/workload"
	KPROF_KERNEL=$SERIES env -u KDIR make -C "$TOP" guest user
}
