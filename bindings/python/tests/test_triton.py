import importlib
import sys

import numpy as np
import pytest

import lanelift

triton = pytest.importorskip("triton")

import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.language.extra import libdevice

import lanelift.triton

GFX942, SM90 = GPUTarget("hip", "gfx942", 64), GPUTarget("cuda", 90, 32)


@triton.jit
def special(x_ptr, y_ptr):
    at = tl.arange(0, 128)
    x, y = tl.load(x_ptr + at), tl.load(y_ptr + at)
    tl.store(x_ptr + at, libdevice.pow(x, y) + libdevice.erf(x) + libdevice.sin(y))


@triton.jit
def fusable(x_ptr, y_ptr):
    x = tl.load(x_ptr)
    tl.store(x_ptr, x * x + tl.load(y_ptr))


@pytest.fixture(autouse=True)
def enabled(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    lanelift.triton.enable()
    yield
    lanelift.triton.disable()


def build(kernel, target, **options):
    source = ASTSource(kernel, {"x_ptr": "*fp32", "y_ptr": "*fp32"})
    return triton.compile(source, target=target, options=options)


def run(compiled, x, y):
    code, lanes = compiled.asm.get("ptx") or compiled.asm["hsaco"], compiled.metadata.warp_size
    x, y = np.array(x, np.float32), np.array(y, np.float32)
    lanelift.run(code, compiled.name, 1, 4 * lanes, [x, y, None, None])
    return x


@pytest.mark.parametrize("target", [GFX942, GPUTarget("hip", "gfx1100", 32), SM90])
def test_library_functions_are_right(target):
    from math import erf

    x, y = np.linspace(0.1, 3, 128, dtype="f4"), np.linspace(-4, 4, 128, dtype="f4")
    expected = x**y + [erf(value) for value in x] + np.sin(y)
    np.testing.assert_allclose(run(build(special, target), x, y), expected, 1e-5, 1e-6)


@pytest.mark.parametrize("fused", [False, True])
def test_fusion_is_as_asked(fused):
    assert run(build(fusable, GFX942, enable_fp_fusion=fused), [4097], [-16785408]) == [fused]
    # ptxas fuses what does not name its rounding.
    assert ("mul.rn" in build(fusable, SM90, enable_fp_fusion=fused).asm["ptx"]) != fused


def test_arguments_are_preloaded():
    assert "kernarg_preload_length 8" in build(fusable, GFX942).asm["amdgcn"]


@pytest.mark.parametrize("target", [GFX942, SM90])
def test_a_warm_cache_never_serves_the_other_compiler(target):
    def is_ours():
        asm = build(fusable, target).asm
        return "LLVM NVPTX" not in asm["ptx"] if "ptx" in asm else b"LLD" not in asm["hsaco"]

    for _ in range(2):
        fusable.device_caches["a device"] = "kernels"
        lanelift.triton.enable()
        assert is_ours() and not fusable.device_caches
        lanelift.triton.disable()
        assert not is_ours()


def test_another_version_is_refused_by_name(monkeypatch):
    monkeypatch.setattr("lanelift._plugin.version", lambda _: "3.1.0")
    monkeypatch.delitem(sys.modules, "lanelift.triton")
    with pytest.raises(ImportError, match="not tested with triton 3.1.0"):
        importlib.import_module("lanelift.triton")
