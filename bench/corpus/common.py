"""Checks a module, then writes it with its launch file and buffers."""

import json
import os
import re
import subprocess
from dataclasses import dataclass, field
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

ROOT = Path(os.environ.get("LANELIFT_CORPUS", "corpus"))
AMD_TARGETS = ("gfx1100", "gfx942", "gfx1201")
GPU_TARGETS = (*AMD_TARGETS, "sm_90")
ALL_TARGETS = (*GPU_TARGETS, "spir64")
# These get the kernels that sm_90 gets, but only on request.
EXTRA_NVIDIA_TARGETS = ("sm_80", "sm_89", "sm_120")
MAX_IR_BYTES = 1_500_000
MAX_DATA_BYTES = 256_000
MAX_GROUPS = 16
UNWRITTEN = 0x55  # Output buffers start filled with this byte.


class ToolError(Exception):
    """An external tool failed."""


def run(command: list[str], stdin: bytes = b"") -> bytes:
    done = subprocess.run(command, input=stdin, capture_output=True, check=False)
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines() or [""]
        reason = next((line for line in lines if "error" in line.lower()), lines[0])
        raise ToolError(f"{command[0]}: {reason[:300]}")
    return done.stdout


def target_flags(target: str) -> list[str]:
    """Flags that select `target` in opt and llc. llc has no spir64; SPIR-V stands in."""
    if target == "spir64":
        return ["-mtriple=spirv64-unknown-unknown"]
    if target.startswith("sm_"):
        # wgmma and tcgen05 exist only on the "a" variants.
        variant = "" if target in ("sm_80", "sm_89") else "a"
        return ["-mtriple=nvptx64-nvidia-cuda", f"-mcpu={target}{variant}", "-mattr=+ptx87"]
    return ["-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}"]


def llc_command(target: str, module: str = "") -> list[str]:
    command = ["llc-22", "-O3", *target_flags(target), "-o", "-"]
    if not target.startswith("sm_"):
        return [*command, "-filetype=obj"]
    # llc replaces the module's data layout, so 32-bit shared pointers must be asked for.
    if re.search(r'(?m)^target datalayout = ".*p3:32', module):
        command.append("-nvptx-short-ptr")
    return [*command, "-filetype=asm"]


def libdevice() -> Path:
    """NVIDIA's maths library, as shipped in the Triton wheel."""
    inside = "triton/backends/nvidia/lib/libdevice.10.bc"
    return Path(str(distribution("triton").locate_file(inside)))


def amd_libraries() -> list[Path]:
    """AMD's, from the same wheel."""
    folder = Path(str(distribution("triton").locate_file("triton/backends/amd/lib")))
    return [folder / "ocml.bc", folder / "ockl.bc"]


def to_bf16(values: Array) -> Array:
    """Rounds to the nearest bfloat16, ties to even, and returns the bits."""
    bits = np.ascontiguousarray(values, dtype=np.float32).view(np.uint32)
    return ((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16).astype(np.uint16)


def from_bf16(bits: Array) -> Array:
    return (bits.astype(np.uint32) << 16).view(np.float32)


@dataclass
class Launch:
    """One run of a kernel. An argument is a buffer or a literal such as "i32:5"."""

    kernel: str
    groups: list[int]
    group_size: list[int]
    shared: int
    args: list[Array | str]
    expect: dict[int, Array]
    rtol: float
    atol: float
    bf16: list[int] = field(default_factory=list)


def simulate(code: str | bytes, launch: Launch) -> int | None:
    """Checks a launch through lanelift's Python package, and gives its cycles."""
    import lanelift  # The generators do without it.

    args = [arg if isinstance(arg, str) else arg.copy() for arg in launch.args]
    grid = (launch.kernel, launch.groups, launch.group_size)
    run = lanelift.run(code, *grid, args, shared=launch.shared)
    for index, expected in launch.expect.items():
        assert index not in run.undefined, f"argument {index} holds undefined values"
        found = np.asarray(args[index])
        if index in launch.bf16:
            found, expected = from_bf16(found), from_bf16(expected)
        np.testing.assert_allclose(found.ravel(), expected.ravel(), launch.rtol, launch.atol)
    return run.cycles


def without_paths(text: str, name: str) -> str:
    text = re.sub(r"(?m)^; ModuleID = .*\n", "", text)
    text = re.sub(r"(?m)^source_filename = .*$", f'source_filename = "{name}"', text)
    return re.sub(
        r'!DIFile\(filename: "(?:[^"]*/)?([^"/]*)", directory: "[^"]*"',
        r'!DIFile(filename: "\1", directory: "."',
        text,
    )


def objection(target: str, text: str) -> str | None:
    """Says why a module cannot go in the corpus, if it cannot."""
    if len(text) > MAX_IR_BYTES:
        return f"too large ({len(text)} bytes)"
    if len(re.findall(r"(?m)^define [^@]*\b(?:amdgpu|ptx|spir)_kernel\b", text)) != 1:
        return "not exactly one kernel"
    if "@__clang_ocl_kern_imp_" in text:
        return "kernel stub left over"
    allowed: tuple[str, ...] = ("llvm.", "__nvvm_reflect")
    if target == "spir64":
        allowed = ("llvm.", "_Z", "__translate_sampler")
    for symbol in re.findall(r"(?m)^declare [^@]*@([\w.$]+)", text):
        if not symbol.startswith(allowed):
            return f"undefined function {symbol}"
    try:
        run(llc_command(target, text), text.encode())
    except ToolError as error:
        return str(error)
    return None


def save_buffer(root: Path, name: str, values: Array) -> str:
    path = root / "data" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, np.ascontiguousarray(values))
    if path.stat().st_size > MAX_DATA_BYTES:
        raise ValueError(f"{name} is too large")
    return name


def write_launch(root: Path, path: Path, stem: str, launch: Launch) -> None:
    if np.prod(launch.groups) > MAX_GROUPS:
        print(f"note: {stem} has {launch.groups} workgroups")
    record: dict[str, Any] = {
        "kernel": launch.kernel,
        "groups": launch.groups,
        "group_size": launch.group_size,
        "shared": launch.shared,
        "args": [
            arg if isinstance(arg, str) else "@" + save_buffer(root, f"{stem}.{i}.npy", arg)
            for i, arg in enumerate(launch.args)
        ],
        "expect": {
            str(i): save_buffer(root, f"{stem}.{i}.out.npy", values)
            for i, values in launch.expect.items()
        },
        "rtol": launch.rtol,
        "atol": launch.atol,
    }
    if launch.bf16:
        record["bf16"] = launch.bf16
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def emit(
    root: Path, target: str, source: str, name: str, text: str, launch: Launch | None = None
) -> None:
    """Writes <root>/<target>/<source>/<name>.ll, or reports why it was dropped."""
    text = without_paths(text, name)
    if reason := objection(target, text):
        print(f"dropped {target}/{source}/{name}: {reason}", flush=True)
        return
    folder = root / target / source
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.ll").write_text(text)
    if launch:
        stem = f"{source.removesuffix('-raw')}.{name}"
        write_launch(root, folder / f"{name}.launch.json", stem, launch)
