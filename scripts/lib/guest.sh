# shellcheck shell=bash
# SPDX-License-Identifier: MIT OR Apache-2.0
# The guest's three read-only disks, which it stacks into its root: Debian's programs, the kernel's
# files, and what this checkout built.

GUEST_PACKAGES=(
	bash coreutils grep sed mawk util-linux util-linux-extra mount kmod procps iproute2 e2fsprogs
	busybox kexec-tools xz-utils zstd jq libbpf-tools "linux-perf/$SUITE-backports"
)
BOOT_MODULES=(virtio_pci virtio_blk virtio_console erofs overlay)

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
		in_root xz -dcf "$module" >"modules/$count.ko"
		((++count))
	done
	# A kernel that has them built in loads none.
	[[ -e modules/10.ko ]] || sed -i "/insmod/d" init
	find . | in_root cpio --quiet -o -H newc -R 0:0 >"$file"
	rm -r "$file.d"
)

# pack_kernel DIR VMLINUZ CONFIG: finishes DIR, whose tree/ holds the modules.
pack_kernel() {
	local dir=$1 tree=$1/tree
	in_root depmod -b "$tree" "$RELEASE"
	make_initrd "$dir/initrd" "$tree"
	cp "$2" "$dir/vmlinuz"
	install -D -m 644 "$3" "$tree/boot/config-$RELEASE"
	cp "$dir/vmlinuz" "$dir/initrd" "$tree/boot/"
	make_image "$dir/kernel.img" "$tree"
	rm -rf "$tree"
}

make_kernel_image() {
	local dir=$1 tree=$1/tree vmlinuz=$KERNEL/files/boot/vmlinuz-$RELEASE
	local modules=$tree/usr/lib/modules/$RELEASE files=$KERNEL/files/usr/lib/modules/$RELEASE
	rm -rf "$tree" "$dir/initrd.d"
	mkdir -p "$modules"
	ln -s usr/lib "$tree/lib"
	cp -al "$files"/{kernel,modules.*} "$modules/"
	[[ -e $vmlinuz ]] || vmlinuz=$files/vmlinuz.unsigned
	pack_kernel "$dir" "$vmlinuz" "$HEADERS/.config"
}

# ensure_system: sets SYSTEM_IMAGE.
ensure_system() {
	local dir
	dir=$CACHE/guest-$(echo "$SUITE ${GUEST_PACKAGES[*]}" | digest)
	step "$dir" "installing the guest's programs" make_system_image "$dir"
	# shellcheck disable=SC2034
	SYSTEM_IMAGE=$dir/system.img
}

# ensure_boot: sets BOOT to the folder of vmlinuz, initrd and kernel.img.
ensure_boot() {
	if is_custom; then
		BOOT=$CUSTOM_BUILD/boot
		step "$BOOT" "packing the $SERIES kernel for the guest" make_custom_image "$BOOT"
		return
	fi
	BOOT=$KERNEL/boot-$({ echo "${BOOT_MODULES[*]}" && cat "$TOP/scripts/guest/initrd-init"; } | digest)
	step "$BOOT" "packing Linux $RELEASE for the guest" make_kernel_image "$BOOT"
}

# Debian keeps System.map in the debug package. Without KASLR, kallsyms has the same addresses.
make_map() {
	"$TOP/scripts/vm" --kernel "$SERIES" --bare --smp 1 --append nokaslr -- cat /proc/kallsyms >"$1/kallsyms"
	grep -v ']$' "$1/kallsyms" >"$1/System.map"
	rm "$1/kallsyms"
}

# ensure_map: sets MAP to the kernel's System.map, which is Debian's own after ensure_debug.
# shellcheck disable=SC2034
ensure_map() {
	if is_custom; then
		MAP=$KDIR/System.map
	elif [[ $DEBUG ]]; then
		MAP=$DEBUG/lib/modules/$RELEASE/System.map
		# Older packages keep it here.
		[[ -e $MAP ]] || MAP=$DEBUG/boot/System.map-$RELEASE
	else
		MAP=$KERNEL/map/System.map
		step "$KERNEL/map" "listing the symbols of Linux $RELEASE" make_map "$KERNEL/map"
	fi
}

# stage_scripts TREE: put scripts/guest where the guest expects it.
stage_scripts() {
	mkdir -p "$1"/{work,usr/local/bin,vm}
	cp "$TOP"/scripts/guest/{init,shares} "$1/vm/"
	cp "$TOP"/scripts/guest/bin/* "$1/usr/local/bin/"
}
