# shellcheck shell=bash
# What `render` writes, and what OLM v1's `all` sends, get the same answers as their source.
source .ci/lib.sh

for answers in "$SHARED"/conformance/answers/*.jsonl.xz; do
  set=$(basename "$answers" .jsonl.xz)
  "$OLMCAT" render "$CORPUS/$set" --keep-going --out "$SCRATCH/$set" 2>"$SCRATCH/render.log" || fail "$(cat "$SCRATCH/render.log")"
  serve 50051 "$SCRATCH/$set"
  conform 50051 "$set"
  stop_servers
  rm -r "${SCRATCH:?}/$set"
done

for set in fbc-metadata fbc-objects fbc-large; do
  serve 50052 "$CORPUS/$set" --http 127.0.0.1:8080
  curl -fsS --compressed 127.0.0.1:8080/catalogs/catalog/api/v1/all -o "$SCRATCH/all.jsonl"
  serve 50051 "$SCRATCH/all.jsonl"
  conform 50051 "$set"
  stop_servers
done

echo "A running server, and YAML"
serve 50052 "$CORPUS/fbc-metadata"
"$OLMCAT" render grpc://127.0.0.1:50052 -o yaml >"$SCRATCH/live.yaml"
serve 50051 "$SCRATCH/live.yaml"
conform 50051 fbc-metadata
