#!/usr/bin/env python3
"""Compares what lanelift and llc tell a driver, for each ABI and version, and runs their shaders.

Every field of the ELF header, the notes, the kernel descriptor, `amd_kernel_code_t` and
`.AMDGPU.config` must be equal, or be named in `REASONS`.
"""

import re
import struct
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import msgpack
import numpy as np
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import NoteSection, SymbolTableSection

from tools import Failure, parser, report, run

TARGETS = "gfx700,gfx803,gfx900:xnack-,gfx90a:sramecc+,gfx942,gfx1010,gfx1030,gfx1100,gfx11-generic"
TARGETS += ",gfx1201,gfx1250"
SHADERS = Path(__file__).parent.parent / "crates/lanelift/tests/shaders"
LANES = 22

# The fields that may differ, by the reason.
REASONS = {
    "counts depend on the code": r"gpr_count|spill_count|gpr blocks|prefetch",
    "we ask for flat scratch before we know of spills": r"flat scratch",
    "we need no scratch resource where there are scratch instructions": r"scratch resource",
    "we enable only the workgroup ids that the code reads": r"(0x2e13|0xb84c) group ids",
    "llc leaves the target ID's features out of the ISA's name": r"ISA features",
}

KERNEL = """
@shared = internal addrspace(3) global [300 x i32] poison
define amdgpu_kernel void @k(ptr addrspace(1) noalias %p, i8 %small, <3 x float> %vector,
    ptr addrspace(3) align 8 %local, ptr addrspace(4) byref({i64, i16}) %copy) #0
    !kernel_arg_type !0 !kernel_arg_access_qual !1 !kernel_arg_type_qual !2
    !reqd_work_group_size !3 !work_group_size_hint !3 !vec_type_hint !4 {
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %any = getelementptr i32, ptr addrspace(4) %hidden, i32 %group
  %value = load i32, ptr addrspace(4) %any
  %at = getelementptr i32, ptr addrspace(3) @shared, i32 %x
  store volatile i32 %value, ptr addrspace(3) %at
  store i8 %small, ptr addrspace(1) %p
  ret void
}
attributes #0 = { "uniform-work-group-size"="true" "denormal-fp-math-f32"="preserve-sign"
  "amdgpu-no-dispatch-ptr" "amdgpu-no-dispatch-id" "amdgpu-no-queue-ptr" "amdgpu-no-lds-kernel-id"
  "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-y"
  "amdgpu-no-cluster-id-y" "amdgpu-no-cluster-id-z" "amdgpu-no-workitem-id-z"
  "amdgpu-no-flat-scratch-init" "amdgpu-flat-work-group-size"="64,64" }
!opencl.ocl.version = !{!5}
!llvm.printf.fmts = !{!6}
!0 = !{!"int*", !"char", !"float3", !"long*", !"pair"}
!1 = !{!"none", !"none", !"none", !"none", !"none"}
!2 = !{!"restrict", !"", !"", !"volatile", !"const"}
!3 = !{i32 64, i32 1, i32 1}
!4 = !{<4 x i32> poison, i32 1}
!5 = !{i32 2, i32 0}
!6 = !{!"1:1:4:%d"}
"""
STAGE = """
define amdgpu_{0} {{i32, float}} @{0}(i32 inreg %a, <2 x float> %b, <2 x float> %c) {{
  %x = extractelement <2 x float> %c, i32 1
  %one = insertvalue {{i32, float}} poison, i32 %a, 0
  %both = insertvalue {{i32, float}} %one, float %x, 1
  ret {{i32, float}} %both
}}
"""
CALLEE = "define amdgpu_gfx float @f(float %x) {\n  ret float %x\n}\n"


def pal_version(major: int) -> str:
    text = "".join(f"\\{byte:02x}" for byte in msgpack.packb({"amdpal.version": [major, 0]}))
    return f'!amdgpu.pal.metadata.msgpack = !{{!100}}\n!100 = !{{!"{text}"}}\n'


