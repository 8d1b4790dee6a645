"""Compiling one module to PTX with llc and with lanelift, and asking ptxas about the result."""

import argparse
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tools
from tools import Failure


def parser(description: str | None) -> argparse.ArgumentParser:
    result = tools.parser(description)
    result.add_argument("--llc", default="llc-22")
    result.add_argument(
        "--ptxas",
        action="append",
        help="may be given twice, as CUDA 13 starts at sm_75; the first that takes a target is used",
    )
    result.add_argument("--cache", type=Path, default=Path("target/ptx-checks"))
    result.add_argument("--only", default="", help="a regular expression for the names to check")
    return result


@dataclass(frozen=True)
class Target:
    name: str
    version: str

    @staticmethod
    def of(ptx: str) -> "Target":
        found = re.search(r"^\.version (\S+)\s+\.target (sm_\w+)", ptx, re.MULTILINE)
        if not found:
            raise Failure("the output has no .version and .target")
        return Target(found[2], found[1])


class Tools:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.cache = tools.Cache(args.cache)
        self.assemblers = [
            (shutil.which(path) or path, set(re.findall(r"'(sm_\w+)'", tools.run(path, "--help"))))
            for path in args.ptxas or ["ptxas"]
        ]

    def llc(self, module: str, flags: Sequence[str]) -> str:
        return self.cache.output([self.args.llc, *flags, "-o", "-"], module)

    def ptxas(self, ptx: str) -> None:
        name = Target.of(ptx).name
        if int(re.sub(r"\D", "", name)) < 50:
            name = "sm_50"
        self.cache.output([self.assembler(name), "-c", f"-arch={name}", "-o", os.devnull], ptx)

    def assembler(self, target: str) -> str:
        path = next((path for path, targets in self.assemblers if target in targets), None)
        if path is None:
            raise Failure(f"ptxas: none takes {target}")
        return str(path)

    def lanelift(self, module: str, flags: Sequence[str]) -> str:
        command = [self.args.bin / "lanelift", "llc", *flags]
        done = subprocess.run(command, input=module, capture_output=True, text=True, check=False)
        if done.returncode:
            raise Failure("lanelift: " + " ".join(done.stderr.split("\n")[:2]).strip())
        return str(done.stdout)
