#!/usr/bin/env python3
"""Runs spir64 kernels in the vISA simulator at each width, against the reference interpreter.

The kernels are those of the corpus, and the probes in checks/opencl, which need clang. The vISA is
ours, or with --igc what Intel's compiler dumps, which is how the simulator itself is proved.
"""

import argparse
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

import numpy as np

import igc_dumps
from corpus import Checker
from opencl_inputs import HEIGHT, SIDE, WIDTH, Argument, Inputs, all_inputs, image_inputs
from tools import Failure, parser, report, run

WIDTHS = {"tgllp": (8, 16, 32), "dg2": (8, 16, 32), "pvc": (16, 32)}
PROBES = Path(__file__).with_name("opencl")
# Two workgroups, of which the last thread is not full at any width.
PROBE_LANES = 52
# Where IGC 1.0.12504 itself is wrong: what the module has, what the simulator says, and why.
IGC_FAULTS = [
    ("i64 @llvm.fshl|i64> @llvm.fshl", "has no 64-bit", "IGC rotates with 64-bit instructions"),
    ("> @llvm.fshl", "address is undefined", "IGC rotates only a vector's first element"),
    ("", "out-of-bounds region.*\n.*svm_block_st", "IGC stores 16 bytes of an 8-byte variable"),
]


@dataclass
class Kernel:
    name: str
    module: Path
    inputs: Inputs
    # What Intel's compiler reads, if not the module as SPIR-V.
    source: Path | None = None


def probe_inputs(source: Path, kernel: str) -> Inputs:
    rng = np.random.default_rng(0)
    is_near = kernel.startswith("near_")
    args: list[Argument]
    if source.stem == "images":
        args = [rng.random((HEIGHT, WIDTH, 4), np.float32) for _ in range(2)]
        # Normalized, mirrored and nearest.
        args += ["i32:25"] * is_near
        return Inputs((3, 2), (SIDE, SIDE), args, 1e-4 * is_near, kernel=kernel)
    words = rng.integers(0, 1 << 32, 512, np.uint32)
    floats = rng.uniform(-4, 4, 512).astype(np.float32)
    args = [np.zeros(64 * PROBE_LANES, np.float32 if is_near else np.uint32), words, floats]
    return Inputs((2, 1), (PROBE_LANES, 1), args, 1e-4 * is_near, kernel=kernel)


def kernels(corpus: Path, work: Path) -> Iterator[Kernel]:
    known = all_inputs() | image_inputs()
    for module in sorted((corpus / "spir64").glob("*/*.ll")):
        if inputs := known.get(name := f"{module.parent.name}/{module.stem}"):
            inputs.kernel = re.findall(r"_kernel void @(\w+)", module.read_text())[0]
            yield Kernel(name, module, inputs)
    for source in (PROBES / "probes.cl", PROBES / "images.cl"):
        module = work / f"{source.stem}.ll"
        flags = ["-target", "spir64", "-cl-std=CL2.0", "-O1", "-S", "-emit-llvm"]
        run("clang-22", *flags, source, "-o", module)
        for name in re.findall(r"^kernel void (\w+)", source.read_text(), re.MULTILINE):
            yield Kernel(f"{source.stem}/{name}", module, probe_inputs(source, name), source)


def fault_of_igc(kernel: Kernel, failure: Failure) -> str | None:
    module = kernel.module.read_text()
    for has, says, cause in IGC_FAULTS:
        if re.search(has, module) and re.search(says, str(failure)):
            return cause
    return None


