#!/usr/bin/env python3
"""Checks the outcome of each `NAME.ll` in a folder of hard cases.

A case starts with the lines `; target: T` (or `none`) and `; outcome: O`. The outcome is `runs`
(with `NAME.launch.json`), `compiles`, `error` or `compiles-or-error`.
"""

import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tools import Failure, parser, report, run


def header(case: Path, key: str) -> str:
    return str(re.findall(rf"(?m)^; {key}: (\S+)", case.read_text())[0])


def check(lanelift: Path, case: Path) -> str:
    target, outcome = header(case, "target"), header(case, "outcome")
    with TemporaryDirectory() as folder:
        output = Path(folder) / "output"
        command: list[str | Path] = [lanelift, "compile", case, "-o", output]
        command += [] if target == "none" else ["--target", target]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
        compiled = done.returncode == 0 and output.exists()
        refused = done.returncode == 1 and not output.exists() and "error" in done.stderr
        if not {"error": refused, "compiles-or-error": compiled or refused}.get(outcome, compiled):
            raise Failure(
                f"expected `{outcome}`, got status {done.returncode}: {done.stderr[:300]}"
            )
        if outcome == "runs":
            for file in (case, output):
                run(lanelift, "run", file, "--launch", case.with_suffix(".launch.json"))
    return f"have the outcome `{outcome}`"


def main() -> int:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path)
    options = arguments.parse_args()
    paths = sorted(options.folder.glob("*.ll"))
    cases = {
        path.stem: path for path in paths if header(path, "target") in (options.target, "none")
    }
    return int(bool(report(cases, partial(check, options.bin / "lanelift"), options.jobs)))


if __name__ == "__main__":
    sys.exit(main())
