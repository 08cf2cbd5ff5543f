"""same_rights.py FILE: the manifests on stdin grant each service account exactly what those in FILE do."""

import itertools
import sys
from typing import IO

import yaml


def rights(stream: IO[str]) -> set[tuple[str, ...]]:
    objects = [item for item in yaml.safe_load_all(stream) if item]
    roles = {(item["kind"], item["metadata"]["name"]): item["rules"] for item in objects if item["kind"].endswith("Role")}
    granted: set[tuple[str, ...]] = set()
    for binding in (item for item in objects if item["kind"].endswith("RoleBinding")):
        accounts = [subject["name"] for subject in binding["subjects"]]
        for rule in roles[binding["roleRef"]["kind"], binding["roleRef"]["name"]]:
            lists = [rule.get(key) or [""] for key in ("apiGroups", "resources", "resourceNames", "nonResourceURLs", "verbs")]
            granted.update(itertools.product([binding["kind"]], accounts, *lists))
    return granted


with open(sys.argv[1]) as file:
    before, after = rights(file), rights(sys.stdin)
assert before and before == after, f"these differ: {before ^ after}"
print(f"the same {len(before)} rights")
