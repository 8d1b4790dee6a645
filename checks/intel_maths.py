#!/usr/bin/env python3
"""Measures OpenCL's mathematical functions, compiled to vISA and simulated, against the C library's
in `long double`. Each must stay within the units in the last place that OpenCL allows it."""

import ctypes
import ctypes.util
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tools import Failure, parser, report, run

Array = NDArray[Any]
LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
PI = 4 * np.arctan(np.longdouble(1))
LANES = 64


class LongDouble(ctypes.c_longdouble):
    """As a subclass, a result keeps its digits."""


def libm(name: str) -> Callable[..., Array]:
    function = getattr(LIBM, name + "l")
    function.restype = LongDouble

    def apply(*arrays: Array) -> Array:
        rows = zip(*arrays, strict=True)
        results = (function(*(LongDouble(float(x)) for x in row)) for row in rows)
        return np.frombuffer(b"".join(map(bytes, results)), np.longdouble)

    return apply


def sinpi(x: Array) -> Array:
    turn = np.fmod(np.abs(x), 2)
    rest = np.fmod(turn, 1)
    size = np.sin(PI * np.minimum(rest, 1 - rest))
    result: Array = np.where(turn > 1, -size, size) * np.copysign(1, x)
    return result


def cospi(x: Array) -> Array:
    turn = np.fmod(np.abs(x), 2)
    result: Array = np.sin(PI * (0.5 - np.minimum(turn, 2 - turn)))
    return result


def powr(x: Array, y: Array) -> Array:
    return np.where(np.isnan(y * np.log(x)), np.nan, np.abs(x) ** y)


def rootn(x: Array, n: Array) -> Array:
    size = np.abs(x) ** (1 / n)
    return np.where((n == 0) | (x < 0) & (n % 2 == 0), np.nan, np.copysign(size, x ** (n % 2)))


@dataclass
class Function:
    ulps: float
    reference: Callable[..., Array]
    # `f` for a float and `i` for an integer.
    parameters: str = "f"


def from_libm(names: str, ulps: float, parameters: str = "f") -> dict[str, Function]:
    return {name: Function(ulps, libm(name), parameters) for name in names.split()}


FUNCTIONS = {
    **from_libm("exp exp2 exp10 expm1 log log2 log10", 3),
    **from_libm("sin cos asin acos sinh cosh asinh acosh", 4),
    **from_libm("tan atan tanh atanh", 5),
    **from_libm("erf erfc tgamma", 16),
    **from_libm("floor ceil trunc rint round logb", 0),
    **from_libm("fmod remainder copysign", 0, "ff"),
    **from_libm("log1p cbrt", 2),
    "sqrt": Function(0.5, np.sqrt),
    "rsqrt": Function(2, lambda x: 1 / np.sqrt(x)),
    "fdiv": Function(0.5, np.divide, "ff"),
    "half_divide": Function(2.5, np.divide, "ff"),
    "fdim": Function(0.5, libm("fdim"), "ff"),
    "hypot": Function(4, np.hypot, "ff"),
    "atan2": Function(6, np.arctan2, "ff"),
    "sinpi": Function(4, sinpi),
    "cospi": Function(4, cospi),
    "tanpi": Function(6, lambda x: sinpi(x) / cospi(x)),
    "asinpi": Function(5, lambda x: np.arcsin(x) / PI),
    "acospi": Function(5, lambda x: np.arccos(x) / PI),
    "atanpi": Function(5, lambda x: np.arctan(x) / PI),
    "atan2pi": Function(6, lambda y, x: np.arctan2(y, x) / PI, "ff"),
    "pow": Function(16, libm("pow"), "ff"),
    "powr": Function(16, powr, "ff"),
    "pown": Function(16, libm("pow"), "fi"),
    "rootn": Function(16, rootn, "fi"),
    "ldexp": Function(0.5, lambda x, n: np.ldexp(x, n.clip(-3000, 3000).astype(np.int32)), "fi"),
    # OpenCL sets no bound. The error is measured as if no result were smaller than 1.
    "lgamma": Function(4, libm("lgamma")),
}
TYPES: dict[str, tuple[str, type[np.floating[Any]]]] = {
    "half": ("Dh", np.float16),
    "float": ("f", np.float32),
    "double": ("d", np.float64),
}


def module(name: str, function: Function, ty: str) -> str:
    types = [ty if letter == "f" else "i32" for letter in function.parameters]
    mangled = "".join(TYPES[ty][0] if letter == "f" else "i" for letter in function.parameters)
    symbol = f"@_Z{len(name)}{name}{mangled}"
    loads = "".join(
        f"%p{at} = getelementptr {it}, ptr addrspace(1) %in{at}, i64 %id\n"
        f"%x{at} = load {it}, ptr addrspace(1) %p{at}\n"
        for at, it in enumerate(types)
    )
    operands = ", ".join(f"{it} %x{at}" for at, it in enumerate(types))
    inputs = "".join(f", ptr addrspace(1) %in{at}" for at in range(len(types)))
    operation = f"fdiv {ty} %x0, %x1" if name == "fdiv" else f"call {ty} {symbol}({operands})"
    return f"""declare i64 @_Z13get_global_idj(i32)
        declare {ty} {symbol}({", ".join(types)})
        define spir_kernel void @k(ptr addrspace(1) %out{inputs}) {{
          %id = call i64 @_Z13get_global_idj(i32 0)
          {loads}
          %y = {operation}
          %q = getelementptr {ty}, ptr addrspace(1) %out, i64 %id
          store {ty} %y, ptr addrspace(1) %q
          ret void
        }}"""


