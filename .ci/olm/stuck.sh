# shellcheck shell=bash
# With real pods, `doctor` never passes a stuck install and never fails a healthy one, and its fixes heal.
source .ci/lib.sh

with_node python3 .ci/tools/diagnose.py "$SCRATCH/trials"
