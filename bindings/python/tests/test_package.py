import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import lanelift

ROOT = Path(__file__).parents[3]
SAXPY = ROOT / "examples/saxpy.ll"


def saxpy(program, y, **options):
    x = np.arange(y.size, dtype=np.float32)
    x.flags.writeable = False
    return lanelift.run(
        program, "saxpy", 2, [64], [np.float32(2), x, y, f"i32:{y.size}"], **options
    )


@pytest.mark.parametrize("route", ["interpreted", "compiled first", "code object", "assembly"])
def test_every_route_gives_the_right_values(route):
    program, options = SAXPY, {}
    if route == "compiled first":
        options = {"target": "gfx942"}
    elif route != "interpreted":
        program = lanelift.compile(SAXPY.read_text(), "gfx1100")
    if route == "assembly":
        program = lanelift.link([lanelift.assemble(lanelift.disassemble(program))])
    y = np.ones(100, np.float32)
    run = saxpy(program, y, **options)
    assert (y == 2 * np.arange(100) + 1).all()
    assert run.instructions > 0 and (run.cycles is None) == (route == "interpreted")


def test_a_strided_array_is_updated_in_c_order():
    y = np.zeros((4, 6), np.float32)
    saxpy(SAXPY, y.T[::2])
    assert (y.T[::2].ravel() == 2 * np.arange(12)).all() and not y.T[1::2].any()


def test_info_describes_the_kernel():
    (kernel,) = lanelift.info(lanelift.compile(SAXPY, "gfx1100", wave=64))["kernels"]
    assert (kernel["name"], kernel["wave_size"]) == ("saxpy", 64)


def test_an_error_has_its_place_and_survives_pickling():
    with pytest.raises(lanelift.Error) as caught:
        lanelift.compile(SAXPY.read_text().replace("%x.i, float", "%z, float"), "gfx1100", name="k")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.file, error.line, error.column) == ("k", 22, 51)
    assert error.message == "`%z` is an undefined value" and "^" in str(error)


def test_bad_arguments_are_exceptions():
    with pytest.raises(lanelift.Error, match="truncated"):
        lanelift.Library((ROOT / "crates/lanelift/tests/bitcode/library.bc").read_bytes()[:200])
    with pytest.raises(TypeError, match="give 2.5 a type"):
        lanelift.run(SAXPY, "saxpy", 1, 64, [2.5])
    with pytest.raises(lanelift.Error, match="out-of-bounds"):
        lanelift.run(SAXPY, "saxpy", 1, 64, ["f32:1", np.ones(2, "f4"), np.ones(2, "f4"), "i32:9"])


def test_threads_share_a_library():
    library = lanelift.Library(ROOT / "crates/lanelift/tests/bitcode/library.bc")
    text = """declare i32 @target()
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {
          %version = call i32 @target()
          store i32 %version, ptr addrspace(1) %out
          ret void
        }"""

    def version(target):
        out = np.zeros(1, np.int32)
        lanelift.run(lanelift.compile(text, target, libraries=[library]), "k", 1, 1, [out])
        return out[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(version, ["gfx1100", "gfx1201"] * 8)) == [11000, 12001] * 8


def test_the_command_line_comes_with_it():
    command = [sys.executable, "-m", "lanelift", "run", SAXPY, "--target", "gfx1100", "--launch"]
    assert "as expected" in subprocess.check_output(
        [*command, SAXPY.with_suffix(".launch.json")], text=True
    )
    assert subprocess.run([*command, "missing.json"], check=False).returncode == 1
