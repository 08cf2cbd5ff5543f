"""Follows a walk-through as a reader would, in one shell in a scratch clone: walk.py PAGE [NAME=VALUE...]

A page has two kinds of code block, and any other is refused, so that no command can go untried.

- An `sh` block sets the reader's variables. Each NAME=VALUE then takes the place of the page's value.
- In a `console` block, a command starts with `$ ` and goes on after a backslash. It must exit 0, or N if it ends in
  `# exits N`. The lines below it must be among its output, whole and in order. `…` stands for any text, and runs of
  spaces are alike. If it prints nothing itself, they are awaited from the job that a command ending in `&` has started.
"""

import contextlib
import os
import re
import select
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

PATIENCE = 200


@dataclass
class Step:
    place: str
    command: str
    shown: list[str] = field(default_factory=list)

    def status(self) -> int:
        stated = re.search(r"# exits (\d+)$", self.command)
        return int(stated[1]) if stated else 0

    def first_missing(self, output: str) -> str | None:
        lines = (" ".join(line.split()) for line in output.splitlines())
        for shown in self.shown:
            pattern = ".*".join(re.escape(part) for part in " ".join(shown.split()).split("…"))
            if not any(re.fullmatch(pattern, line) for line in lines):
                return shown
        return None


def read(page: Path, settings: dict[str, str]) -> list[Step]:
    steps: list[Step] = []
    language, has_command = None, False
    for number, line in enumerate(page.read_text().splitlines(), 1):
        place = f"{page}:{number}"
        if line.lstrip().startswith(("```", "~~~")):
            if line not in (["```"] if language else ["```sh", "```console"]):
                sys.exit(f"{place}: only `sh` and `console` blocks at the left margin can be run")
            language, has_command = line[3:], False
        elif language == "sh":
            if not (assigned := re.match(r"(\w+)=", line)):
                sys.exit(f"{place}: an `sh` block may only set variables")
            steps.append(Step(place, line))
            if assigned[1] in settings:
                steps.append(Step(place, assigned[0] + shlex.quote(settings.pop(assigned[1]))))
        elif language and line.startswith("$ "):
            steps.append(Step(place, line[2:]))
            has_command = True
        elif language and has_command:
            if steps[-1].command.endswith("\\"):
                steps[-1].command += "\n" + line
            elif line.strip() not in ("", "…"):
                steps[-1].shown.append(line)
        elif language or line.lstrip().startswith("$ "):
            sys.exit(f"{place}: this line would not be checked")
    if settings or not steps:
        sys.exit(f"{page} lacks {', '.join(settings) or 'commands'}")
    return steps


def take(step: Step, shell: "subprocess.Popen[str]", scratch: Path) -> None:
    assert shell.stdin and shell.stdout
    own, of_jobs = scratch / "own", scratch / "jobs"
    own.write_text("")
    of_jobs.touch()
    start, began = of_jobs.stat().st_size, time.monotonic()

    def news() -> str:
        return of_jobs.read_bytes()[start:].decode(errors="replace")

    def fail(why: str) -> None:
        sys.exit(f"{own.read_text()}{news()}FAILED: {step.place}: {why}")

    print(f"$ {step.command}", flush=True)
    # The shell's own pipes carry only the commands and their outcomes, so a command gets neither.
    log = shlex.quote(str(of_jobs if step.command.endswith("&") else own))
    print(f"eval {shlex.quote(step.command)} </dev/null &>>{log}; echo $? $(jobs -pr)", file=shell.stdin, flush=True)
    if not select.select([shell.stdout], [], [], PATIENCE)[0]:
        fail(f"it has not ended after {PATIENCE} s")
    status, *jobs = shell.stdout.readline().split() or ["the end of the shell"]
    if status != str(step.status()):
        fail(f"wanted exit {step.status()}, and got {status}")
    output = own.read_text()
    while (missing := step.first_missing(output or news())) is not None:
        if output or not any(Path("/proc", job).exists() for job in jobs) or time.monotonic() > began + PATIENCE:
            fail(f"the output lacks: {missing}")
        time.sleep(0.1)
    took = time.monotonic() - began
    print(output + news(), end=f"({took:.0f} s)\n" if took > 1 else "", flush=True)


def main(page: str, *settings: str) -> None:
    steps = read(Path(page), dict(setting.split("=", 1) for setting in settings))
    steps.append(Step(f"{page} must end in the clone, and leave no job and no file", '[[ -d catalogs && -z $(jobs -pr; git status --porcelain) ]]'))
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch, "olmcat")
        subprocess.run(["git", "clone", "--quiet", ".", clone], check=True)
        bash = ["bash", "-u", "-o", "pipefail"]
        with subprocess.Popen(bash, cwd=clone, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True) as shell:
            try:
                for step in steps:
                    take(step, shell, Path(scratch))
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
    print(f"{page}: each command has run, and {sum(len(step.shown) for step in steps)} lines of output are as shown")


if __name__ == "__main__":
    main(*sys.argv[1:])
