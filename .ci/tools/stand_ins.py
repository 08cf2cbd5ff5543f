"""Gives a bare cluster the kinds of other projects that an operator brings along."""

import json
import subprocess
from typing import Any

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