def modules(target: str) -> Iterator[tuple[str, str, str]]:
    """A name, the operating system and the text."""
    for version in (6,) if "generic" in target else (4, 5, 6):
        flag = f'!{{i32 1, !"amdhsa_code_object_version", i32 {version}00}}'
        yield f"HSA {version}", "amdhsa", f"{KERNEL}!llvm.module.flags = !{{!100}}\n!100 = {flag}"
    if "generic" in target:
        return
    yield "Mesa kernel", "mesa3d", KERNEL
    for stage in ("vs", "ps", "gs", "hs", "es", "ls", "cs") if has_graphics(target) else ("cs",):
        yield f"Mesa {stage}", "mesa3d", STAGE.format(stage)
        for major in (2, 3):
            yield f"PAL {major} {stage}", "amdpal", STAGE.format(stage) + pal_version(major)
    for major in (2, 3):
        yield f"PAL {major} function", "amdpal", CALLEE + pal_version(major)


def has_graphics(target: str) -> bool:
    return not re.match("gfx90[8a]|gfx9[45]|gfx125", target)


def compile_both(lanelift: Path, folder: Path, target: str, system: str, text: str) -> list[Path]:
    source, ours, theirs = folder / "module.ll", folder / "ours.o", folder / "llc.o"
    source.write_text(f'target triple = "amdgcn-amd-{system}"\n{text}')
    processor, *features = target.split(":")
    run(lanelift, "compile", source, "--target", target, "--emit", "obj", "-o", ours)
    signed = ",".join(feature[-1] + feature[:-1] for feature in features)
    run("llc-22", source, f"-mcpu={processor}", f"-mattr={signed}", "-filetype=obj", "-o", theirs)
    return [ours, theirs]


def leaves(path: str, value: Any) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(
                f"{path}/{key:#x}" if isinstance(key, int) else f"{path}/{key}", inner
            )
    else:
        yield path, value


def words(path: str, data: bytes) -> Iterator[tuple[str, object]]:
    for index, (word,) in enumerate(struct.iter_unpack("<I", data)):
        yield f"{path}+{4 * index}", word


def fields(code: Path) -> Iterator[tuple[str, object]]:
    with code.open("rb") as file:
        elf = ELFFile(file)
        yield "flags", elf["e_flags"]
        yield from leaves("header", dict(elf["e_ident"]))
        for section in elf.iter_sections():
            if section.name == ".AMDGPU.config":
                for register, value in struct.iter_unpack("<II", section.data()):
                    yield f"config/{register:#x}", value
            for note in section.iter_notes() if isinstance(section, NoteSection) else ():
                data = note["n_descdata"]
                is_packed = note["n_name"] == "AMDGPU"
                value = msgpack.unpackb(data, strict_map_key=False) if is_packed else data
                yield from leaves(f"note {note['n_type']}", value)
            for symbol in section.iter_symbols() if isinstance(section, SymbolTableSection) else ():
                size = (
                    64 if symbol.name == "k.kd" else 256 * (symbol["st_info"]["type"] == "STT_LOOS")
                )
                if size:
                    data = elf.get_section(symbol["st_shndx"]).data()[symbol["st_value"] :][:size]
                    yield from words("descriptor" if size == 64 else "kernel code", data)


# Where a word holds several things: a pattern over its name, and the bits to take apart.
PARTS = [
    (
        r"(descriptor|kernel code)\+48$|registers/0x2(c.a|e12|d.a)$|config/0xb.[24]8$",
        0x3FF,
        "gpr blocks",
    ),
    (r"descriptor\+44$", 0xFFF, "prefetch, or AGPR offset"),
    (r"(descriptor|kernel code)\+56$", 0x20, "flat scratch"),
    (r"(descriptor|kernel code)\+56$", 0x1, "scratch resource"),
    (r"0x2e13$|0xb84c$", 0x380, "group ids"),
    (r"kernel code\+84$", 0xFFFFFFFF, "gpr_count"),
]


