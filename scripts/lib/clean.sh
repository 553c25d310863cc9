# shellcheck shell=bash
# SPDX-License-Identifier: MIT OR Apache-2.0
# The clean guest: a Debian that has what kprof's packages depend on, and nothing of kprof.

# What boots the guest, what DKMS signs with, and what enables a service.
CLEAN_PACKAGES=(busybox openssl systemd)

# make_clean_root DIR PACKAGE...: it also gets the headers of the suite's own kernel, which has no Rust.
make_clean_root() {
	unpack_root "$@"
	rm "$1/root/etc/dpkg/dpkg.cfg.d/99mmdebstrap"
	root_apt apt-get update
	unpack_debs "$1/root" "$(root_apt apt-cache depends linux-headers-amd64 | sed -n 's/^ *Depends: //p')"
}

# make_clean_image DIR ROOT: the guest is too slow to make the Rust metadata, so the command that
# users run makes it here.
make_clean_image() {
	local root=$2 mounts=(--dev-bind /dev /dev --bind /proc /proc --perms 1777 --tmpfs /tmp)
	mounts+=(--tmpfs /var/lib/apt/lists --tmpfs /var/cache/apt --ro-bind "$TOP" /tmp/kprof)
	mounts+=(--ro-bind-try /etc/resolv.conf /etc/resolv.conf --ro-bind-try /etc/hosts /etc/hosts)
	rm -rf "$root/var/cache/kprof"
	bwrap --die-with-parent --bind "$root" / "${mounts[@]}" --setenv PATH /usr/sbin:/usr/bin --setenv TMPDIR /tmp -- \
		sh -c "apt-get update && /tmp/kprof/scripts/package/metadata /lib/modules/$RELEASE/build"
	make_image "$1/system.img" "$root"
}

# ensure_clean_guest: sets SYSTEM_IMAGE.
ensure_clean_guest() {
	local base dir packages
	read -ra packages < <(sed -n '/^Depends: /{s///; s/ ([^)]*)\|,//g; p}' "$TOP/scripts/package/debian/kprof-dkms/control")
	packages+=("${CLEAN_PACKAGES[@]}" "linux-headers-$RELEASE=$VERSION")
	base=$KERNEL/clean-$(echo "${packages[*]}" | digest)
	dir=$base/image-$(cat "$TOP"/scripts/package/{lib.sh,metadata,prepare-source} | digest)
	step "$base" "installing DKMS and the headers of Linux $RELEASE" make_clean_root "$base" "${packages[@]}"
	step "$dir" "making Rust metadata for the clean guest" make_clean_image "$dir" "$base/root"
	# shellcheck disable=SC2034
	SYSTEM_IMAGE=$dir/system.img
}
