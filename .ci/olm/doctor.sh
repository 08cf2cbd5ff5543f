# shellcheck shell=bash
# `doctor` names each fault that is set up in a real OLM, and nothing else.
source .ci/lib.sh
cluster

serve 50051 catalogs "$CORPUS/network-addons"
codes=()
# fault CODE JQ_FILTER [SUBSCRIBE_FLAG...]: applies the changed objects in a namespace named after the code.
fault() {
  codes+=("$1")
  "$OLMCAT" subscribe grpc://127.0.0.1:50051 --package "${package:-buoy}" -n "$1" -o json "${@:3}" | jq "$2" | kubectl apply -f - >/dev/null
}
fault catalog-unreachable '.items[1].spec.address = "127.0.0.1:50099"'
fault invalid-address '.items[1].spec.address = "::1:50051"'
fault catalog-missing '.items[3].spec.source = "typo"'
fault no-operator-group 'del(.items[2])'
fault multiple-operator-groups '.items |= .[:3] + [.[2] | .metadata.name = "second"] + .[3:]'
fault unknown-package '.items[3].spec.name = "bouy"'
fault unknown-channel '.items[3].spec.channel = "stable"'
fault unknown-starting-csv '.items[3].spec.startingCSV = "buoy.v9.0.0"'
fault unsupported-install-mode '.items[2].spec = {}'
fault approval-pending '.items[3].spec.installPlanApproval = "Manual"'
package=cluster-network-addons fault api-not-served '.items[3].spec.installPlanApproval = "Automatic"' --version 0.9.0

names_only() { [[ $("$OLMCAT" doctor -n "$1" -o json | jq -r '[.findings[].code] | join(" ")') == "$1" ]]; }
for code in "${codes[@]}"; do
  (trap - EXIT && wait_for 90 names_only "$code") || fail "$("$OLMCAT" doctor -n "$code")"
  echo "named: $code"
done
