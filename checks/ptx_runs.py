#!/usr/bin/env python3
"""Runs every sm_90 kernel of the corpus in the simulator, as llc's PTX and as ours.

Kernels without a launch file get generated inputs, and must agree with the reference interpreter.
With --random, it has ptxas assemble our PTX for that many random kernels instead.
"""

import argparse
import os
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from corpus import Checker
from opencl_inputs import all_inputs
from tools import Failure, parser, report, run


def run_both(source: Path, checker: Checker) -> str:
    with TemporaryDirectory() as folder:
        work, ptx = Path(folder), Path(folder, "kernel.ptx")
        launch, data = source.with_suffix(".launch.json"), checker.corpus / "data"
        if not launch.exists():
            if not (inputs := checker.opencl.get(f"{source.parent.name}/{source.stem}")):
                return "have no inputs and are not run"
            launch, data = checker.opencl_launch(source, inputs, work), work
        llc = ["llc-22", "-O3", "-mtriple=nvptx64-nvidia-cuda", f"-mcpu={checker.target}"]
        llc += ["-mattr=+ptx87", f"-nvptx-short-ptr={'-p3:32:32' in source.read_text()}"]
        ours = [str(checker.lanelift), "compile", "--target", checker.target]
        for name, compiler in [("llc's", llc), ("our", ours)][not checker.llc :]:
            try:
                run(*compiler, source, "-o", ptx)
                run(checker.lanelift, "run", ptx, "--launch", launch, "--data", data)
            except Failure as failure:
                raise Failure(f"{name} PTX: {failure}") from failure
    return f"are right on {'generated inputs' if data == work else 'their launch files'}"


def assemble(seed: int, options: argparse.Namespace) -> str:
    with TemporaryDirectory() as folder:
        source, ptx = Path(folder, "kernel.ll"), Path(folder, "kernel.ptx")
        target = ["--target", options.target]
        source.write_text(run(options.bin / "lanelift-fuzz", "print", str(seed), *target))
        run(options.bin / "lanelift", "compile", source, *target, "-o", ptx)
        run(options.ptxas, "-O0", f"-arch={options.target}", ptx, "-o", os.devnull)
    return "are accepted by ptxas"


def main() -> int:
    arguments = parser(__doc__)
    arguments.set_defaults(target="sm_90a")
    arguments.add_argument(
        "--corpus", type=Path, default=os.environ.get("LANELIFT_CORPUS", "corpus")
    )
    arguments.add_argument("--only", default="", help="a regular expression over source/name")
    arguments.add_argument("--no-llc", action="store_true", help="leave out llc's PTX")
    arguments.add_argument("--random", type=int, metavar="COUNT")
    arguments.add_argument("--ptxas", default="ptxas")
    options = arguments.parse_args()
    if options.random:
        seeds = {f"seed {seed}": seed for seed in range(options.random)}
        return int(bool(report(seeds, lambda seed: assemble(seed, options), options.jobs)))

    lanelift, llc = options.bin / "lanelift", not options.no_llc
    checker = Checker(lanelift, options.corpus, options.target, None, llc, all_inputs())
    paths = sorted((options.corpus / "sm_90").glob("*/*.ll"))
    sources = {f"{path.parent.name}/{path.stem}": path for path in paths}
    chosen = {name: path for name, path in sources.items() if re.search(options.only, name)}
    return int(bool(report(chosen, lambda source: run_both(source, checker), options.jobs)))


if __name__ == "__main__":
    sys.exit(main())
