#!/usr/bin/env python3
"""Checks debug information with LLVM's and NVIDIA's tools, and on what clang makes.

corpus:   -g changes no code, and the tools accept the result.
programs: the same for the sources in checks/debug/ at -O0 and -O2. Every variable agrees with the
          interpreter at every line, and bitcode and intrinsics give what text and records give.
random:   the tools accept the debug information of random kernels.
"""

import os
import re
import sys
import tempfile
from pathlib import Path

import tools
from tools import Failure, run

SOURCES = Path(__file__).with_suffix("")
DEVICE = ["--offload-device-only", "-nogpulib", "-nogpuinc"]


def clang_flags(source: Path, target: str) -> list[str] | None:
    is_nvidia = target.startswith("sm_")
    if source.suffix == ".cu":
        language = (
            ["-x", "cuda", "--cuda-feature=+ptx80", "--cuda-noopt-device-debug"]
            if is_nvidia
            else ["-x", "hip"]
        )
        return [*language, f"--offload-arch={target}", *DEVICE]
    opencl = ["--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib", "-cl-std=CL2.0"]
    return None if is_nvidia else opencl


class Checker:
    def __init__(self, binaries: Path, target: str, ptxas: str) -> None:
        self.lanelift, self.fuzz = binaries / "lanelift", binaries / "lanelift-fuzz"
        self.target, self.ptxas = target, ptxas

    def compile(self, module: Path, output: Path, *flags: str) -> Path:
        target = self.target + "a" * (self.target == "sm_90")
        run(self.lanelift, "compile", module, "--target", target, "-o", output, *flags, quiet=True)
        return output

    def code(self, output: Path) -> object:
        if self.target.startswith("sm_"):
            text = output.read_text().split("\n.section .debug")[0]
            return re.sub(r"(?m)^\t?(\.loc |\.file |\$L__at).*\n", "", text).strip()
        dump = run("llvm-objdump-22", "-s", "-j", ".text", "-j", ".rodata", "-j", ".note", output)
        return dump.partition("Contents of")[2]

    def outputs(self, module: Path, folder: Path) -> Path:
        """Gives the output with debug information."""
        described = self.compile(module, folder / "described", "-g")
        if self.code(described) != self.code(self.compile(module, folder / "plain")):
            raise Failure("-g changes the code")
        if found := re.search(r"(?m)^\.target (\w+)", described.read_text(errors="replace")):
            run(self.ptxas, "-c", "-O0", f"-arch={found[1]}", "-o", os.devnull, described)
        else:
            run("llvm-dwarfdump-22", "--verify", "--quiet", described)
        return described

    def corpus(self, module: Path) -> str:
        with tempfile.TemporaryDirectory() as folder:
            self.outputs(module, Path(folder))
        return "have the same code with -g, and pass"

    def random(self, seed: int) -> str:
        with tempfile.TemporaryDirectory() as folder:
            module = Path(folder, "k.ll")
            module.write_text(
                run(self.fuzz, "print", str(seed), "--variables", "--target", self.target)
            )
            return self.corpus(module)

    def program(self, job: tuple[Path, list[str]]) -> str:
        source, flags = job
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            text = run("clang-22", *flags, "-g", "-S", "-emit-llvm", source, "-o", "-")
            launch = "".join(re.findall(r"(?m)^// (; .*\n)", source.read_text()))
            module = folder / "k.ll"
            module.write_text(launch + text)
            described = self.outputs(module, folder)
            listing = run(self.lanelift, "info", "--variables", described)
            run("llvm-as-22", module, "-o", folder / "k.bc")
            (folder / "calls.ll").write_text(with_intrinsics(text))
            for other in ("k.bc", "calls.ll"):
                output = self.compile(folder / other, folder / "other", "-g")
                if run(self.lanelift, "info", "--variables", output).split() != listing.split():
                    raise Failure(f"{other} gives other variables")
            # Clang has fixed the wave size.
            wave = ["--wave", "32"] if self.target.startswith("gfx1") else []
            tally = run(self.fuzz, "check", module, "--variables", "--target", self.target, *wave)
            return f"{source.name} {flags[-1]}: {tally.splitlines()[0]}"


def with_intrinsics(text: str) -> str:
    """The module with calls of `llvm.dbg.*` for its records, as LLVM 18 and earlier write it."""
    record = r"#dbg_(value|declare)\((.*), (!\d+), (!DIExpression\(.*\)), (!\d+)\)"
    return re.sub(
        record, r"call void @llvm.dbg.\1(metadata \2, metadata \3, metadata \4), !dbg \5", text
    )


def main() -> int:
    parser = tools.parser(__doc__)
    parser.add_argument("what", choices=["corpus", "programs", "random"])
    parser.add_argument("--count", type=int, default=20, help="of random kernels")
    parser.add_argument("--ptxas", default="ptxas")
    args = parser.parse_args()
    checker = Checker(args.bin, args.target, args.ptxas)
    if args.what == "random":
        seeds = {f"seed {seed}": seed for seed in range(args.count)}
        return bool(tools.report(seeds, checker.random, args.jobs))
    if args.what == "corpus":
        modules = sorted(Path(os.environ["LANELIFT_CORPUS"], args.target).glob("*/*.ll"))
        return bool(tools.report({str(it): it for it in modules}, checker.corpus, args.jobs))
    programs = {
        f"{source.name} {level}": (source, [*flags, level])
        for source in sorted(SOURCES.iterdir())
        if (flags := clang_flags(source, args.target))
        for level in ("-O0", "-O2")
    }
    return bool(tools.report(programs, checker.program, args.jobs))


if __name__ == "__main__":
    sys.exit(main())
