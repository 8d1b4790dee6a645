#!/usr/bin/env python3
"""Compiles Csmith's random C programs with clang for the host and for the GPU, and compares.

Each becomes a case for `lanelift-fuzz` that expects the host's checksum, so a failing one can be
reduced as it is. One lane runs it, since the program's state is in global variables.
"""

import sys
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from tools import Failure, parser, report, run

# Csmith would take the address of a packed field, and using that is undefined.
CSMITH = ["csmith", "--no-argc", "--no-packed-struct", "--max-funcs", "4", "--max-array-dim", "2"]
CLANG = ["clang-22", "-w", "-ffreestanding", f"-I{Path(__file__).resolve().parent / 'csmith'}"]
LEVELS = ["-O0", "-O1", "-O2", "-O3", "-Os"]
# Shorter programs hardly do anything.
LEAST_BYTES = 8000


def write_case(index: int, target: str, case: Path) -> None:
    with TemporaryDirectory() as folder:
        source, host = Path(folder) / "program.c", Path(folder) / "host"
        for seed in count(1000 * index + 1):
            # Csmith leaves a file in its working directory.
            run("env", "-C", folder, *CSMITH, "--seed", str(seed), "-o", source.name)
            if source.stat().st_size >= LEAST_BYTES:
                run(
                    *CLANG,
                    "-fsanitize-coverage=trace-pc",
                    "-fno-sanitize-link-runtime",
                    source,
                    "-o",
                    host,
                )
                if checksum := run(host):
                    break
        flags = ["--target=amdgcn-amd-amdhsa", f"-mcpu={target}"]
        if target.startswith("sm_"):
            flags = ["--target=nvptx64-nvidia-cuda", f"-march={target}"]
        flags += ["-nogpulib", "-S", "-emit-llvm"]
        flags += [LEVELS[index % len(LEVELS)], "-fno-discard-value-names"]
        module = run(*CLANG, *flags, source, "-o", "-")
    case.write_text(f"; group-size: 1\n; arg: zeros 4\n; expect 0 at 0: {checksum}\n{module}")


def check(fuzz: Path, target: str, folder: Path, index: int) -> str:
    case = folder / f"{target}-{index}.ll"
    if not case.exists():
        write_case(index, target, case)
    try:
        run(fuzz, "check", case, "--target", target)
    except Failure as failure:
        raise Failure(f"{LEVELS[index % len(LEVELS)]}: {failure}") from failure
    return "agree with the host"


def main() -> int:
    arguments = parser(__doc__)
    arguments.add_argument("--first", type=int, default=0)
    arguments.add_argument("--count", type=int, default=200)
    arguments.add_argument(
        "--keep", type=Path, help="keep the cases in this folder, and reuse them"
    )
    options = arguments.parse_args()
    programs = {f"program {i}": i for i in range(options.first, options.first + options.count)}
    with TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        each = partial(check, options.bin / "lanelift-fuzz", options.target, folder)
        return int(bool(report(programs, each, options.jobs)))


if __name__ == "__main__":
    sys.exit(main())
