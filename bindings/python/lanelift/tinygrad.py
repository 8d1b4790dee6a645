"""Makes tinygrad compile for AMD with lanelift: `import lanelift.tinygrad; lanelift.tinygrad.enable()`."""

import functools
from typing import Any
from unittest.mock import patch

import lanelift

from ._plugin import fingerprint, require_tested

require_tested("tinygrad", ("0.14.0",))

from tinygrad.device import CompileError, Compiler
from tinygrad.helpers import DEV
from tinygrad.renderer.llvmir import AMDLLVMRenderer
from tinygrad.runtime.ops_amd import AMDDevice


class LaneliftCompiler(Compiler):
    def __init__(self, arch: str) -> None:
        self.arch = arch
        super().__init__(f"compile_{fingerprint()}_{arch}")

    def compile(self, source: str) -> bytes:
        try:
            return lanelift.compile(source, self.arch, emit="obj", features="+cumode")
        except lanelift.Error as error:
            raise CompileError(str(error)) from error

    def disassemble(self, code: bytes) -> None:
        print(lanelift.disassemble(code))


class LaneliftRenderer(AMDLLVMRenderer):
    """Worker processes get a renderer by its class's name, so they compile with lanelift too."""

    def __init__(self, target: Any) -> None:
        # The base class would load LLVM.
        with patch("tinygrad.runtime.support.compiler_llvm.AMDLLVMCompiler", LaneliftCompiler):
            super().__init__(target)


_renderer_for = functools.cache(LaneliftRenderer)


def enable() -> None:
    """From now on every AMD device of this process compiles with lanelift, or fails."""
    AMDDevice.renderer = property(lambda device: _renderer_for(DEV.target("AMD", arch=device.arch)))


def disable() -> None:
    if "renderer" in vars(AMDDevice):
        del AMDDevice.renderer
