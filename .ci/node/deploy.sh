# shellcheck shell=bash
# Runs beside a node, for .ci/checks/pods.sh.
source .ci/lib.sh

registry=127.0.0.1:5000
for name in olmcat git-sync; do skopeo copy --quiet --dest-tls-verify=false "oci:$SCRATCH/$name:latest" "docker://$registry/$name:latest"; done
OLMCAT_CACHE=$SCRATCH/cache "$OLMCAT" image catalogs --to "docker://$registry/catalog:v1" --plain-http
kubectl label namespace olm pod-security.kubernetes.io/enforce=restricted
cp -r deploy "$SCRATCH/deploy"
sed -i "s|registry.example.com/my-|$registry/|; s|registry.example.com|$registry|; s|registry.k8s.io/git-sync|$registry|; s|newTag: v4.*|newTag: latest|
  s|https://git.example.com.*|http://10.244.0.1:8000|" "$SCRATCH"/deploy/{,git-sync/}kustomization.yaml

k() { kubectl -n olm "$@"; }
# roll_out FOLDER: applies it, and waits until only its pods are left.
roll_out() {
  kubectl apply --warnings-as-errors -k "$1"
  k rollout status deploy/olmcat --timeout 180s >/dev/null || fail "$(k get pods; k describe pods | tail -n 30; k logs deploy/olmcat --all-containers)"
  wait_for 60 has_three_pods
}
addresses() { k get pods -l app.kubernetes.io/name=olmcat -o jsonpath='{.items[*].status.podIP}'; }
has_three_pods() { [[ $(addresses | wc -w) == 3 ]]; }
# all_serve PACKAGES: each of the three pods has just these.
all_serve() {
  local address
  for address in $(addresses); do
    [[ $(grpcurl -plaintext "$address:50051" api.Registry/ListPackages | jq -sr 'map(.name) | join(" ")') == "$1" ]] || return
  done
  has_three_pods
}
all_say() {
  local address
  for address in $(addresses); do curl -fsS --noproxy '*' "$address:8080/metrics" | grep -x "$1" || return; done
}

echo "A catalog image, with the probe that OLM uses"
roll_out "$SCRATCH/deploy"
all_serve "buoy lighthouse tugboat" || fail "the pods do not serve the example"
k exec deploy/olmcat -- grpc_health_probe -addr=:50051 -rpc-timeout=5s
wait_for 10 "$OLMCAT" probe olmcat.olm.svc:50051

echo "A git repository"
mkdir -p "$SCRATCH"/{web,repository}
cp -r catalogs "$SCRATCH/repository"
commit() { tar -C "$SCRATCH/repository" -cf "$SCRATCH/web/$1.tar" . && echo "$1" >"$SCRATCH/web/.main" && mv "$SCRATCH"/web/{.main,main}; }
mv "$SCRATCH"/repository/{catalogs/buoy,buoy}
commit first
background python3 -m http.server --bind 10.244.0.1 --directory "$SCRATCH/web" 8000 2>/dev/null
roll_out "$SCRATCH/deploy/git-sync"
all_serve "lighthouse tugboat" || fail "the pods do not serve the first commit"
mv "$SCRATCH"/repository/{buoy,catalogs/buoy}
commit merged
wait_for 30 all_serve "buoy lighthouse tugboat"
echo 'kind: [' >"$SCRATCH/repository/catalogs/buoy/package.yaml"
commit broken
wait_for 30 all_say "olmcat_out_of_date 1"
all_serve "buoy lighthouse tugboat" || fail "a broken commit has cost a package"
rm -r "$SCRATCH/repository/catalogs/buoy"
commit mended
wait_for 30 all_serve "lighthouse tugboat"
all_say "olmcat_out_of_date 0" >/dev/null || fail "the mended commit is not served whole"
[[ $(k get pods -o json | jq '[.. | .restartCount? // 0] | add') == 0 ]] || fail "a container has restarted"
