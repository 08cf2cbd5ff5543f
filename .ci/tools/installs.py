"""One operator under a real OLM, in a namespace and with a catalog server of its own."""

import itertools
import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from bundles import Bundle, Json, crd, thing

OLMCAT = os.environ["OLMCAT"]
REGISTRY = "127.0.0.1:5000"
OLM = "operators.coreos.com"
SUBSCRIPTION = f"subscriptions.{OLM}/it"
PORTS = itertools.count(20000)


def container(script: str = "", **rest: object) -> Json:
    """It sleeps, unless it has a script."""
    image = {"image": f"{REGISTRY}/busybox", "command": ["sh", "-c", script]} if script else {"image": f"{REGISTRY}/pause"}
    return {"name": "main", **image, **rest}


def wait(condition: Callable[[], object], what: str, seconds: float = 150) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(1)


class Install:
    def __init__(self, name: str, scratch: Path) -> None:
        self.name = name.replace("_", "-")
        self.folder = scratch / self.name
        self.old, self.new = self.bundle(self.name, 1), self.bundle(self.name, 2)
        self.address = f"127.0.0.1:{next(PORTS)}"
        self.server: subprocess.Popen[bytes] | None = None
        # The specs of the objects that `subscribe` creates. One that is None is left out.
        self.group: Json | None = {"targetNamespaces": [self.name]}
        self.catalog: Json | None = {"sourceType": "grpc", "address": self.address}
        self.subscription: Json = {"source": "it", "sourceNamespace": self.name, "name": self.name, "channel": "stable"}
        self.kubectl("create", "namespace", self.name)

    def bundle(self, package: str, major: int) -> Bundle:
        pod = {"containers": [container()], "terminationGracePeriodSeconds": 1}
        return Bundle(package, major, crd(f"{package}.example.com"), pod=pod)

    def helper(self) -> Bundle:
        """Another operator, which can share the namespace."""
        bundle = self.bundle(f"{self.name}-helper", 1)
        bundle.app = bundle.deployment = "helper"
        return bundle

    def kubectl(self, *arguments: str, text: str | None = None) -> str:
        run = subprocess.run(["kubectl", "-n", self.name, *arguments], input=text, capture_output=True, text=True, check=False)
        if run.returncode:
            raise RuntimeError(f"kubectl {' '.join(arguments)}: {run.stderr}")
        return run.stdout

    def create(self, *items: Json, namespace: str = "") -> None:
        self.kubectl("create", "-n", namespace or self.name, "-f", "-", text="\n".join(map(json.dumps, items)))

    def patch(self, target: str, patch: Json) -> None:
        self.kubectl("patch", target, "--type", "merge", "-p", json.dumps(patch))

    def get(self, resource: str) -> list[Json]:
        path = f"/apis/{OLM}/v1alpha1/namespaces/{self.name}/{resource}?labelSelector=!olm.copiedFrom"
        items: list[Json] = json.loads(self.kubectl("get", "--raw", path))["items"]
        return items

    def publish(self, *bundles: Bundle) -> None:
        """Serves these bundles too. A server that runs already sees all their files at once."""
        for bundle in bundles:
            bundle.write(self.folder / "next")
            target = self.folder / "catalog" / bundle.package / str(bundle.major)
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists():
                target.rename(self.folder / f"replaced-{time.monotonic_ns()}")
            (self.folder / "next" / bundle.package / str(bundle.major)).rename(target)

    def serve(self, source: str = "catalog") -> None:
        command = [OLMCAT, "serve", source, "--watch", "--listen", self.address]
        self.server = subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL)
        probe = [OLMCAT, "probe", self.address]
        wait(lambda: subprocess.run(probe, capture_output=True, check=False).returncode == 0, "the server")

    def stop(self) -> None:
        if self.server:
            self.server.kill()
            self.server.wait()

    def push(self, *flags: str) -> str:
        """Makes an image of the catalog, and gives its name."""
        image = f"{REGISTRY}/{self.name}:latest"
        subprocess.run([OLMCAT, "image", "catalog", "--to", f"docker://{image}", "--plain-http", *flags], cwd=self.folder, capture_output=True, check=True)
        return image

    def subscribe(self, *bundles: Bundle) -> None:
        self.publish(*bundles)
        if not self.server and bundles:
            self.serve()
        specs = [("v1alpha1", "CatalogSource", self.catalog), ("v1", "OperatorGroup", self.group), ("v1alpha1", "Subscription", self.subscription)]
        self.create(*(thing(f"{OLM}/{version}", kind, "it", spec=spec) for version, kind, spec in specs if spec is not None))

    def phases(self) -> dict[str, str]:
        return {csv["metadata"]["name"]: csv.get("status", {}).get("phase", "") for csv in self.get("clusterserviceversions")}

    def reach(self, *bundles: Bundle) -> None:
        """Waits until these are the only CSVs, and have succeeded."""
        wait(lambda: self.phases() == {bundle.name: "Succeeded" for bundle in bundles}, f"{[bundle.name for bundle in bundles]} to succeed")

    def install(self, bundle: Bundle) -> None:
        self.subscribe(bundle)
        self.reach(bundle)
        self.complete_plans()

    def complete_plans(self) -> None:
        wait(lambda: all(plan["status"]["phase"] == "Complete" for plan in self.get("installplans")), "the plan")
        # OLM may run a plan once more from its cache, and would then put back what a fault has deleted.
        time.sleep(10)

    def doctor(self) -> tuple[int, Json]:
        run = subprocess.run([OLMCAT, "doctor", "-n", self.name, "-o", "json"], capture_output=True, text=True, check=False)
        if not run.stdout:
            raise RuntimeError(f"doctor: {run.stderr}")
        return run.returncode, json.loads(run.stdout)

    def remove(self) -> None:
        self.kubectl("delete", "--wait=false", "--all", ",".join(f"{kind}.{OLM}" for kind in ("subscriptions", "catalogsources", "clusterserviceversions")))
        self.kubectl("delete", "--wait=false", "namespace", self.name)
        self.stop()
