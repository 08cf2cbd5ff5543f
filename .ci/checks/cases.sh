# shellcheck shell=bash
# Small inputs with known outcomes.
source .ci/lib.sh

for family in reading vanishing validate admission doctor stuck upgrade olm-v1; do
  python3 "$SHARED/conformance/cases.py" "$OLMCAT" "$SHARED/cases/$family"
done
