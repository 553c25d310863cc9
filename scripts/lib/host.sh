# shellcheck shell=bash
# SPDX-License-Identifier: MIT OR Apache-2.0
# The few programs that the rig needs on the host itself. All else lives in the cache.

MIN_RUST=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$TOP/user/Cargo.toml")

# is_new_rust VERSION
is_new_rust() { printf '%s\n' "$MIN_RUST" "$1" | sort -CV; }

# lack PROGRAM PACKAGE...: adds to `missing` unless the host has PROGRAM.
lack() { command -v "$1" >/dev/null || missing+=("${@:2}"); }

# lack_rust rust|lint: adds cargo to `missing`, and with `lint` clippy and rustfmt.
lack_rust() {
	local have cargo=${CARGO:-cargo} packages=(cargo rust-clippy rustfmt)
	if have=$($cargo --version 2>/dev/null); then
		read -r _ have _ <<<"$have"
		is_new_rust "$have" || die "cargo $have is older than $MIN_RUST; run \`rustup update\`, or remove it and try again"
	fi
	# Debian 12 has a newer Rust under these names.
	[[ $(sed -n 's/^VERSION_CODENAME=//p' "${KPROF_OS_RELEASE:-/etc/os-release}") != bookworm ]] ||
		packages=(cargo-web rust-web-clippy rustfmt-web)
	[[ $have ]] || missing+=("${packages[0]}" ca-certificates)
	[[ $1 == lint ]] || return 0
	{ $cargo clippy --version && $cargo fmt --version; } &>/dev/null && return 0
	# rustup's programs would hide Debian's.
	[[ ! $(command -v "${cargo%% *}") -ef $(command -v rustup) ]] ||
		die "clippy or rustfmt is missing; run \`rustup component add clippy rustfmt\`"
	missing+=("${packages[@]:1}")
}

# ensure_host rig|rust|lint: installs what is missing, with one sudo. `rust` adds what builds the
# tools to what runs the rig, and `lint` what checks and tests them too.
ensure_host() {
	local missing=() command
	[[ $TOP$CACHE != *[[:space:]:%]* ]] ||
		die "the kernel's build system cannot work in '$TOP' or '$CACHE'; use paths with no space, colon or %"
	lack bwrap bubblewrap
	lack mmdebstrap mmdebstrap debian-archive-keyring
	lack make make
	lack flock util-linux
	((EUID == 0)) || lack newuidmap uidmap
	if [[ $1 != rig ]]; then
		lack cc gcc libc6-dev
		lack_rust "$1"
	fi
	if [[ $1 == lint ]]; then
		lack curl curl
		lack xz xz-utils
	fi
	((${#missing[@]})) || return 0

	command -v apt-get >/dev/null ||
		die "install your distribution's counterparts of Debian's ${missing[*]}, and try again"
	command="apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-remove ${missing[*]}"
	if ((EUID == 0)); then
		say "installing ${missing[*]}"
		sh -c "$command" >&2 || die "that failed; install them, and try again"
	else
		say "some programs are missing, so this runs: sudo sh -c '$command'"
		sudo sh -c "$command" >&2 || die "that failed; run it as root, and try again"
	fi
	missing=()
	[[ $1 == rig ]] || lack_rust "$1"
	((${#missing[@]} == 0)) || die "Rust's ${missing[*]} is still missing; with rustup, run \`rustup component add clippy rustfmt\`"
}
