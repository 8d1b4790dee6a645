#!/usr/bin/env python3
"""Compares lanelift with llc on LLVM's R600 tests, for each processor that a RUN line names.

`encodings` disassembles llc's objects and assembles them again. `bundles` compiles the tests and
counts ALU bundles. `speed` times both compilers, on one core.
"""

import json
import re
import resource
import statistics
import struct
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from r600_syntax import agree, encoded_lines
from tools import Failure, parser, report, run

LLC = ["llc-22", "-mtriple=r600"]
# R600 has no calls, so llc's code for any other function can never run.
ENTRY_POINT = re.compile(r"^define .*?amdgpu_(?:kernel|[vpgc]s) .*?@([\w.$-]+)\(", re.MULTILINE)


@dataclass(frozen=True)
class Case:
    source: Path
    processor: str
    folder: Path

    def file(self, suffix: str) -> Path:
        return self.folder / f"{self.source.stem}.{self.processor}.{suffix}"

    def llc_compiles(self) -> bool:
        """Leaves llc's listing and object in the folder, unless they are there."""
        # It never ends on some tests.
        llc: list[str | Path] = [
            "prlimit",
            "--cpu=5",
            *LLC,
            f"-mcpu={self.processor}",
            self.source,
            "-o",
        ]
        if not self.file("s").exists():
            try:
                run(*llc, self.file("o"), "-filetype=obj")
                run(*llc, self.file("s"), "-show-mc-encoding")
            except Failure:
                self.file("s").write_text("")
        return self.file("s").stat().st_size > 0


def find_cases(tests: Path, folder: Path, jobs: int) -> dict[str, Case]:
    cases = {}
    for source in sorted((tests / "CodeGen/AMDGPU").glob("*.ll")):
        for line in re.findall(r"RUN: *llc .*(?:triple|march)=r600.*", source.read_text()):
            named = re.search(r"-mcpu=(\w+)", line)
            processor = named[1] if named else "r600"
            if processor != "unknown":
                cases[f"{source.name} {processor}"] = Case(source, processor, folder)
    with ThreadPoolExecutor(jobs) as pool:
        compiled = list(pool.map(Case.llc_compiles, cases.values()))
    return {name: case for (name, case), ok in zip(cases.items(), compiled, strict=True) if ok}


def contents(path: Path) -> tuple[int, list[bytes]]:
    """An object's flags, and its code and settings."""
    elf = path.read_bytes()
    table, flags = struct.unpack_from("<II", elf, 32)
    count, strings = struct.unpack_from("<HH", elf, 48)
    headers = [struct.unpack_from("<6I", elf, table + 40 * index) for index in range(count)]
    sections = {
        elf[headers[strings][4] + name :].partition(b"\0")[0]: elf[offset : offset + size]
        for name, _, _, _, offset, size in headers
    }
    return flags, [sections.get(name, b"") for name in (b".text", b".AMDGPU.config")]


def check_encodings(lanelift: Path, case: Case, counts: Counter[str]) -> str:
    text, again = case.file("dis.s"), case.file("again.o")
    run(lanelift, "dis", case.file("o"), "-o", text)
    ours = encoded_lines(run(lanelift, "as", "--show-encoding", text, "-o", again))
    theirs = encoded_lines(case.file("s").read_text())
    if contents(again) != contents(case.file("o")):
        raise Failure("`dis`, then `as`, gives other bytes")
    if len(ours) != len(theirs):
        raise Failure(f"{len(ours)} instructions, where llc lists {len(theirs)}")
    for mine, other in zip(ours, theirs, strict=True):
        if not agree(mine, other):
            raise Failure(f"{mine} is not llc's {other}")
    counts[case.file("s").name] = len(ours)
    return "reproduced"


def encodings(lanelift: Path, cases: dict[str, Case], jobs: int) -> bool:
    counts = Counter[str]()
    failed = report(cases, lambda case: check_encodings(lanelift, case, counts), jobs)
    print(f"{counts.total()} instructions have llc's bytes, mnemonics and operands")
    return not failed


