"""dry_run_heads.py SOURCE: `manifests` of each default head passes a server-side dry run, or is refused."""

import json
import os
import sys

from stand_ins import run, stand_in

OLMCAT, source = os.environ["OLMCAT"], sys.argv[1]
passed, refused, failed = 0, 0, 0
for package in json.loads(run(OLMCAT, "list", source, "-o", "json").stdout)["packages"]:
    result = run(OLMCAT, "manifests", source, "--package", package["name"], "--kube-version", "1.34", "-o", "json")
    if result.returncode:
        assert result.returncode == 1, result.stderr
        refused += 1
        print(result.stderr.strip().splitlines()[-1])
        continue
    objects = json.loads(result.stdout)
    run("kubectl", "create", "-f-", stdin=objects["items"][0])
    for item in objects["items"]:
        stand_in(item)
    result = run("kubectl", "apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f-", stdin=objects)
    passed, failed = passed + (not result.returncode), failed + bool(result.returncode)
    if result.returncode:
        print(f"FAILED {package['name']}:", *[line[:400] for line in result.stderr.splitlines() if not line.startswith("Warning")][:3])
print(f"{passed} pass, {refused} are refused with a reason, {failed} fail")
sys.exit(failed > 0 or refused > passed // 10)
