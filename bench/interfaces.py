#!/usr/bin/env python3
"""Times each command on a small and a large input, and one compilation through Rust, C and Python.

It needs `cargo build --release --workspace` and the Python package. Each figure is the least of
many runs.
"""

import argparse
import ctypes
import os
import re
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from scoreboard import best_time, run, warm_time

import lanelift

KERNELS = ("vector_add", "attention")
TARGET = "gfx1100"


class Input(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("data", ctypes.c_char_p), ("size", ctypes.c_size_t))


class Options(ctypes.Structure):
    _fields_ = (("target", ctypes.c_char_p), ("defaults", ctypes.c_char * 64))


def least(call: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return min(once() for _ in range(max(5, int(0.5 / once()))))


def through_c(library: Path, text: bytes) -> float:
    """With ctypes's own cost, so an upper bound."""
    c = ctypes.CDLL(str(library))
    c.lanelift_compiler_new.restype = c.lanelift_compile.restype = ctypes.c_void_p
    c.lanelift_compile.argtypes = (ctypes.c_void_p, Input, ctypes.POINTER(Options))
    c.lanelift_result_free.argtypes = (ctypes.c_void_p,)
    arguments = (c.lanelift_compiler_new(), Input(b"", text, len(text)), Options(TARGET.encode()))
    return least(lambda: c.lanelift_result_free(c.lanelift_compile(*arguments)))


def commands(program: Path, corpus: Path, kernel: str, work: Path) -> dict[str, float]:
    code, text, output, target = work / "a.hsaco", work / "a.s", work / "out", f"--target={TARGET}"
    source, for_ptx = (corpus / folder / f"triton/{kernel}.ll" for folder in (TARGET, "sm_90"))
    launch, ptx_launch = (
        [f"--launch={path.with_suffix('.launch.json')}", f"--data={corpus / 'data'}"]
        for path in (source, for_ptx)
    )
    [(busiest, _)] = Counter(
        re.findall(r"DILocation\(line: ([1-9]\d*)", source.read_text())
    ).most_common(1)
    run(["llvm-as-22", source, "-o", work / "a.bc"])
    lines: dict[str, list[str | Path]] = {
        "compile": ["compile", source, target, "-o", code],
        "compile bitcode": ["compile", work / "a.bc", target, "-o", output],
        "compile --emit asm": ["compile", source, target, "--emit=asm", "-o", text],
        "llc -filetype=obj": ["llc", source, f"-mcpu={TARGET}", "-filetype=obj", "-o", output],
        "as": ["as", text, "-o", work / "a.o"],
        "link": ["link", work / "a.o", "-o", output],
        "dis": ["dis", code],
        "info": ["info", code],
        "run": ["run", code, *launch],
        "run, interpreted": ["run", source, *launch],
        "compile -g": ["compile", source, target, "-g", "-o", output],
        "info --variables": ["info", "--variables", output],
        "run --break": ["run", output, *launch, f"--break={busiest}", "--lane=0"],
        "compile to PTX": ["compile", for_ptx, "--target=sm_90a", "-o", work / "a.ptx"],
        "run PTX": ["run", work / "a.ptx", *ptx_launch],
    }
    return {f"lanelift {name}": best_time([[program, *line]]) for name, line in lines.items()}


def calls(folder: Path, source: Path) -> dict[str, float]:
    text = source.read_bytes()
    command = [folder / "lanelift", "compile", source, f"--target={TARGET}", "-o", os.devnull]
    return {
        "Rust": min(warm_time([str(part) for part in command], "--repeat") for _ in range(3)),
        "C": through_c(folder / "liblanelift.so", text),
        "Python": least(lambda: lanelift.compile(text, TARGET)),
    }


def two_threads(text: bytes) -> float:
    def batch(threads: int) -> float:
        with ThreadPoolExecutor(threads) as pool:
            return least(lambda: list(pool.map(lanelift.compile, [text] * 40, [TARGET] * 40)))

    return batch(1) / batch(2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    parser.add_argument("--corpus", type=Path, default=os.environ.get("LANELIFT_CORPUS", "corpus"))
    options = parser.parse_args()
    folder, columns = options.bin.resolve(), []
    sources = [options.corpus / TARGET / f"triton/{kernel}.ll" for kernel in KERNELS]
    for source in sources:
        with TemporaryDirectory() as work:
            times = commands(folder / "lanelift", options.corpus, source.stem, Path(work))
        columns.append(times | calls(folder, source))
    print(f"{'milliseconds':30}", *KERNELS)
    for name in columns[0]:
        print(f"{name:30}", *(f"{column[name] * 1e3:9.3f}" for column in columns))
    print(f"start-up: {best_time([[folder / 'lanelift', '--version']]) * 1e3:.2f} ms")
    print(f"two Python threads: {two_threads(sources[-1].read_bytes()):.2f} times one")
    return 0


if __name__ == "__main__":
    sys.exit(main())
