"""convert_crds.py PORT KUBE_VERSION PERCENT SOURCE [FLAG...]

At least PERCENT of the CRDs that --kube-version converts must be accepted by the API server on that
port, and `validate` must have an error about each one that is not.
"""

import base64
import http.client
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

OLMCAT = os.environ["OLMCAT"]
port, target, percent, *source = sys.argv[1:]


def crds(folder: Path, *flags: str) -> Iterator[bytes]:
    subprocess.run([OLMCAT, "render", *source, "--keep-going", "--out", folder, *flags], check=True, stderr=subprocess.DEVNULL)
    for file in sorted(folder.glob("*/catalog.json")):
        for line in file.open():
            if line.lstrip().startswith('"data": "'):
                text = base64.b64decode(line.split('"')[3])
                if b'"kind":"CustomResourceDefinition"' in text and json.loads(text)["kind"] == "CustomResourceDefinition":
                    yield text


with tempfile.TemporaryDirectory() as scratch:
    converted = set(crds(Path(scratch, "after"), "--kube-version", target)) - set(crds(Path(scratch, "before")))
    report = subprocess.run([OLMCAT, "validate", Path(scratch, "after"), "-o", "json"], capture_output=True, check=False)
errors = " ".join(finding["message"] for finding in json.loads(report.stdout)["findings"] if finding["code"] == "invalid-crd")

connection, refused, unexplained = http.client.HTTPConnection("127.0.0.1", int(port)), 0, 0
for text in sorted(converted):
    crd = json.loads(text)
    connection.request("POST", f"/apis/{crd['apiVersion']}/customresourcedefinitions?dryRun=All", text, {"Content-Type": "application/json"})
    response = connection.getresponse()
    answer = json.loads(response.read())
    # The cluster has OLM's own CRDs already; that is found only after validation.
    if response.status not in (201, 409):
        is_explained = crd["metadata"]["name"] in errors
        refused, unexplained = refused + 1, unexplained + (not is_explained)
        print("explained:" if is_explained else "UNEXPLAINED:", answer["message"][:500])
print(f"for {target}: {len(converted) - refused} of {len(converted)} distinct converted CRDs are accepted")
sys.exit(unexplained > 0 or not converted or 100 * (len(converted) - refused) < int(percent) * len(converted))
