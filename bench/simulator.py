#!/usr/bin/env python3
"""Measures the simulator on the corpus, in wave instructions for each second of processor time.

Starting the process and reading the files do not count: a run of one step is subtracted.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

RUNS = 5


def processor_time(command: list[str | Path]) -> float:
    """The shortest of several runs."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def once() -> float:
        before = used()
        subprocess.run(command, capture_output=True, check=False)
        return used() - before

    return min(once() for _ in range(RUNS))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", help="a folder of the corpus, such as gfx1100")
    parser.add_argument("--lanelift", type=Path, default=Path("target/release/lanelift"))
    parser.add_argument("--corpus", type=Path, default=os.environ.get("LANELIFT_CORPUS", "corpus"))
    parser.add_argument("--least", type=int, default=10_000, help="leave out shorter runs")
    options = parser.parse_args()

    rates = []
    with tempfile.TemporaryDirectory() as work:
        code = Path(work) / "kernel.hsaco"
        for launch in sorted((options.corpus / options.target).glob("*/*.launch.json")):
            source = launch.with_name(launch.name.replace(".launch.json", ".ll"))
            subprocess.check_call(
                [options.lanelift, "compile", source, "--target", options.target, "-o", code]
            )
            run = [
                options.lanelift,
                "run",
                code,
                "--launch",
                launch,
                "--data",
                options.corpus / "data",
            ]
            instructions = json.loads(subprocess.check_output([*run, "--json"]))["instructions"]
            if instructions >= options.least:
                seconds = processor_time(run) - processor_time([*run, "--step-limit", "1"])
                rates.append(instructions / seconds / 1e6)
                print(
                    f"{source.parent.name + '/' + source.stem:34} {instructions:8} {rates[-1]:6.1f}"
                )
    if not rates:
        parser.error(f"no launch files for {options.target} in {options.corpus}")
    print(
        f"millions a second: {statistics.geometric_mean(rates):.1f}, from {min(rates):.1f} to {max(rates):.1f}"
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
