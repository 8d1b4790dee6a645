#!/usr/bin/env python3
"""Checks that time and memory grow in step with the input, on each shape of `stress.py`.

Each shape is compiled at about 20,000 and 200,000 instructions. The time is the processor time of
the whole command, the least of three runs, and the memory is its peak.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from scoreboard import usage
from stress import BODIES, MODULES

SHAPES = (*BODIES, *MODULES)
MOST_TIME, MOST_MEMORY = 15, 12


def module(shape: str, size: int, target: str) -> str:
    script = Path(__file__).with_name("stress.py")
    return subprocess.check_output(
        [sys.executable, script, shape, str(size), f"--target={target}"], text=True
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="+")
    parser.add_argument("--lanelift", type=Path, default=Path("target/release/lanelift"))
    parser.add_argument("--shape", action="append", choices=SHAPES)
    parser.add_argument("--instructions", type=int, default=200_000)
    options = parser.parse_args()
    failed = False
    for shape in options.shape or SHAPES:
        size = 10 * options.instructions // module(shape, 100, options.targets[0]).count("\n  ")
        for target in options.targets:
            with TemporaryDirectory() as work:
                source, figures = Path(work) / "stress.ll", []
                for factor in (1, 10):
                    source.write_text(module(shape, factor * size, target))
                    command = [options.lanelift, "compile", source, f"--target={target}"]
                    figures.append(min(usage([*command, "-o", f"{work}/out"]) for _ in range(3)))
            (time, memory), (more_time, more_memory) = figures
            is_steep = more_time > MOST_TIME * time or more_memory > MOST_MEMORY * memory
            failed |= is_steep
            print(
                f"{shape:12} {target:8} {more_time * 1e3:6.0f} ms {more_time / time:5.1f}x "
                f"{more_memory / 2**20:6.0f} MiB {more_memory / memory:5.1f}x{'  STEEP' * is_steep}",
                flush=True,
            )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
