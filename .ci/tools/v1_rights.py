"""v1_rights.py SOURCE COUNT [PACKAGE]: under a real OLM v1, operators install, upgrade and uninstall with only the rights that `subscribe` prints.

For PACKAGE, each rule is then taken away in turn, which must make a step fail.
"""

import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bundles import Json
from extensions import OLMCAT, REGISTRY, add_stand_ins, create, delete, kubectl, olmcat, outcome, released, uninstall, unlike_packages
from stand_ins import run

MOST_HOPS = 3
NAMESPACES = (f"rights-{number}" for number in itertools.count())


@dataclass
class Way:
    package: str
    channel: str
    # From the first install to the head.
    versions: list[str]
    image: str = ""

    def publish(self, source: Path) -> None:
        self.image = f"{REGISTRY}/catalogs/{self.package}:it"
        wanted = f"{self.package}/{self.channel}@>={self.versions[0]}"
        flags = ["--package", wanted, "--plain-http", "--bundle-image", f"{REGISTRY}/bundles/{{package}}:v{{version}}"]
        result = run(OLMCAT, "image", str(source / self.package), "--to", f"docker://{self.image}", *flags)
        assert result.returncode == 0, result.stderr
        for version in self.versions:
            add_stand_ins(olmcat("manifests", source / self.package, "--package", self.package, "--version", version)[1]["items"])

    def printed(self) -> list[Json]:
        flags = ["--olm-v1", "--plain-http", "--package", self.package, "--version", self.versions[0], "-n", next(NAMESPACES)]
        return list(olmcat("subscribe", f"docker://{self.image}", *flags)[1]["items"])

    def live(self, objects: list[Json]) -> str:
        """Returns "ok", or the step that fails and why."""
        *others, catalog, extension = objects
        name, made = extension["metadata"]["name"], []
        create(*others, catalog)
        kubectl("wait", "--for=condition=Serving", f"clustercatalog/{catalog['metadata']['name']}")
        create(extension)
        step, words = "install", outcome(name, self.versions[0])
        if words == "ok":
            made = released(name)
            kubectl("patch", "clusterextension", name, "--type=json", "-p", '[{"op": "remove", "path": "/spec/source/catalog/version"}]')
            step, words = "upgrade", outcome(name, self.versions[-1])
        if words == "ok":
            made += released(name)
        left = uninstall(name, made)
        if words == "ok":
            step, words = "uninstall", left
        delete(*others)
        kubectl("delete", "-f-", stdin=catalog)
        return words if words == "ok" else f"{step}: {words}"


def ways(source: Path) -> Iterator[Way]:
    """For each package, the longest of the short ways to its head that `plan` passes."""
    for package in unlike_packages(source):
        name, channel = package["name"], package["defaultChannel"]
        if not (source / name).is_dir():
            continue
        asked = ["plan", source / name, "--olm-v1", "--package", name, "--channel", channel, "--kube-version", "1.34"]
        folders = sorted((one.name.lstrip("v") for one in (source / name).glob("*/")), key=lambda text: [part.zfill(9) for part in text.split(".")])
        for start in folders[-1 - MOST_HOPS : -1]:
            if any(run(OLMCAT, *map(str, asked), flag, start).returncode for flag in ("--version", "--from")):
                continue
            versions = [start, *(step["bundles"][0]["version"] for step in olmcat(*asked, "--from", start)[1]["steps"])]
            if versions[1:] and versions[-1] == package["version"]:
                yield Way(name, channel, versions)
                break


def spare_rules(way: Way) -> list[Json]:
    """The rules without which every step still works."""
    spare = []
    roles = [(place, len(one["rules"])) for place, one in enumerate(way.printed()) if "rules" in one]
    assert roles
    for place, count in roles:
        for number in range(count):
            objects = way.printed()
            rule = objects[place]["rules"].pop(number)
            words = way.live(objects)
            print(f"  without {rule['verbs']} on {rule.get('resources') or rule['nonResourceURLs']}: {words[:160]}", flush=True)
            spare += [rule] * (words == "ok")
    print(f"{way.package} has {sum(count for _, count in roles)} rules, of which {len(spare)} are spare")
    return spare


def main() -> None:
    source, count, closer = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
    passed, spare = 0, []
    for way in itertools.islice(ways(source), count):
        way.publish(source)
        words = way.live(way.printed())
        print(f"{way.package} {' -> '.join(way.versions)}: {words[:1500]}", flush=True)
        passed += words == "ok"
        if way.package in closer:
            closer.remove(way.package)
            spare += spare_rules(way)
    print(f"{passed} of {count} install, upgrade and uninstall")
    sys.exit(passed < count or bool(spare) or bool(closer))


if __name__ == "__main__":
    main()
