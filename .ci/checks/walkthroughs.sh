# shellcheck shell=bash
# The two walk-throughs, as they are written, with real pods and a stand-in for OLM.
source .ci/lib.sh

OLM_BIN='' with_node bash .ci/node/walkthroughs.sh