@dataclass
class Runner:
    options: argparse.Namespace
    dumps: Path
    runs: list[str]
    dumping = Lock()

    def igc(self, kernel: Kernel, target: str, simd: int, work: Path) -> str | None:
        # For the corpus, IGC chooses the width.
        source, width = kernel.source, simd if kernel.source else None
        folder = self.dumps / f"{kernel.module.stem}-{target}-{width or 'chosen'}"
        # pvc has no sampler, and there IGC leaves out the reads of an image.
        if target == "pvc" and "spirv.Image" in kernel.module.read_text():
            return None
        spirv = work / "kernel.spv"
        with self.dumping:
            if not source and not folder.exists():
                flags = ["-mtriple=spirv64-unknown-unknown", "-filetype=obj"]
                run("llc-22", *flags, kernel.module, "-o", spirv)
            if not igc_dumps.dump(source or spirv, target, width, folder):
                return None
            inputs = kernel.inputs
            text = igc_dumps.launchable(folder, target, simd, inputs.kernel, len(inputs.args))
        # Forced to split 32 lanes in two, IGC passes only the first half to a subroutine.
        is_broken = text and "(M5, 16)" in text and " call (M1, 32)" in text
        return None if is_broken else text

    def ours(self, kernel: Kernel, target: str, simd: int, work: Path) -> str | None:
        if target != "pvc" and re.search(r"\bdouble\b", kernel.module.read_text()):
            return None
        # Without a sampler, pvc has only the simplest reads of an image, and the probes use others.
        if target == "pvc" and kernel.module.stem == "images":
            return None
        flags = ["--target", target, "--simd", str(simd), "-o", str(work / "ours.visaasm")]
        run(self.options.bin / "lanelift", "compile", kernel.module, *flags)
        return (work / "ours.visaasm").read_text()

    def check(self, kernel: Kernel) -> str:
        lanelift, verdicts, failures = self.options.bin / "lanelift", [], []
        checker = Checker(lanelift, self.options.corpus, "", None, False, {})
        compile_one = self.igc if self.options.igc else self.ours
        has_sub_groups = "sub_group" in kernel.inputs.kernel
        with TemporaryDirectory() as folder:
            work, launch = Path(folder), None
            for target in self.options.target.split(","):
                for simd in WIDTHS[target]:
                    if not launch or has_sub_groups:
                        width = ["--simd", str(simd)]
                        launch = checker.opencl_launch(kernel.module, kernel.inputs, work, *width)
                    try:
                        if text := compile_one(kernel, target, simd, work):
                            (work / "kernel.visaasm").write_text(text)
                            run(lanelift, "run", work / "kernel.visaasm", "--launch", launch)
                            verdicts.append("right")
                    except Failure as failure:
                        if self.options.igc and (cause := fault_of_igc(kernel, failure)):
                            verdicts.append(f"rightly refused: {cause}")
                        else:
                            failures.append(f"{target}, SIMD{simd}: {failure}")
        self.runs.extend(verdicts + ["wrong"] * len(failures))
        if failures:
            raise Failure(f"{len(failures)} runs fail, first {failures[0]}")
        kind = "probes" if kernel.source else "corpus kernels"
        return (
            f"{kind} {'agree' if 'right' in verdicts else 'are not compiled, or rightly refused'}"
        )


def main() -> int:
    arguments = parser(__doc__)
    arguments.set_defaults(target=",".join(WIDTHS))
    arguments.add_argument(
        "--corpus", type=Path, default=os.environ.get("LANELIFT_CORPUS", "corpus")
    )
    arguments.add_argument("--only", default="", help="a regular expression over source/name")
    arguments.add_argument("--igc", action="store_true", help="run Intel's vISA; needs ocloc")
    arguments.add_argument("--dumps", type=Path, help="a folder that keeps it between runs")
    options = arguments.parse_args()
    with TemporaryDirectory() as folder:
        runner = Runner(options, (options.dumps or Path(folder)).resolve(), [])
        every = kernels(options.corpus, Path(folder))
        chosen = {kernel.name: kernel for kernel in every if re.search(options.only, kernel.name)}
        failed = report(chosen, runner.check, options.jobs)
    for verdict, count in sorted(Counter(runner.runs).items()):
        print(f"{count:5} runs are {verdict}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
