# shellcheck shell=bash
# `validate --olm-v1` is right about faults that no real head has.
source .ci/lib.sh
cluster_v1

python3 .ci/tools/v1_oddities.py "$SCRATCH/bundles"
