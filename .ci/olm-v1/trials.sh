# shellcheck shell=bash
# With real pods and both OLMs: `dev --olm-v1`, `subscribe --apply`, `plan --cluster`, `doctor`'s fixes, and moving over.
source .ci/lib.sh
: "${OLM_BIN:?this check cannot run without OLM v0 too}"

# shellcheck disable=SC2016
with_node bash -ec '"$SHARED/cluster/rig-v1.sh" up; python3 .ci/tools/v1_trials.py "$SCRATCH/trials" "$@"' - "$@"
