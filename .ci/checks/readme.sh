# shellcheck shell=bash
# The README's grpcurl lines, as they are written.
source .ci/lib.sh

background "$OLMCAT" serve catalogs --http 127.0.0.1:8080
wait_for 10 "$OLMCAT" probe
grep '^grpcurl ' README.md >"$SCRATCH/lines.sh"
bash -e "$SCRATCH/lines.sh" >"$SCRATCH/answers"
for words in api.Registry grpc.health.v1.Health '"defaultChannelName": "stable"' '"csvName": "lighthouse.v2.0.0"' SERVING; do
  grep -qF "$words" "$SCRATCH/answers" || fail "no answer holds $words"
done
curl -fsS 127.0.0.1:8080/metrics | promtool check metrics
