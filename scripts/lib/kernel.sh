# shellcheck shell=bash
# SPDX-License-Identifier: MIT OR Apache-2.0
# Debian's stock kernels, and the folders in which modules are built for them.

DEFAULT_SERIES=7.3
# A series such as 6.12, with -rt or -cloud after it for those flavours; or soak or lean.
SERIES=${KPROF_KERNEL:-$DEFAULT_SERIES}
DEBUG=
# shellcheck source=scripts/lib/custom.sh
. "$TOP/scripts/lib/custom.sh"

is_series() { is_custom || [[ $SERIES =~ ^[0-9]+\.[0-9]+(-rt|-cloud)?$ ]]; }

# kernel_apt TOOL ARG...: root_apt, in the release of Debian that has the series.
kernel_apt() {
	local from=$SUITE
	[[ ${SERIES%-*} != 6.1 ]] || from=bookworm
	APT_SUITE=$from root_apt "$@"
}

# kernel_packages RELEASE: those of its image, its modules and its headers.
kernel_packages() {
	echo "linux-headers-$1"
	kernel_apt apt-cache depends "linux-headers-$1" | grep -oE '\blinux-(headers|kbuild)-[^ >]+$' | grep -vxF "linux-headers-$1"
	if [[ $(kernel_apt apt-cache pkgnames "linux-modules-$1") ]]; then
		echo linux-{binary-unsigned,modules,base}"-$1"
	else
		echo "linux-image-$1-unsigned"
	fi
}

# newest_kernel: "RELEASE VERSION" for the series' newest kernel whose packages all exist.
newest_kernel() {
	local number=${SERIES%-*} release version package
	for release in $(kernel_apt apt-cache pkgnames "linux-headers-$number." |
		sed -nE "s/^linux-headers-([0-9.]+[-+][a-z]*[0-9]+${SERIES#"$number"}-amd64)$/\1/p" | sort -rV); do
		version=$(kernel_apt apt-cache show --no-all-versions "linux-headers-$release" | sed -n 's/^Version: //p')
		for package in $(kernel_packages "$release") "linux-source-$number"; do
			[[ $(kernel_apt apt-cache show "$package=$version" 2>/dev/null) ]] || continue 2
		done
		echo "$release $version"
		return
	done
	die "Debian has no complete Linux $SERIES; choose another, such as 6.1, 6.12 or $DEFAULT_SERIES"
}

# unpack_debs APT DIR PACKAGE...: download packages by root_apt or kernel_apt, and unpack them into DIR.
unpack_debs() (
	local apt=$1 dir=$2 deb
	shift 2
	rm -rf "$dir.debs"
	mkdir -p "$dir" "$dir.debs"
	cd "$dir.debs" || exit
	"$apt" update
	"$apt" apt-get download "$@" ||
		die "if Debian has dropped this version, delete $CACHE/kernel-$SERIES and $TOP/build to move to the next"
	for deb in ./*.deb; do in_root dpkg-deb -x "$deb" "$dir"; done
	rm -r "$dir.debs"
)

fetch_kernel() {
	local dir=$1 files=$1/files release version package packages=() headers gcc
	kernel_apt update
	newest_kernel >"$dir/version"
	read -r release version <"$dir/version"
	for package in $(kernel_packages "$release"); do packages+=("$package=$version"); done
	rm -rf "$files"
	unpack_debs kernel_apt "$files" "${packages[@]}"
	[[ ! -d $files/lib/modules ]] || mv "$files/lib/modules" "$files/usr/lib/"

	headers=$files/usr/src/linux-headers-$release
	sed -i "s|/usr/src/|$files&|" "$headers/Makefile"
	gcc=$(grep -oE 'gcc-[0-9]+' "$headers/.kernelvariables")
	if [[ ! -e $ROOT/usr/bin/$gcc ]]; then
		unpack_debs root_apt "$files" "$gcc" "cpp-${gcc#gcc-}"
		echo "CC = $files/usr/bin/$gcc" >>"$headers/.kernelvariables"
	fi
}

# ensure_packages: sets KERNEL (with files/ as Debian installs them), RELEASE, VERSION and HEADERS.
ensure_packages() {
	KERNEL=$CACHE/kernel-$SERIES
	step "$KERNEL" "fetching Debian's Linux $SERIES" fetch_kernel "$KERNEL"
	read -r RELEASE VERSION <"$KERNEL/version"
	HEADERS=$KERNEL/files/usr/src/linux-headers-$RELEASE
}

fetch_source() {
	local name=linux-source-${SERIES%-*}
	unpack_debs kernel_apt "$1.package" "$name=$VERSION"
	echo "unpacking the source"
	in_root tar -xf "$1.package/usr/src/$name.tar.xz" -I 'xz -T0' --no-same-owner --strip-components=1 -C "$1"
	rm -r "$1.package"
}

# ensure_source: fills $KERNEL/source.
ensure_source() { step "$KERNEL/source" "fetching the source of Linux $RELEASE" fetch_source "$KERNEL/source"; }

# ensure_kernel: as ensure_packages, and sets KDIR. Unless KPROF_RUST is standalone, that has the
# Rust metadata of a kernel that has Rust. Otherwise it is the headers, just as users have them.
ensure_kernel() {
	is_series || die "'$SERIES' is no kernel; give a series such as 6.12, 6.12-rt or 7.3-cloud, or soak or lean"
	if is_custom; then
		ensure_custom_kernel
		return
	fi
	ensure_packages
	export KDIR=$HEADERS
	if [[ ${KPROF_RUST:-} == standalone ]] || ! kernel_has RUST; then return; fi
	ensure_source
	KDIR=$KERNEL/build
	step "$KDIR" "making Rust metadata for Linux $RELEASE" in_root "$TOP/scripts/package/prepare-source" \
		"$KERNEL/source" "$HEADERS" "$KDIR"
}

# kernel_has OPTION
kernel_has() { grep -q "^CONFIG_$1=[ym]" "$KDIR/.config"; }

# ensure_debug: sets DEBUG to the debug package's /usr/lib/debug: the real System.map, vmlinux
# and the modules' DWARF.
ensure_debug() {
	local dir=$KERNEL/debug
	if is_custom; then
		dir=$CUSTOM_BUILD/debug
		step "$dir" "gathering the $SERIES kernel's debug files" make_custom_debug "$dir"
	else
		step "$dir" "fetching the debug files of Linux $RELEASE (up to 1.2 GB)" \
			unpack_debs kernel_apt "$dir" "linux-image-$RELEASE-dbg=$VERSION"
	fi
	# shellcheck disable=SC2034
	DEBUG=$dir/usr/lib/debug
}
