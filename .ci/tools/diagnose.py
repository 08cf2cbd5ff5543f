"""Runs `doctor` each second beside faults and healthy installs, inside node.sh: diagnose.py SCRATCH [NAME...]

From 30 s after a fault is set up, `doctor` must exit 1 and name it. If the fault has a fix, that is
pasted into a shell, and must heal it. A healthy install or upgrade must never give an error.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bundles import Json
from faults import FAULTS, Outcome
from healthy import HEALTHY
from installs import OLM, Install, wait

FAULT_AGE = 30
WATCHED_FOR = 20
AT_ONCE = 4


def errors(report: Json) -> list[Json]:
    return [finding for finding in report["findings"] if finding["severity"] == "error"]


def watch(install: Install, goes_on: Callable[[], bool]) -> list[tuple[float, int, Json]]:
    """Each sample has the time at which `doctor` was started."""
    samples = []
    with (install.folder.parent / f"{install.name}.jsonl").open("a") as log:
        while goes_on():
            started = time.monotonic()
            samples.append((started, *install.doctor()))
            print(json.dumps(samples[-1]), file=log, flush=True)
            time.sleep(max(0, started + 1 - time.monotonic()))
    return samples


def settle(install: Install) -> None:
    wait(lambda: install.doctor() == (0, {"health": "healthy", "findings": []}), "a clean report")


def try_fault(install: Install, set_up: Callable[[Install], Outcome]) -> str:
    outcome = set_up(install)
    start = time.monotonic()
    samples = watch(install, lambda: time.monotonic() < start + FAULT_AGE + WATCHED_FOR)
    passes = [at - start for at, status, _ in samples if status == 0]
    late = [report for at, _, report in samples if at - start >= FAULT_AGE]
    if max(passes, default=0) >= FAULT_AGE or not late:
        raise AssertionError(f"exit 0 after {max(passes, default=0):.0f} s, with {len(late)} samples past {FAULT_AGE} s")
    named = [found for found in errors(late[-1]) if found["code"] == outcome.code and outcome.words in found["message"]]
    if not named:
        raise AssertionError(f"no {outcome.code} with {outcome.words!r} in {late[-1]}")
    said = f"exit 1 from {max(passes, default=-1) + 1:.0f} s on, in {len(late)} of {len(late)} late samples\n  {named[0]['message'][:400]}"
    if not outcome.heals_to:
        return said
    outcome.first()
    command = named[0]["fix"]["command"]
    pasted = subprocess.run(["sh", "-c", command], capture_output=True, text=True, check=False)
    if pasted.returncode:
        raise AssertionError(f"{command}: {pasted.stderr}")
    install.reach(*outcome.heals_to)
    settle(install)
    return f"healed; {said}\n  {command[:400]}"


def try_healthy(install: Install, steps: Callable[[Install], None]) -> str:
    def work() -> None:
        steps(install)
        settle(install)
        time.sleep(5)

    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(work)
        samples = watch(install, lambda: not done.done())
        done.result()
    alarms = [report for _, status, report in samples if status]
    if alarms:
        raise AssertionError(f"{len(alarms)} of {len(samples)} samples have an error: {errors(alarms[0])}")
    under_way = sum(report["health"] == "underWay" for *_, report in samples)
    return f"no error in {len(samples)} samples, of which {under_way} are under way"


def attempt(name: str, scratch: Path) -> str:
    install = Install(name, scratch)
    try:
        result = "right: " + (try_fault(install, FAULTS[name]) if name in FAULTS else try_healthy(install, HEALTHY[name]))
    except (AssertionError, KeyError, OSError, RuntimeError, subprocess.SubprocessError) as error:
        result = f"WRONG: {error!r}\n  {install.doctor()}"
        (scratch / f"{install.name}.yaml").write_text(install.kubectl("get", "-o", "yaml", f"subscriptions.{OLM},installplans,csv,catalogsources,operatorgroups,pods,jobs,deployments,events"))
    install.remove()
    print(f"{name}: {result}", flush=True)
    return result


def main() -> None:
    scratch, *names = sys.argv[1:]
    Path(scratch).mkdir(parents=True, exist_ok=True)
    names = names or [*HEALTHY, *FAULTS]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        results = dict(zip(names, pool.map(lambda name: attempt(name, Path(scratch)), names), strict=True))
    right = {name for name, result in results.items() if result.startswith("right")}
    healed = sum(result.startswith("right: healed") for result in results.values())
    print(f"{len(right & FAULTS.keys())} of {len(results.keys() & FAULTS.keys())} faults named, and {healed} healed by the fix")
    print(f"{len(right & HEALTHY.keys())} of {len(results.keys() & HEALTHY.keys())} healthy installs without an error")
    sys.exit(len(right) < len(names))


if __name__ == "__main__":
    main()
