#!/usr/bin/env python3
"""Fuzzes each parser under libFuzzer for a time, and lists what panicked, hung or took too much memory.

Needs a C++ compiler for libFuzzer, and llvm-as-22, clang-22 and GenX_IR for the seeds. The inputs
that add coverage stay in target/parsers/PARSER/corpus, so a later run goes on from them. A finding lies beside them in
`findings`, and `lanelift-fuzz feed PARSER FILE` repeats it.
"""

import argparse
import contextlib
import hashlib
import os
import re
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from tools import Failure, run

WORK = Path("target/parsers")
MAX_BYTES = 16384
MEMORY_BYTES = 2 << 30
HANG_SECONDS = 10
INSTRUMENT = [
    "-Cpasses=sancov-module",
    "-Cllvm-args=-sanitizer-coverage-level=3",
    "-Cllvm-args=-sanitizer-coverage-inline-8bit-counters",
    "-Cllvm-args=-sanitizer-coverage-pc-table",
]
# The code whose string literals make each parser's dictionary.
SOURCES = {
    "text": ["llvm/src/text", "llvm/src/module"],
    "bitcode": [],
    "assembly": ["amd-asm/src", "amd-object/src"],
    "r600-assembly": ["r600-isa/src"],
    "object": ["amd-object/src"],
    "zebin": ["zebin/src"],
    "dwarf": [],
    "ptx": ["sim/src/ptx"],
    "visa": ["sim/src/visa"],
    "launch": ["sim/src/launch.rs"],
}
AMD = ["gfx600", "gfx803", "gfx942", "gfx1010", "gfx1100", "gfx1201", "gfx1250"]
INTEL = ["tgllp", "dg2", "pvc"]
R600 = ["rv770", "cypress", "cayman"]


def build() -> Path:
    # With a target named, build scripts are not instrumented.
    host = run("rustc", "--print", "host-tuple").strip()
    command = ["cargo", "build", "--package=lanelift-fuzz", "--features=libfuzzer", "--bin=parsers"]
    command += [f"--target={host}", f"--target-dir={WORK}", "--config=profile.dev.opt-level=1"]
    subprocess.run(command, env={**os.environ, "RUSTFLAGS": " ".join(INSTRUMENT)}, check=True)
    return WORK / host / "debug/parsers"


def made(inputs: list[Path], *command: str | Path) -> Iterator[bytes]:
    """What a tool makes of each input that it takes."""
    for path in inputs:
        with contextlib.suppress(Failure):
            run(*command, path, "-o", WORK / "seed")
            yield (WORK / "seed").read_bytes()


def literals(*sources: str) -> Iterator[str]:
    """The string literals of some Rust files or folders."""
    for source in sources:
        path = Path("crates", source)
        for file in [path] if path.is_file() else sorted(path.rglob("*.rs")):
            for text in re.findall(r'"((?:[^"\\]|\\.)*)"', file.read_text(), re.DOTALL):
                yield re.sub(r"\\\n\s*", "", text).replace("\\n", "\n").replace('\\"', '"')


def with_variables() -> list[Path]:
    """Modules with full debug information, for each family that reads it."""
    paths = []
    for triple in ("amdgcn-amd-amdhsa", "nvptx64-nvidia-cuda", "spir64"):
        for level in ("-O0", "-O1", "-O2"):
            paths.append(WORK / f"{triple}{level}.ll")
            flags = ["-target", triple, level, "-g", "-S", "-emit-llvm", "-nogpulib"]
            run("clang-22", *flags, "checks/opencl/variables.cl", "-o", paths[-1])
    return paths


def seeds(parser: str, lanelift: Path, folders: list[Path]) -> Iterator[bytes]:
    files = (file for folder in folders for file in sorted(folder.rglob("*.ll")))
    modules = [file for file in files if file.stat().st_size <= MAX_BYTES]
    modules += with_variables()

    def compiled(targets: list[str], *flags: str) -> Iterator[bytes]:
        for index, target in enumerate(targets):
            some = modules[index % 3 :: 3] if len(targets) > 3 else modules
            yield from made(some, lanelift, "compile", "--target", target, *flags)

    def written(source: str) -> Iterator[bytes]:
        return (text.encode() for text in literals(source) if " " in text)

    match parser:
        case "text":
            yield from (file.read_bytes() for file in modules)
            yield from written("llvm/tests")
        case "bitcode":
            yield from (file.read_bytes() for file in Path("crates").rglob("*.bc"))
            yield from made(modules, "llvm-as-22")
        case "assembly":
            yield from (file.read_bytes() for file in Path("crates").rglob("*.s"))
            yield from compiled(AMD, "--emit=asm")
            yield from written("amd-asm/tests")
            yield from written("sim/tests/amd")
        case "r600-assembly":
            yield from compiled(R600, "--emit=asm")
            yield from written("lanelift/tests/r600")
        case "object":
            yield from compiled(AMD + R600)
            yield from compiled(AMD, "--emit=obj", "-g")
        case "zebin":
            yield from compiled(INTEL, "--emit=zebin")
        case "dwarf":
            modules = with_variables()
            yield from compiled(["gfx942", "gfx1100"], "-g")
            yield from compiled(["gfx1201"], "-g", "--emit=obj")
            yield from compiled(["dg2"], "-g", "--emit=zebin")
        case "visa":
            yield from compiled(INTEL)
            frame = next(compiled(["dg2"]))
            for body in written("sim/tests/visa"):
                yield frame.replace(b"ret (", body + b"\nret (", 1)
        case "ptx":
            yield from compiled(["sm_90"], "-g")
            start = ".version 8.7\n.target sm_90a\n.address_size 64\n.entry k(.param .u64 out) {\n"
            start += (
                ".reg .pred %p<9>; .reg .b16 %h<9>; .reg .b32 %r<33>, %f<33>; .reg .b64 %rd<9>;\n"
            )
            yield from (start.encode() + body + b"\nret; }" for body in written("sim/tests/ptx"))
        case "launch":
            launch = re.sub(
                rb"y[.a-z]*\.npy", b"x.npy", Path("examples/saxpy.launch.json").read_bytes()
            )
            yield launch + Path("examples/x.npy").read_bytes()


