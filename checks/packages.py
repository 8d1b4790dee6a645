#!/usr/bin/env python3
"""Installs lanelift in each of the ways that users do, outside the checkout, and runs a kernel.

Everything is built from the last commit, through a git URL. That takes some minutes for each way.
"""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from tools import Failure, report, run

ROOT = Path(__file__).resolve().parents[1]
SAXPY = ROOT / "examples/saxpy.ll"
MOST_WHEEL_BYTES = 15_000_000
SCRIPT = f"""
import lanelift, numpy as np, pathlib
x, y = np.arange(3, dtype="f4"), np.ones(3, "f4")
code = lanelift.compile(pathlib.Path({str(SAXPY)!r}), "gfx1100")
lanelift.run(code, "saxpy", 1, 64, [np.float32(2), x, y, np.int32(3)])
assert list(y) == [1, 3, 5]
"""


def command_line(program: Path) -> None:
    run(program, "run", SAXPY, "--target=gfx1100", "--launch", SAXPY.with_suffix(".launch.json"))


def checkout(work: Path) -> Path:
    run("git", "clone", ROOT, work / "source")
    return work / "source"


def pip_install(work: Path, requirement: str | Path) -> None:
    run(sys.executable, "-m", "venv", work / "venv")
    run(work / "venv/bin/pip", "install", "numpy", requirement)
    run(work / "venv/bin/python", "-I", "-c", SCRIPT)
    command_line(work / "venv/bin/lanelift")


def wheel(work: Path) -> str:
    run(sys.executable, "-m", "pip", "wheel", "--wheel-dir", work, checkout(work))
    (built,) = work.glob("*.whl")
    if (size := built.stat().st_size) > MOST_WHEEL_BYTES:
        raise Failure(f"the wheel has {size} bytes")
    pip_install(work, built)
    return f"{built.name}, {size / 1e6:.1f} MB"


def pip(work: Path) -> str:
    pip_install(work, f"git+{ROOT.as_uri()}")
    return "pip install from git"


def cargo(work: Path) -> str:
    run("cargo", "install", "--locked", "--root", work, "--git", ROOT.as_uri(), "lanelift")
    command_line(work / "bin/lanelift")
    return "cargo install from git"


def c(work: Path) -> str:
    source = checkout(work)
    run("cargo", "build", "--release", "-p", "lanelift-c", f"--manifest-path={source}/Cargo.toml")
    built = Path(os.environ.get("CARGO_TARGET_DIR", source / "target")) / "release"
    for library in ("liblanelift.a", "liblanelift.so"):
        flags = ["-Wall", "-Werror", f"-I{source}/bindings/c", f"-Wl,-rpath,{built}", "-lm"]
        run("cc", SAXPY.with_suffix(".c"), built / library, *flags, "-o", work / "saxpy")
        if (printed := run(work / "saxpy", SAXPY)) != "12 24 36\n":
            raise Failure(f"with {library}, it prints {printed}")
    return "a C program, linked both ways"


def in_clean_folder(way: Callable[[Path], str]) -> str:
    with TemporaryDirectory() as folder:
        return way(Path(folder))


def main() -> int:
    ways = {way.__name__: way for way in (wheel, pip, cargo, c)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=ways)
    chosen = parser.parse_args().only or ways
    return int(bool(report({name: ways[name] for name in chosen}, in_clean_folder, 1)))


if __name__ == "__main__":
    sys.exit(main())
