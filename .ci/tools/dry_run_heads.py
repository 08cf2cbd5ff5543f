"""dry_run_heads.py SOURCE: `manifests` of each default head passes a server-side dry run, or is refused."""

import json
import os
import subprocess
import sys
from typing import Any

OLMCAT, source = os.environ["OLMCAT"], sys.argv[1]
made: set[tuple[str, str]] = set()


def run(*command: str, stdin: object = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, input=json.dumps(stdin), capture_output=True, text=True, check=False)


def stand_in(item: dict[str, Any]) -> None:
    """Creates a CRD that accepts anything, for a kind that another project defines."""
    group, _, version = item["apiVersion"].rpartition("/")
    if "." not in group or group.endswith(".k8s.io") or (group, item["kind"]) in made:
        return
    made.add((group, item["kind"]))
    plural = item["kind"].lower() + "s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "names": {"kind": item["kind"], "plural": plural},
        "scope": "Namespaced" if "namespace" in item["metadata"] else "Cluster",
        "versions": [{"name": name, "served": True, "storage": name == "v1", "schema": schema} for name in sorted({version, "v1", "v1alpha1"})],
    }
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": f"{plural}.{group}"}, "spec": spec}
    run("kubectl", "create", "-f-", stdin=crd).check_returncode()
    run("kubectl", "wait", "--for=condition=Established", f"crd/{plural}.{group}")


passed, refused, failed = 0, 0, 0
for package in json.loads(run(OLMCAT, "list", source, "-o", "json").stdout)["packages"]:
    result = run(OLMCAT, "manifests", source, "--package", package["name"], "--kube-version", "1.34", "-o", "json")
    if result.returncode:
        assert result.returncode == 1, result.stderr
        refused += 1
        print(result.stderr.strip().splitlines()[-1])
        continue
    objects = json.loads(result.stdout)
    run("kubectl", "create", "-f-", stdin=objects["items"][0])
    for item in objects["items"]:
        stand_in(item)
    result = run("kubectl", "apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f-", stdin=objects)
    passed, failed = passed + (not result.returncode), failed + bool(result.returncode)
    if result.returncode:
        print(f"FAILED {package['name']}:", *[line[:400] for line in result.stderr.splitlines() if not line.startswith("Warning")][:3])
print(f"{passed} pass, {refused} are refused with a reason, {failed} fail")
sys.exit(failed > 0 or refused > passed // 10)
