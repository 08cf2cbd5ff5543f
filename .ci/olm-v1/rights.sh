# shellcheck shell=bash
# The rights that `subscribe --olm-v1` prints are enough for a real OLM v1, and no rule of them is spare.
source .ci/lib.sh
cluster_v1
python3 .ci/tools/v1_rights.py "$CORPUS/community" 20 ack-apigatewayv2-controller
"$rig" down

# With this gate, OLM checks all rights before it acts, by a list of its own.
V1_FLAGS=--feature-gates=PreflightPermissions=true cluster_v1
python3 .ci/tools/v1_rights.py "$CORPUS/community" 20
