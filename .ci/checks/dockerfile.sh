# shellcheck shell=bash
# Builds the Dockerfile. No image can be pulled here, so this machine's toolchain is mounted in place of Rust's image.
source .ci/lib.sh

buildah=(buildah --storage-driver vfs --root "$SCRATCH/storage" --runroot "$SCRATCH/run")
build() { "${buildah[@]}" build --isolation chroot --pull-never "$@"; }
root_of() { "${buildah[@]}" mount "$("${buildah[@]}" from "$1")"; }

toolchain=$(rustc --print sysroot)
container=$("${buildah[@]}" from scratch)
for folder in bin lib lib64; do ln -s "usr/$folder" "$("${buildah[@]}" mount "$container")/$folder"; done
install -d -m 1777 "$("${buildah[@]}" mount "$container")/tmp"
"${buildah[@]}" config --env "PATH=$toolchain/bin:/usr/bin" --env "CARGO_HOME=${CARGO_HOME:=$HOME/.cargo}" --env CARGO_NET_OFFLINE=true "$container"
"${buildah[@]}" commit --quiet "$container" local-rust
# The dependencies that were just built are the same.
mkdir "$SCRATCH/target"
cp -a "${OLMCAT%/*/release/olmcat}/release" "${OLMCAT%/release/olmcat}" "$SCRATCH/target"
mounts=(-v "$CARGO_HOME:$CARGO_HOME" -v "$SCRATCH/target:/src/target")
for folder in /usr /etc/alternatives /etc/ssl "$toolchain"; do mounts+=(-v "$folder:$folder:ro"); done
build --build-arg RUST_IMAGE=localhost/local-rust "${mounts[@]}" --tag olmcat . >"$SCRATCH/build.log" 2>&1 || fail "$(tail -n 30 "$SCRATCH/build.log")"
size=$(du -sb "$(root_of olmcat)" | cut -f1)
echo "Without a catalog the image holds $size bytes"
((size < 25000000)) || fail "the image is over 25 MB"

mkdir "$SCRATCH/user"
cp -r catalogs "$SCRATCH/user/catalog"
grep -A1 '^FROM olmcat' docs/deploy.md >"$SCRATCH/user/Dockerfile"
build --quiet --tag with-catalog "$SCRATCH/user"
mapfile -t image_env < <("${buildah[@]}" inspect --type image with-catalog | jq -r '.OCIv1.config.Env[]')
root=$(root_of with-catalog)
runs_in_root "$root" /bin/olmcat serve
runs_in_root "$root" /bin/opm serve /catalog/index.db

echo "A broken catalog fails the build"
echo 'kind: [' >"$SCRATCH/user/catalog/lighthouse/1.0.0/manifests/crd.yaml"
if build --quiet "$SCRATCH/user" &>"$SCRATCH/build.log"; then fail "it was built"; fi
grep -q 'left something out' "$SCRATCH/build.log" || fail "$(cat "$SCRATCH/build.log")"

echo "It is a base for \`image\`"
"${buildah[@]}" push --quiet olmcat "oci:$SCRATCH/base:v1"
OLMCAT_CACHE=$SCRATCH/cache "$OLMCAT" image catalogs --base "oci:$SCRATCH/base" --to "oci:$SCRATCH/on-base"
skopeo inspect "oci:$SCRATCH/on-base:latest" | jq -e '.Layers | length == 2' >/dev/null || fail "a second server layer was added"
