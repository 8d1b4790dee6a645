#!/usr/bin/env python3
"""Compiles every kernel of the corpus, has LLVM's tools read the output, and runs it three ways.

The three are the reference interpreter, the simulator on our code and the simulator on llc's.
"""

import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from opencl_inputs import Inputs, all_inputs
from tools import Failure, parser, report, run

# Neither the interpreter nor the simulator has images, so these are compiled but not run.
IMAGES = "@llvm.amdgcn.image."


@dataclass
class Checker:
    lanelift: Path
    corpus: Path
    target: str
    wave: str | None
    llc: bool
    opencl: dict[str, Inputs]

    def compile(self, source: Path, output: Path, *flags: str) -> None:
        wave = ["--wave", self.wave] if self.wave else []
        run(self.lanelift, "compile", source, "--target", self.target, *wave, *flags, "-o", output)

    def interpreter_wave(self) -> str:
        """Triton's modules do not name their processor."""
        return self.wave or ("64" if self.target.startswith("gfx9") else "32")

    def link(self, relocatable: Path) -> Path:
        linked = relocatable.with_suffix(".hsaco")
        run("ld.lld-22", "-shared", relocatable, "-o", linked)
        return linked

    def compile_with_llc(self, source: Path, work: Path) -> Path:
        flags = ["-mtriple=amdgcn-amd-amdhsa", f"-mcpu={self.target}"]
        if source.parent.name.endswith("-raw"):
            run("opt-22", "-O2", *flags, source, "-o", work / "llc.bc")
            source = work / "llc.bc"
        run("llc-22", "-O3", *flags, "-filetype=obj", source, "-o", work / "llc.o")
        return self.link(work / "llc.o")

    def instructions(self, code_object: Path) -> list[str]:
        """As llvm-objdump reads them, without addresses. Only a distance to data may differ."""
        wave = [f"--mattr=+wavefrontsize{self.wave}"] if self.wave else []
        listing = run("llvm-objdump-22", "-d", *wave, code_object, quiet=True)
        if bad := re.search(r".*(<unknown>|\.long|[Ii]nvalid).*", listing):
            raise Failure(f"llvm-objdump cannot read: {bad[0].strip()}")
        lines = re.findall(r"(?m)^\t(.*?)\s*// [0-9A-F]+: ([0-9A-F ]+)", listing)
        result, distance_words = [], 0
        for text, words in lines:
            is_distance = distance_words > 0 and text.startswith(("s_add_", "s_addc_"))
            distance_words = 2 if text.startswith("s_getpc") else distance_words - is_distance
            if not text.startswith("s_code_end"):
                result.append(words[:8] if is_distance else f"{text} {words.strip()}")
        return result

    def check_output(self, source: Path, ours: Path, work: Path) -> None:
        notes = run("llvm-readelf-22", "--all", "--notes", ours, quiet=True)
        if "amdhsa.kernels" not in notes:
            raise Failure("llvm-readelf finds no metadata")
        self.compile(source, work / "debug.hsaco", "-g")
        run("llvm-dwarfdump-22", "--verify", work / "debug.hsaco", quiet=True)
        self.compile(source, work / "text.s", "--emit", "asm")
        flags = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={self.target}", "-filetype=obj"]
        flags += [f"-mattr=+wavefrontsize{self.wave}"] if self.wave else []
        run("llvm-mc-22", *flags, work / "text.s", "-o", work / "text.o", quiet=True)
        code = self.instructions(ours)
        others = {"with -g": work / "debug.hsaco", "from llvm-mc": self.link(work / "text.o")}
        for name, other in others.items():
            if (theirs := self.instructions(other)) != code:
                first = next((pair for pair in zip(code, theirs) if pair[0] != pair[1]), "its end")
                raise Failure(f"the code {name} differs at {first}")

    def opencl_launch(self, source: Path, inputs: Inputs, work: Path, *flags: str) -> Path:
        """Writes a launch file that expects the known results, and otherwise the interpreter's."""
        buffers = {i: arg for i, arg in enumerate(inputs.args) if not isinstance(arg, str)}
        for index, array in buffers.items():
            np.save(work / f"in{index}.npy", array)
        for index, array in inputs.known.items():
            np.save(work / f"known{index}.npy", array)
        launch = {
            "kernel": inputs.kernel or re.findall(r"_kernel void @(\w+)", source.read_text())[0],
            "groups": [*inputs.groups, 1],
            "group_size": [*inputs.group_size, 1],
            "args": [a if isinstance(a, str) else f"@in{i}.npy" for i, a in enumerate(inputs.args)],
            "expect": {index: f"known{index}.npy" for index in inputs.known},
            "rtol": inputs.tolerance,
            "atol": inputs.tolerance,
        }
        path = work / "launch.json"
        path.write_text(json.dumps(launch))
        run(self.lanelift, "run", source, "--launch", path, "--save", work, *flags)
        if all(np.array_equal(np.load(work / f"arg{i}.npy"), old) for i, old in buffers.items()):
            raise Failure("the launch changes no buffer")
        launch["expect"] = {i: f"arg{i}.npy" for i in buffers if i not in inputs.unordered}
        path.write_text(json.dumps(launch))
        return path

    def check(self, source: Path) -> str:
        with TemporaryDirectory() as folder:
            work = Path(folder)
            ours, launch = work / "ours.hsaco", source.with_suffix(".launch.json")
            if IMAGES in source.read_text():
                self.compile(source, ours)
                self.check_output(source, ours, work)
                return "compile and read cleanly, but use images and are not run"
            files = {"our code": ours}
            if inputs := self.opencl.get(f"{source.parent.name}/{source.stem}"):
                launch, data = self.opencl_launch(source, inputs, work), work
            else:
                files, data = {"the interpreter": source} | files, self.corpus / "data"
            if self.llc:
                files = {"llc's code": self.compile_with_llc(source, work)} | files
            for name, file in files.items():
                if file == ours:
                    self.compile(source, ours)
                try:
                    wave = ["--wave", self.interpreter_wave()] if file == source else []
                    run(self.lanelift, "run", file, "--launch", launch, "--data", data, *wave)
                except Failure as failure:
                    raise Failure(f"{name}: {failure}") from failure
            self.check_output(source, ours, work)
        origin = "generated inputs" if inputs else "their launch files"
        return f"agree {'three' if self.llc else 'two'} ways on {origin}"


def main() -> int:
    arguments = parser(__doc__)
    arguments.add_argument(
        "--corpus", type=Path, default=os.environ.get("LANELIFT_CORPUS", "corpus")
    )
    arguments.add_argument("--only", default="", help="a regular expression over source/name")
    arguments.add_argument("--wave", choices=("32", "64"), help="Triton's kernels suit only one")
    arguments.add_argument("--no-llc", action="store_true", help="leave out llc's code")
    options = arguments.parse_args()
    lanelift, llc = options.bin / "lanelift", not options.no_llc
    checker = Checker(lanelift, options.corpus, options.target, options.wave, llc, all_inputs())
    paths = sorted((options.corpus / options.target).glob("*/*.ll"))
    sources = {f"{path.parent.name}/{path.stem}": path for path in paths}
    chosen = {name: path for name, path in sources.items() if re.search(options.only, name)}
    return int(bool(report(chosen, checker.check, options.jobs)))


if __name__ == "__main__":
    sys.exit(main())
