# shellcheck shell=bash
# `subscribe --apply` through a real OLM, for every kind of input.
source .ci/lib.sh
cluster
background play_kubelet

port=50060
# install PACKAGE SOURCE [SERVE_FLAG...] [-- SUBSCRIBE_FLAG...]
install() {
  local package=$1 source=$2 flags=()
  shift 2
  while (($#)) && [[ $1 != -- ]]; do flags+=("$1") && shift; done
  serve $((++port)) "$source" "${flags[@]}"
  "$OLMCAT" subscribe "grpc://127.0.0.1:$port" --package "$package" --apply --timeout 90s "${@:2}"
}

echo "AllNamespaces only, with a dependency; then OwnNamespace only; both pinned"
install tugboat catalogs -- --version 1.1.0 2>"$SCRATCH/pinned.log" || fail "$(cat "$SCRATCH/pinned.log")"
grep "with its dependencies lighthouse" "$SCRATCH/pinned.log"
install buoy catalogs -- --version 0.1.0
wait_for 30 bash -c "'$OLMCAT' doctor -n buoy | grep approval-pending"
[[ $(kubectl -n buoy get csv -l '!olm.copiedFrom' -o name) == */buoy.v0.1.0 ]] || fail "the pin did not hold"

echo "A Subscription that is there changes only by force"
again=("$OLMCAT" subscribe "grpc://127.0.0.1:$port" --package buoy --apply --timeout 90s)
expect_error "spec.installPlanApproval: Manual -> Automatic" "${again[@]}"
[[ $(kubectl -n buoy get subscription buoy -o jsonpath='{.spec.installPlanApproval}') == Manual ]] || fail "it was changed"

echo "A plan that would upgrade another operator is not approved"
expect_error "also holds buoy.v0.2.0" install lighthouse catalogs -- -n buoy --watch-namespace buoy --version 1.2.0

for name in mysdn hostpath; do
  "$OLMCAT" bundle "$SHARED/cases/plain/$name.yaml" --package $name --version 1.0.0 --out "$SCRATCH/$name" >/dev/null
  install $name "$SCRATCH/$name" --kube-version 1.34
done
install cluster-network-addons "$CORPUS/network-addons" --kube-version 1.34 -- --version 0.9.0

echo "A bundle above 1.5 MiB"
large=$("$OLMCAT" validate "$CORPUS/community/datadog-operator" -o json | jq -r '[.findings[] | select(.code == "too-large")][-1].file' || true)
large=${large%/manifests/*}
expect_error too-large install datadog-operator "$large" -- -n whole
kubectl delete namespace whole --wait=false
install datadog-operator "$large" --slim -- -n slimmed
