"""Runs `olmcat dev` as a user would, and looks at what it does to the cluster."""

import json
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

from bundles import Json
from installs import OLMCAT, REGISTRY, Install, wait

# These come and go by themselves. An APIService that is Local only mirrors the group of a CRD.
PASSING = ("events", "events.events.k8s.io", "componentstatuses", "leases.coordination.k8s.io", "apiservices.apiregistration.k8s.io")


class Dev:
    def __init__(self, install: Install, *flags: str, source: str = "catalog", image: str = f"{REGISTRY}/busybox", kubeconfig: Path | None = None) -> None:
        command = [OLMCAT, "dev", source, "-n", install.name, *flags, *([] if "--olm-v1" in flags else ["--pod-image", image])]
        environment = os.environ | ({"KUBECONFIG": str(kubeconfig)} if kubeconfig else {})
        self.process = subprocess.Popen(command, cwd=install.folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.lines: list[str] = []
        self.seen = 0
        self.reader = threading.Thread(target=self.read, args=[install.folder / "dev.log"])
        self.reader.start()
        RUNS.append(self)

    def read(self, log: Path) -> None:
        assert self.process.stdout
        with log.open("a") as copy:
            for line in self.process.stdout:
                self.lines.append(line)
                print(time.strftime("%T"), line, end="", file=copy, flush=True)

    def expect(self, words: str, seconds: float = 150) -> None:
        """Waits for a line with these words, after the one that was expected last."""
        deadline = time.monotonic() + seconds
        while True:
            has_ended = not self.reader.is_alive()
            while self.seen < len(self.lines):
                self.seen += 1
                if words in self.lines[self.seen - 1]:
                    return
            assert not has_ended and time.monotonic() < deadline, f"no {words!r} in:\n{''.join(self.lines[-30:])}"
            time.sleep(0.05)

    def end(self, status: int) -> None:
        self.process.wait(300)
        self.reader.join()
        assert self.process.returncode == status, f"exit {self.process.returncode}:\n{''.join(self.lines[-30:])}"

    def interrupt(self) -> None:
        self.process.send_signal(signal.SIGINT)
        self.end(0)

    def kill(self) -> None:
        self.process.kill()
        self.end(-signal.SIGKILL)


RUNS: list[Dev] = []


def kubectl(*arguments: str) -> str:
    return subprocess.run(["kubectl", *arguments], capture_output=True, text=True, check=True).stdout


def everything() -> dict[str, Json]:
    """Each object of the cluster, without what its controllers write as they run."""
    resources = [name for name in kubectl("api-resources", "--verbs=list", "-o", "name").split() if name not in PASSING]
    objects = {}
    for item in json.loads(kubectl("get", "-A", ",".join(resources), "-o", "json"))["items"]:
        metadata = item.pop("metadata")
        item.pop("status", None)
        if "aggregationRule" in item:
            del item["rules"]
        name = f"{item['kind']} {metadata.get('namespace', '')}/{metadata['name']}"
        objects[name] = item | {key: metadata.get(key) for key in ("uid", "generation", "labels")}
    return objects


def assert_as_before(before: dict[str, Json], *kinds_that_stay: str) -> None:
    def differences() -> list[str]:
        now = everything()
        names = [name for name in sorted(before.keys() | now.keys()) if before.get(name) != now.get(name)]
        return [f"{name} (was there: {name in before})" for name in names if name in before or name.split()[0] not in kinds_that_stay]

    try:
        wait(lambda: not differences(), "the cluster to be as before", 10)
    except TimeoutError:
        raise AssertionError(f"not as before: {differences()}") from None


def seconds_until(install: Install, resource: str, is_it: Callable[[Json], bool], save: Callable[[], object]) -> float:
    """Times the way from a save to the first object of a kind that shows it."""
    with subprocess.Popen(["kubectl", "get", "--raw", f"{resource.format(install.name)}?watch=1&resourceVersion=0&timeoutSeconds=60"], stdout=subprocess.PIPE, text=True) as watch:
        assert watch.stdout
        # The watch starts with the objects that are there, of which there is at least one.
        watch.stdout.readline()
        save()
        saved = time.monotonic()
        is_seen = any(is_it(json.loads(line)["object"]) for line in watch.stdout)
        watch.kill()
        assert is_seen, f"the save did not reach {resource}"
        return time.monotonic() - saved


def kubeconfig_with(install: Install, user: Json | None = None, server: str | None = None) -> Path:
    config = json.loads(kubectl("config", "view", "--raw", "--flatten", "-o", "json"))
    config["users"][0]["user"] = user or config["users"][0]["user"]
    config["clusters"][0]["cluster"]["server"] = server or config["clusters"][0]["cluster"]["server"]
    path = install.folder / "kubeconfig"
    path.write_text(json.dumps(config))
    return path
