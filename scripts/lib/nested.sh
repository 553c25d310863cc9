# shellcheck shell=bash
# SPDX-License-Identifier: MIT OR Apache-2.0
# The emulated machine as a KVM host: Debian's own QEMU, and the disk from which that machine runs it.

# How the host starts it. It brings its own libraries, so the guest's programs need not have them.
# shellcheck disable=SC2034
NESTED_QEMU=(/vm/qemu/ld-linux-x86-64.so.2 --library-path /vm/qemu /vm/qemu/qemu-system-x86_64 -L /vm/qemu)

# fetch_nested_qemu DIR: puts the program, its libraries and its firmware in DIR/qemu.
fetch_nested_qemu() {
	local files=$1/files packages libraries
	local program=$files/usr/bin/qemu-system-x86_64
	rm -rf "$files" "$1/qemu"
	root_apt update
	mapfile -t packages < <(root_apt apt-get install --simulate --no-install-recommends qemu-system-x86 |
		awk '$1 == "Inst" { print $2 }')
	unpack_debs root_apt "$files" "${packages[@]}"
	mapfile -t libraries < <(in_root env LD_LIBRARY_PATH="$files/usr/lib/x86_64-linux-gnu" ldd "$program" |
		sed -nE 's|^[^/]*(/.*) \(0x.*|\1|p')
	mkdir "$1/qemu"
	in_root cp -L "$program" "${libraries[@]}" /usr/share/seabios/bios-256k.bin \
		/usr/share/qemu/{kvmvapic,linuxboot_dma}.bin "$1/qemu/"
	rm -r "$files"
}

ensure_nested_qemu() {
	step "$CACHE/nested" "fetching Debian's QEMU, to run KVM guests" fetch_nested_qemu "$CACHE/nested"
}

# make_host_image IMAGE GUEST-TREE COMMAND...: the disk of a host that starts its guest by COMMAND.
make_host_image() {
	local image=$1 guest=$2 tree=$1.d
	shift 2
	stage_scripts "$tree"
	cp -r "$CACHE/nested/qemu" "$tree/vm/"
	echo "exec -- ${*@Q}" >"$tree/vm/guest"
	[[ ! -e $guest/vm/mounts ]] || cp "$guest/vm/mounts" "$tree/vm/"
	[[ -e $guest/vm/command ]] || touch "$tree/vm/shell"
	make_image "$image" "$tree"
}
