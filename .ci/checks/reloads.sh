# shellcheck shell=bash
# A thousand reloads under load, as gRPC's own client sees them.
source .ci/lib.sh
export PYTHONPATH=$SHARED/conformance GRPC_VERBOSITY=ERROR

cp -r catalogs "$SCRATCH/watched"
mkdir "$SCRATCH/kept"
serve 50051 "$SCRATCH/watched" --watch --index "$SCRATCH/kept/index.db"
python3 .ci/tools/reloads.py "${started[-1]}" "$SCRATCH/watched" "$SCRATCH/kept"
