#!/usr/bin/env python3
"""Has ptxas assemble our PTX for each NVIDIA kernel of a corpus, and compares the result with llc's.

A kernel fails if ptxas refuses it, if -g changes its code, or if it spills more than llc's or has
its wgmma serialized where llc's does not. A target fails if its code is over 1.02 times llc's.
With --programs, the kernels are the test programs, at every target that takes them.
"""

import json
import os
import re
import statistics
import sys
from dataclasses import dataclass, field
from pathlib import Path

from ptx_tools import Tools, parser
from tools import Failure, report, run

MAX_CODE = 1.02
PROGRAMS = Path(__file__).parents[1] / "crates/lanelift/tests/ptx/programs"
# Triton's kernels for these use instructions of the "a" variants.
SPECIFIC = ("sm_90", "sm_100", "sm_120")
# Prints what ptxas says of its input, and then the symbols of its output.
MEASURE = '"$0" -v -arch="$1" "$2" -o cubin 2>&1 && llvm-readelf-22 --symbols --wide cubin'


@dataclass(frozen=True)
class Figures:
    code: int
    registers: int
    stack: int
    serialized: bool


@dataclass
class Checker:
    tools: Tools
    target: str
    pairs: list[tuple[Figures, Figures]] = field(default_factory=list)

    def compile(self, source: Path, *flags: str) -> str:
        lanelift = self.tools.args.bin / "lanelift"
        return run(lanelift, "compile", source, "--target", self.target, *flags, "-o", "-")

    def measure(self, ptx: str) -> Figures:
        command = ["sh", "-c", MEASURE, self.tools.assembler(self.target), self.target]
        text = self.tools.cache.output(command, ptx)
        functions = set(re.findall(r"(?m)(\d+) FUNC .* (\S+)$", text))
        return Figures(
            code=sum(int(size) for size, _ in functions),
            registers=max(map(int, re.findall(r"Used (\d+) registers", text))),
            stack=sum(map(int, re.findall(r"(\d+) bytes stack frame", text))),
            serialized="serialized" in text,
        )

    def kernel(self, source: Path) -> str:
        plain, lines = self.compile(source), self.compile(source, "-g")
        if re.sub(r"(?m)^(\.file|\t\.loc) .*\n", "", lines) != plain:
            raise Failure("-g changes the code")
        self.tools.ptxas(lines)
        if self.tools.args.no_llc:
            return "accepted"
        module = source.read_text()
        flags = ["-O3", "-mtriple=nvptx64-nvidia-cuda", f"-mcpu={self.target}", "-mattr=+ptx87"]
        flags += ["-nvptx-short-ptr"] if "-p3:32:32" in module else []
        # llc follows these attributes, not its flags. ", debug" stops ptxas optimizing.
        module = re.sub(r'"target-(cpu|features)"="[^"]*"', '"retargeted"', module)
        theirs = self.measure(self.tools.llc(module, flags).replace(", debug", ""))
        ours = self.measure(plain)
        self.pairs.append((ours, theirs))
        if ours.stack > theirs.stack or ours.serialized > theirs.serialized:
            raise Failure(f"ours has {ours}, and llc's {theirs}")
        return "accepted, with no more stack than llc's"

    def program(self, source: Path) -> str:
        try:
            ptx = self.compile(source)
        except Failure as failure:
            if "needs sm_" in str(failure):
                return "need a later target"
            raise
        self.tools.ptxas(ptx)
        return "accepted"

    def is_small(self) -> bool:
        if not self.pairs:
            return True
        code = [ours.code / theirs.code for ours, theirs in self.pairs]
        registers = statistics.geometric_mean(a.registers / b.registers for a, b in self.pairs)
        stack = [sum(pair[side].stack for pair in self.pairs) for side in (0, 1)]
        mean = statistics.geometric_mean(code)
        print(f"      code {mean:.3f} ({min(code):.2f} to {max(code):.2f}), ", end="")
        print(f"registers {registers:.3f}, stack {stack[0]} bytes against {stack[1]}")
        return mean <= MAX_CODE


def kernels(corpora: list[Path], target: str) -> dict[str, Path]:
    """OpenCL's IR is the same for every target, so that of sm_90 serves where a target has none."""
    found = [path for corpus in corpora for path in corpus.glob(f"{target}/*/*.ll")]
    others = (path for corpus in corpora for path in corpus.glob("sm_90/*/*.ll"))
    found[:0] = [path for path in others if '-nvcl"' in path.read_text()]
    return dict(sorted({f"{path.parent.name}/{path.stem}": path for path in found}.items()))


def main() -> int:
    arguments = parser(__doc__)
    arguments.add_argument("targets", nargs="*", help="folders of a corpus, such as sm_90")
    arguments.add_argument("--corpus", type=Path, action="append", help="may be repeated")
    arguments.add_argument("--no-llc", action="store_true", help="leave out the comparison")
    arguments.add_argument("--programs", action="store_true")
    options = arguments.parse_args()
    tools, failed = Tools(options), False
    if options.programs:
        listed = json.loads(run(options.bin / "lanelift", "targets", "--json"))
        known = set().union(*(targets for _, targets in tools.assemblers))
        names = options.targets or [row["name"] for row in listed if row["name"] in known]
        cases = {f"{t}/{path.stem}": (t, path) for t in names for path in PROGRAMS.glob("*.ll")}
        return int(bool(report(cases, lambda c: Checker(tools, c[0]).program(c[1]), options.jobs)))
    corpora = options.corpus or [Path(os.environ.get("LANELIFT_CORPUS", "corpus"))]
    for target in options.targets or ["sm_90", "sm_100"]:
        print(target, flush=True)
        checker = Checker(tools, target + "a" * (target in SPECIFIC))
        chosen = {k: v for k, v in kernels(corpora, target).items() if re.search(options.only, k)}
        failed |= bool(report(chosen, checker.kernel, options.jobs))
        failed |= not checker.is_small()
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
