# shellcheck shell=bash
# Converted CRDs, against a current and an old API server.
source .ci/lib.sh
cluster

background kubectl proxy --port 8001
wait_for 20 curl -fs 127.0.0.1:8001/readyz
python3 .ci/tools/convert_crds.py 8001 1.34 98 "$CORPUS/package-manifests"

background "$OLD_KUBE_BIN/kube-apiserver" --etcd-servers http://127.0.0.1:2379 --etcd-prefix /old --cert-dir "$SCRATCH/old" \
  --insecure-port 8002 --bind-address 127.0.0.1 --secure-port 6444 --advertise-address 127.0.0.1 --endpoint-reconciler-type none 2>"$SCRATCH/old.log"
wait_for 60 curl -fs 127.0.0.1:8002/readyz
python3 .ci/tools/convert_crds.py 8002 1.15 100 "$CORPUS/community" --heads --no-dependencies