def fuzz(binary: Path, parser: str, seconds: int) -> bool:
    """Runs until the parser has had `seconds` of processor time, and says whether it was clean."""
    folder = WORK / parser
    findings = folder / "findings"
    shutil.rmtree(findings, ignore_errors=True)
    findings.mkdir()
    texts = literals(*SOURCES[parser])
    words = {
        word
        for text in texts
        if "{" not in text
        for word in re.findall(r"[-.%!\w]{3,32}", text, re.ASCII)
    }
    words |= {str(2**bits + step) for bits in (16, 31, 32, 63, 64) for step in (-1, 0)}
    (folder / "words").write_text("".join(f'"{word}"\n' for word in sorted(words)))
    command: list[str | Path] = [binary, folder / "corpus", f"-dict={folder / 'words'}"]
    command += [
        f"-max_len={MAX_BYTES}",
        f"-timeout={HANG_SECONDS}",
        f"-artifact_prefix={findings}/",
    ]
    command += ["-print_final_stats=1", "-report_slow_units=1000"]
    environment = {**os.environ, "LANELIFT_PARSER": parser, "LANELIFT_FINDINGS": str(findings)}
    # Launch files are read from a folder, and a disk would take nine tenths of the time.
    environment["TMPDIR"] = "/dev/shm"

    used, runs, edges = 0.0, 0, "0"
    while used < seconds:
        with (folder / "log").open("w") as log:
            child = subprocess.Popen(command, env=environment, stderr=log)
        resource.prlimit(child.pid, resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
        used += wait(child, seconds - used)
        text = (folder / "log").read_text(errors="replace")
        runs += int(re.findall(r"(?:^#|executed_units: )(\d+)", "#0\n" + text, re.MULTILINE)[-1])
        edges = re.findall(r"cov: (\d+)", f"cov: {edges} {text}")[-1]
        if "INITED" not in text:
            # A seed is at fault, and would stop every new start.
            for finding in findings.iterdir():
                (folder / "corpus" / finding.name.rpartition("-")[2]).unlink(missing_ok=True)
    found = sorted(str(path) for path in findings.iterdir() if path.suffix != ".txt")
    print(
        f"{parser}: {used:.0f} s, {runs} runs, {edges} edges, {len(found)} findings",
        *found,
        sep="\n    ",
        flush=True,
    )
    return not found


def wait(child: subprocess.Popen[bytes], seconds: float) -> float:
    """Interrupts the child once it has used `seconds` of processor time, and gives what it used."""
    used = 0.0
    while child.poll() is None:
        fields = Path(f"/proc/{child.pid}/stat").read_text().split()
        used = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
        if used >= seconds:
            child.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(1)
    return max(used, 1)


def main() -> int:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("parsers", nargs="*", help=f"of {', '.join(SOURCES)}; by default all")
    arguments.add_argument("--bin", type=Path, default=Path("target/checked"), help="our binaries")
    arguments.add_argument("--seconds", type=int, default=600, help="of processor time for each")
    arguments.add_argument("--seeds", type=Path, action="append", default=[], help="more .ll files")
    arguments.add_argument(
        "--fuzzer", type=Path, help="an instrumented binary that is built already"
    )
    options = arguments.parse_args()
    binary = options.fuzzer or build()
    clean = True
    for parser in options.parsers or SOURCES:
        corpus = WORK / parser / "corpus"
        corpus.mkdir(parents=True, exist_ok=True)
        if options.seeds or not any(corpus.iterdir()):
            folders = [Path("crates"), Path("examples"), *options.seeds]
            for seed in seeds(parser, options.bin / "lanelift", folders):
                (corpus / hashlib.sha1(seed[:MAX_BYTES]).hexdigest()).write_bytes(seed[:MAX_BYTES])
        clean &= fuzz(binary, parser, options.seconds)
    return 0 if clean else 1


if __name__ == "__main__":
    sys.exit(main())
