# shellcheck shell=bash
# What the checks share. `.ci/run` sets OLMCAT, SHARED, CORPUS, KUBE_BIN, WORK and SCRATCH.
set -euo pipefail

started=()
registries=()
image_env=()
rig=

finish() {
  started+=("${registries[@]}")
  stop_servers
  if [[ -n $rig ]]; then "$rig" down; fi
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

# with_node COMMAND...: runs it beside a cluster that has a real node, and OLM if OLM_BIN is set.
with_node() { RIG_DIR=$SCRATCH/rig "$SHARED/cluster/node.sh" "$@"; }

# conform PORT SET: compares the server's answers with those recorded from opm.
conform() {
  python3 "$SHARED/conformance/conform.py" check "127.0.0.1:$1" "$SHARED/conformance/answers/$2.jsonl.xz" \
    >"$SCRATCH/conform.log" || fail "$2: $(cat "$SCRATCH/conform.log")"
  echo "$2: $(tail -n 1 "$SCRATCH/conform.log")"
}

# cluster [RIG]: starts a control plane, with OLM if OLM_BIN is set, and points kubectl at it.
cluster() {
  export RIG_DIR=$SCRATCH/rig PATH=$KUBE_BIN:$PATH
  export KUBECONFIG=$RIG_DIR/kubeconfig
  mkdir -p "$RIG_DIR"
  rig=$SHARED/cluster/${1:-rig.sh}
  "$rig" up
}

# cluster_v1: starts a control plane with OLM v1. Like OpenShift, it asks for rights to set an owner.
cluster_v1() {
  mkdir -p "$SCRATCH/strict"
  ln -sf "$KUBE_BIN"/{etcd,kubectl,kube-controller-manager} "$SCRATCH/strict"
  # shellcheck disable=SC2016
  printf '#!/bin/sh\nexec %q --enable-admission-plugins OwnerReferencesPermissionEnforcement "$@"\n' \
    "$KUBE_BIN/kube-apiserver" >"$SCRATCH/strict/kube-apiserver"
  chmod +x "$SCRATCH/strict/kube-apiserver"
  export OLMCAT_CACHE=$SCRATCH/cache PATH=$KUBE_BIN:$PATH
  local KUBE_BIN=$SCRATCH/strict
  export KUBE_BIN
  cluster rig-v1.sh
}

# expect_error WORDS COMMAND...: the command must exit 1 and say these words.
expect_error() {
  local words=$1 status=0
  shift
  "$@" >"$SCRATCH/error.log" 2>&1 || status=$?
  if ((status != 1)) || ! grep -qF -- "$words" "$SCRATCH/error.log"; then
    fail "$*: wanted exit 1 and '$words', got $status: $(cat "$SCRATCH/error.log")"
  fi
}

# registry PORT [USER PASSWORD]: starts an image registry on loopback. TLS may hold the fields of its `tls`.
registry() {
  mkdir -p "$SCRATCH/registry-$1"
  cat >"$SCRATCH/registry-$1.yaml" <<YAML
version: 0.1
storage: {filesystem: {rootdirectory: $SCRATCH/registry-$1}}
http: {addr: "127.0.0.1:$1", tls: {${TLS:-}}}
YAML
  if (($# == 3)); then
    htpasswd -Bbn "$2" "$3" >"$SCRATCH/htpasswd"
    echo "auth: {htpasswd: {realm: test, path: $SCRATCH/htpasswd}}" >>"$SCRATCH/registry-$1.yaml"
  fi
  export OLMCAT_CACHE=$SCRATCH/cache
  docker-registry serve "$SCRATCH/registry-$1.yaml" &>"$SCRATCH/registry-$1.log" &
  registries+=($!)
  wait_for 20 curl -s "127.0.0.1:$1/v2/"
}

# The cluster has no kubelet, so this says of each Deployment that it has rolled out.
play_kubelet() {
  while sleep 0.5; do
    kubectl get deploy -A -o json | jq -r '.items[] | select(.status.observedGeneration != .metadata.generation) |
      .spec.replicas as $n | "\(.metadata.namespace) \(.metadata.name) \({status: {observedGeneration: .metadata.generation,
        replicas: $n, updatedReplicas: $n, readyReplicas: $n, availableReplicas: $n, conditions: [{type: "Available", status: "True"}]}})"' |
      while read -r namespace name patch; do
        kubectl -n "$namespace" patch deploy "$name" --subresource status --type merge -p "$patch" >/dev/null || true
      done || true
  done
}

# The images are kept apart from those of the machine's user.
buildah() { command buildah --storage-driver vfs --root "$WORK/images/storage" --runroot "$WORK/images/run" "$@"; }
build_image() { buildah build --isolation chroot --pull-never "$@"; }
# export_server_image FOLDER: writes the Dockerfile's image there, as an OCI layout.
export_server_image() {
  cmp --silent "$OLMCAT" "$WORK/olmcat" || fail "this check cannot run on a binary that was built elsewhere: unset OLMCAT"
  buildah push --quiet olmcat "oci:$1:latest"
}
# root_of IMAGE: prints a folder that holds a copy of the image's files.
root_of() { buildah mount "$(buildah from --pull-never "$1")"; }

# runs_in_root ROOT ARGUMENT...: the server must start there as UID 1001 with nothing writable, and pass OLM's probe.
runs_in_root() {
  local root=$1
  shift
  chmod -R a-w "$root"
  chmod 555 "$root"
  background env -i PATH=/bin "${image_env[@]}" /usr/sbin/chroot --userspec=1001:0 "$root" "$@"
  wait_for 20 env -i PATH=/bin /usr/sbin/chroot --userspec=1001:0 "$root" grpc_health_probe -addr=:50051 -rpc-timeout=5s
  grpcurl -plaintext localhost:50051 api.Registry/ListPackages | grep lighthouse >/dev/null || fail "$* does not serve the example"
  stop_servers
}
