# shellcheck shell=bash
# Runs beside a node, for both walkthroughs.sh. The pages share a cluster, so the first must really clean up.
source .ci/lib.sh

[[ -n ${OLM_BIN:-} ]] || background env PYTHONPATH="$SHARED/cluster:$SHARED/conformance" python3 .ci/tools/play_olm.py

mkdir "$SCRATCH/bin"
ln -s "$OLMCAT" "$SCRATCH/bin/olmcat"
export PATH=$SCRATCH/bin:$PATH OLMCAT_CACHE=$SCRATCH/cache GIT_CONFIG_GLOBAL=$SCRATCH/gitconfig
git config --global user.name reader
git config --global user.email reader@example.com

registry=127.0.0.1:5000
python3 .ci/tools/walk.py docs/for-authors.md OPERATOR_IMAGE=$registry/pause:latest \
  POD_IMAGE=$registry/busybox:latest REGISTRY=$registry
python3 .ci/tools/walk.py docs/for-administrators.md OPERATOR_IMAGE=$registry/pause:latest ADDRESS=10.244.0.1:50051
