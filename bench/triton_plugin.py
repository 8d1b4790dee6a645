#!/usr/bin/env python3
"""Compares `triton.compile` with and without lanelift's plug-in: values, cycles and time.

The time is that of a whole compilation with an empty cache in a warm process, as the median of
some rounds, summed over the kernels. Cycles are ours over stock Triton's, in our simulator.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import triton

import lanelift.triton

sys.path.insert(0, str(Path(__file__).with_name("corpus")))

import triton_attention
import triton_matmul
import triton_rows
from common import simulate
from triton_case import DEVICES, MAX_SHARED_BYTES, Case, launch_for, specialize


def compile_once(case: Case, target: str) -> tuple[Any, float]:
    device = DEVICES[target]
    source, options = specialize(case, device), {"num_warps": case.warps} | case.options
    with tempfile.TemporaryDirectory() as triton.knobs.cache.dir:
        start = time.perf_counter()
        compiled = triton.compile(source, target=device, options=options)
        return compiled, time.perf_counter() - start


def measure(case: Case, target: str, rounds: int, is_ours: bool) -> tuple[float, int | None]:
    """Fails unless our values are right. Stock code that the simulator refuses has no cycles."""
    (lanelift.triton.enable if is_ours else lanelift.triton.disable)()
    results = [compile_once(case, target) for _ in range(rounds)]
    compiled, device, cycles = results[0][0], DEVICES[target], None
    if compiled.metadata.shared <= MAX_SHARED_BYTES[device.backend]:
        try:
            code = compiled.asm.get("ptx") or compiled.asm["hsaco"]
            cycles = simulate(code, launch_for(case, device, compiled.metadata))
        except lanelift.Error as error:
            if is_ours:
                raise
            print(f"{case.name:24} stock code is refused: {error}")
    return statistics.median(seconds for _, seconds in results), cycles


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=DEVICES)
    parser.add_argument("names", nargs="*", help="by default, every kernel")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-stock", action="store_true", help="only check our values")
    options = parser.parse_args()
    cases = [*triton_rows.cases(), *triton_matmul.cases(), *triton_attention.cases()]
    cases = [
        it
        for it in cases
        if options.target in it.targets and it.name in (options.names or [it.name])
    ]
    times, ratios, failed = [0.0, 0.0], [], 0
    compile_once(cases[0], options.target)
    for case in cases:
        try:
            ours = measure(case, options.target, options.rounds, True)
            stock = (
                ours if options.no_stock else measure(case, options.target, options.rounds, False)
            )
        except (lanelift.Error, AssertionError) as error:
            print(f"{case.name:24} FAILED {str(error)[:600]}", flush=True)
            failed += 1
            continue
        times = [times[0] + ours[0], times[1] + stock[0]]
        ratios += [ours[1] / stock[1]] if ours[1] and stock[1] else []
        spent = f"{ours[0] * 1e3:6.0f}/{stock[0] * 1e3:<5.0f} ms"
        print(f"{case.name:24} {spent}  cycles {ours[1]}/{stock[1]}", flush=True)
    summary = f"{len(cases) - failed} of {len(cases)} right, {times[1] / (times[0] or 1):.2f} times as fast"
    if ratios:
        summary += f", cycles {statistics.geometric_mean(ratios):.3f}, worst {max(ratios):.2f}"
    print(f"{options.target}: {summary}")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
