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
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import tools
from tools import Cache, Failure

KEPT = re.compile(r"(?<!\S)--?(mtriple|march|mcpu|mattr|amdhsa-code-object-version)[= ]([^\s<]+)")
# What `sed` replaces on the way.
EDIT = re.compile(r"\bs/(\w+)/([^/]*)/")
OBJECT = ["-filetype=obj", "-o", os.devnull]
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


def configurations(text: str) -> list[tuple[Flags, str]]:
    """The targets given to llc, or else those given to opt, each with the text that it gets."""
    for tool in ("llc", "opt"):
        found = {}
        for line in tools.run_lines(text):
            if call := re.search(rf"(?<!\S){tool} ([^|]*)", line):
                flags, edits = flags_of(call[1], text), EDIT.findall(line[: call.start()])
                found[str((sorted(flags.items()), edits))] = (flags, edits)
        if found:
            return [(flags, edited(text, edits)) for flags, edits in found.values()]
    return []


def edited(text: str, edits: list[tuple[str, str]]) -> str:
    for old, new in edits:
        text = text.replace(old, new.replace('\\"', '"'))
    return text


def spell(flags: Flags) -> list[str]:
    return [f"-{name}={value}" for name, value in sorted(flags.items())]


def compile_with(lanelift: Path, module: str, flags: Flags) -> str:
    command: list[str | Path] = [lanelift, "llc", *spell(flags)]
    try:
        done = subprocess.run(
            command, input=module.encode(), capture_output=True, timeout=SECONDS, check=False
        )
    except subprocess.TimeoutExpired as error:
        raise Fault("no end") from error
    message = " ".join(done.stderr.decode(errors="replace").strip().split("\n")[:2])
    if done.returncode not in (0, 1) or "internal error" in message:
        raise Fault(message)
    if done.returncode:
        raise Failure(message)
    return done.stdout.decode(errors="replace")


def assemble(cache: Cache, assembly: str, flags: Flags, text: str) -> None:
    """llvm-mc must be told the triple as the assembly spells it, and the wave size."""
    triple = re.search(r'\.amd(?:gcn_target|_amdgpu_isa) "(.*?)--gfx', assembly)
    features = re.findall(
        r"[+-](?:wavefrontsize\d+|xnack|sramecc|architected-flat-scratch)", flags.get("mattr", "")
    )
    sizes = re.findall(r'(?m)^[^;\n]*"target-features"="[^"]*(\+wavefrontsize\d+)', text)
    if not any("+wavefrontsize" in it for it in features):
        features += sizes[:1]
    target = [f"-triple={triple[1] if triple else flags['mtriple']}", f"-mcpu={flags['mcpu']}"]
    command = ["llvm-mc-22", *target, f"-mattr={','.join(features)}", *OBJECT]
    cache.output(command, assembly)


def llc_compiles(cache: Cache, flags: Flags, text: str) -> bool:
    """With either instruction selector, if the file asks for the newer one."""
    for selector in ["0", "1"] if "-global-isel" in text else ["0"]:
        with suppress(Failure):
            cache.output(["llc-22", *spell(flags), f"-global-isel={selector}", *OBJECT], text)
            return True
    return False


def check(path: Path, lanelift: Path, cache: Cache) -> Outcome:
    outcome, text = Outcome(), path.read_text(errors="replace")
    for flags, module in configurations(text):
        try:
            assembly = compile_with(lanelift, module, flags)
            if not flags["mtriple"].startswith("r600"):
                assemble(cache, assembly, flags, module)
        except Failure as failure:
            if not isinstance(failure, Fault) and not llc_compiles(cache, flags, module):
                continue
            outcome.failures.append((failure, " ".join(spell(flags))))
        outcome.accepted += 1
    return outcome


def cause(failure: Failure) -> str:
    """A failure without the places, names and numbers in it."""
    return re.sub(
        r"-->.*|; these have it.*|input:\S+|`[^`]*`|\b(gfx)?\d+\w*", "_", str(failure)
    ).strip(" _")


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
