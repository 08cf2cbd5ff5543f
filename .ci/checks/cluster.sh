# shellcheck shell=bash
# What needs a real API server, but no OLM.
source .ci/lib.sh
cluster

echo "subscribe and doctor"
"$OLMCAT" subscribe catalogs --package buoy --address 127.0.0.1:50051 | kubectl apply --server-side -f -
"$OLMCAT" doctor -n buoy
kubectl -n buoy patch operatorgroup buoy --type merge -p '{"spec": {"targetNamespaces": null}}'
expect_error "does not fit" "$OLMCAT" subscribe catalogs --package buoy --address 127.0.0.1:50051 --apply
expect_error "has not succeeded" "$OLMCAT" subscribe catalogs --package lighthouse -n buoy --address 127.0.0.1:50051 --apply --timeout 1s
[[ $(kubectl -n buoy get operatorgroup -o name | wc -l) == 1 ]] || fail "a second OperatorGroup was added"
kubectl -n buoy delete operatorgroup buoy
kubectl -n buoy delete catalogsource catalog-buoy
expect_error no-operator-group "$OLMCAT" doctor -n buoy
expect_error catalog-missing "$OLMCAT" doctor -A
cp "$KUBECONFIG" "$RIG_DIR/weak"
kubectl -n buoy create serviceaccount weak
kubectl --kubeconfig "$RIG_DIR/weak" config set-credentials admin --token "$(kubectl -n buoy create token weak)"
expect_error "you may not list Subscriptions" "$OLMCAT" doctor -n buoy --kubeconfig "$RIG_DIR/weak"
# OpenSSL 3.2 and later write version 3 unless they are told otherwise, and older ones lack the flag.
request=(openssl req -new -newkey rsa:2048 -nodes -subj /CN=old -keyout "$RIG_DIR/old.key" -out "$RIG_DIR/old.crt")
"${request[@]}" -x509v1 -config /dev/null 2>/dev/null || "${request[@]}" -x509 -config /dev/null 2>/dev/null
kubectl --kubeconfig "$RIG_DIR/weak" config set-credentials admin --client-certificate "$RIG_DIR/old.crt" --client-key "$RIG_DIR/old.key"
expect_error "X.509 version 1" "$OLMCAT" doctor -n buoy --kubeconfig "$RIG_DIR/weak"

echo "bundle and manifests"
plain=$SHARED/cases/plain
bundle() { "$OLMCAT" bundle "$plain/$1.yaml" --package "$1" --version 1.0.0 --out "$SCRATCH/$1" "${@:2}"; }
expect_error "the only workload is the DaemonSet" bundle daemonset
expect_error "2 errors" bundle mysdn-as-published
[[ $(grep -c 'error\[syntax\]' "$SCRATCH/error.log") == 2 ]] || fail "not two syntax errors: $(cat "$SCRATCH/error.log")"
[[ ! -e $SCRATCH/daemonset && ! -e $SCRATCH/mysdn-as-published ]] || fail "something was written"
for name in mysdn hostpath; do
  bundle $name >/dev/null
  "$OLMCAT" manifests "$SCRATCH/$name" --package $name --kube-version 1.34 --out "$SCRATCH/$name-base"
  kubectl apply --server-side -k "$SCRATCH/$name-base" >/dev/null
  kubectl kustomize "$SCRATCH/$name-base" | python3 .ci/tools/same_rights.py "$plain/$name.yaml"
done

"$OLMCAT" index "$CORPUS/community" --keep-going --out "$SCRATCH/community.db" 2>/dev/null
python3 .ci/tools/dry_run_heads.py "$SCRATCH/community.db"
