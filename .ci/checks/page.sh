# shellcheck shell=bash
# The page, in a real browser.
source .ci/lib.sh

cp -r catalogs "$SCRATCH/watched"
serve 50051 "$SCRATCH/watched" --watch --http 127.0.0.1:8080
serve 50052 tests/fixtures/markup --http 127.0.0.1:8081
python3 .ci/tools/page_catalog.py "$SCRATCH/cases"
serve 50053 "$SCRATCH/cases" --http 127.0.0.1:8082
python3 .ci/tools/browse.py "$SCRATCH/watched" "$SCRATCH/cases"
