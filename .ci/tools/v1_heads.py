"""v1_heads.py SOURCE COUNT: a real OLM v1 installs just the heads that `validate --olm-v1` passes, with the objects that `manifests` prints."""

import re
import sys
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

from bundles import RBAC, Json, thing
from extensions import API, add_stand_ins, create, delete, kubectl, olmcat, outcome, push_as_it_is, released, uninstall, unlike_packages

RELEASE = ("--kube-version", "1.34")
# OLM marks what it makes as its own.
MARKS = ("olm.operatorframework.io/owner-kind", "olm.operatorframework.io/owner-name", "ownerReferences", "operator-sdk/primary-resource", "operator-sdk/primary-resource-type")
# `manifests` sets this for a pod that reads it, and `validate` warns that OLM v1 does not.
ADDED = "olm.operatorNamespace"


def heads(source: Path, count: int) -> list[tuple[str, Path]]:
    """They are spread evenly over the packages, whatever olmcat says of them."""
    found = []
    for package in unlike_packages(source):
        folders = [one for one in (source / package["name"]).glob("*") if one.name.lstrip("v") == package["version"]]
        found += [(package["name"], folder) for folder in folders if (folder / "manifests").is_dir()]
    assert len(found) >= count, len(found)
    return [found[place * len(found) // count] for place in range(count)]


def with_all_rights(name: str, package: str, image: str) -> list[Json]:
    account = {"kind": "ServiceAccount", "name": "admin", "namespace": name}
    wanted = {"packageName": package, "selector": {"matchLabels": {"olm.operatorframework.io/metadata.name": name}}}
    spec = {"namespace": name, "serviceAccount": {"name": "admin"}, "source": {"sourceType": "Catalog", "catalog": wanted}}
    return [
        thing("v1", "Namespace", name),
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "admin", "namespace": name}},
        thing(f"{RBAC}/v1", "ClusterRoleBinding", name, subjects=[account], roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"}),
        thing(API, "ClusterCatalog", name, spec={"source": {"type": "Image", "image": {"ref": image}}}),
        thing(API, "ClusterExtension", name, spec=spec),
    ]


def quantity(text: str) -> Fraction | str:
    units = {"m": Fraction(1, 1000), "": 1, "k": 10**3, "M": 10**6, "G": 10**9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}
    match = re.fullmatch(f"([0-9.]+)({'|'.join(units)})", text)
    return Fraction(match[1]) * Fraction(str(units[match[2]])) if match else text


def differences(made: object, printed: object, path: str) -> Iterator[str]:
    """Go writes some fields that are empty and drops some that are zero, and a cluster stores the same either way."""
    if isinstance(made or printed, dict) and isinstance(made or {}, dict) and isinstance(printed or {}, dict):
        one, other = (side if isinstance(side, dict) else {} for side in (made, printed))
        for key in sorted((one.keys() | other.keys()) - {*MARKS, "status"}):
            yield from differences(one.get(key), other.get(key), f"{path}.{key}")
    elif isinstance(made, list) and isinstance(printed, list) and len(made) == len(printed):
        for place, pair in enumerate(zip(made, printed, strict=True)):
            yield from differences(*pair, f"{path}[{place}]")
    elif ".resources." in path and made and printed:
        # Go writes a quantity in its shortest form, as a cluster stores it.
        yield from differences(quantity(str(made)), quantity(str(printed)), path.replace(".resources.", " "))
    elif made != printed and (made, printed) != (None, 0) and not all(side in (None, "", [], {}) for side in (made, printed)):
        yield f"{path}: OLM {str(made)[:200]}, olmcat {str(printed)[:200]}"


def by_name(objects: list[Json]) -> Json:
    return {f"{one['kind']}/{one['metadata'].get('namespace', '')}/{one['metadata']['name']}": one for one in objects}


def judge(name: str, package: str, folder: Path) -> tuple[bool, list[str]]:
    """Whether OLM installs it, and where olmcat is wrong."""
    status, answer = olmcat("validate", folder, "--olm-v1", *RELEASE)
    printed = olmcat("manifests", folder, "--package", package, "-n", name, *RELEASE)[1].get("items", [])
    own = {one["spec"]["group"] for one in printed if one["kind"] == "CustomResourceDefinition"}
    add_stand_ins([one for one in printed if one.get("apiVersion", "").partition("/")[0] not in {*own, "", "other.example.com"}])
    setup = with_all_rights(name, package, push_as_it_is(name, folder))
    create(*setup[:-1])
    kubectl("wait", "--for=condition=Serving", f"clustercatalog/{name}")
    create(setup[-1])
    words = outcome(name)
    print(f"{package} {folder.name}: {words[-200:]}", flush=True)
    wrong, made = [], []
    if (words == "ok") != (status == 0):
        wrong.append(f"validate exits {status}: {[one['message'] for one in answer['findings'] if one['severity'] == 'error']}")
    if words == "ok":
        made = released(name)
        is_told = any(ADDED in one["message"] for one in answer["findings"])
        found = differences(by_name(made), by_name([one for one in printed if one["kind"] != "Namespace"]), "")
        wrong += [line for line in found if not (is_told and f".{ADDED}: OLM None" in line)]
    for line in wrong[:8]:
        print(f"  WRONG {line}", flush=True)
    assert (left := uninstall(name, made)) == "ok", left
    delete(*setup)
    return words == "ok", wrong


def main() -> None:
    installed, failed = 0, 0
    chosen = heads(Path(sys.argv[1]), int(sys.argv[2]))
    for number, (package, folder) in enumerate(chosen):
        is_installed, wrong = judge(f"head-{number}", package, folder)
        installed, failed = installed + is_installed, failed + bool(wrong)
    print(f"OLM v1 installs {installed} of {len(chosen)} heads. olmcat is right on {len(chosen) - failed}")
    sys.exit(failed > 0 or installed == 0)


if __name__ == "__main__":
    main()