def samples(letter: str, position: int, dtype: type[np.floating[Any]], count: int) -> Array:
    """Every pair of special values, and then random bits and numbers of several sizes."""
    rng, limits = np.random.default_rng(position), np.finfo(dtype)
    special: Array
    if letter == "i":
        edges = [0, 1, -1, 2, -2, 3, -3, 2**31 - 1, -(2**31), 2**24 + 1]
        special = np.resize(np.array(edges, np.int32), 23)
        rest = [rng.integers(-size, size, count // 2, np.int32) for size in (9, 300)]
    else:
        extremes = [limits.smallest_subnormal, limits.tiny, limits.max]
        sizes = [0.0, 0.5, 1, 1.5, 2, 3, 1e4, np.inf, *map(float, extremes)]
        special = np.array([*sizes, *(-it for it in sizes), np.nan], dtype)
        near_one = 1 + rng.uniform(-1, 1, count // 8) * 2.0 ** rng.integers(-24, 0, count // 8)
        ranges = [rng.uniform(-size, size, count // 8) for size in (1, 4, 30, 200, 6e4)]
        bits = np.frombuffer(rng.bytes(count // 4 * limits.bits // 8), dtype)
        rest = [it.astype(dtype) for it in (bits, near_one, *ranges)]
    grid = np.repeat(special, 23) if position else np.tile(special, 23)
    values = np.concatenate([grid, *rest])
    # Half of the second operands meet a first one of another size.
    if position:
        rng.shuffle(values[len(grid) :: 2])
    return np.resize(values, -(-len(values) // LANES) * LANES)


def errors(got: Array, exact: Array, least: float) -> Array:
    """In units in the last place. A wrong NaN, infinity or sign of a zero is infinitely far."""
    limits, wide = np.finfo(got.dtype), got.astype(np.longdouble)
    size = np.clip(np.abs(exact), max(least, float(limits.tiny)), limits.max)
    unit = np.ldexp(np.longdouble(1), np.frexp(size)[1] - 1 - limits.nmant)
    past = np.ldexp(np.longdouble(1), limits.maxexp)
    distance = np.abs(wide.clip(-past, past) - exact.clip(-past, past)) / unit
    is_wrong = np.isnan(got) != np.isnan(exact)
    is_wrong |= (exact == 0) & (np.signbit(got) != np.signbit(exact))
    return np.where(is_wrong, np.inf, np.nan_to_num(distance))


def main() -> int:
    arguments = parser(__doc__)
    arguments.set_defaults(target="dg2,pvc")
    arguments.add_argument("--count", type=int, default=4096, help="random operands a function")
    arguments.add_argument("--only", default="", help="a regular expression over target/type/name")
    arguments.add_argument("--table", action="store_true", help="print each worst error")
    options = arguments.parse_args()

    def check(case: tuple[str, str, str]) -> str:
        target, ty, name = case
        function, dtype = FUNCTIONS[name], TYPES[ty][1]
        with TemporaryDirectory() as folder, np.errstate(all="ignore"):
            work, letters = Path(folder), enumerate(function.parameters)
            inputs = [samples(letter, at, dtype, options.count) for at, letter in letters]
            (work / "k.ll").write_text(module(name, function, ty))
            flags = ["--groups", f"{len(inputs[0]) // LANES},1,1", "--group-size", f"{LANES},1,1"]
            for at, array in enumerate([inputs[0], *inputs]):
                np.save(work / f"{at}.npy", array)
                flags += ["--arg", f"@{work}/{at}.npy"]
            flags += ["--target", target, "--kernel", "k", "--save", folder]
            run(options.bin / "lanelift", "run", work / "k.ll", *flags)
            got = np.load(work / "arg0.npy")
            exact = function.reference(*(array.astype(np.longdouble) for array in inputs))
            found = errors(got, exact, float(name == "lgamma"))
        worst = int(found.argmax())
        # A double rounded twice, as the reference is, may be past the half by a little.
        if found[worst] > function.ulps + 2**-10:
            operands = ", ".join(repr(float(array[worst])) for array in inputs)
            raise Failure(
                f"of {operands}: {float(got[worst])!r}, not {exact[worst]} ({found[worst]:.1f} ulps)"
            )
        if options.table:
            return f"{target} {ty} {name}: {found[worst]:.2f} of {function.ulps}"
        return f"functions on {ty} are within their bounds on {target}"

    cases = {
        "/".join(case): case
        for target in options.target.split(",")
        for ty in (["float", "double"] if target == "pvc" else ["half", "float"])
        for case in ((target, ty, name) for name in FUNCTIONS)
        if re.search(options.only, "/".join(case))
    }
    return int(bool(report(cases, check, options.jobs)))


if __name__ == "__main__":
    sys.exit(main())
