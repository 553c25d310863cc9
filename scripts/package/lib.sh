# shellcheck shell=bash
# SPDX-License-Identifier: MIT OR Apache-2.0
# What the scripts of this folder know about a kernel's build folder, and about this machine.

HERE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
# shellcheck disable=SC2034
TOP=${HERE%/*/*}
METADATA=${KPROF_METADATA:-/var/cache/kprof}

say() { printf 'kprof: %s\n' "$*" >&2; }

# lack WHAT FIX: report one thing that is missing. stop_if_lacking ends a list of them.
lacking=
lack() {
	printf 'kprof: %s\n  fix: %s\n' "$1" "$2" >&2
	lacking=1
}

stop_if_lacking() { [[ -z $lacking ]] || exit 1; }

# refuse WHAT FIX
refuse() {
	lack "$@"
	exit 1
}

# distribution: debian, ubuntu or arch, for those and their descendants; otherwise other.
distribution() {
	local name
	for name in ubuntu debian arch; do
		grep -qsE "^ID(_LIKE)?=.*\b$name\b" "${KPROF_OS_RELEASE:-/etc/os-release}" && echo $name && return
	done
	echo other
}

# how_to_get DEBIAN ARCH: the command that installs a package with these names.
how_to_get() {
	case $(distribution) in
	debian | ubuntu) echo "sudo apt install $1" ;;
	arch) echo "sudo pacman -S $2" ;;
	*) echo "install your distribution's counterpart of Debian's $1" ;;
	esac
}

# option KDIR NAME: the value of CONFIG_NAME, or nothing.
option() { sed -n "s/^CONFIG_$2=\"\?\([^\"]*\).*/\1/p" "$1/.config"; }

# release_of KDIR: what `uname -r` prints on that kernel.
release_of() { sed -n 's/^#define UTS_RELEASE "\(.*\)"/\1/p' "$1/include/generated/utsrelease.h"; }

# series_of KDIR: such as 6.12.
series_of() { release_of "$1" | grep -oE '^[0-9]+\.[0-9]+' || true; }

has_metadata() { [[ -e $1/rust/libkernel.rmeta && -e $1/scripts/target.json ]]; }

# stamp_of KDIR: differs between two builds of a kernel, even under one release's name.
stamp_of() { cat "$1"/{.config,Module.symvers,include/generated/uts*.h} | sha256sum; }

# has_regenerated KDIR: whether ./metadata has been run for this very kernel.
has_regenerated() { stamp_of "$1" | cmp -s - "$METADATA/$(release_of "$1")/stamp"; }

# check_kernel KDIR: stop unless it holds the headers of a kernel that can run kprof.
check_kernel() {
	local kdir=$1 release file
	for file in Makefile .config Module.symvers include/generated/utsrelease.h; do
		[[ -e $kdir/$file ]] && continue
		[[ $kdir =~ /lib/modules/([^/]+)/build/?$ ]] || refuse \
			"$kdir is not a kernel's build folder: it has no $file" \
			"set KDIR to a kernel's headers, or to a tree in which \`make\` has finished"
		refuse "the headers of Linux ${BASH_REMATCH[1]} are not in $kdir" \
			"$(how_to_get "linux-headers-${BASH_REMATCH[1]}" linux-headers)"
	done
	release=$(release_of "$kdir")
	printf '%s\n' 6.1 "$(series_of "$kdir")" | sort -CV ||
		refuse "Linux $release is older than 6.1" "boot a newer kernel, or set KDIR to the headers of one"

	local other="use a kernel that has it; distributions' stock kernels for x86-64 do"
	for file in X86_64 MODULES KALLSYMS PERF_EVENTS PROC_FS; do
		[[ $(option "$kdir" $file) ]] || lack "Linux $release was built without CONFIG_$file" "$other"
	done
	[[ $(option "$kdir" 'UNWINDER_[OF][A-Z_]*') ]] ||
		lack "Linux $release was built without CONFIG_UNWINDER_ORC" "$other"
	stop_if_lacking
}

# each_rustc: every place where a rustc may be, with the user's choice first.
# The tests hide this machine's own with KPROF_SEARCH_UNDER.
each_rustc() {
	type -ap "${RUSTC:-}" rustc "$@" || true
	printf '%s\n' /usr/bin/rustc /usr/lib/rust-*/bin/rustc "${RUSTUP_HOME:-${HOME:-}/.rustup}"/toolchains/*/bin/rustc |
		grep "^${KPROF_SEARCH_UNDER:-}" || true
}

# find_rustc KDIR: sets RUSTC to the compiler that built the kernel. No other reads its metadata.
find_rustc() {
	local want number path paths found=
	want=$(option "$1" RUSTC_VERSION_TEXT)
	read -r _ number _ <<<"$want"
	mapfile -t paths < <(each_rustc "rustc-${number%.*}")
	for path in "${paths[@]}"; do
		local have
		have=$(RUSTUP_AUTO_INSTALL=0 "$path" --version 2>/dev/null) || continue
		[[ $have == "$want" ]] && RUSTC=$(realpath -s "$path") && return
		[[ $found == *"$have"* ]] || found+=$'\n'"  found: $path is '$have'"
	done

	local fix="install that compiler, and name it with RUSTC=PATH"
	if [[ $want =~ ^rustc\ [0-9.]+\ \([^\(]*\)$ ]]; then
		fix="rustup toolchain install $number"
	else
		case $(distribution) in
		debian) fix="sudo apt install 'rustc=$number*' 'libstd-rust-dev=$number*' 'rust-src=$number*'" ;;
		ubuntu) fix="sudo apt install rustc-${number%.*}" ;;
		arch) fix="sudo pacman -Syu rust linux linux-headers, and reboot; or take rust $number from Arch's archive" ;;
		esac
	fi
	lack "the kernel's compiler is missing: '$want'$found" "$fix"
}

# find_standalone_rustc: sets RUSTC to a compiler that is new enough and has the source of its `core`.
find_standalone_rustc() {
	local least=1.85 path paths have number sysroot source found='' fix=''
	mapfile -t paths < <(each_rustc)
	for path in "${paths[@]}"; do
		have=$(RUSTUP_AUTO_INSTALL=0 "$path" --version 2>/dev/null) || continue
		read -r _ number _ <<<"$have"
		if ! printf '%s\n' $least "$number" | sort -CV; then
			[[ $found == *"$have"* ]] || found+=$'\n'"  found: $path is '$have'"
			continue
		fi
		sysroot=$("$path" --print sysroot)
		source=${RUST_LIB_SRC:-$sysroot/lib/rustlib/src/rust/library}
		# Debian's rust-src can be of another version than its rustc. Its folder's name tells.
		if [[ -e $source/core/src/lib.rs ]] &&
			[[ ! $(realpath "$source") =~ /rustc-([0-9.]+)/ || ${BASH_REMATCH[1]} == "$number" ]]; then
			# rustup's proxy picks its toolchain by the current folder, which Kbuild changes.
			[[ ! -x $sysroot/bin/rustc ]] || path=$sysroot/bin/rustc
			RUSTC=$(realpath -s "$path")
			return
		fi
		[[ $fix ]] && continue
		found="rust-src, the source of \`core\`, is missing for $path, '$have'"
		fix=$(how_to_get "'rust-src=$number*'" rust-src)
		[[ $sysroot != */toolchains/* ]] || fix="rustup component add rust-src --toolchain ${sysroot##*/}"
	done
	if [[ $fix ]]; then
		lack "${found%%$'\n'*}" "$fix"
	else
		lack "rustc $least or later is missing$found" \
			"$(how_to_get 'rustc rust-src' 'rust rust-src'); if that is older, rustup toolchain install stable -c rust-src"
	fi
}