def named_fields(code: Path) -> dict[str, object]:
    result = dict(fields(code))
    for name, value in list(result.items()):
        if name == "note 11":
            result[name], _, result["ISA features"] = cast(bytes, value).partition(b":")
        for pattern, mask, part in PARTS:
            if isinstance(value, int) and re.search(pattern, name):
                result[f"{name} {part}"], value = value & mask, value & ~mask
                result[name] = value
    # The count of user SGPRs is compared without the two inputs for scratch.
    sgprs = {"flat scratch": 2, "scratch resource": 4}
    taken = sum(sgprs[part] for part in sgprs for it in result if it.endswith(part) and result[it])
    for name in filter(re.compile(r"\+52$|0xb84c$").search, result):
        result[name] = cast(int, result[name]) - (taken << 1)
    return result


def check_fields(lanelift: Path, case: tuple[str, str, str]) -> str:
    with TemporaryDirectory() as folder:
        ours, theirs = map(named_fields, compile_both(lanelift, Path(folder), *case))
    reasons, wrong = set(), []
    for name in sorted(ours.keys() | theirs.keys()):
        if ours.get(name) != theirs.get(name):
            found = {why for why, pattern in REASONS.items() if re.search(pattern, name)}
            reasons |= found
            wrong += [] if found else [f"{name} is {ours.get(name)!r}, not {theirs.get(name)!r}"]
    if wrong:
        raise Failure("\n    ".join(wrong))
    return "have equal fields" + "".join(f"\n        except that {why}" for why in sorted(reasons))


def check_shader(lanelift: Path, case: tuple[str, str, str]) -> str:
    """`cargo test` checks the values that our code exports, and this that llc's are the same."""
    target, system, stage = case
    other = "; before GFX11" if re.match("gfx1[12]", target) else "; from GFX11"
    lines = (SHADERS / f"{stage}.ll").read_text().splitlines()
    text = "\n".join(line for line in lines if not line.endswith(other))
    random = np.random.default_rng(0)
    with TemporaryDirectory() as name:
        folder = Path(name)

        def array(*shape: int) -> str:
            path = folder / f"{shape}.npy"
            np.save(path, (random.integers(0, 8, shape) / 8).astype(np.float32))
            return f"@{path}"

        own = [array(1), "f32:7"] if stage == "vertex" else [array(8, 8, 4), "i32:0,0,0,0", "i32:0"]
        args = [f"--arg={arg}" for arg in (array(LANES, 24), array(LANES, 20), array(12), *own)]
        exports = []
        for code in compile_both(lanelift, folder, target, system, text):
            grid = ["--kernel", f"{stage[0]}s", "--groups", "1", "--group-size", str(LANES)]
            run(lanelift, "run", code, *grid, *args, "--save", folder)
            exports.append(np.load(folder / "arg1.npy"))
        if (exports[0] != exports[1]).any() or (exports[0] == np.load(args[1][7:])).all():
            raise Failure("the exports differ, or there are none")
    return "export the same"


def main() -> int:
    arguments = parser(__doc__)
    arguments.set_defaults(target=TARGETS)
    options = arguments.parse_args()
    targets, lanelift = options.target.split(","), options.bin / "lanelift"
    described = {
        f"{target}, {name}": (target, system, text)
        for target in targets
        for name, system, text in modules(target)
    }
    shaders = {
        f"{target}, {system} {stage}": (target, system, stage)
        for target in targets
        for system in ("amdpal", "mesa3d")
        for stage in ("vertex", "pixel")
        if has_graphics(target) and "generic" not in target
    }
    failed = [*report(described, partial(check_fields, lanelift), options.jobs)]
    failed += report(shaders, partial(check_shader, lanelift), options.jobs) if shaders else []
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
