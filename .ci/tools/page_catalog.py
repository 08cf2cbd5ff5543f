"""page_catalog.py FOLDER: writes a catalog that has one case of each thing that the page must show."""

import base64
import json
import sys
from pathlib import Path

from bundles import RBAC, Bundle, Json, crd, thing

LONG = 1000
DESCRIPTION = f"""Ties knots.

It is **seaworthy**, and [![](https://example.com/badge.svg)](https://example.com/build) has a link with no words.

- [Docs](https://example.com/docs)
- [Code](https://example.com/code)
- [Chat](https://example.com/chat)

| {" | ".join(f"Column{number}" for number in range(14))} |
|{"---|" * 14}
| {" | ".join("cell" for _ in range(14))} |

```
{"a-long-line " * 20}
```
"""


def bundle(package: str, major: int = 1) -> Bundle:
    made = Bundle(package, major, crd(f"{package}.example.com"), spec={"displayName": package.title()})
    if major > 1:
        made.spec["replaces"] = f"{package}.v{major - 1}.0.0"
    return made


def role(name: str, resource: str) -> Json:
    return thing(f"{RBAC}/v1", "ClusterRole", name, rules=[{"apiGroups": [""], "resources": [resource], "verbs": ["list"]}])


def binding(kind: str, name: str) -> Json:
    subjects = [{"kind": "ServiceAccount", "name": "rope", "namespace": "rope"}]
    return thing(f"{RBAC}/v1", kind, f"to-{name}", roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": name}, subjects=subjects)


def write_bundles(folder: Path) -> None:
    ropes = [bundle("rope", major) for major in (1, 2, 3, 4)]
    for_viewers = role("knot-viewer", "events")
    for_viewers["metadata"]["labels"] = {f"{RBAC}/aggregate-to-view": "true"}
    for rope in ropes:
        rope.spec["description"] = DESCRIPTION
        # The name of this CRD does not follow from its kind.
        rope.crd = crd("rope.example.com", "widgets")
    for rope in ropes[1:]:
        rope.objects = [binding("ClusterRoleBinding", "cluster-admin"), role("peek", "secrets"), binding("RoleBinding", "peek")]
        rope.objects += [for_viewers, role("spare", "services")]
    for rope in ropes[2:]:
        rope.app = "another-selector"

    narrow = bundle("narrow")
    narrow.modes = ("SingleNamespace",)
    widening = [bundle("widening", major) for major in (1, 2)]
    widening[0].modes = ("OwnNamespace",)
    modern = bundle("modern")
    modern.spec["minKubeVersion"] = "1.30.0"
    flawed = [bundle("flawed", major) for major in (1, 2, 3)]
    for one in flawed:
        one.pod = {"containers": [{"name": "main", "image": "Not An Image"}]}
    needy = bundle("needy")
    constraint = {"failureMessage": "bring a rope", "any": {"constraints": [{"package": {"packageName": "rope", "versionRange": ">=1.0.0"}}]}}
    needy.dependencies = [
        {"type": "olm.constraint", "value": constraint},
        {"type": "olm.label.required", "value": {"label": "tarred"}},
        {"type": "olm.label", "value": {"label": "waxed"}},
    ]
    for one in [*ropes, narrow, *widening, modern, *flawed, needy, bundle("wreck")]:
        one.write(folder)
    (folder / "wreck/1/manifests/0.json").write_text('{"kind": "ClusterServiceVersion",\n  "metadata": [}')


def blobs(package: str, entries: list[Json]) -> list[Json]:
    """A file-based catalog whose bundles hold their objects, and list no related images."""
    made: list[Json] = [{"schema": "olm.package", "name": package, "defaultChannel": "stable"}]
    made.append({"schema": "olm.channel", "package": package, "name": "stable", "entries": entries})
    for major in range(1, len(entries) + 1):
        one = bundle(package, major)
        properties: list[Json] = [{"type": "olm.package", "value": {"packageName": package, "version": f"{major}.0.0"}}]
        for item in one.manifests():
            properties.append({"type": "olm.bundle.object", "value": {"data": base64.b64encode(json.dumps(item).encode()).decode()}})
        made.append({"schema": "olm.bundle", "package": package, "name": one.name, "properties": properties})
    return made


def write_file_based(folder: Path) -> None:
    def chain(package: str, length: int) -> list[Json]:
        return [{"name": f"{package}.v{major}.0.0", "replaces": f"{package}.v{major - 1}.0.0"} for major in range(1, length + 1)]

    aged = chain("aged", 2)
    aged[1]["skipRange"] = ">=0.5.0 <2.0.0"
    entries = [
        {"reference": {"schema": "olm.bundle", "name": "aged.v1.0.0"}, "message": "It leaks."},
        {"reference": {"schema": "olm.channel", "name": "stable"}, "message": "Move on."},
    ]
    everything = [*blobs("aged", aged), {"schema": "olm.deprecations", "package": "aged", "entries": entries}, *blobs("long", chain("long", LONG))]
    only_image: Json = {"schema": "olm.bundle", "package": "remote", "name": "remote.v1.0.0", "image": "example.com/remote-bundle:1"}
    only_image["properties"] = [{"type": "olm.package", "value": {"packageName": "remote", "version": "1.0.0"}}]
    everything += [*blobs("remote", chain("remote", 1))[:2], only_image]
    (folder / "catalog.json").write_text("\n".join(map(json.dumps, everything)))


if __name__ == "__main__":
    write_bundles(Path(sys.argv[1]))
    write_file_based(Path(sys.argv[1]))
