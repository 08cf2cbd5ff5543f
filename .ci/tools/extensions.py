"""What the checks against a real OLM v1 share: images in its registry, and the life of a ClusterExtension."""

import base64
import gzip
import hashlib
import io
import json
import os
import tarfile
import time
import urllib.request
from pathlib import Path

from bundles import Json
from stand_ins import run, stand_in

OLMCAT = os.environ["OLMCAT"]
REGISTRY = "127.0.0.1:5000"
API = "olm.operatorframework.io/v1"
OCI = "application/vnd.oci.image"
# OLM gets past some failures at its next try, which comes within a second.
LASTING = 3


def kubectl(*arguments: str, stdin: object = None) -> str:
    result = run("kubectl", *arguments, stdin=stdin)
    if result.returncode:
        raise RuntimeError(f"kubectl {' '.join(arguments)}: {result.stderr}")
    return result.stdout


def olmcat(*arguments: object) -> tuple[int, Json]:
    """The exit status, and what it prints as JSON."""
    result = run(OLMCAT, *map(str, arguments), "-o", "json")
    assert result.returncode < 2, result.stderr
    return result.returncode, json.loads(result.stdout or "{}")


def unlike_packages(source: Path) -> list[Json]:
    """One of each family, such as the dozens whose names start with `ack-`."""
    families: dict[str, Json] = {}
    for package in olmcat("list", source)[1]["packages"]:
        families.setdefault(package["name"].split("-")[0], package)
    return list(families.values())


def create(*items: Json) -> None:
    kubectl("create", "-f-", stdin={"apiVersion": "v1", "kind": "List", "items": items})


def delete(*items: Json) -> None:
    """Nothing here waits for a namespace to go."""
    kubectl("delete", "--ignore-not-found", "--wait=false", "-f-", stdin={"apiVersion": "v1", "kind": "List", "items": items})


def push(name: str, files: dict[str, bytes], labels: Json) -> str:
    """Pushes an image without olmcat, so that OLM sees the files just as they are."""

    def send(method: str, url: str, body: bytes = b"", kind: str = "application/octet-stream") -> str:
        with urllib.request.urlopen(urllib.request.Request(url, body, {"Content-Type": kind}, method=method)) as answer:
            return str(answer.headers["Location"])

    def blob(body: bytes, kind: str) -> Json:
        digest = f"sha256:{hashlib.sha256(body).hexdigest()}"
        send("PUT", f"{send('POST', f'http://{REGISTRY}/v2/{name}/blobs/uploads/')}&digest={digest}", body)
        return {"mediaType": f"{OCI}.{kind}", "digest": digest, "size": len(body)}

    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    root = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.getvalue()).hexdigest()}"]}
    config = {"architecture": "amd64", "os": "linux", "config": {"Labels": labels}, "rootfs": root}
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{OCI}.manifest.v1+json",
        "config": blob(json.dumps(config).encode(), "config.v1+json"),
        "layers": [blob(gzip.compress(layer.getvalue(), 1), "layer.v1.tar+gzip")],
    }
    send("PUT", f"http://{REGISTRY}/v2/{name}/manifests/it", json.dumps(manifest).encode(), f"{OCI}.manifest.v1+json")
    return f"{REGISTRY}/{name}:it"


def documents(text: str) -> list[Json]:
    """The JSON values that follow each other in the text."""
    found, rest = [], text.strip()
    while rest:
        value, end = json.JSONDecoder().raw_decode(rest)
        found.append(value)
        rest = rest[end:].lstrip()
    return found


def push_as_it_is(name: str, folder: Path) -> str:
    """Pushes a bundle folder and a catalog of it, and returns the catalog's image."""
    files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.glob("m*/**/*") if path.is_file()}
    blobs = documents(run(OLMCAT, "render", str(folder), "--keep-going", "-o", "json").stdout)
    for blob in blobs:
        if blob["schema"] == "olm.bundle":
            blob["image"] = push(f"{name}-bundle", files, {})
            blob["properties"] = [one for one in blob["properties"] if one["type"] != "olm.bundle.object"]
    catalog = {"configs/catalog.json": "\n".join(map(json.dumps, blobs)).encode()}
    return push(name, catalog, {"operators.operatorframework.io.index.configs.v1": "/configs"})


def add_stand_ins(objects: list[Json]) -> None:
    for item in objects:
        stand_in(item)


def outcome(name: str, version: str | None = None, seconds: float = 100) -> str:
    """Waits until the extension rests at that version, or at any. Returns "ok", or else OLM's words."""
    deadline, words, failing_since = time.monotonic() + seconds, "no status", None
    while time.monotonic() < deadline:
        extension = json.loads(kubectl("get", "--raw", f"/apis/{API}/clusterextensions/{name}"))
        status = extension.get("status", {})
        for condition in status.get("conditions", []):
            if condition["type"] != "Progressing" or condition["observedGeneration"] != extension["metadata"]["generation"]:
                continue
            words = condition["message"]
            failing_since = None if condition["reason"] == "Succeeded" else failing_since or time.monotonic()
            if failing_since and time.monotonic() - failing_since > LASTING:
                return " ".join(words.split())
            if condition["reason"] == "Succeeded" and version in (None, status["install"]["bundle"]["version"]):
                return "ok"
        time.sleep(0.5)
    return f"stuck: {words}"


def released(name: str) -> list[Json]:
    """The objects of the extension's Helm release, which OLM keeps in Secrets."""
    secrets = json.loads(kubectl("get", "secrets", "-n", "olmv1-system", "-o", "json"))["items"]
    data = {one["metadata"]["name"]: one["data"] for one in secrets}
    labels = {one["metadata"]["name"]: one["metadata"]["labels"] for one in secrets}
    (index,) = [key for key, one in labels.items() if (one.get("name"), one.get("status")) == (name, "deployed")]
    parts = [index, *(json.loads(base64.b64decode(data[index]["extraChunks"])) or [])]
    release = json.loads(gzip.decompress(b"".join(base64.b64decode(data[part]["chunk"]) for part in parts)))
    return [json.loads(line) for line in release["manifest"].split("\n") if line.startswith("{")]


def uninstall(name: str, objects: list[Json]) -> str:
    """Deletes the extension. Returns "ok" once the objects are gone, or else those that stay unasked."""
    objects = [one for one in objects if (one["metadata"].get("annotations") or {}).get("helm.sh/resource-policy") != "keep"]
    kubectl("delete", "clusterextension", name, "--ignore-not-found", "--timeout=60s")
    names = [{"apiVersion": one["apiVersion"], "kind": one["kind"], "metadata": {k: v for k, v in one["metadata"].items() if k in ("name", "namespace")}} for one in objects]
    deadline = time.monotonic() + 120
    while left := names and kubectl("get", "--ignore-not-found", "-o", "name", "-f-", stdin={"apiVersion": "v1", "kind": "List", "items": names}):
        if time.monotonic() > deadline:
            return f"these stay: {left.split()}"
        time.sleep(0.5)
    return "ok"
