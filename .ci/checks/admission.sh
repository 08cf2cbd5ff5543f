# shellcheck shell=bash
# `validate` beside a real API server.
source .ci/lib.sh
cluster
export PYTHONPATH=$SHARED/cluster

python3 .ci/tools/admit_cases.py tests/fixtures/admission/*.yaml
python3 .ci/tools/admit_heads.py "$CORPUS/community"

python3 "$SHARED/cluster/mutants.py" "$OLMCAT" "$CORPUS/community" 1 300 | tee "$SCRATCH/mutants.log"
read -r caught _ refused _ _ alarms _ < <(tail -n 1 "$SCRATCH/mutants.log")
((refused > 0 && caught * 100 >= refused * 98 && alarms == 0)) || fail "validate must catch 98% of the refusals, with no false alarm"
