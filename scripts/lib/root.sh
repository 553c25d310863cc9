# shellcheck shell=bash
# SPDX-License-Identifier: MIT OR Apache-2.0
# Debian root file systems: making one, and running a command inside the build root.

SUITE=trixie
BACKPORTS=$SUITE-backports
# shellcheck source=scripts/lib/host.sh
. "$TOP/scripts/lib/host.sh"

# What builds the kernel's Rust metadata, modules, the emulator and the guest's images.
BUILD_PACKAGES=(
	gcc libc6-dev make rustc rust-src rustfmt rust-clippy bindgen libclang-dev pahole flex bison
	bc libelf-dev libdw-dev libssl-dev kmod python3 xz-utils zstd dpkg-dev patch shellcheck
	ninja-build meson python3-venv pkgconf libglib2.0-dev zlib1g-dev libfdt-dev libattr1-dev
	libcap-ng-dev bzip2 seabios qemu-system-data busybox-static cpio erofs-utils ca-certificates
)

# bootstrap TARBALL PACKAGE...: a minimal root with source packages, and BACKPORTS, enabled.
bootstrap() {
	local tarball=$1 packages
	shift
	packages=$(IFS=,; echo "$*")
	local more="1{p;s/ $SUITE / $BACKPORTS /p;s/^deb /deb-src /p;s/-backports / /p;d}"
	[[ $BACKPORTS ]] || more=
	# /tmp can be in memory, and too small for a root.
	TMPDIR=${TMPDIR:-/var/tmp} mmdebstrap --verbose --variant=apt --architectures=amd64 --format=tar --include="$packages" \
		--aptopt='Acquire::Check-Valid-Until "false"' --aptopt='Acquire::Retries "3"' \
		--dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt=force-unsafe-io \
		--setup-hook="sed -i '$more' \"\$1/etc/apt/sources.list\"" \
		"$SUITE" "$tarball" ${KPROF_MIRROR:+"$KPROF_MIRROR"}
}

# unpack_root DIR PACKAGE...: the same as a folder that the caller owns.
unpack_root() {
	local dir=$1
	shift
	bootstrap "$dir/root.tar" "$@"
	rm -rf "$dir/root"
	mkdir "$dir/root"
	tar -xf "$dir/root.tar" -C "$dir/root" --no-same-owner --exclude='./dev/*'
	rm "$dir/root.tar"
	# in_root mounts the host's over these.
	touch "$dir"/root/etc/{hosts,resolv.conf}
}

# ensure_root: sets ROOT to the build root.
ensure_root() {
	ensure_host rig
	local dir
	dir=$CACHE/build-$(echo "$SUITE ${BUILD_PACKAGES[*]}" | digest)
	step "$dir" "installing Debian $SUITE's compilers" unpack_root "$dir" "${BUILD_PACKAGES[@]}"
	ROOT=$dir/root
}

# Folders that in_root shows besides the checkout, the cache, /tmp and the current one.
BINDS=()

# in_root COMMAND...: run COMMAND with ROOT's programs, the host's paths and the caller's identity.
in_root() {
	local args=(--die-with-parent --dev-bind /dev /dev --bind /proc /proc --bind /tmp /tmp) path
	for path in usr etc var; do args+=(--ro-bind "$ROOT/$path" "/$path"); done
	for path in bin sbin lib lib64; do args+=(--symlink "usr/$path" "/$path"); done
	args+=(--ro-bind-try /etc/resolv.conf /etc/resolv.conf --ro-bind-try /etc/hosts /etc/hosts)
	for path in "$TOP" "$CACHE" "$(pwd -P)" "${BINDS[@]}"; do
		case $path in
		/ | /usr | /etc | /var) die "$path cannot be shown inside the build root; use another folder" ;;
		/usr/* | /etc/* | /var/*) [[ -d $ROOT$path ]] || mkdir -p "$ROOT$path" ;;
		esac
		args+=(--bind "$path" "$path")
	done
	bwrap "${args[@]}" --chdir "$(pwd -P)" --setenv PATH /usr/sbin:/usr/bin \
		--setenv LC_ALL C.UTF-8 --setenv TMPDIR /tmp -- "$@"
}

# root_apt TOOL ARG...: apt-get or apt-cache, with package lists that live in the cache. APT_SUITE
# names another release of Debian. `root_apt update` renews the lists, unless that has just been done.
root_apt() {
	local tool=$1 suite=${APT_SUITE:-$SUITE} lock
	local dir=$CACHE/apt-$suite
	shift
	mkdir -p "$dir/lists/partial"
	if [[ $tool == update ]]; then
		exec {lock}>"$dir/lock"
		flock "$lock"
		if [[ -z $(find "$dir" -maxdepth 1 -name updated -mmin -30) ]]; then
			sed "$([[ $suite == "$SUITE" ]] || echo "/-backports /d; /^deb-src /d; s/ $SUITE/ $suite/")" \
				"$ROOT/etc/apt/sources.list" >"$dir/sources.list"
			root_apt apt-get update --error-on=any
			touch "$dir/updated"
		fi
		exec {lock}>&-
		return
	fi
	in_root "$tool" -o APT::Sandbox::User=root -o Dir::State::Lists="$dir/lists" -o Dir::Cache="$dir" \
		-o Dir::Etc::SourceList="$dir/sources.list" -o Debug::NoLocking=true "$@"
}
