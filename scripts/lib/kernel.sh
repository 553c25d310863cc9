# shellcheck shell=bash
# SPDX-License-Identifier: MIT OR Apache-2.0
# Debian's stock kernel, and a build folder in which Rust modules can be built for it.

DEFAULT_SERIES=7.3
SERIES=${KPROF_KERNEL:-$DEFAULT_SERIES}
# shellcheck source=scripts/lib/soak.sh
. "$TOP/scripts/lib/soak.sh"

# newest_kernel: "RELEASE VERSION" for the series' newest kernel whose packages all exist.
newest_kernel() {
	local version release package
	for version in $(root_apt apt-cache madison "linux-source-$SERIES" |
		awk '$NF == "Packages" { print $3 }' | sort -urV); do
		release=$(root_apt apt-cache pkgnames "linux-modules-${version%%-*}+" |
			sed -n '/-cloud-\|-rt-/d; s/^linux-modules-\(.*-amd64\)$/\1/p' | sort -V | tail -n 1)
		for package in headers binary-unsigned modules base; do
			root_apt apt-cache show "linux-$package-$release=$version" >/dev/null 2>&1 || continue 2
		done
		echo "$release $version"
		return
	done
	die "$SUITE-backports has no complete Linux $SERIES; set KPROF_KERNEL to a series it has"
}

# unpack_debs DIR PACKAGE...: download packages and unpack them into DIR.
unpack_debs() (
	local dir=$1 deb
	shift
	mkdir -p "$dir" "$dir.debs"
	cd "$dir.debs" || exit
	root_apt apt-get download "$@"
	for deb in ./*.deb; do in_root dpkg-deb -x "$deb" "$dir"; done
	rm -r "$dir.debs"
)

fetch_kernel() {
	local dir=$1 release version package packages=()
	root_apt apt-get update
	newest_kernel >"$dir/version"
	read -r release version <"$dir/version"
	for package in headers binary-unsigned modules base; do
		packages+=("linux-$package-$release=$version")
	done
	rm -rf "$dir/files" "$dir/source"
	unpack_debs "$dir/files" "${packages[@]}" "linux-source-$SERIES=$version"
	echo "unpacking the source"
	mkdir "$dir/source"
	in_root tar -xf "$dir/files/usr/src/linux-source-$SERIES.tar.xz" -I 'xz -T0' \
		--no-same-owner --strip-components=1 -C "$dir/source"
	rm "$dir/files/usr/src/linux-source-$SERIES.tar.xz"
}

# ensure_kernel: sets KERNEL (files/ as Debian installs them, and source/), RELEASE, VERSION, KDIR.
ensure_kernel() {
	if [[ $SERIES == soak ]]; then
		ensure_soak_kernel
		return
	fi
	KERNEL=$CACHE/linux-$SERIES
	step "$KERNEL" "fetching Debian's Linux $SERIES" fetch_kernel "$KERNEL"
	# shellcheck disable=SC2034
	read -r RELEASE VERSION <"$KERNEL/version"
	export KDIR=$KERNEL/build
	step "$KDIR" "making Rust metadata for Linux $RELEASE" in_root "$TOP/scripts/package/prepare-source" \
		"$KERNEL/source" "$KERNEL/files/usr/src/linux-headers-$RELEASE" "$KDIR"
}

fetch_debug() {
	root_apt apt-get update
	unpack_debs "$1" "linux-image-$RELEASE-dbg=$VERSION"
}

# ensure_debug: sets DEBUG to the debug package's /usr/lib/debug: the real System.map, vmlinux
# and the modules' DWARF.
ensure_debug() {
	step "$KERNEL/debug" "fetching the debug files of Linux $RELEASE (1.2 GB)" \
		fetch_debug "$KERNEL/debug"
	# shellcheck disable=SC2034
	DEBUG=$KERNEL/debug/usr/lib/debug
}
