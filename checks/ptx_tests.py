#!/usr/bin/env python3
"""Compiles the files of LLVM's test/CodeGen/NVPTX that llc and ptxas both accept.

A file is tried with each target and PTX version that its RUN lines give llc, and with llc's
defaults if they give none. It passes if ptxas accepts our PTX wherever it accepts llc's. In
functions that only call NVVM intrinsics, the instructions are also compared with llc's.
"""

import re
import shlex
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import ptx_tools
import ptx_trace
from ptx_tools import Target, Tools
from tools import Failure, run, run_lines

# The flags that decide whether llc's PTX is valid.
KEPT = re.compile(r"--?(mtriple|march|mcpu|mattr|nvptx-short-ptr|nvptx-approx-log2f32)(=|$)")


@dataclass
class Outcome:
    accepted: int = 0
    compared: int = 0
    failures: list[str] = field(default_factory=list)
    differences: dict[str, str] = field(default_factory=dict)


def modules(path: Path) -> list[str]:
    text = path.read_text()
    if path.suffix == ".ll":
        return [text]
    calls = [re.match(r"\s*%python %s([^>]*)>", line) for line in run_lines(text)]
    flags = [[it for it in call[1].split() if "gen-list" not in it] for call in calls if call]
    return [run(sys.executable, "-B", path, *it) for it in flags]


def configurations(text: str) -> list[list[str]]:
    found = set()
    for line in run_lines(text):
        call = re.search(r"(?<!not )(?<!--crash )\bllc\b([^|]*)", line)
        if call:
            words = shlex.split(re.sub(r"(-mtriple|-mcpu|-march|-mattr)\s+", r"\1=", call[1]))
            found.add(tuple(sorted("-" + it.lstrip("-") for it in words if KEPT.match(it))))
    return [list(flags) for flags in sorted(found)] or [["-mtriple=nvptx64"]]


def our_flags(flags: list[str], target: Target) -> list[str]:
    """The same, with the target and the version that llc took."""
    kept = [it for it in flags if not re.match("-mcpu|-mattr|-nvptx-approx", it)]
    return [*kept, f"-mcpu={target.name}", "-mattr=+ptx" + target.version.replace(".", "")]


def check(path: Path, tools: Tools, flag_sets: list[list[str]] | None) -> Outcome:
    outcome = Outcome()
    for module in modules(path):
        for flags in flag_sets or configurations(path.read_text()):
            try:
                theirs = tools.llc(module, flags)
                tools.ptxas(theirs)
            except Failure:
                continue
            outcome.accepted += 1
            target = Target.of(theirs)
            # Our targets start where those of ptxas do.
            if int(re.sub(r"\D", "", target.name)) < 50:
                target = Target("sm_50", max(target.version, "4.3"))
            try:
                ours = tools.lanelift(module, our_flags(flags, target))
                tools.ptxas(ours)
            except Failure as failure:
                outcome.failures.append(f"{failure} [{target.name}, {target.version}]")
                continue
            count, differences = ptx_trace.differences(module, theirs, ours)
            outcome.compared = max(outcome.compared, count)
            outcome.differences.update(differences)
    return outcome


def cause(failure: str) -> str:
    """A failure without the places, names and numbers in it."""
    return re.sub(r"-->.*|\[sm_.*|input, line \d+;|`@[^`]*`|\b\d+\b", "", failure).strip()


def main() -> int:
    parser = ptx_tools.parser(__doc__)
    parser.add_argument("folder", type=Path, help="LLVM 22's llvm/test/CodeGen/NVPTX")
    parser.add_argument("--flags", help="llc's flags for all files, in place of their own")
    parser.add_argument("--share", type=float, default=95, help="the percentage that must pass")
    args = parser.parse_args()
    tools, flags = Tools(args), [args.flags.split()] if args.flags else None
    paths = sorted(it for it in args.folder.iterdir() if it.suffix in (".ll", ".py"))
    paths = [path for path in paths if re.search(args.only, path.name)]
    with ThreadPoolExecutor(args.jobs) as pool:
        checked = zip(paths, pool.map(lambda path: check(path, tools, flags), paths), strict=True)
        outcomes = {path.name: outcome for path, outcome in checked if outcome.accepted}

    causes = defaultdict(list)
    for name, outcome in outcomes.items():
        if outcome.failures:
            causes[cause(outcome.failures[0])].append(f"{name}: {outcome.failures[0]}")
        for function, difference in list(outcome.differences.items())[:2]:
            print(f"{name}: {function}: {difference}")
    for text, files in sorted(causes.items(), key=lambda item: -len(item[1])):
        print(f"{len(files):4} {text}", *files, sep="\n       ")
    passed = len(outcomes) - sum(map(len, causes.values()))
    different = sum(len(it.differences) for it in outcomes.values())
    share = 100 * passed / max(len(outcomes), 1)
    print(f"{len(paths)} files, of which llc and ptxas accept {len(outcomes)}")
    print(f"{passed} ({share:.1f}%) compile to PTX that ptxas accepts")
    print(f"{sum(it.compared for it in outcomes.values())} functions compared, {different} differ")
    return int(share < args.share or different > 0)


if __name__ == "__main__":
    sys.exit(main())
