# shellcheck shell=bash
# Images, against a real registry and skopeo.
source .ci/lib.sh

registry 5000
registry 5001 user secret
export REGISTRY_AUTH_FILE=$SCRATCH/auth.json
log_in() { printf '{"auths": {"127.0.0.1:5001": {"auth": "%s"}}}' "$(printf 'user:%s' "$1" | base64)" >"$REGISTRY_AUTH_FILE"; }
push() { "$OLMCAT" image "$@" --plain-http; }

log_in secret
for port in 5000 5001; do
  image=docker://127.0.0.1:$port/acme/catalog:v1
  pinned=$(push "$CORPUS/fbc-metadata" --to "$image")
  [[ $(skopeo inspect --tls-verify=false "$image" | jq -r .Digest) == "${pinned#*@}" ]] || fail "skopeo sees another digest"
  skopeo copy --quiet --src-tls-verify=false "$image" "oci:$SCRATCH/copy:$port"
  for source in "$image" "oci:$SCRATCH/copy:$port"; do
    rm -rf "$OLMCAT_CACHE"
    serve 50051 "$source" --plain-http
    conform 50051 fbc-metadata
    stop_servers
  done
done

echo "The same content gives the same digest, from another folder and on one core"
cp -r "$CORPUS/fbc-metadata" "$SCRATCH/moved"
[[ $(taskset -c 0 "$OLMCAT" image "$SCRATCH/moved" --to "oci:$SCRATCH/again") == "${pinned#*@}" ]] || fail "a second build has another digest"

echo "zstd layers, Docker's formats, and an archive"
skopeo copy --quiet --dest-compress-format zstd --dest-tls-verify=false "oci:$SCRATCH/again:latest" "oci:$SCRATCH/zstd:v1"
skopeo copy --quiet --format v2s2 --dest-tls-verify=false "oci:$SCRATCH/again:latest" docker://127.0.0.1:5000/acme/v2s2:v1
for source in "oci:$SCRATCH/zstd" docker://127.0.0.1:5000/acme/v2s2:v1; do
  "$OLMCAT" diff "$CORPUS/fbc-metadata" "$source" --plain-http -o json | jq -e '.changes == []' >/dev/null || fail "$source differs"
done
push catalogs --to "docker-archive:$SCRATCH/catalog.tar:example.com/catalog:v1"
skopeo copy --quiet "docker-archive:$SCRATCH/catalog.tar" "dir:$SCRATCH/layers"

echo "Its root file system serves"
mkdir "$SCRATCH/root"
for digest in $(jq -r '.layers[].digest' "$SCRATCH/layers/manifest.json"); do tar -xf "$SCRATCH/layers/${digest#*:}" -C "$SCRATCH/root"; done
config=$(skopeo inspect --config "docker-archive:$SCRATCH/catalog.tar")
mapfile -t image_env < <(jq -r '.config.Env[]' <<<"$config")
mapfile -t command < <(jq -r '.config.Entrypoint[], .config.Cmd[]' <<<"$config")
runs_in_root "$SCRATCH/root" "${command[@]}"
runs_in_root "$SCRATCH/root" /bin/opm serve /configs --cache-dir=/tmp/cache

echo "Bundle images"
push catalogs --to docker://127.0.0.1:5000/acme/example:v1 --bundle-image '127.0.0.1:5000/acme/{package}-bundle:v{version}'
"$OLMCAT" manifests docker://127.0.0.1:5000/acme/example:v1 --plain-http --package tugboat >"$SCRATCH/pulled.yaml"
"$OLMCAT" manifests catalogs --package tugboat | diff - "$SCRATCH/pulled.yaml"

echo "A push that is cut off"
background python3 .ci/tools/proxy.py 5002 5000 --fail-after 3000000
wait_for 10 curl -s 127.0.0.1:5002/v2/
expect_error "cannot write" push catalogs --to docker://127.0.0.1:5002/acme/cut:v1
expect_error "no such image" "$OLMCAT" list docker://127.0.0.1:5000/acme/cut:v1 --plain-http
stop_servers
background python3 .ci/tools/proxy.py 5002 5000
wait_for 10 curl -s 127.0.0.1:5002/v2/
push catalogs --to docker://127.0.0.1:5002/acme/cut:v1
"$OLMCAT" list docker://127.0.0.1:5000/acme/cut:v1 --plain-http | grep lighthouse

echo "Clear errors, and nothing half-written"
rm -rf "$OLMCAT_CACHE"
render() { "$OLMCAT" render "$1" --plain-http --out "$SCRATCH/out"; }
log_in wrong-password
expect_error "refused the user name and password" render docker://127.0.0.1:5001/acme/catalog:v1
expect_error "refused the user name and password" push catalogs --to docker://127.0.0.1:5001/acme/catalog:v2
if grep -q wrong-password "$SCRATCH/error.log"; then fail "the password was printed"; fi
expect_error "no such image or tag" render docker://127.0.0.1:5000/acme/catalog:v2
expect_error "--plain-http" "$OLMCAT" list docker://127.0.0.1:5000/acme/catalog:v1
container=$(buildah from scratch)
buildah copy --quiet "$container" LICENSE /LICENSE
buildah commit --quiet "$container" "oci:$SCRATCH/other:v1"
expect_error "neither a catalog nor a bundle" render "oci:$SCRATCH/other"
layer=$(skopeo inspect --tls-verify=false docker://127.0.0.1:5000/acme/catalog:v1 | jq -r '.Layers[-1][7:]')
printf damage | dd status=none conv=notrunc bs=1 seek=1000 of="$SCRATCH/registry-5000/docker/registry/v2/blobs/sha256/${layer:0:2}/$layer/data"
expect_error "corrupt" render docker://127.0.0.1:5000/acme/catalog:v1
[[ ! -e $SCRATCH/out && -z $(find "$OLMCAT_CACHE" -name "$layer" -o -path '*/staging/*' -o -path '*/trees/*') ]] || fail "something was left behind"

echo "An old SQLite index image, with no label"
buildah copy --quiet "$container" "$CORPUS/legacy-index/index.db" /database/index.db
buildah commit --quiet "$container" "oci:$SCRATCH/old:v1"
buildah rm "$container" >/dev/null
serve 50051 "oci:$SCRATCH/old"
conform 50051 legacy-index
