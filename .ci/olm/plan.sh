# shellcheck shell=bash
# `plan --cluster` foretells what a real OLM then does, and writes nothing.
source .ci/lib.sh

# The cluster's script has no flag for an audit log, so it gets an API server that adds its own.
mkdir "$SCRATCH/kube"
ln -s "$KUBE_BIN"/{etcd,kube-controller-manager,kubectl} "$SCRATCH/kube"
cat >"$SCRATCH/audit.yaml" <<YAML
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, users: ["system:serviceaccount:olm:planner"]}]
YAML
cat >"$SCRATCH/kube/kube-apiserver" <<SCRIPT
#!/bin/sh
exec "$KUBE_BIN/kube-apiserver" "\$@" --audit-policy-file "$SCRATCH/audit.yaml" --audit-log-path "$SCRATCH/audit.log"
SCRIPT
chmod +x "$SCRATCH/kube/kube-apiserver"
KUBE_BIN=$SCRATCH/kube
export CATALOG_FLAGS="--install-plan-retry-timeout 5s"
cluster

kubectl -n olm create serviceaccount planner
kubectl create clusterrolebinding planner --clusterrole cluster-admin --serviceaccount olm:planner
cp "$KUBECONFIG" "$RIG_DIR/planner"
kubectl --kubeconfig "$RIG_DIR/planner" config set-credentials admin --token "$(kubectl -n olm create token planner)"

python3 .ci/tools/foretell.py write "$SCRATCH/catalog"
serve 50051 "$SCRATCH/catalog"
PYTHONPATH=$SHARED/cluster python3 .ci/tools/foretell.py run "$SCRATCH/catalog" 127.0.0.1:50051 "$RIG_DIR/planner"

jq -r 'select(.verb != "get" and .verb != "list") | .requestURI' "$SCRATCH/audit.log" >"$SCRATCH/sent"
grep -q 'dryRun=All' "$SCRATCH/sent" || fail "the audit log shows no dry run"
if grep -v 'dryRun=All' "$SCRATCH/sent"; then fail "plan has written"; fi
echo "$(wc -l <"$SCRATCH/audit.log") requests, of which $(wc -l <"$SCRATCH/sent") are dry runs and the rest read"
