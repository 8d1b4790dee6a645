#!/usr/bin/env python3
"""Compares `lanelift as`, `dis` and `link` with LLVM's tools, on whole files.

corpus: llc's assembly for each kernel, which is also linked and run where it has a launch file.
tests:  the files of LLVM's MC/AMDGPU tests that use directives, with the flags of their RUN lines.
speed:  a million lines of the corpus's instructions.
"""

import argparse
import os
import re
import resource
import sys
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import Symbol, SymbolTableSection

from tools import Failure, parser, report, run

TARGETS = ["gfx1100", "gfx942", "gfx1201"]
HSA = "amdgcn-amd-amdhsa"
SHF_ALLOC = 2


@dataclass(frozen=True)
class Flags:
    target: str
    triple: str = HSA
    features: str = ""

    def llvm_mc(self, source: Path, output: Path) -> Path:
        flags = [f"-triple={self.triple}", f"-mcpu={self.target}", f"-mattr={self.features}"]
        run("llvm-mc-22", *flags, "-filetype=obj", f"-I{source.parent}", source, "-o", output)
        return output

    def assemble(self, lanelift: Path, source: Path, output: Path) -> Path:
        flags = ["--triple", self.triple, "--target", self.target, f"--mattr={self.features}"]
        run(lanelift, "as", source, *flags, "-o", output)
        return output


def contents(path: Path) -> dict[str, object]:
    """What an object means: its header, loaded sections, notes, relocations and global symbols."""
    with path.open("rb") as file:
        elf = ELFFile(file)
        ident, sections = elf["e_ident"], list(elf.iter_sections())
        found: dict[str, object] = {
            "header": (elf["e_flags"], ident["EI_OSABI"], ident["EI_ABIVERSION"])
        }
        tables = [section for section in sections if isinstance(section, SymbolTableSection)]
        symbols = list(tables[-1].iter_symbols())

        def place(symbol: Symbol, addend: int = 0) -> tuple[str, int]:
            index = symbol["st_shndx"]
            if not isinstance(index, int) or index >= len(sections):
                return f"{symbol.name} in {index}", symbol["st_value"] + addend
            return sections[index].name, symbol["st_value"] + addend

        def counts(index: int) -> bool:
            section = sections[index]
            loaded = section["sh_flags"] & SHF_ALLOC or section["sh_type"] == "SHT_NOTE"
            return bool(loaded and section["sh_size"])

        for index, section in enumerate(sections):
            if isinstance(section, RelocationSection):
                if counts(section["sh_info"]):
                    found[section.name] = sorted(
                        (
                            entry["r_offset"],
                            entry["r_info_type"],
                            place(symbols[entry["r_info_sym"]], entry.entry.get("r_addend", 0)),
                        )
                        for entry in section.iter_relocations()
                    )
            elif counts(index):
                found[section.name] = (section["sh_flags"], section.data())
        for symbol in symbols:
            if symbol["st_info"]["bind"] != "STB_LOCAL":
                kind = (dict(symbol["st_info"]), symbol["st_other"]["visibility"])
                found[f"symbol {symbol.name}"] = (place(symbol), symbol["st_size"], kind)
        return found


def compare(what: str, expected: Path, got: Path, only: str = "") -> None:
    theirs, ours = contents(expected), contents(got)
    for key in sorted(theirs | ours):
        if key.startswith(only) and theirs.get(key) != ours.get(key):
            texts = [str(side.get(key)) for side in (theirs, ours)]
            start = max(len(os.path.commonprefix(texts)) - 40, 0)
            shown = [text[start : start + 100] for text in texts]
            raise Failure(f"{what}: {key} differs: {shown[0]} / {shown[1]}")


def source_lines(path: Path) -> list[str]:
    """Each row's address, line and column, and whether it is a statement."""
    table = run("llvm-dwarfdump-22", "--debug-line", path)
    rows = re.findall(r"(?m)^(0x[0-9a-f]{16} +\d+ +\d+ +\d+) +\d+ +\d+ +\d+ *(is_stmt)?(.*)", table)
    return [row[0] + row[1] for row in rows if "end_sequence" not in row[2]]


