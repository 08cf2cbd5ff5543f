# shellcheck shell=bash
# The images and `deploy/` as real pods, under the restricted Pod Security profile and with no OLM.
source .ci/lib.sh

export_server_image "$SCRATCH/olmcat"
container=$(buildah from scratch)
buildah copy --quiet "$container" "$(command -v busybox)" /bin/busybox
buildah copy --quiet --chmod 755 "$container" .ci/node/git-sync.sh /git-sync
buildah config --user 65533 --entrypoint '["/bin/busybox", "sh", "/git-sync"]' "$container"
buildah commit --quiet --rm "$container" "oci:$SCRATCH/git-sync:latest"
with_node bash .ci/node/deploy.sh
