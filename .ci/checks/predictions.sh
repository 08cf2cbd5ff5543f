# shellcheck shell=bash
# `plan` gives the outcomes that were recorded from a real OLM.
source .ci/lib.sh

python3 "$SHARED/conformance/predictions.py" "$OLMCAT" "$SHARED/conformance/outcomes/resolutions.jsonl.xz"
python3 "$SHARED/conformance/predictions.py" "$OLMCAT" .ci/outcomes/upgrades.jsonl.xz "$CORPUS/community"
python3 "$SHARED/conformance/predictions.py" "$OLMCAT" "$SHARED/conformance/outcomes/crd-safety.jsonl.xz" "$CORPUS/community"
