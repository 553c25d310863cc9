# shellcheck shell=bash
# SPDX-License-Identifier: MIT OR Apache-2.0
# Debian's QEMU, built with the PMU model in scripts/qemu.

QEMU_OPTIONS=(
	--target-list=x86_64-softmmu --without-default-features --without-default-devices
	--with-devices-x86_64=rig --enable-tcg --enable-virtfs --enable-attr --enable-fdt=system
	--disable-download --disable-install-blobs --disable-debug-info --disable-werror
	--disable-qom-cast-debug --enable-trace-backends=nop --cc="$CACHE/qemu/cc"
)

fetch_qemu() {
	cd "$1" || exit
	rm -rf source build applied.patch ./qemu_*
	root_apt update
	root_apt apt-get source --download-only "qemu/$SUITE"
	in_root dpkg-source --no-check -x ./qemu_*.dsc source
	rm ./qemu_*
}

# update FILE COPY: copy only what differs, so that ninja rebuilds no more than it must.
update() { cmp -s "$1" "$2" || cp "$1" "$2"; }

# apply_hooks: bring the source in the current folder to hooks.patch. The files that a patch
# touches are first restored from pristine/, so this recovers from any earlier state.
apply_hooks() {
	local patch=$TOP/scripts/qemu/hooks.patch file
	cmp -s "$patch" applied.patch && return
	rm -f applied.patch
	mkdir -p pristine
	cp -r pristine/. source/
	sed -n 's|^+++ b/||p' "$patch" | while read -r file; do
		install -D -m 644 "source/$file" "pristine/$file"
	done
	in_root patch -d source -p1 --batch --no-backup-if-mismatch <"$patch"
	cp "$patch" applied.patch
}

# build_qemu DIR: every version of the model is built in one folder, and its program kept in DIR.
build_qemu() {
	local model=$TOP/scripts/qemu file lock
	cd "$CACHE/qemu" || exit
	exec {lock}>lock
	flock "$lock"
	apply_hooks
	update "$model/cc" cc
	update "$model/devices.mak" source/configs/devices/x86_64-softmmu/rig.mak
	update "$model/soft-pmu.h" source/include/hw/i386/soft-pmu.h
	for file in "$model"/*.c "$model/soft-pmu-state.h"; do
		update "$file" "source/target/i386/tcg/system/${file##*/}"
	done
	if [[ $(cat build/options 2>/dev/null) != "${QEMU_OPTIONS[*]}" ]]; then
		rm -rf build
		mkdir build
		(cd build && in_root ../source/configure "${QEMU_OPTIONS[@]}")
		echo "${QEMU_OPTIONS[*]}" >build/options
	fi
	in_root ninja -C build qemu-system-x86_64
	cp build/qemu-system-x86_64 "$1/"
}

# ensure_qemu: sets QEMU to the emulator, which runs inside the build root.
ensure_qemu() {
	local dir
	dir=$CACHE/qemu-$({ echo "${QEMU_OPTIONS[*]}" && cat "$TOP"/scripts/qemu/*; } | digest)
	step "$CACHE/qemu" "fetching QEMU's source" fetch_qemu "$CACHE/qemu"
	step "$dir" "building QEMU with the PMU model" build_qemu "$dir"
	# shellcheck disable=SC2034
	QEMU=$dir/qemu-system-x86_64
}
