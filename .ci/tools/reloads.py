"""reloads.py PID CATALOG INDEX_FOLDER: a thousand reloads under load fail no call, mix no answer and leak nothing."""

import os
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from registry import Registry

pid, catalog, kept = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
crds = list(catalog.glob("lighthouse/*/manifests/crd.yaml"))
shared, original = catalog / "..data", crds[0].read_text()
is_over = False


def publish(number: int) -> None:
    """Changes every bundle of the package at once, as a ConfigMap volume does."""
    (catalog / ".next").write_text(original.replace("Where it stands.", f"edit-{number}-"))
    (catalog / ".next").rename(shared)


def edits(registry: Registry) -> set[str]:
    return {number for bundle in registry.call("ListBundles") for number in re.findall(r"edit-(\d+)-", "".join(bundle.object))}


def load() -> int:
    registry, calls = Registry("127.0.0.1:50051"), 0
    while not is_over:
        assert len(edits(registry)) <= 1, "one listing mixed two states"
        assert registry.call("GetPackage", name="lighthouse").defaultChannelName == "stable"
        calls += 2
        time.sleep(0.002)
    return calls


def footprint() -> tuple[int, int, int]:
    """Kilobytes of heap and stacks (resident code comes and goes), descriptors, and bytes on disk."""
    memory = int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0])
    return memory, len(os.listdir(f"/proc/{pid}/fd")), sum(file.stat().st_size for file in kept.iterdir())


publish(0)
for crd in crds:
    crd.unlink()
    crd.symlink_to(shared)
watcher, footprints = Registry("127.0.0.1:50051"), []
with ThreadPoolExecutor() as pool:
    clients = [pool.submit(load) for _ in range(2)]
    try:
        for number in range(1, 1001):
            publish(number)
            deadline = time.monotonic() + 30
            while edits(watcher) != {str(number)}:
                assert time.monotonic() < deadline, f"edit {number} was never served"
                time.sleep(0.01)
            if number in (100, 1000):
                footprints.append(footprint())
    finally:
        is_over = True
    calls = sum(client.result() for client in clients)
early, late = footprints
print(f"{calls} calls during 1000 reloads; (KiB, descriptors, disk) went from {early} to {late}")
assert late[0] < early[0] + 2048 and late[1] <= early[1] + 12 and late[2] <= early[2] + 16384, "something grows"
