# shellcheck shell=bash
# With real pods, `dev` installs, follows each save in time, survives being killed, and cleans up.
source .ci/lib.sh

with_node python3 .ci/tools/develop.py "$SCRATCH/trials"
