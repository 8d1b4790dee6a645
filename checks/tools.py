"""What the checks share: running tools, and reporting on many inputs."""

import argparse
import hashlib
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


class Failure(Exception):
    """A tool failed, or a check on what it made."""


def run(*command: str | Path, quiet: bool = False) -> str:
    """Returns the standard output. If `quiet`, a warning is a failure too."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(str(error)) from error
    if done.returncode or (quiet and done.stderr):
        message = "\n    ".join((done.stdout[:400] + done.stderr).splitlines()[:4])
        raise Failure(f"{Path(command[0]).name} (status {done.returncode}): {message}")
    return done.stdout


class Cache:
    """Remembers what the oracles said."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        # llc refuses by crashing, and takes long to name the functions on its stack.
        os.environ["LLVM_DISABLE_SYMBOLIZATION"] = "1"

    def output(self, command: Sequence[str], text: str) -> str:
        """The output of a command that is given a file with this text."""
        key = hashlib.sha256(json.dumps([command, text]).encode()).hexdigest()
        entry = self.folder / key
        if not entry.exists():
            with tempfile.TemporaryDirectory(dir=self.folder) as folder:
                source = Path(folder, "input")
                source.write_text(text)
                done = subprocess.run(
                    [*command, "input"], cwd=folder, capture_output=True, text=True, check=False
                )
                source.write_text(json.dumps([done.returncode, done.stdout, done.stderr[:4000]]))
                source.replace(entry)
        status, output, errors = json.loads(entry.read_text())
        if status:
            lines = [line for line in errors.splitlines() if "warning" not in line]
            raise Failure(f"{Path(command[0]).name}: {lines[0] if lines else status}")
        return str(output)


def run_lines(text: str) -> list[str]:
    """The commands of one of LLVM's tests."""
    joined = "\n".join(re.findall(r"RUN:(.*)", text))
    return re.sub(r"\\\s*\n", " ", joined).splitlines()


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--bin", type=Path, default=Path("target/checked"), help="our binaries")
    result.add_argument("--target", default="gfx1100")
    result.add_argument("--jobs", type=int, default=os.cpu_count())
    return result


def report(inputs: Mapping[str, T], check: Callable[[T], str], jobs: int) -> Sequence[str]:
    """Checks each input, prints the failures and a count of each verdict, and returns the former."""

    def verdict(item: T) -> str | Failure:
        try:
            return check(item)
        except Failure as failure:
            return failure

    failed, verdicts = [], []
    with ThreadPoolExecutor(jobs) as pool:
        for name, result in zip(inputs, pool.map(verdict, inputs.values()), strict=True):
            if isinstance(result, Failure):
                print(f"{name}: {result}", flush=True)
                failed.append(name)
            else:
                verdicts.append(result)
    for text in sorted(set(verdicts)):
        print(f"{verdicts.count(text):5} {text}")
    print(f"{len(failed):5} failed")
    return failed if inputs else ["no inputs"]