def check_file(lanelift: Path, flags: Flags, source: Path, theirs: Path, work: Path) -> Path:
    """Assembles `source` as llvm-mc did into `theirs`, and both assemblers take its disassembly."""
    ours, text = flags.assemble(lanelift, source, work / "ours.o"), work / "text.s"
    compare("as", theirs, ours)
    run(lanelift, "dis", theirs, f"--mattr={flags.features}", "-o", text)
    # llvm-mc wants the triple spelled as the text does.
    flags = replace(flags, triple=re.findall(r'(?:_target|_isa) "(.*?)-+gfx', text.read_text())[0])
    compare("dis, then as", theirs, flags.assemble(lanelift, text, work / "again.o"))
    compare("dis, then llvm-mc", theirs, flags.llvm_mc(text, work / "again.o"))
    return ours


def llc_assembly(kernel: Path, cache: Path) -> Path:
    target = kernel.parent.parent.name
    source = cache / target / kernel.parent.name / f"{kernel.stem}.s"
    if not source.exists():
        source.parent.mkdir(parents=True, exist_ok=True)
        run("llc-22", "-O3", f"-mtriple={HSA}", f"-mcpu={target}", kernel, "-o", source)
    return source


def check_kernel(lanelift: Path, cache: Path, kernel: Path) -> str:
    flags, source = Flags(kernel.parent.parent.name), llc_assembly(kernel, cache)
    with TemporaryDirectory() as folder:
        work = Path(folder)
        theirs = flags.llvm_mc(source, work / "theirs.o")
        ours = check_file(lanelift, flags, source, theirs, work)
        if source_lines(theirs) != source_lines(ours):
            raise Failure("the line tables differ")

        linked, text, again = work / "ours.hsaco", work / "text.s", work / "again.hsaco"
        run(lanelift, "link", ours, "-o", linked)
        run("llvm-readelf-22", "--all", linked, quiet=True)
        run(lanelift, "dis", linked, "-o", text)
        run(lanelift, "link", flags.assemble(lanelift, text, work / "again.o"), "-o", again)
        for section in (".text", ".rodata", ".note"):
            compare("link, dis, as, link", linked, again, only=section)

        launch, data = kernel.with_suffix(".launch.json"), kernel.parents[2] / "data"
        if not launch.exists():
            return f"{flags.target}: the same, and no launch file"
        run("ld.lld-22", "-shared", theirs, "-o", again)
        try:
            run(lanelift, "run", again, "--launch", launch, "--data", data)
        except Failure:
            return f"{flags.target}: the same, and the simulator does not run LLVM's own"
        run(lanelift, "run", linked, "--launch", launch, "--data", data)
        return f"{flags.target}: the same, and run right once linked"


def test_runs(folder: Path) -> dict[str, tuple[Path, Flags]]:
    runs = {}
    for path in sorted(folder.glob("*.s")):
        text = path.read_text(errors="replace")
        if not re.search(r"(?m)^\s*(\.\w|[\w.]+:|\w+\s*=)", text):
            continue
        for line in re.findall(r"RUN:.*llvm-mc([^|\n]*)", text):
            given = dict(re.findall(r"-(triple|mcpu|mattr)[= ](\S+)", line))
            # Some tests name a processor that does not exist.
            known = given.get("mcpu") != "gfx800"
            if given.get("triple", "").startswith("amdgcn") and known and "defsym" not in line:
                flags = Flags(given.get("mcpu", "gfx600"), given["triple"], given.get("mattr", ""))
                runs[f"{path.name} {flags.triple} {flags.target} {flags.features}"] = (path, flags)
    return runs


