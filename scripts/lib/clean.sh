# shellcheck shell=bash
# SPDX-License-Identifier: MIT OR Apache-2.0
# The clean guest: a Debian that has what kprof's packages need, and nothing of kprof.

# What boots the guest, what DKMS signs with, what enables a service, and what builds the packages.
CLEAN_PACKAGES=(busybox openssl systemd cargo make gcc libc6-dev ca-certificates)

make_clean_root() {
	# Backports stay off unless the kernel itself is from there.
	# shellcheck disable=SC2034
	[[ $VERSION == *bpo* ]] || local BACKPORTS=
	unpack_root "$@"
	rm "$1/root/etc/dpkg/dpkg.cfg.d/99mmdebstrap"
	make_image "$1/system.img" "$1/root"
}

# ensure_clean_guest: sets SYSTEM_IMAGE, and CLEAN_ROOT to the same files as a folder.
ensure_clean_guest() {
	local dir packages
	read -ra packages < <(sed -n '/^Depends: /{s///; s/ ([^)]*)\|,//g; p}' "$TOP/scripts/package/debian/kprof-dkms/control")
	packages+=("${CLEAN_PACKAGES[@]}" "linux-headers-$RELEASE=$VERSION")
	dir=$KERNEL/clean-$(echo "${packages[*]}" | digest)
	step "$dir" "installing DKMS and the headers of Linux $RELEASE" make_clean_root "$dir" "${packages[@]}"
	# shellcheck disable=SC2034
	SYSTEM_IMAGE=$dir/system.img CLEAN_ROOT=$dir/root
}