def compile_case(lanelift: Path, case: Case) -> str | None:
    """Gives the reason if lanelift refuses the test. A refusal has a place in the source."""
    if not ENTRY_POINT.search(case.source.read_text()):
        return "it has no entry point"
    flags = [*LLC[1:], f"-mcpu={case.processor}", "-filetype=obj"]
    try:
        run(lanelift, "llc", *flags, case.source, "-o", case.file("ours.o"))
    except Failure as failure:
        refusal = re.search(r"\(status 1\): error: (.*)\n.*\.ll:\d+:\d+", str(failure))
        if not refusal:
            raise
        return re.sub(r"^\w+ runs only", "the processor runs only", refusal[1])
    return None


def bundles(lanelift: Path, cases: dict[str, Case], jobs: int) -> bool:
    rows: list[tuple[int, int, str]] = []

    def counts(path: Path) -> dict[str, int]:
        info = json.loads(run(lanelift, "info", "--json", path))
        return {kernel["name"]: kernel["bundles"] for kernel in info["kernels"]}

    def check(case: Case) -> str:
        if reason := compile_case(lanelift, case):
            return f"refused: {reason}"
        ours, theirs = counts(case.file("ours.o")), counts(case.file("o"))
        place = f"{case.source.name} {case.processor}"
        rows.extend((ours[name], theirs[name], f"{place} {name}") for name in ours)
        return "compiled"

    failed = report(cases, check, jobs)
    # A function may have no bundle at all.
    ratios = sorted((max(row[0], 1) / max(row[1], 1), *row) for row in rows)
    for _, ours, theirs, name in ratios[-10:]:
        print(f"{ours:5} bundles against {theirs:4} in {name}")
    mean = statistics.geometric_mean(row[0] for row in ratios)
    fewer, more = sum(row[0] < 1 for row in ratios), sum(row[0] > 1 for row in ratios)
    print(f"{len(rows)} functions: {fewer} have fewer bundles than llc's, and {more} have more")
    print(f"bundles: {mean:.3f} of llc's in the geometric mean")
    return not failed and mean <= 1


def seconds(*command: str | Path) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    run(*command)
    return used() - before


def speed(lanelift: Path, cases: dict[str, Case], _jobs: int) -> bool:
    """The time of one more compilation in a running process, so without the start of either."""

    def once(repeats: int, *command: str | Path) -> float:
        first, all_ = (seconds(*command, f"-time-compilations={n}") for n in (1, 1 + repeats))
        return max(all_ - first, 1e-6) / repeats

    times = []
    for case in cases.values():
        if not compile_case(lanelift, case):
            flags = [*LLC[1:], f"-mcpu={case.processor}", "-filetype=obj", str(case.source), "-o"]
            flags.append(str(case.file("timed.o")))
            times.append((once(3, LLC[0], *flags), once(60, lanelift, "llc", *flags)))
    theirs, ours = (sum(column) for column in zip(*times, strict=True))
    median = statistics.median(row[0] / row[1] for row in times)
    print(f"{len(times)} cases: llc takes {theirs:.2f} s and lanelift {ours:.3f} s")
    print(f"speed: {theirs / ours:.1f} times llc's in all, and {median:.1f} at the median")
    return theirs >= 10 * ours


def main() -> int:
    checks = {check.__name__: check for check in (encodings, bundles, speed)}
    options = parser(__doc__)
    options.add_argument("check", choices=checks)
    options.add_argument("tests", type=Path, help="llvm/test in LLVM's sources")
    options.add_argument("--cache", type=Path, help="a folder that keeps llc's output")
    args = options.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.cache or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        cases = find_cases(args.tests, folder, args.jobs)
        return not checks[args.check](args.bin / "lanelift", cases, args.jobs)


if __name__ == "__main__":
    sys.exit(main())