# find_bindgen: sets BINDGEN to one that knows the --rust-target of Kbuild.
find_bindgen() {
	local path paths have
	mapfile -t paths < <(type -ap "${BINDGEN:-bindgen}")
	[[ ${BINDGEN:-} ]] || paths+=(/usr/bin/bindgen /usr/bin/bindgen-[0-9]*)
	for path in "${paths[@]}"; do
		have=$("$path" --version 2>/dev/null) || continue
		printf '%s\n' 0.71 "${have#bindgen }" | sort -CV || continue
		BINDGEN=$(realpath -s "$path")
		[[ $("$path" --formatter none "$TOP/include/kprof.h" 2>&1) == *'Unable to find libclang'* ]] || return 0
		lack "$path cannot find libclang" "$(how_to_get libclang-dev clang)"
		return
	done
	lack "bindgen 0.71 or later is missing${BINDGEN:+ (BINDGEN is $BINDGEN)}" \
		"$(how_to_get bindgen rust-bindgen); if that is older, cargo install --locked bindgen-cli"
}

# find_cc KDIR: requires the kind of C compiler that built the kernel.
find_cc() {
	local cc=gcc
	[[ -z $(option "$1" CC_IS_CLANG) ]] || cc=clang
	command -v $cc >/dev/null || lack "$cc, the kernel's C compiler, is missing" "$(how_to_get $cc $cc)"
}

# version: kprof's own.
version() { sed -n 's/^version = "\(.*\)"/\1/p' "$TOP/user/Cargo.toml"; }
