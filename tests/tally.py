"""Sums up meson's test logs as "N passed, N failed, N skipped".

Individual tests are counted, not programs. A test that ran several times counts once, and has
passed only if it never failed. It is skipped only if every run skipped it, so one that needs root
has passed when the root pass ran it.
"""

import argparse
import json
import re
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

# What libcheck prints, and what Node's test runner prints as TAP.
TOTAL = re.compile(r"^(?:\d+%: Checks: |# tests )(\d+)", re.MULTILINE)
FAILURE = re.compile(r"^(?:\S+:\d+:[FE]:[^:]*:|\s*not ok \d+ - )([^:\n]+(?::\d+)?)", re.MULTILINE)
# What tests/skip.h prints, and the same in TAP.
SKIPS = (re.compile(r"^SKIPPED (\w+:\d+): (.*)", re.MULTILINE),
         re.compile(r"^\s*ok \d+ - (.*?) # SKIP ?(.*)", re.MULTILINE))
EXCERPT_LINES = 10
EXCERPT_LENGTH = 1000


def excerpt(output: str) -> str:
    lines = output[:EXCERPT_LENGTH].strip().splitlines()[:EXCERPT_LINES]
    return "".join(f"    {line}\n" for line in lines)


@dataclass
class Program:
    tests: int = 1
    failures: dict[str, str] = field(default_factory=dict)  # each with what it printed
    skips_by_run: list[dict[str, str]] = field(default_factory=list)  # each with its reason

    def skips(self) -> dict[str, str]:
        """The tests that every run skipped, each with its reasons."""
        runs = self.skips_by_run
        return {name: "; ".join(sorted({run[name] for run in runs}))
                for name in runs[0]
                if name not in self.failures and all(name in run for run in runs)}

    def add_run(self, passed: bool, output: str) -> None:
        self.skips_by_run.append(dict(found for skip in SKIPS for found in skip.findall(output)))
        self.tests = max(self.tests, sum(map(int, TOTAL.findall(output))))
        if not passed:
            starts = {found[1]: found.start() for found in FAILURE.finditer(output)}
            for name, start in (starts or {"the program as a whole": -EXCERPT_LENGTH}).items():
                self.failures[name] = excerpt(output[start:])


def read_logs(directory: Path) -> dict[str, Program]:
    programs: dict[str, Program] = defaultdict(Program)
    for log in directory.rglob("*.json"):
        for line in log.read_bytes().splitlines():
            run = json.loads(line)
            programs[run["name"]].add_run(run["result"] == "OK", run.get("stdout") or "")
    return programs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help="a directory of meson's JSON logs")
    parser.add_argument("--failed-steps", type=int, default=0,
                        help="counted as failures when no test accounts for them")
    arguments = parser.parse_args()

    programs = sorted(read_logs(arguments.logs).items())
    passed = failed = skipped = 0
    for name, program in programs:
        for test, reason in sorted(program.skips().items()):
            print(f"SKIPPED {name}: {test}: {reason}")
        skipped += len(program.skips())
    for name, program in programs:
        for failure, cause in sorted(program.failures.items()):
            print(f"FAILED {name}: {failure}\n{cause}", end="")
        passed += max(program.tests - len(program.failures) - len(program.skips()), 0)
        failed += len(program.failures)
    failed = failed or arguments.failed_steps
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 0 if passed + skipped and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
