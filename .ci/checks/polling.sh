# shellcheck shell=bash
# Servers follow a git branch, an image tag and another server through 200 updates and their mishaps, under load.
source .ci/lib.sh
export PYTHONPATH=$SHARED/conformance GRPC_VERBOSITY=ERROR

registry 5000
python3 .ci/tools/polling.py "$SCRATCH"
