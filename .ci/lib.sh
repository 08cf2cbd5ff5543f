# shellcheck shell=bash
# What the checks share. `.ci/run` sets OLMCAT, SHARED, CORPUS, KUBE_BIN and SCRATCH.
set -euo pipefail

started=()
has_cluster=

finish() {
  stop_servers
  if [[ -n $has_cluster ]]; then "$SHARED/cluster/rig.sh" down; fi
}
trap finish EXIT

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# wait_for SECONDS COMMAND...: repeats the command until it succeeds.
wait_for() {
  local deadline=$((SECONDS + $1))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "gave up waiting for: $*"
    sleep 0.1
  done
}

# background COMMAND...: runs it until stop_servers or the end of the check.
background() {
  "$@" &
  started+=($!)
}

# serve PORT ARGUMENT...: starts olmcat on loopback and waits until it is healthy.
serve() {
  local port=$1
  shift
  background "$OLMCAT" serve "$@" --listen "127.0.0.1:$port" 2>"$SCRATCH/serve-$port.log"
  until "$OLMCAT" probe "127.0.0.1:$port" >/dev/null 2>&1; do
    kill -0 "${started[-1]}" 2>/dev/null || fail "olmcat serve $*: $(tail -n 20 "$SCRATCH/serve-$port.log")"
    sleep 0.1
  done
}

stop_servers() {
  local pid
  for pid in "${started[@]}"; do
    kill "$pid" 2>/dev/null || true
    wait "$pid" 2>/dev/null || true
  done
  started=()
}

# conform PORT SET: compares the server's answers with those recorded from opm.
conform() {
  python3 "$SHARED/conformance/conform.py" check "127.0.0.1:$1" "$SHARED/conformance/answers/$2.jsonl.xz" \
    >"$SCRATCH/conform.log" || fail "$2: $(cat "$SCRATCH/conform.log")"
  echo "$2: $(tail -n 1 "$SCRATCH/conform.log")"
}

# cluster: starts a control plane, with OLM if OLM_BIN is set, and points kubectl at it.
cluster() {
  export RIG_DIR=$SCRATCH/rig PATH=$KUBE_BIN:$PATH
  export KUBECONFIG=$RIG_DIR/kubeconfig
  mkdir -p "$RIG_DIR"
  has_cluster=yes
  "$SHARED/cluster/rig.sh" up
}
