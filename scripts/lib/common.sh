# shellcheck shell=bash
# SPDX-License-Identifier: MIT OR Apache-2.0
# Paths, messages and resumable set-up steps, for every script of the rig.

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
CACHE=${KPROF_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kprof}
mkdir -p "$CACHE/log"
CACHE=$(cd "$CACHE" && pwd -P)
export TOP CACHE

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
	say "$*"
	exit 1
}

# digest: a short name for standard input, so that a changed recipe gets a new cache entry.
digest() { sha256sum | cut -c1-12; }

# logged LOG TITLE COMMAND...: run COMMAND with its output in LOG, showing progress if it is slow.
logged() {
	local log=$1 title=$2 job start=$SECONDS next=15
	shift 2
	# A background job keeps errexit even when the caller tests our status, and ignores Ctrl-C,
	# which the trap passes on to its whole process group.
	set -m
	(
		set -e +m
		"$@"
	) </dev/null >"$log" 2>&1 &
	job=$!
	set +m
	trap 'kill -- "-$job" 2>/dev/null; wait; exit 130' INT TERM HUP
	while kill -0 "$job" 2>/dev/null; do
		sleep 0.2
		if ((SECONDS - start >= next)); then
			say "  $title, ${next}s: $(tail -n 1 "$log" | tr -d '\r' | cut -c1-50)"
			((next += 15))
		fi
	done
	trap - INT TERM HUP
	wait "$job" || {
		tail -n 60 "$log" >&2
		die "failed: $title; see $log, then run the command again to resume"
	}
}

# step DIR TITLE COMMAND...: run COMMAND once, to fill DIR.
#
# DIR counts as made only after COMMAND has succeeded, so an interrupted step runs again, on
# whatever it left behind. Concurrent callers wait for the first one.
step() {
	local dir=$1 title=$2
	shift 2
	[[ -e $dir/.done ]] && return
	local name=${dir#"$CACHE"/} lock
	local log=$CACHE/log/${name//\//-}.log
	exec {lock}>"$log.lock"
	flock -n "$lock" || {
		[[ ${TOGETHER:-} ]] || say "waiting for another process: $title"
		flock "$lock"
	}
	if [[ ! -e $dir/.done ]]; then
		say "$title (once; log in $log)"
		mkdir -p "$dir"
		logged "$log" "$title" "$@"
		touch "$dir/.done"
	fi
	exec {lock}>&-
}

# together COMMANDS...: run each argument as shell code, all at once. The first failure ends the rest.
together() {
	local code jobs=() TOGETHER=1
	for code; do
		eval "$code" &
		jobs+=($!)
	done
	trap 'kill "${jobs[@]}" 2>/dev/null; wait; exit 130' INT TERM HUP
	for code; do
		wait -n && continue
		kill "${jobs[@]}" 2>/dev/null || true
		wait
		exit 1
	done
	trap - INT TERM HUP
}
