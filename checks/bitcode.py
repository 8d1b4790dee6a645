#!/usr/bin/env python3
"""Checks bitcode against text, and device libraries against numpy.

corpus:    each kernel, through llvm-as, compiles to the same bytes as its text.
libraries: kernels that call ROCm's ocml and NVIDIA's libdevice give the right values.
"""

import math
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tools import Failure, parser, report, run

LANES = 256
# The functions, with the range of their arguments.
FUNCTIONS: dict[str, tuple[Callable[..., float], float, float]] = {
    "sin": (math.sin, -1e6, 1e6),
    "cos": (math.cos, -10, 10),
    "tan": (math.tan, -1e3, 1e3),
    "pow": (math.pow, 0.01, 12),
    "erf": (math.erf, -4, 4),
    "exp": (math.exp, -80, 80),
    "log1p": (math.log1p, -0.99, 50),
    "tanh": (math.tanh, -5, 5),
    "atan2": (math.atan2, -3, 3),
    "tgamma": (math.gamma, 0.1, 20),
    "fmod": (math.fmod, -100, 100),
}


def same_bytes(lanelift: Path, assembler: str, target: str, source: Path) -> str:
    with TemporaryDirectory() as folder:
        bitcode, outputs = Path(folder) / "kernel.bc", [Path(folder) / name for name in "ab"]
        run(assembler, "--disable-verify", source, "-o", bitcode)
        for flags in ([], ["-g"]):
            for file, output in zip((source, bitcode), outputs, strict=True):
                run(lanelift, "compile", file, "--target", target, *flags, "-o", output)
            if outputs[0].read_bytes() != outputs[1].read_bytes():
                raise Failure(f"the outputs differ {' '.join(flags)}")
    return "give the same bytes as bitcode, with and without -g"


def kernel(target: str, name: str, kind: str, count: int) -> str:
    if target.startswith("sm_"):
        convention, lane = "ptx_kernel", "llvm.nvvm.read.ptx.sreg.tid.x"
        triple, callee = "nvptx64-nvidia-cuda", f"__nv_{name}{'f' if kind == 'float' else ''}"
    else:
        convention, lane = "amdgpu_kernel", "llvm.amdgcn.workitem.id.x"
        triple, callee = "amdgcn-amd-amdhsa", f"__ocml_{name}_f{32 if kind == 'float' else 64}"
    return f"""
target triple = "{triple}"
declare {kind} @{callee}({", ".join([kind] * count)})
define {convention} void @k(ptr addrspace(1) %x, ptr addrspace(1) %y) {{
  %i = call i32 @{lane}()
  %p = getelementptr {kind}, ptr addrspace(1) %x, i32 %i
  %q = getelementptr {kind}, ptr addrspace(1) %y, i32 %i
  %a = load {kind}, ptr addrspace(1) %p
  %b = load {kind}, ptr addrspace(1) %q
  %r = call {kind} @{callee}({", ".join([f"{kind} %a", f"{kind} %b"][:count])})
  store {kind} %r, ptr addrspace(1) %p
  ret void
}}"""


def right_values(lanelift: Path, library: Path, target: str, case: tuple[str, str]) -> str:
    name, kind = case
    function, low, high = FUNCTIONS[name]
    count = 2 if name in ("pow", "atan2", "fmod") else 1
    dtype = np.float32 if kind == "float" else np.float64
    inputs = np.random.default_rng(0).uniform(low, high, (2, LANES)).astype(dtype)
    expected = np.array([function(*map(float, column[:count])) for column in inputs.T])
    with TemporaryDirectory() as folder:
        work = Path(folder)
        (work / "k.ll").write_text(kernel(target, name, kind, count))
        np.save(work / "x.npy", inputs[0])
        np.save(work / "y.npy", inputs[1])
        launch = ["--kernel=k", f"--group-size={LANES}", "--arg=@x.npy", "--arg=@y.npy"]
        launch += [f"--data={work}", f"--save={work}"]
        run(lanelift, "run", work / "k.ll", "--target", target, "--lib", library, *launch)
        errors = abs(np.load(work / "arg0.npy") - expected) / abs(
            np.spacing(expected.astype(dtype))
        )
    if not errors.max() <= 8:
        raise Failure(f"off by {errors.max():.1f} units in the last place")
    return "are right within 8 units in the last place"


def main() -> int:
    arguments = parser(__doc__)
    arguments.add_argument("what", choices=("corpus", "libraries"))
    arguments.add_argument(
        "--corpus", type=Path, default=os.environ.get("LANELIFT_CORPUS", "corpus")
    )
    arguments.add_argument("--assembler", default="llvm-as-22")
    arguments.add_argument(
        "--lib", type=Path, help="ocml.bc or libdevice.10.bc, as the target needs"
    )
    options = arguments.parse_args()
    lanelift, target = options.bin / "lanelift", options.target
    if options.what == "libraries":
        cases = {
            f"{name} {kind}": (name, kind) for name in FUNCTIONS for kind in ("float", "double")
        }
        return int(
            bool(report(cases, partial(right_values, lanelift, options.lib, target), options.jobs))
        )
    paths = sorted(
        (options.corpus / target.removesuffix("a" * target.startswith("sm_"))).glob("*/*.ll")
    )
    sources = {f"{path.parent.name}/{path.stem}": path for path in paths}
    return int(
        bool(
            report(sources, partial(same_bytes, lanelift, options.assembler, target), options.jobs)
        )
    )


if __name__ == "__main__":
    sys.exit(main())
