# shellcheck shell=bash
# The two walk-throughs, as they are written, with real pods and a real OLM.
source .ci/lib.sh

: "${OLM_BIN:?this check cannot run without OLM}"
with_node bash .ci/node/walkthroughs.sh
