#!/usr/bin/env python3
"""Compiles each kernel with inline assembly in LLVM's CodeGen/AMDGPU tests, as llc does.

A kernel fails if llc takes it and we refuse its assembly, or if we crash or report an internal
error. Every compilation proves its register allocation. Nothing is run: the kernels have no inputs.
"""

import re
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tools import Failure, parser, report, run

KERNEL = re.compile(r"(?ms)^define [^@\n]*amdgpu_kernel [^@\n]*@([\w.$]+)\(.*?^}")
STATEMENT = re.compile(r"(?m)^[^;\n]*\bcall\b[^;\n]* asm ")
# Refusals that docs/inline-assembly.md gives the reasons for.
LIMITS = ["a workgroup of", "leaves no VGPR", "GPRs, but", "low half", "for its stack"]


def kernels(folder: Path) -> dict[str, tuple[Path, str]]:
    found = {}
    for path in sorted(folder.glob("*.ll")):
        for kernel in KERNEL.finditer(path.read_text(errors="replace")):
            if STATEMENT.search(kernel[0]):
                found[f"{path.name} {kernel[1]}"] = (path, kernel[1])
    return found


def refusal(*command: str | Path) -> str:
    try:
        run(*command)
    except Failure as failure:
        return str(failure)
    return ""


def check(lanelift: Path, target: str, kernel: tuple[Path, str]) -> str:
    with TemporaryDirectory() as folder:
        source, output = Path(folder) / "kernel.ll", Path(folder) / "kernel.o"
        path, name = kernel
        names = KERNEL.findall(path.read_text(errors="replace"))
        others = [f"--func={other}" for other in names if other != name]
        if refusal("llvm-extract-22", "-S", "--delete", *others, path, "-o", source):
            return "not valid IR as it stands"
        # The tests name many processors, and the command line names this one.
        text = re.sub(r'"target-(cpu|features)"="[^"]*"', '"unused"', source.read_text())
        source.write_text(re.sub(r"(?m)^target .*", "", text))
        flags: list[str | Path] = ["--target", target, "--verify", "--emit", "obj", "-o", output]
        ours = refusal(lanelift, "compile", source, *flags)
        if not ours:
            return "compiled"
        if "(status 1)" not in ours or "internal error" in ours:
            raise Failure(ours)
        flags = ["-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-filetype=obj", "-o", output]
        if refusal("llc-22", source, *flags):
            return "refused, also by llc"
        if any(limit in ours for limit in LIMITS):
            return "refused for a stated limit"
        if " asm " not in ours and "assembly" not in ours:
            return "refused for something other than its assembly"
        raise Failure(ours)


def main() -> int:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="LLVM's test/CodeGen/AMDGPU")
    arguments.add_argument("--only", default="", help="a regular expression over the names")
    options = arguments.parse_args()
    chosen = {n: k for n, k in kernels(options.folder).items() if re.search(options.only, n)}
    checker = partial(check, options.bin / "lanelift", options.target)
    return int(bool(report(chosen, checker, options.jobs)))


if __name__ == "__main__":
    sys.exit(main())
