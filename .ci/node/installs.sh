# shellcheck shell=bash
# Runs beside a node and OLM, for .ci/olm/pods.sh. The argument says which --opmImage OLM has.
source .ci/lib.sh

registry=127.0.0.1:5000
export OLMCAT_CACHE=$SCRATCH/cache
skopeo copy --quiet --dest-tls-verify=false "oci:$SCRATCH/olmcat:latest" "docker://$registry/olmcat:latest"
rm -rf "$SCRATCH"/{example,root}
cp -r catalogs "$SCRATCH/example"
grep -rl registry.k8s.io/pause "$SCRATCH/example" | xargs sed -i "s|registry.k8s.io/pause:[0-9.]*|$registry/pause:latest|"
"$OLMCAT" image "$SCRATCH/example" --plain-http --to "docker://$registry/inline:v1"
"$OLMCAT" image "$SCRATCH/example" --plain-http --to "docker://$registry/catalog:v1" --bundle-image "$registry/{package}:v{version}"

# This image is as `opm generate dockerfile --base-image scratch` has it: files, opm's own cache, and no server.
"$OLMCAT" render "docker://$registry/catalog:v1" --plain-http --out "$SCRATCH/root/configs"
"$OLM_BIN/opm" serve "$SCRATCH/root/configs" --cache-dir "$SCRATCH/root/tmp/cache" --cache-only --pprof-addr= -t /dev/null 2>/dev/null
tar -C "$SCRATCH/root" -czf "$SCRATCH/files.tar.gz" .
skopeo copy --quiet --dest-tls-verify=false "tarball:$SCRATCH/files.tar.gz" "docker://$registry/files:v1"

# install IMAGE [EXTRACT_CONTENT]
install() {
  echo "$*"
  "$SHARED/cluster/pod-install.sh" "$registry/$1" lighthouse stable lighthouse.v1.1.0 lighthouse.v1.2.0 \
    "{\"securityContextConfig\": \"restricted\"${2:+, \"extractContent\": $2}}" | tail -n 1
}
usual='{"catalogDir": "/configs", "cacheDir": "/tmp/cache"}'
subscribe() {
  "$OLMCAT" subscribe "docker://$registry/files:v1" --plain-http --package buoy --poll 10m --pull-secret absent -n "$1" --apply
  kubectl -n "$1" get pods -l olm.catalogSource -o jsonpath='{.items[0].spec.containers[0].image}' | grep -x "$registry/$2"
}

with_opm() {
  # The node's image of opm lacks the probe that OLM runs and that opm's real image has, so olmcat stands in for that.
  container=$(buildah from --quiet --tls-verify=false "docker://$registry/tools")
  buildah copy --quiet "$container" "$OLMCAT" /bin/grpc_health_probe
  buildah commit --quiet --rm --tls-verify=false "$container" "docker://$registry/opm" >/dev/null
  install inline:v1
  install inline:v1 "$usual"
  install catalog:v1 "$usual"
  subscribe by-opm opm
}

with_olmcat() {
  install catalog:v1 "$usual"
  install files:v1 "$usual"
  install files:v1 '{"catalogDir": "/configs"}'
  subscribe by-olmcat olmcat
  kubectl -n by-olmcat logs --container extract --selector job-name | grep "Filled the ConfigMap"
}

"$1"
