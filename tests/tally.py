"""Sums up meson's test logs as "N passed, N failed".

Individual tests are counted, not programs. A test that ran several times counts once, and has
passed only if it passed every time.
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
EXCERPT_LINES = 10
EXCERPT_LENGTH = 1000


def excerpt(output: str) -> str:
    lines = output[:EXCERPT_LENGTH].strip().splitlines()[:EXCERPT_LINES]
    return "".join(f"    {line}\n" for line in lines)


@dataclass
class Program:
    tests: int = 1
    failures: dict[str, str] = field(default_factory=dict)  # each with what it printed

    def add_run(self, passed: bool, output: str) -> None:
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

    passed = failed = 0
    for name, program in sorted(read_logs(arguments.logs).items()):
        for failure, cause in sorted(program.failures.items()):
            print(f"FAILED {name}: {failure}\n{cause}", end="")
        passed += max(program.tests - len(program.failures), 0)
        failed += len(program.failures)
    failed = failed or arguments.failed_steps
    print(f"{passed} passed, {failed} failed")
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
