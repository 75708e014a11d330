# shellcheck shell=bash
# What every script starts from: a scratch folder and background processes that are gone when it exits,
# tools that install themselves (tools.sh), and services on free loopback ports (services.sh).

set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
TOOLS=${CHAINTALLY_TOOLS:-$ROOT/.tools}
SCRATCH=$(mktemp -d "${TMPDIR:-/tmp}/chaintally.XXXXXX")
# Services that refuse to run as root must reach their own folders in it.
chmod 711 "$SCRATCH"

say() { printf '==> %s\n' "$*" >&2; }

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

has() { command -v "$1" >/dev/null; }

# at_exit COMMAND...: runs the command however the script ends, latest first.
CLEANUPS=()
at_exit() { CLEANUPS=("$(printf '%q ' "$@")" ${CLEANUPS[@]+"${CLEANUPS[@]}"}); }

clean_up() {
    trap '' INT TERM HUP PIPE
    local cleanup
    for cleanup in "${CLEANUPS[@]}"; do eval "$cleanup" || true; done
}

trap clean_up EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP PIPE
at_exit rm -rf "$SCRATCH"

# background COMMAND...: starts the command in a process group of its own, which ends with the script. $! is its id.
background() {
    set -m
    "$@" </dev/null &
    set +m
    at_exit stop_group "$!"
}

# supervised COMMAND...: waits for the command; whatever it leaves running ends with the script.
supervised() {
    background "$@"
    wait "$!"
}

stop_group() {
    kill -TERM -- "-$1" || return 0
    for _ in {1..100}; do
        kill -0 -- "-$1" || return 0
        sleep 0.05
    done
    kill -KILL -- "-$1"
} 2>/dev/null

# wait_until WHAT COMMAND...: repeats the command until it succeeds, for a minute at most.
wait_until() {
    local what=$1 deadline=$((SECONDS + 60))
    shift
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || die "gave up waiting for $what"
        sleep 0.1
    done
}

free_port() {
    need_node
    node -e "const s = net.createServer().listen(0, '127.0.0.1', () => s.close(console.log(String(s.address().port))))"
}

# shellcheck source=scripts/lib/tools.sh
. "$ROOT/scripts/lib/tools.sh"
# shellcheck source=scripts/lib/services.sh
. "$ROOT/scripts/lib/services.sh"