def check_test(lanelift: Path, test: tuple[Path, Flags]) -> str:
    source, flags = test
    with TemporaryDirectory() as folder:
        work = Path(folder)
        try:
            theirs = flags.llvm_mc(source, work / "theirs.o")
        except Failure:
            try:
                flags.assemble(lanelift, source, work / "ours.o")
            except Failure as failure:
                if "(status 1)" not in str(failure):
                    raise
                return "rejected by both"
            raise Failure("accepted, though llvm-mc rejects it") from None
        if re.search(r"(?m)^\s*\.(reloc |cfi_sections.*eh_frame)", source.read_text()):
            return "not compared: we have no `.reloc` or `.eh_frame`"
        check_file(lanelift, flags, source, theirs, work)
    return "the same"


def cpu_seconds(*command: str | Path) -> float:
    """User and system time of the best of three runs, with the output thrown away."""

    def once() -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        run("sh", "-c", '"$@" > /dev/null', "sh", *command)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return min(once() for _ in range(3))


def speed(lanelift: Path, kernels: list[Path], cache: Path) -> bool:
    """Whether both tools are at least ten times as fast as LLVM's."""
    target, lines = kernels[0].parent.parent.name, list[str]()
    for kernel in kernels:
        text = llc_assembly(kernel, cache).read_text()
        lines += [
            line for line in re.findall(r"(?m)^\t[a-z].*", text) if not re.search(r"\.L|@", line)
        ]
    with TemporaryDirectory() as folder:
        source, output = Path(folder) / "million.s", Path(folder) / "million.o"
        source.write_text("\n".join(islice(cycle(lines), 1_000_000)) + "\n")
        llvm_mc = ["llvm-mc-22", f"-triple={HSA}", f"-mcpu={target}", "-filetype=obj"]
        pairs: list[tuple[list[str | Path], list[str | Path]]] = [
            (
                [*llvm_mc, source, "-o", output],
                [lanelift, "as", source, "--target", target, "-o", output],
            ),
            (["llvm-objdump-22", "-d", output], [lanelift, "dis", output, "--hex"]),
        ]
        ratios = []
        for theirs, ours in pairs:
            slow, fast = cpu_seconds(*theirs), cpu_seconds(*ours)
            ratios.append(slow / fast)
            print(
                f"{target}: {theirs[0]} {slow:.2f} s, {ours[1]} {fast:.3f} s, {ratios[-1]:.1f} times"
            )
    return min(ratios) >= 10


def main() -> int:
    arguments = parser(__doc__)
    arguments.formatter_class = argparse.RawDescriptionHelpFormatter
    arguments.set_defaults(target=",".join(TARGETS))
    arguments.add_argument("check", choices=("corpus", "tests", "speed"))
    arguments.add_argument(
        "folder",
        type=Path,
        nargs="?",
        default=os.environ.get("LANELIFT_CORPUS", "corpus"),
        help="the corpus, or LLVM's test/MC/AMDGPU",
    )
    arguments.add_argument("--cache", type=Path, default=Path("target/llc"), help="llc's output")
    arguments.add_argument("--only", default="", help="a regular expression over the names")
    options = arguments.parse_args()
    lanelift = options.bin / "lanelift"
    if options.check == "tests":
        tests = {n: t for n, t in test_runs(options.folder).items() if re.search(options.only, n)}
        return int(bool(report(tests, partial(check_test, lanelift), options.jobs)))

    groups = [sorted((options.folder / name).glob("*/*.ll")) for name in options.target.split(",")]
    if not all(groups):
        arguments.error(f"{options.folder} has no kernels for one of {options.target}")
    if options.check == "speed":
        results = [speed(lanelift, kernels, options.cache) for kernels in groups]
        return int(not all(results))
    named = {str(path.relative_to(options.folder)): path for paths in groups for path in paths}
    chosen = {name: path for name, path in named.items() if re.search(options.only, name)}
    return int(bool(report(chosen, partial(check_kernel, lanelift, options.cache), options.jobs)))


if __name__ == "__main__":
    sys.exit(main())
