# shellcheck shell=bash
# With real pods, `doctor` never passes a stuck install and never fails a healthy one, and its fixes heal.
source .ci/lib.sh

for tool in containerd runc socat busybox /usr/lib/cni/bridge; do
  command -v "$tool" >/dev/null || fail "this check cannot run without $tool; the header of node.sh names the packages"
done
RIG_DIR=$SCRATCH/rig "$SHARED/cluster/node.sh" python3 .ci/tools/diagnose.py "$SCRATCH/trials"
