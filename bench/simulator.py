#!/usr/bin/env python3
"""Measures the simulator on the corpus, in wave instructions for each second of processor time.

The corpus's launches are short, so each flat grid is repeated along Z until the run is long.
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


def rate(command: list[str | Path]) -> tuple[int, float]:
    """The instructions of a run, and how many millions it executes in a second."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    instructions = json.loads(subprocess.check_output(command))["instructions"]
    return instructions, instructions / (used() - before) / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", help="a folder of the corpus, such as gfx1100")
    parser.add_argument("--lanelift", type=Path, default=Path("target/release/lanelift"))
    parser.add_argument("--corpus", type=Path, default=os.environ.get("LANELIFT_CORPUS", "corpus"))
    parser.add_argument("--length", type=int, default=1_000_000, help="instructions in each run")
    options = parser.parse_args()

    rates = []
    with tempfile.TemporaryDirectory() as work:
        code, longer = Path(work) / "kernel.hsaco", Path(work) / "kernel.launch.json"
        for path in sorted((options.corpus / options.target).glob("*/*.launch.json")):
            source = path.with_name(path.name.replace(".launch.json", ".ll"))
            launch = {**json.loads(path.read_text()), "expect": {}}
            if launch["groups"][2] > 1 or source.parent.name.endswith("-raw"):
                continue
            subprocess.check_call(
                [options.lanelift, "compile", source, "--target", options.target, "-o", code]
            )
            run = [options.lanelift, "run", code, "--data", options.corpus / "data", "--json"]
            launch["groups"][2] = 1 + options.length // rate([*run, "--launch", path])[0]
            longer.write_text(json.dumps(launch))
            rates.append(rate([*run, "--launch", longer])[1])
            print(f"{source.parent.name + '/' + source.stem:34} {rates[-1]:6.1f}", flush=True)
    if not rates:
        parser.error(f"no launch files for {options.target} in {options.corpus}")
    print(
        f"millions a second: {statistics.geometric_mean(rates):.1f}, from {min(rates):.1f} to {max(rates):.1f}"
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
