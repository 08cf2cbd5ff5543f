"""polling.py SCRATCH: three servers that poll fail no call and grow in nothing, whatever their sources go through.

One follows a branch over git's own protocol, one a tag of the registry on port 5000, and one the first server.
"""

import os
import re
import shutil
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from registry import Registry

UPDATES = 200
OLMCAT, SCRATCH = os.environ["OLMCAT"], Path(sys.argv[1])
WORK = SCRATCH / "work"
CRDS = "catalogs/lighthouse/*/manifests/crd.yaml"
ORIGINAL = next(Path().glob(CRDS)).read_text()
# The sources are reached through these ports, so that an outage is the end of a proxy.
PROXIES = {9419: 9418, 5001: 5000, 50061: 50051}
PROCESSES: list[subprocess.Popen[bytes]] = []
is_over = False


def wait(holds: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline, f"it never happened that {what}"
        time.sleep(0.02)


def start(*command: object, log: str, **environment: str) -> subprocess.Popen[bytes]:
    with (SCRATCH / f"{log}.log").open("ab") as file:
        PROCESSES.append(subprocess.Popen([str(word) for word in command], stderr=file, env=os.environ | environment))
    return PROCESSES[-1]


def start_proxies() -> list[subprocess.Popen[bytes]]:
    return [start(sys.executable, Path(__file__).with_name("proxy.py"), *ports, log="proxy") for ports in PROXIES.items()]


class Server:
    def __init__(self, name: str, number: int, source: str) -> None:
        self.name, self.port, self.http, self.folder = name, 50051 + number, 8081 + number, SCRATCH / name
        self.folder.mkdir()
        flags = ["--poll", "100ms", "--plain-http", "--index", self.folder / "index.db", "--listen", f"127.0.0.1:{self.port}"]
        places = {"TMPDIR": str(self.folder), "OLMCAT_CACHE": str(self.folder / "cache")}
        self.pid = start(OLMCAT, "serve", source, *flags, "--http", f"127.0.0.1:{self.http}", log=name, **places).pid
        self.client = Registry(f"127.0.0.1:{self.port}")
        wait(lambda: subprocess.run([OLMCAT, "probe", f"127.0.0.1:{self.port}"], capture_output=True, check=False).returncode == 0, f"{name} served")

    def is_out_of_date(self) -> bool:
        with urllib.request.urlopen(f"http://127.0.0.1:{self.http}/metrics") as answer:
            return b"olmcat_out_of_date 1" in answer.read().splitlines()

    def await_state(self, number: int, is_out_of_date: bool) -> None:
        wait(lambda: edits(self.client) == {number} and self.is_out_of_date() == is_out_of_date, f"{self.name} had {number}, out of date: {is_out_of_date}")

    def load(self) -> int:
        client, calls = Registry(f"127.0.0.1:{self.port}"), 0
        while not is_over:
            assert len(edits(client)) == 1, f"a listing of {self.name} mixed two states, or lacked the package"
            assert client.call("GetPackage", name="lighthouse").defaultChannelName == "stable"
            calls += 2
            time.sleep(0.02)
        return calls

    def footprint(self) -> tuple[int, int, int, int]:
        """KiB of heap and stacks, KiB on disk, descriptors and threads. The least of several looks misses a poll under way."""

        def look() -> tuple[int, int, int, int]:
            time.sleep(0.03)
            status = dict(line.split(":", 1) for line in Path(f"/proc/{self.pid}/status").read_text().splitlines())
            disk = subprocess.run(["du", "-sk", self.folder], capture_output=True, text=True, check=False).stdout
            return int(status["RssAnon"].split()[0]), int(disk.split()[0]), len(os.listdir(f"/proc/{self.pid}/fd")), int(status["Threads"])

        memory, disk, descriptors, threads = (min(values) for values in zip(*[look() for _ in range(10)]))
        return memory, disk, descriptors, threads


def edits(client: Registry) -> set[int]:
    return {int(number) for bundle in client.call("ListBundles") for number in re.findall(r"edit-(\d+)-", "".join(bundle.object))}


def git(*arguments: str) -> None:
    subprocess.run(["git", "-C", WORK, "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments], check=True, capture_output=True)


def push_image(*arguments: object) -> None:
    target = ["--to", "docker://127.0.0.1:5000/catalog:latest", "--plain-http"]
    subprocess.run([OLMCAT, "image", *map(str, arguments), *target], check=True, capture_output=True)


def publish(number: int, rewrites_history: bool = False) -> None:
    if rewrites_history:
        git("reset", "--hard", "HEAD~3")
    for crd in WORK.glob(CRDS):
        crd.write_text(ORIGINAL.replace("Where it stands.", f"edit-{number}-"))
    git("add", "--all")
    git("commit", "--message", f"Edit {number}")
    git("push", "--force", "../origin.git", "main")
    push_image(WORK / "catalogs", "--binary", SCRATCH / "server")


def publish_broken() -> None:
    """Pushes a commit with a syntax error, and an image whose catalog is cut short."""
    next(WORK.glob(CRDS)).write_text("kind: [")
    git("commit", "--all", "--message", "Break it")
    git("push", "../origin.git", "main")
    (SCRATCH / "configs").mkdir(exist_ok=True)
    (SCRATCH / "configs/catalog.json").write_text(f'{{"schema": "olm.package", "name": "lighthouse", "cut": "{time.time()}')
    subprocess.run(["tar", "-C", SCRATCH, "-czf", SCRATCH / "broken.tar.gz", "configs"], check=True)
    subprocess.run(["skopeo", "copy", "--quiet", "--dest-tls-verify=false", f"tarball:{SCRATCH}/broken.tar.gz", "docker://127.0.0.1:5000/catalog:latest"], check=True)


def prepare() -> None:
    shutil.copytree("catalogs", WORK / "catalogs")
    git("init", "--initial-branch", "main")
    git("init", "--bare", "../origin.git")
    # These images are never run, and a small program in olmcat's place makes them quick to build.
    source = 'const char *mark = "CREATE INDEX bundles_by_package"; void _start() {}'
    subprocess.run(["cc", "-static", "-nostdlib", "-x", "c", "-o", SCRATCH / "server", "-"], input=source, text=True, check=True)
    publish(0)
    start("git", "daemon", "--listen=127.0.0.1", "--export-all", f"--base-path={SCRATCH}", log="daemon")


def main() -> None:
    global is_over
    prepare()
    proxies = start_proxies()
    wait(lambda: subprocess.run(["git", "ls-remote", "git://127.0.0.1:9419/origin.git"], capture_output=True, check=False).returncode == 0, "git served")
    sources = {"git": "git+git://127.0.0.1:9419/origin.git#main:catalogs", "image": "docker://127.0.0.1:5001/catalog", "grpc": "grpc://127.0.0.1:50061"}
    servers = [Server(name, number, source) for number, (name, source) in enumerate(sources.items())]
    footprints = []
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(server.load) for server in servers]
        try:
            for number in range(1, UPDATES + 1):
                if number % 10 == 3:
                    publish_broken()
                    for server in servers[:2]:
                        server.await_state(number - 1, is_out_of_date=True)
                if is_outage := number % 20 == 7:
                    for proxy in proxies:
                        proxy.kill()
                        proxy.wait()
                publish(number, rewrites_history=number % 25 == 11)
                if is_outage:
                    for server in servers:
                        server.await_state(number - 1, is_out_of_date=True)
                    proxies = start_proxies()
                for server in servers:
                    server.await_state(number, is_out_of_date=False)
                if number in (40, UPDATES):
                    footprints.append([server.footprint() for server in servers])
        finally:
            is_over = True
        calls = [client.result() for client in clients]
    for server, count, early, late in zip(servers, calls, *footprints):
        print(f"{server.name}: {count} calls in {UPDATES} updates; (KiB of memory, KiB on disk, descriptors, threads) went from {early} to {late}")
        assert all(after <= before + room for before, after, room in zip(early, late, (2048, 32, 6, 1))), "something grows"


try:
    main()
finally:
    for process in PROCESSES:
        process.terminate()
