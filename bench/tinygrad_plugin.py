#!/usr/bin/env python3
"""Compares tinygrad's `to_program` with and without lanelift's plug-in: values, cycles and time.

Every kernel that the corpus's tensor expressions schedule is compiled, taken by tinygrad's loader,
and run in our simulator against tinygrad's CPU back end. Stock tinygrad needs LLVM's library.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).with_name("corpus")))

from common import AMD_TARGETS, simulate
from from_tinygrad import CASES, Inputs, execute, launches

# isort: split
# The corpus's generator must set tinygrad's environment first.
from tinygrad import Tensor
from tinygrad.codegen import do_to_program
from tinygrad.helpers import Context, Target
from tinygrad.renderer.llvmir import AMDLLVMRenderer
from tinygrad.runtime.support.elf import elf_loader
from tinygrad.uop.ops import Ops

from lanelift.tinygrad import LaneliftRenderer

REL64 = 5


def compile_once(call: Any, renderer: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return do_to_program(call.src[0], renderer), time.perf_counter() - start


def loadable(program: Any) -> bytes:
    """The program's binary, once it is seen to be what tinygrad's AMD runtime can load."""
    code: bytes = next(part.arg for part in program.src if part.op is Ops.BINARY)
    _, sections, relocations = elf_loader(code)
    assert any(section.name == ".rodata" for section in sections)
    assert all(kind == REL64 for _, _, kind, _ in relocations)
    return code


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=AMD_TARGETS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-stock", action="store_true", help="only check our values")
    options = parser.parse_args()
    kinds = [LaneliftRenderer] if options.no_stock else [LaneliftRenderer, AMDLLVMRenderer]
    renderers = [kind(Target("AMD", arch=options.target)) for kind in kinds]
    rows = []
    for case in CASES:
        Tensor.manual_seed(1)
        for call in case.make(Inputs(case.name)).schedule_linear().src:
            if call.src[0].op is not Ops.SINK:
                execute([call])
                continue
            with Context(TC=int(case.tensor_cores)):
                rounds = [
                    [compile_once(call, it) for it in renderers] for _ in range(options.rounds)
                ]
            programs = [program for program, _ in rounds[0]]
            times = [statistics.median(row[i][1] for row in rounds) for i in (0, -1)]
            runs = zip(programs, launches(call, programs, case.tolerance), strict=True)
            cycles = [simulate(loadable(program), launch) or 0 for program, launch in runs]
            rows.append((*times, cycles[0] / cycles[-1]))
            spent = f"{times[0] * 1e3:6.1f}/{times[1] * 1e3:<6.1f} ms"
            print(f"{case.name:20} {spent}  cycles {cycles[0]}/{cycles[-1]}", flush=True)
    ours, stock, ratios = zip(*rows, strict=True)
    print(
        f"{options.target}: {len(rows)} right, {sum(stock) / sum(ours):.2f} times as fast, "
        f"cycles {statistics.geometric_mean(ratios):.3f}, worst {max(ratios):.2f}"
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
