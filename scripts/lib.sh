# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Paths, logging and locking for the other scripts.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
CACHE=$(realpath -m "${CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/wholestack}")
OUT=$(realpath -ms "${WHOLESTACK_OUT:-$ROOT/out}")
[[ ! ${WHOLESTACK_OUT-} ]] || WHOLESTACK_OUT=$OUT
export ROOT CACHE OUT STORE=$CACHE/base.git JOBS=${JOBS:-$(nproc)}
export PYTHONDONTWRITEBYTECODE=1
# Debian's login shells name a server, which perf would ask for every stripped file.
export DEBUGINFOD_URLS=
# What was given to this project's make is not meant for kbuild or git.
unset MAKEFLAGS MAKELEVEL MFLAGS GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE

die() {
	echo "error: $*" >&2
	exit 1
}

[[ $CACHE != *[[:space:]:]* ]] ||
	die "kbuild cannot work in '$CACHE', which has a space or colon; name another with CACHE=dir"
mkdir -p "$CACHE" "$OUT/log" || die "cannot create the cache or out/; CACHE=dir moves the cache"

# lock NAME: hold this part of the cache until the calling shell exits.
lock() {
	local fd
	exec {fd}>"$CACHE/$1.lock"
	flock -w 2 "$fd" || {
		echo "  Waiting for another make that uses $CACHE/$1" >&2
		flock "$fd"
	}
}

# progress TITLE LOG: show the time taken and the log's last line, until killed.
progress() {
	local start=$SECONDS last
	while sleep 1; do
		last=$(tail -n 1 "$2" | tr -cd '[:print:]' | cut -c 1-40)
		if [[ -t 2 ]]; then
			printf '\r\e[K  %s (%d s) %s' "$1" $((SECONDS - start)) "$last"
		elif (((SECONDS - start) % 30 == 0)); then
			echo "    $((SECONDS - start)) s: $last"
		fi
	done >&2
}

# step TITLE NAME COMMAND...: run a long command into out/log/NAME.log.
step() {
	local title=$1 log=$OUT/log/$2.log start=$SECONDS ticker status
	shift 2
	[[ -t 2 ]] || echo "  $title" >&2
	: >"$log"
	progress "$title" "$log" >/dev/null &
	ticker=$!
	# shellcheck disable=SC2064 # this ticker, not a later one
	trap "kill $ticker" EXIT
	set +e
	(set -e && "$@") >>"$log" 2>&1 </dev/null
	status=$?
	set -e
	trap - EXIT
	kill "$ticker"
	[[ ! -t 2 ]] || printf '\r\e[K  %s (%d s)\n' "$title" $((SECONDS - start)) >&2
	((status)) || return 0
	{ grep -E -m 12 'error:|\*\*\*|^E: |undefined reference' "$log" || tail -n 12 "$log"; } >&2
	die "$title failed; the log is $log"
}

# key TEXT...: a short name for a cache entry.
key() {
	echo "$*" | sha256sum | cut -c 1-12
}

# check_out COMMIT DIR: make DIR/src that commit, touching only the files that differ.
check_out() {
	mkdir -p "$2/src"
	rm -f "$2/index.lock"
	GIT_INDEX_FILE=$2/index git --git-dir="$STORE" --work-tree="$2/src" \
		read-tree -u --reset "$1"
}

# series_commit: apply the repository's patches to the base; print the commit.
series_commit() {
	local base
	base=$("$ROOT/scripts/fetch" linux) || exit
	"$ROOT/scripts/series" commit --store "$STORE" --base "$base" --topics "${TOPICS-}"
}

# use_ccache DIR: share compiled objects between build directories that are laid out alike.
use_ccache() {
	export CCACHE_DIR=$CACHE/ccache CCACHE_BASEDIR=$1 CCACHE_NOHASHDIR=1
	# Python sets a locale for its children if there is none, which would make every object miss.
	export CCACHE_SLOPPINESS=locale
	export COMPILER=gcc
	command -v ccache >/dev/null || return 0
	# make could not run it from a checkout whose path has a space.
	install "$ROOT/scripts/with-ccache" "$CACHE/with-ccache.$BASHPID"
	mv "$CACHE"/with-ccache{".$BASHPID",}
	COMPILER="$CACHE/with-ccache gcc"
}

# recommit REPO BASE TIP: repeat these commits as the user's own; print the last.
recommit() {
	local repo=$1 parent=$2 commit
	for commit in $(git -C "$repo" rev-list --reverse "$2..$3"); do
		parent=$(git -C "$repo" log -1 --format=format:%B "$commit" |
			git -C "$repo" commit-tree -p "$parent" "$commit^{tree}") || return
	done
	echo "$parent"
}

# project_date: the time of the last commit, or the present, in seconds.
project_date() {
	git -C "$ROOT" log -1 --format=%ct 2>/dev/null || date +%s
}

# name_packager: set DEBFULLNAME and DEBEMAIL, if need be from git or from the account.
name_packager() {
	DEBFULLNAME=${DEBFULLNAME:-$(git -C "$ROOT" config user.name || id -un)}
	DEBEMAIL=${DEBEMAIL:-$(git -C "$ROOT" config user.email || echo "$(id -un)@localhost")}
	export DEBFULLNAME DEBEMAIL
}

# need_identity DIR: stop unless git knows, there, who the user is.
need_identity() {
	git -C "$1" -c user.useConfigOnly=true var GIT_AUTHOR_IDENT >/dev/null 2>&1 ||
		die "git does not know who you are; set user.name and user.email with 'git config --global'"
}
