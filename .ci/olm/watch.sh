# shellcheck shell=bash
# A bundle that is copied into a watched folder gets its InstallPlan within two seconds.
source .ci/lib.sh
cluster
background play_kubelet

version() {
  cp -r catalogs/lighthouse/1.1.0 "$SCRATCH/next"
  sed -i "s/1\.1\.0/1.$1.0/; s/replaces: .*/replaces: lighthouse.v1.$(($1 - 1)).0/" "$SCRATCH/next/manifests/csv.yaml"
}
has_succeeded() { [[ $(kubectl -n lighthouse get csv -o jsonpath='{.items[*].metadata.name} {.items[*].status.phase}') == "$1 Succeeded" ]]; }
# OLM allows itself five API calls a second, and works through those of the last upgrade for some time after it.
is_idle() {
  local before
  before=$(wc -c <"$RIG_DIR/logs/catalog.log")
  sleep 3
  ((before == $(wc -c <"$RIG_DIR/logs/catalog.log")))
}

mkdir "$SCRATCH/watched"
cp -r catalogs/lighthouse/1.0.0 "$SCRATCH/watched/"
serve 50051 "$SCRATCH/watched" --watch
"$OLMCAT" subscribe "$SCRATCH/watched" --package lighthouse --address 127.0.0.1:50051 --watch-namespace lighthouse --apply
background kubectl -n lighthouse get installplan --watch --no-headers >"$SCRATCH/plans"
for minor in {1..10}; do
  version "$minor"
  wait_for 120 is_idle
  began=$(date +%s%3N)
  cp -r "$SCRATCH/next" "$SCRATCH/watched/1.$minor.0"
  wait_for 30 grep -F "lighthouse.v1.$minor.0" "$SCRATCH/plans"
  took=$(($(date +%s%3N) - began))
  echo "1.$minor.0: an InstallPlan after $took ms"
  ((took < 2000)) || fail "that is over two seconds"
  wait_for 60 has_succeeded "lighthouse.v1.$minor.0"
  rm -r "$SCRATCH/next"
done
