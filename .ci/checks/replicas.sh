# shellcheck shell=bash
# Replicas, as gRPC's own client sees them.
source .ci/lib.sh
export GRPC_VERBOSITY=ERROR

cp -r "$CORPUS/fbc-metadata" "$SCRATCH/copy"
serve 50051 "$CORPUS/fbc-metadata" --http 127.0.0.1:8081
first=${started[-1]}
serve 50052 "$SCRATCH/copy" --http 127.0.0.1:8082
digest() { curl -fsS "127.0.0.1:$1/metrics" | grep '^olmcat_catalog_info'; }
[[ $(digest 8081) == "$(digest 8082)" ]] || fail "the digests differ"
background python3 .ci/tools/proxy.py 50050 50051 50052
wait_for 10 "$OLMCAT" probe 127.0.0.1:50050
python3 .ci/tools/replicas.py "$first"
