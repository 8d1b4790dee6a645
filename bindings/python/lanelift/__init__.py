"""A GPU compiler back end: LLVM IR in, loadable code out.

Where a function takes a file, `str` and `bytes` are its contents and a `Path` is its place.
Every function releases the GIL, and any number of threads may call them at once.
"""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from . import _native

__all__ = [
    "Error",
    "Library",
    "Run",
    "assemble",
    "compile",
    "disassemble",
    "info",
    "link",
    "run",
]
__version__ = _native.VERSION

Source: TypeAlias = str | bytes | os.PathLike[str]


class Error(Exception):
    """Bad input, or a run that failed. It prints as the command line shows it."""

    def __init__(
        self, shown: str, message: str, file: str | None, line: int | None, column: int | None
    ) -> None:
        super().__init__(shown, message, file, line, column)
        self.message, self.file, self.line, self.column = message, file, line, column

    def __str__(self) -> str:
        return str(self.args[0]).removeprefix("error: ")


def _file(source: Source, name: str | None = None) -> tuple[str, bytes]:
    if isinstance(source, str):
        return name or "<string>", source.encode()
    if isinstance(source, os.PathLike):
        return name or os.fsencode(source).decode(errors="replace"), Path(source).read_bytes()
    return name or "<bytes>", source


class Library:
    """A file of bitcode, such as `ocml.bc` or libdevice. Index it once and use it many times."""

    def __init__(self, source: Source) -> None:
        self._index = _native.Index(_file(source))


def _options(
    target: str | None,
    features: str,
    wave: int | None,
    libraries: Iterable[Library],
    fp_fusion: bool,
) -> dict[str, Any]:
    return {
        "target": target,
        "features": features,
        "wave": wave,
        "libraries": [library._index for library in libraries],
        "fp_fusion": fp_fusion,
    }


def compile(
    source: Source,
    target: str | None = None,
    *,
    emit: Literal["loadable", "obj", "asm", "zebin"] = "loadable",
    libraries: Iterable[Library] = (),
    features: str = "",
    wave: int | None = None,
    fp_fusion: bool = False,
    debug_info: bool = False,
    code_object_version: int | None = None,
    name: str | None = None,
) -> bytes:
    """Compiles LLVM text or bitcode, as `lanelift compile` does. Errors call it `name`."""
    options = _options(target, features, wave, libraries, fp_fusion)
    return _native.compile(_file(source, name), options, emit, debug_info, code_object_version)


def assemble(
    source: Source, target: str | None = None, *, features: str = "", name: str | None = None
) -> bytes:
    """Gives a relocatable object."""
    return _native.assemble(_file(source, name), target, features)


def link(objects: Iterable[Source]) -> bytes:
    """Gives a loadable code object."""
    return _native.link([_file(source) for source in objects])


def disassemble(code: Source, *, hex: bool = False) -> str:
    """Gives text that assembles back; with `hex`, each instruction's words stand beside it."""
    return _native.disassemble(_file(code), hex)


def info(code: Source, *, shared: int = 0) -> dict[str, Any]:
    """What `lanelift info --json` prints. `shared` bytes of dynamic LDS count against occupancy."""
    return dict(json.loads(_native.info(_file(code), shared)))


@dataclass(frozen=True)
class Run:
    instructions: int
    # Where the simulator has a timing model.
    cycles: int | None
    # The indices of the arrays into which the kernel wrote undefined bits.
    undefined: tuple[int, ...]


def _argument(value: Any) -> str | tuple[bytes, bool]:
    if value is None or isinstance(value, str):
        return value or "null"
    if not hasattr(value, "dtype"):
        raise TypeError(f"give {value!r} a type, as numpy.int32(5) or 'i32:5' has")
    if value.dtype.hasobject or not value.dtype.isnative:
        raise TypeError(f"a GPU cannot read {value.dtype!r}")
    return value.tobytes(), hasattr(value, "__setitem__") and value.ndim > 0


def run(
    program: Source,
    kernel: str,
    groups: int | Sequence[int],
    group_size: int | Sequence[int],
    args: Sequence[Any],
    *,
    shared: int = 0,
    target: str | None = None,
    libraries: Iterable[Library] = (),
    features: str = "",
    wave: int | None = None,
    fp_fusion: bool = False,
) -> Run:
    """Runs a kernel on the CPU, as `lanelift run` does, and updates its arrays in place.

    An argument is a numpy array, a numpy scalar, `None` for a null pointer, or text such as
    `"i32:5"` or `"shared:256"`. The kernel sees each array in C order, in memory of its own.
    """
    sizes = [(size,) if isinstance(size, int) else tuple(size) for size in (groups, group_size)]
    outer, inner = (size + (1,) * (3 - len(size)) for size in sizes)
    arguments = [_argument(value) for value in args]
    options = _options(target, features, wave, libraries, fp_fusion)
    grid = (kernel, outer, inner, shared)
    counts, buffers = _native.run(_file(program), options, grid, arguments)
    for index, after, _ in buffers:
        if not isinstance(array := args[index], str) and after != arguments[index][0]:
            array[...] = type(array)(array.shape, array.dtype, after)
    statistics = json.loads(counts)
    undefined = tuple(index for index, _, has_undefined in buffers if has_undefined)
    return Run(statistics["instructions"], statistics.get("cycles"), undefined)
