# shellcheck shell=bash
# A real OLM v1 installs just the heads that `validate --olm-v1` passes, and makes what `manifests` prints.
source .ci/lib.sh
cluster_v1

python3 .ci/tools/v1_heads.py "$CORPUS/community" 50
