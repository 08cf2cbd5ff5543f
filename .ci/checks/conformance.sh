# shellcheck shell=bash
# Every catalog of the corpus gets the answers that opm gave.
source .ci/lib.sh

for answers in "$SHARED"/conformance/answers/*.jsonl.xz; do
  set=$(basename "$answers" .jsonl.xz)
  serve 50051 "$CORPUS/$set"
  conform 50051 "$set"
  stop_servers
done
