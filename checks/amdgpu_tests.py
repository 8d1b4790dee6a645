#!/usr/bin/env python3
"""Compiles the IR files of LLVM's test/CodeGen/AMDGPU for the targets in their RUN lines.

A file passes if, for each of its targets, we compile it and llvm-mc assembles the result (it has
no assembler for R600). Where we fail, llc is tried with the same flags, and a target that it fails
on too is left out. Any other failure must be a located error: never a panic or a hang.
"""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import tools
from tools import Cache, Failure

KEPT = re.compile(r"(?<!\S)--?(mtriple|march|mcpu|mattr|amdhsa-code-object-version)[= ](\S+)")
SECONDS = 120
Flags = dict[str, str]


class Fault(Failure):
    """A failure that no input may cause."""


@dataclass
class Outcome:
    accepted: int = 0
    failures: list[tuple[Failure, str]] = field(default_factory=list)


def flags_of(command: str, text: str) -> Flags:
    """The target of one command, with llc's defaults spelled out."""
    flags: Flags = {}
    for name, value in KEPT.findall(command.replace('"', "").replace("'", "")):
        flags[name] = f"{flags[name]},{value}" if name == "mattr" and name in flags else value
    own = re.search(r'(?m)^target triple = "(.*)"', text)
    architecture = flags.pop("march", None)
    triple = flags.setdefault("mtriple", own[1] if own else architecture or "amdgcn")
    if flags.get("mcpu", "generic").startswith("generic"):
        named = re.search(r'(?m)^[^;\n]*"target-cpu"="(?!generic)([\w-]+)"', text)
        oldest = "r600" if "r600" in triple else "gfx700" if "hsa" in triple else "gfx600"
        flags["mcpu"] = named[1] if named else oldest
    return flags


def configurations(text: str) -> list[Flags]:
    """The targets given to llc, or else those given to opt."""
    for tool in ("llc", "opt"):
        calls = [re.search(rf"(?<!\S){tool} ([^|]*)", line) for line in tools.run_lines(text)]
        found = [flags_of(call[1], text) for call in calls if call]
        if found:
            return list({str(sorted(it.items())): it for it in found}.values())
    return []


def spell(flags: Flags, *names: str) -> list[str]:
    return [f"-{name}={flags[name]}" for name in names or sorted(flags) if name in flags]


def compile_with(lanelift: Path, path: Path, flags: Flags) -> str:
    command: list[str | Path] = [lanelift, "llc", *spell(flags), path, "-o", "-"]
    try:
        done = subprocess.run(command, capture_output=True, timeout=SECONDS, check=False)
    except subprocess.TimeoutExpired as error:
        raise Fault("no end") from error
    message = " ".join(done.stderr.decode(errors="replace").strip().split("\n")[:2])
    if done.returncode not in (0, 1) or "internal error" in message:
        raise Fault(message)
    if done.returncode:
        raise Failure(message)
    return done.stdout.decode(errors="replace")


def assemble(cache: Cache, assembly: str, flags: Flags) -> None:
    wave = re.search(r"\.amdhsa_wavefront_size32 0|wavefront_size: +0x40\b", assembly)
    features = [it for it in flags.get("mattr", "").split(",") if re.search("wave|xnack|ecc", it)]
    if wave and re.search(r"gfx1\d", flags["mcpu"]):
        features.append("+wavefrontsize64")
    target = [f"-triple={flags['mtriple']}", *spell(flags, "mcpu"), f"-mattr={','.join(features)}"]
    cache.output(["llvm-mc-22", *target, "-filetype=obj", "-o", os.devnull], assembly)


def check(path: Path, lanelift: Path, cache: Cache) -> Outcome:
    outcome, text = Outcome(), path.read_text(errors="replace")
    for flags in configurations(text):
        try:
            assembly = compile_with(lanelift, path, flags)
            if not flags["mtriple"].startswith("r600"):
                assemble(cache, assembly, flags)
        except Failure as failure:
            try:
                if not isinstance(failure, Fault):
                    cache.output(["llc-22", *spell(flags), "-filetype=null"], text)
            except Failure:
                continue
            outcome.failures.append((failure, " ".join(spell(flags))))
        outcome.accepted += 1
    return outcome


def cause(failure: Failure) -> str:
    """A failure without the places, names and numbers in it."""
    return re.sub(r"-->.*|input:\S+|`[^`]*`|\b(gfx)?\d+\w*", "_", str(failure)).strip(" _")


def main() -> int:
    parser = tools.parser(__doc__)
    parser.add_argument("folder", type=Path, help="LLVM 22's llvm/test/CodeGen/AMDGPU")
    parser.add_argument("--cache", type=Path, default=Path("target/amdgpu-tests"))
    parser.add_argument("--only", default="", help="a regular expression for the names to check")
    parser.add_argument("--every", type=int, default=1, help="check one file in so many")
    parser.add_argument("--again", action="store_true", help="only the files that failed last")
    parser.add_argument("--share", type=float, default=95, help="the percentage that must pass")
    args = parser.parse_args()
    cache, record = Cache(args.cache), args.cache / "failed.json"
    failed = set(json.loads(record.read_text())) if record.exists() else set()
    names = sorted(str(it.relative_to(args.folder)) for it in args.folder.rglob("*.ll"))
    names = [it for it in names[:: args.every] if re.search(args.only, it)]
    names = [it for it in names if it in failed or not args.again]
    with ThreadPoolExecutor(args.jobs) as pool:
        results = pool.map(lambda it: check(args.folder / it, args.bin / "lanelift", cache), names)
        outcomes = {name: it for name, it in zip(names, results, strict=True) if it.accepted}

    causes: dict[str, dict[str, str]] = defaultdict(dict)
    for name, outcome in outcomes.items():
        for failure, flags in outcome.failures:
            causes[cause(failure)].setdefault(name, f"{name} {flags}: {failure}")
    for text, files in sorted(causes.items(), key=lambda item: -len(item[1])):
        print(f"{len(files):4} {text}", *files.values(), sep="\n       ")
    wrong = {name for name, outcome in outcomes.items() if outcome.failures}
    record.write_text(json.dumps(sorted(failed - set(names) | wrong)))
    faults = sum(isinstance(it, Fault) for each in outcomes.values() for it, _ in each.failures)
    passed, targets = len(outcomes) - len(wrong), sum(it.accepted for it in outcomes.values())
    share = 100 * passed / max(len(outcomes), 1)
    print(f"{len(names)} files, of which {len(outcomes)} count, for {targets} targets")
    print(f"{passed} ({share:.1f}%) compile for all their targets; {faults} panics or hangs")
    return int(share < args.share or faults > 0)


if __name__ == "__main__":
    sys.exit(main())
