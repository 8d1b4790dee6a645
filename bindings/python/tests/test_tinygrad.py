import multiprocessing
from operator import attrgetter

import numpy as np
import pytest

import lanelift

pytest.importorskip("tinygrad")

from tinygrad import Tensor
from tinygrad.codegen import to_program
from tinygrad.device import CompileError
from tinygrad.runtime.ops_amd import AMDDevice
from tinygrad.uop.ops import Ops

import lanelift.tinygrad


@pytest.fixture
def renderer():
    device = object.__new__(AMDDevice)
    device.arch = "gfx1100"
    lanelift.tinygrad.enable()
    yield device.renderer
    lanelift.tinygrad.disable()
    assert "renderer" not in vars(AMDDevice)


def test_a_kernel_gives_the_right_values(renderer):
    (call,) = Tensor.empty(8, 64, device="NULL").sum(axis=1).schedule_linear().src
    program = to_program(call.src[0], renderer)
    code, info = next(it.arg for it in program.src if it.op is Ops.BINARY), program.arg
    x, sums = np.arange(512, dtype="f4").reshape(8, 64), np.zeros(8, "f4")
    lanelift.run(code, info.function_name, info.global_size, info.local_size, [sums, x])
    assert (sums == x.sum(axis=1)).all()


def test_a_spawned_worker_uses_lanelift_and_its_cache(renderer):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert "lanelift" in pool.apply(attrgetter("compiler.cachekey"), [renderer])


def test_a_failure_is_loud(renderer):
    with pytest.raises(CompileError, match="undefined"):
        renderer.compiler.compile("define amdgpu_kernel void @k() { call void @f()\nret void }")
