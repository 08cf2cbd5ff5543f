# shellcheck shell=bash
# A real OLM installs and upgrades, and takes the steps that `path` foretells.
source .ci/lib.sh
cluster

serve 50051 "$CORPUS/community"
"$SHARED/cluster/install-upgrade.sh" 127.0.0.1:50051 dapr-kubernetes-operator alpha dapr-kubernetes-operator.v0.0.12 dapr-kubernetes-operator.v0.0.13

serve 50052 catalogs
# A replaces chain, a skip, and a skipRange.
for start in stable:1.0.0 stable:1.1.1 fast:1.0.0; do
  foretold=$("$OLMCAT" path catalogs --package lighthouse --channel "${start%:*}" --from "${start#*:}" -o json | jq -r '.from, .steps[].name')
  "$SHARED/cluster/install-upgrade.sh" 127.0.0.1:50052 lighthouse "${start%:*}" "${foretold%%$'\n'*}" "${foretold##*$'\n'}" >"$SCRATCH/steps"
  taken=$(awk '$2 == "InstallPlan" && !seen[$3]++ {print $3}' "$SCRATCH/steps" | sort -V)
  [[ $taken == "$foretold" ]] || fail "path gives $foretold, but OLM took $taken"
  echo "OLM took the foretold path: ${taken//$'\n'/ -> }"
done
