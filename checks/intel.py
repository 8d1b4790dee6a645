#!/usr/bin/env python3
"""Compiles the spir64 corpus for Intel's processors, and has Intel's tools judge the result.

Every kernel must pass the finalizer's verifier without a warning, and `ocloc validate` as a zebin.
With --compare, ocloc compiles it too. Our zebins are finalized with the options that ocloc uses.
"""

import argparse
import json
import os
import re
import resource
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

from intel_runs import WIDTHS
from tools import Failure, parser, report, run

PLATFORMS = {"tgllp": "TGLLP", "dg2": "DG2", "pvc": "PVCXT"}
PROGRAMS = Path(__file__).parent.parent / "crates/lanelift/tests/intel/programs"
EMPTY = 'target triple = "spir64"\ndefine spir_kernel void @k() { ret void }\n'
MOST_INSTRUCTIONS = 1.15


@dataclass
class Tools:
    lanelift: Path
    target: str
    work: Path

    def ours(self, module: Path, output: str, *flags: str) -> list[str | Path]:
        flags += ("--emit", "zebin") * output.endswith("zebin")
        return [
            self.lanelift,
            "compile",
            module,
            "--target",
            self.target,
            *flags,
            "-o",
            self.work / output,
        ]

    def theirs(self, module: Path) -> list[str | Path]:
        spirv = self.work / "kernel.spv"
        run("llc-22", "-mtriple=spirv64-unknown-unknown", "-filetype=obj", module, "-o", spirv)
        command: list[str | Path] = ["ocloc", "compile", "-q", "-spirv_input", "-file", spirv]
        command += ["-device", self.target, "--format", "zebin", "-out_dir", self.work]
        return [*command, "-output", "theirs", "-output_no_suffix"]

    def measure(self, command: list[str | Path], output: str) -> tuple[int, int]:
        """The width and the native instructions of a zebin's first kernel."""
        run(*command)
        kernel = json.loads(run(self.lanelift, "info", self.work / output, "--json"))["kernels"][0]
        return kernel["simd"], kernel["native_instructions"]

    def validate(self, module: Path, *flags: str) -> None:
        run(*self.ours(module, "kernel.visaasm", *flags))
        finalize = [
            "GenX_IR",
            "kernel.visaasm",
            "-platform",
            PLATFORMS[self.target],
            "-abiver",
            "2",
        ]
        # The finalizer's status is 1 even if it only says that it spilled.
        said = run("env", "-C", self.work, "sh", "-c", '"$@" 2>&1; [ $? -le 1 ]', "sh", *finalize)
        if faults := re.findall(
            r".*(?:error|warning|mismatch|out.of.bound).*", said, re.IGNORECASE
        ):
            raise Failure(faults[0])
        run(*self.ours(module, "ours.zebin", *flags))
        # The validator takes registers for 32 bytes, and so refuses even ocloc's own of these.
        if (self.target, flags) == ("pvc", ("--simd", "16")):
            return
        if "Binary is VALID" not in run("ocloc", "validate", "-file", self.work / "ours.zebin"):
            raise Failure("ocloc does not find the zebin valid")

    def times(self, module: Path, runs: int) -> list[float]:
        """The seconds that ocloc takes, and that we take to vISA and to a zebin."""
        repeats = 100
        to_visa = self.ours(module, "kernel.visaasm", "--repeat", str(repeats))
        commands = self.theirs(module), to_visa, self.ours(module, "ours.zebin")
        theirs, visa, zebin = (min(seconds(it) for _ in range(runs)) for it in commands)
        return [theirs, visa / repeats, zebin]


def seconds(command: list[str | Path]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare(tools: Tools, modules: dict[str, Path], runs: int) -> bool:
    """Prints a table, and says whether our code is small enough at either width."""
    (empty := tools.work / "empty.ll").write_text(EMPTY)
    start_up = tools.times(empty, 3 * runs) if runs else []
    rows = []
    print(
        f"{tools.target:42} ocloc@SIMD   same width    own width"
        + "  to vISA  to zebin" * bool(runs)
    )
    for name, module in modules.items():
        try:
            width, theirs = tools.measure(tools.theirs(module), "theirs")
        except Failure:
            print(f"{name:42} ocloc fails")
            continue
        _, same = tools.measure(
            tools.ours(module, "ours.zebin", "--simd", str(width)), "ours.zebin"
        )
        chosen, own = tools.measure(tools.ours(module, "ours.zebin"), "ours.zebin")
        row = [same / theirs, own / theirs]
        line = (
            f"{name:42}{theirs:8}@{width:<2}{same:8} {row[0]:4.2f}{own:6}@{chosen:<2} {row[1]:4.2f}"
        )
        if runs:
            peer, visa, zebin = tools.times(module, runs)
            # A difference of two timings says nothing below this.
            peer, zebin = max(peer - start_up[0], 1e-4), max(zebin - start_up[2], 1e-4)
            row += [peer / visa, peer / zebin]
            line += f"{row[2]:8.0f}x{row[3]:8.1f}x"
        print(line, flush=True)
        rows.append(row)
    means = [geometric_mean(column) for column in zip(*rows, strict=True)]
    print(
        f"{'geometric mean':61}{means[0]:5.2f}{means[1]:14.2f}",
        *(f"{it:7.1f}x" for it in means[2:]),
    )
    return max(means[:2]) <= MOST_INSTRUCTIONS


def modules_of(options: argparse.Namespace, target: str) -> dict[str, Path]:
    found = {
        f"{it.parent.name}/{it.stem}": it for it in sorted(options.corpus.glob("spir64/*/*.ll"))
    }
    for program in [] if options.compare else sorted(PROGRAMS.glob("*.ll")):
        found[f"programs/{program.stem}"] = program
    return {
        name: path
        for name, path in found.items()
        if re.search(options.only, name)
        and (target == "pvc" or not re.search(r"\bdouble\b", path.read_text()))
    }


def main() -> int:
    arguments = parser(__doc__)
    arguments.set_defaults(target=",".join(PLATFORMS))
    arguments.add_argument(
        "--corpus", type=Path, default=os.environ.get("LANELIFT_CORPUS", "corpus")
    )
    arguments.add_argument("--only", default="", help="a regular expression over source/name")
    arguments.add_argument(
        "--widths", action="store_true", help="every width, not only the default"
    )
    arguments.add_argument("--compare", action="store_true", help="count instructions beside ocloc")
    arguments.add_argument("--time", type=int, default=0, metavar="RUNS", help="and time both")
    options = arguments.parse_args()
    lanelift, passed = options.bin.resolve() / "lanelift", True

    def check(case: tuple[str, Path]) -> str:
        target, module = case
        with TemporaryDirectory() as folder:
            for flags in [[], *(["--simd", str(it)] for it in WIDTHS[target] if options.widths)]:
                Tools(lanelift, target, Path(folder)).validate(module, *flags)
        return f"{'programs' if module.parent == PROGRAMS else 'corpus kernels'} are valid for {target}"

    for target in options.target.split(","):
        modules = modules_of(options, target)
        if options.compare:
            with TemporaryDirectory() as folder:
                passed &= compare(Tools(lanelift, target, Path(folder)), modules, options.time)
        else:
            cases = {name: (target, module) for name, module in modules.items()}
            passed &= not report(cases, check, options.jobs)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
