# shellcheck shell=bash
# The YAML parser gives the same result with and without its reuse of repeated blocks, on the real catalogs.
source .ci/lib.sh

# The binary has no way to turn reuse off, so a unit test that is otherwise ignored does the work.
test=source::real_catalogs::block_reuse_agrees_with_plain_parsing
log=$SCRATCH/reuse.log
export SUMMARY_FILE=$SCRATCH/reuse-summary
cargo_test=(cargo test --locked --offline --lib)

[[ -d ${CORPUS:-} ]] || fail "this check cannot run: CORPUS does not name the folder of the real catalogs"
"${cargo_test[@]}" --no-run &>"$log" ||
  fail "this check cannot run: the unit tests do not build without a network; try 'cargo fetch': $(tail -n 20 "$log")"
"${cargo_test[@]}" -- --ignored --exact "$test" &>"$log" || fail "$(cat "$log")"
# cargo also succeeds if no test has that name.
[[ -s $SUMMARY_FILE ]] || fail "this check cannot run: there is no test named $test"
echo "Block reuse agrees with plain parsing: $(cat "$SUMMARY_FILE")"
