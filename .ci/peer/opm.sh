# shellcheck shell=bash
# opm reads what olmcat writes, and olmcat reads opm.
source .ci/lib.sh

registry 5000
"$OLMCAT" image catalogs --plain-http --to docker://127.0.0.1:5000/catalog:v1 --bundle-image '127.0.0.1:5000/{package}:v{version}'
mkdir -p "$SCRATCH/home/.config/containers"
echo '{"default": [{"type": "insecureAcceptAnything"}]}' >"$SCRATCH/home/.config/containers/policy.json"
opm() { (cd "$SCRATCH" && HOME=$SCRATCH/home "$OPM" "$@" 2>>"$SCRATCH/opm.log") || fail "opm $*: $(tail -n 3 "$SCRATCH/opm.log")"; }
bundles() { jq -s '[.[] | select(.schema == "olm.bundle")] | length'; }
[[ $(opm render --use-http 127.0.0.1:5000/catalog:v1 | bundles) == 9 ]] || fail "opm does not see the catalog's bundles"
[[ $(opm render --use-http 127.0.0.1:5000/tugboat:v1.1.0 | bundles) == 1 ]] || fail "opm does not see the bundle"

echo "A semver template expands to the same graph"
image() { printf '{Image: "127.0.0.1:5000/lighthouse:v%s"}, ' "$@"; }
cat >"$SCRATCH/template.yaml" <<YAML
Schema: olm.semver
GenerateMajorChannels: true
GenerateMinorChannels: true
Candidate: {Bundles: [$(image 1.0.0 1.1.0 1.1.1 1.2.0 2.0.0)]}
Stable: {Bundles: [$(image 1.1.1 1.0.0 1.1.0)]}
YAML
graph() { jq -Ss '[.[] | select(.schema != "olm.bundle")] | sort_by(.name)'; }
diff <("$OLMCAT" render "$SCRATCH/template.yaml" --plain-http | graph) <(opm alpha render-template semver --use-http template.yaml | graph)

echo "So does a template of substitutes"
"$OLMCAT" render "$SCRATCH/template.yaml" --plain-http |
  jq -s '{schema: "olm.template.substitutes", entries: ., substitutions: [{name: "127.0.0.1:5000/lighthouse:v2.0.0", base: "lighthouse.v1.1.1"}]}
    | del(.entries[] | select(.name | test("v2")))' >"$SCRATCH/substitutes.json"
diff <("$OLMCAT" render "$SCRATCH/substitutes.json" --plain-http | graph) <(opm alpha render-template substitutes --use-http substitutes.json | graph)

echo "doctor finds nothing wrong with opm on a sound catalog"
background "$OPM" serve "$CORPUS/fbc-metadata" --pprof-addr= --termination-log /dev/null 2>/dev/null
wait_for 60 "$OLMCAT" probe
"$OLMCAT" doctor grpc://127.0.0.1:50051
stop_servers

for answers in "$SHARED"/conformance/answers/*.jsonl.xz; do
  set=$(basename "$answers" .jsonl.xz)
  "$OLMCAT" render "$CORPUS/$set" --keep-going --out "$SCRATCH/$set" 2>/dev/null
  # opm starts from the cache that olmcat writes for it, and then gives the answers that it gives from its own.
  if [[ $set != community ]]; then
    "$OLMCAT" serve "$SCRATCH/$set" --cache-dir "$SCRATCH/$set-cache" --cache-only --opm-cache 2>/dev/null
    background "$OPM" serve "$SCRATCH/$set" --cache-dir "$SCRATCH/$set-cache" --pprof-addr= --termination-log /dev/null 2>/dev/null
    wait_for 60 "$OLMCAT" probe
    conform 50051 "$set"
    stop_servers
    rm -r "$SCRATCH/$set-cache"
  fi
  faulty=$("$OLMCAT" validate "$CORPUS/$set" -o json | jq -r '.findings[] | select(.severity == "error") | .package' || true)
  accepted=0
  for package in "$SCRATCH/$set"/*; do
    if ! grep -qxF "$(basename "$package")" <<<"$faulty"; then opm validate "$package" && ((++accepted)); fi
  done
  echo "$set: opm accepts all $accepted packages that have no error"
  rm -r "${SCRATCH:?}/$set"
done
