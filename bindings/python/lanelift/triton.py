"""Makes Triton compile with lanelift: `import lanelift.triton; lanelift.triton.enable()`.

lanelift takes the IR from before LLVM's optimizer and before the libraries are linked.
"""

import functools
import gc
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any

import lanelift

from ._plugin import fingerprint, require_tested

require_tested("triton", ("3.6.0",))

from triton import JITFunction, knobs
from triton._C.libtriton import llvm
from triton.backends import backends
from triton.backends.amd.compiler import HIPBackend
from triton.backends.nvidia.compiler import CUDABackend


@functools.lru_cache(maxsize=32)
def _library(path: str, _modified: int) -> lanelift.Library:
    return lanelift.Library(Path(path))


def _compile(source: str, target: str, features: str, options: Any) -> bytes:
    # Most kernels call nothing but intrinsics.
    calls_out = re.search(r"\ndeclare [^@]*@(?!llvm\.)", source)
    paths = [path for _, path in options.extern_libs] if calls_out else []
    return lanelift.compile(
        source,
        target,
        libraries=[_library(path, os.stat(path).st_mtime_ns) for path in paths],
        features=features,
        fp_fusion=options.enable_fp_fusion,
        debug_info=True,
        name="llir",
    )


def _with_llvm(stage: Any, **changes: Callable[..., Any]) -> Any:
    """A copy of one of Triton's stages that sees these functions in place of LLVM's."""
    changed = SimpleNamespace(**vars(llvm) | changes)
    return FunctionType(stage.__code__, stage.__globals__ | {"llvm": changed})


def _unoptimized(make_llir: Any) -> Any:
    return _with_llvm(make_llir, optimize_module=lambda *_: None, link_extern_libs=lambda *_: None)


class _AmdBackend(HIPBackend):
    make_llir = staticmethod(_unoptimized(HIPBackend.make_llir))

    # A back end lasts for one compilation: the last assembly, and the code that it shows.
    _made: tuple[str, bytes] | None = None

    def make_amdgcn(self, source: str, metadata: dict[str, Any], options: Any) -> str:
        if knobs.compilation.enable_asan:
            raise RuntimeError("lanelift has no address sanitizer")
        wave = f"+wavefrontsize{options.warp_size}"
        code = _compile(source, options.arch, wave, options)
        (kernel,) = lanelift.info(code)["kernels"]
        metadata["name"] = kernel["name"]
        assembly = lanelift.disassemble(code)
        self._made = assembly, code
        if knobs.amd.dump_amdgcn:
            print(assembly)
        return assembly

    def make_hsaco(self, source: str, metadata: dict[str, Any], options: Any) -> bytes:
        if self._made and self._made[0] is source:
            return self._made[1]
        # The user has overridden the assembly.
        return lanelift.link([lanelift.assemble(source, options.arch, name="amdgcn")])

    def hash(self) -> str:
        return f"{super().hash()}-{fingerprint()}"


class _NvidiaBackend(CUDABackend):
    make_llir = _unoptimized(CUDABackend.make_llir)

    def make_ptx(self, source: str, metadata: dict[str, Any], options: Any, capability: int) -> Any:
        def translate(source: str, _triple: str, target: str, *_: Any) -> str:
            return _compile(source, target, "", options).decode()

        stage = _with_llvm(CUDABackend.make_ptx, translate_to_asm=translate)
        return stage(self, source, metadata, options, capability)

    def hash(self) -> str:
        return f"{super().hash()}-{fingerprint()}"


def _switch(**compilers: type) -> None:
    for name, compiler in compilers.items():
        backends[name] = replace(backends[name], compiler=compiler)
    # Each kernel also keeps what it has compiled in this process.
    for kernel in gc.get_objects():
        if issubclass(type(kernel), JITFunction):
            kernel.device_caches.clear()


def enable() -> None:
    """From now on this process compiles with lanelift, or fails."""
    _switch(amd=_AmdBackend, nvidia=_NvidiaBackend)


def disable() -> None:
    _switch(amd=HIPBackend, nvidia=CUDABackend)
