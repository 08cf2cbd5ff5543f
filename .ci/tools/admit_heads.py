"""admit_heads.py SOURCE: `validate` and a real API server agree on each object of each channel's head."""

import base64
import collections
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from dry_run import ABSENT, Json, refusal, sent_for

OLMCAT = os.environ["OLMCAT"]
REFUSALS = {"invalid-crd", "invalid-csv", "invalid-object", "invalid-webhook", "api-not-served"}


def heads(catalog: str) -> Iterator[tuple[str, list[Json]]]:
    decoder, position = json.JSONDecoder(), 0
    while (position := catalog.find("{", position)) >= 0:
        blob, position = decoder.raw_decode(catalog, position)
        if blob["schema"] == "olm.bundle":
            objects = [found["value"]["data"] for found in blob["properties"] if found["type"] == "olm.bundle.object"]
            yield blob["name"], [json.loads(base64.b64decode(data)) for data in objects]


def main() -> None:
    render = [OLMCAT, "render", sys.argv[1], "--heads", "--no-dependencies", "--keep-going"]
    catalog = subprocess.run(render, capture_output=True, text=True, check=True).stdout
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        print(catalog, file=file, flush=True)
        validate = [OLMCAT, "validate", file.name, "--kube-version", "1.34", "-o", "json"]
        report = json.loads(subprocess.run(validate, capture_output=True, check=False).stdout)
    errors, doubts = {}, set()
    for finding in report["findings"]:
        if finding["object"] and finding["code"] in REFUSALS:
            key = (finding["bundle"], finding["object"]["kind"], finding["object"]["name"])
            if finding["severity"] == "error":
                errors[key] = finding["message"]
            elif finding["code"] == "api-not-served":
                doubts.add(key)

    tally: collections.Counter[str] = collections.Counter()
    for bundle, items in heads(catalog):
        tally["heads"] += 1
        spec = next(item for item in items if item["kind"] == "ClusterServiceVersion")["spec"]
        required_groups = {found["name"].partition(".")[2] for found in (spec.get("customresourcedefinitions") or {}).get("required") or []}
        for item in items:
            key, sent = (bundle, item["kind"], item["metadata"].get("name")), sent_for(item)
            tally["dry runs"] += len(sent)
            said = next(filter(None, map(refusal, sent)), None)
            is_required = item.get("apiVersion", "").partition("/")[0] in required_groups
            if said == ABSENT and key not in errors and (key in doubts or is_required):
                tally["need an add-on"] += 1
            elif bool(said) == (key in errors):
                tally["refused by both" if said else "accepted by both"] += 1
            else:
                tally["disagree"] += 1
                print(*key, f"\n  the API server: {said and said[:400]}\n  validate: {errors.get(key)}")
    print(", ".join(f"{count} {outcome}" for outcome, count in tally.items()))
    sys.exit(tally["disagree"] > 0 or tally["accepted by both"] == 0)


if __name__ == "__main__":
    main()
