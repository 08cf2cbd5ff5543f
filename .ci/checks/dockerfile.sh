# shellcheck shell=bash
# Tries the image that .ci/build-image has made from the Dockerfile.
source .ci/lib.sh

export_server_image "$SCRATCH/base"
size=$(du -sb "$(root_of olmcat)" | cut -f1)
echo "Without a catalog the image holds $size bytes"
((size < 35000000)) || fail "the image is over 35 MB"

mkdir "$SCRATCH/user"
cp -r catalogs "$SCRATCH/user/catalog"
grep -A1 '^FROM olmcat' docs/deploy.md >"$SCRATCH/user/Dockerfile"
build_image --quiet --tag with-catalog "$SCRATCH/user"
mapfile -t image_env < <(buildah inspect --type image with-catalog | jq -r '.OCIv1.config.Env[]')
root=$(root_of with-catalog)
runs_in_root "$root" /bin/olmcat serve
runs_in_root "$root" /bin/opm serve /catalog/index.db

echo "A broken catalog fails the build"
echo 'kind: [' >"$SCRATCH/user/catalog/lighthouse/1.0.0/manifests/crd.yaml"
if build_image --quiet "$SCRATCH/user" &>"$SCRATCH/build.log"; then fail "it was built"; fi
grep -q 'left something out' "$SCRATCH/build.log" || fail "$(cat "$SCRATCH/build.log")"

echo "It is a base for \`image\`"
OLMCAT_CACHE=$SCRATCH/cache "$OLMCAT" image catalogs --base "oci:$SCRATCH/base" --to "oci:$SCRATCH/on-base"
skopeo inspect "oci:$SCRATCH/on-base:latest" | jq -e '.Layers | length == 2' >/dev/null || fail "a second server layer was added"
