#!/usr/bin/env python3
"""Compiles spir64 kernels to zebins, and compares each field with what Intel's `ocloc` writes.

`ocloc validate` looks only at the structure, so this also checks the metadata against the code, and
with --specification against the tables of Intel's zeinfo.md.
"""

import argparse
import itertools
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tools import Failure, parser, report, run
from zebin_file import Tree, Zebin

SYMBOL_TABLE = "Intel_Symbol_Table_Void_Program"
IGA_PLATFORMS = {"tgllp": "12p1", "dg2": "12p71", "pvc": "12p72"}
PLACEHOLDER = (0x6E10CA2E).to_bytes(4, "little")
PROBE = Path(__file__).with_name("zebin_probe.cl")
CLANG_FLAGS = ["-target", "spir64", "-cl-std=CL2.0", "-O1", "-g", "-S", "-emit-llvm"]
# The settings that follow from the source and the processor, whatever code a compiler makes.
FIXED_SETTINGS = (
    "barrier_count",
    "grf_count",
    "has_4gb_buffers",
    "has_global_atomics",
    "has_stack_calls",
    "inline_data_payload_size",
    "required_work_group_size",
    "subgroup_independent_forward_progress",
)
FREE_TEXT = {
    "version",
    "name",
    "type_name",
    "type_qualifiers",
    "address_qualifier",
    "access_qualifier",
}


def expect(what: str, ours: object, right: object) -> None:
    if ours != right:
        raise Failure(f"{what} is {ours}, expected {right}")


def arguments(kernel: Tree) -> dict[int, object]:
    """Each argument's kind, without the choice of how a buffer is reached."""
    found: dict[int, Any] = {}
    for entry in kernel.get("payload_arguments", []):
        if entry["arg_type"] == "arg_byvalue":
            end = entry.get("source_offset", 0) + entry["size"]
            # Intel's compiler rounds small ones up to a dword.
            found[entry["arg_index"]] = max(end, found.get(entry["arg_index"], 4))
        elif entry["arg_type"] == "arg_bypointer":
            keys = ("addrspace", "access_type", "image_type", "sampler_type")
            # Whether a buffer is only read is a hint, which each compiler proves in its own way.
            known = entry | {"access_type": None} if entry["addrspace"] == "global" else entry
            found[entry["arg_index"]] = [known.get(key) for key in keys]
    return found


def compare_containers(ours: Zebin, theirs: Zebin) -> None:
    expect("the ELF header", ours.header, theirs.header)
    for name in ours.sections.keys() & theirs.sections.keys():
        # Ours alone marks the tables of relocations as naming a section.
        pair = [(it.sections[name].kind, it.sections[name].flags & ~0x40) for it in (ours, theirs)]
        expect(f"the type and flags of {name}", *pair)
    notes, metadata = theirs.notes(), (b"IntelGT\0", 3)
    without_generator = int.from_bytes(notes[metadata], "little") & ~(7 << 21)
    expect("the notes", ours.notes(), notes | {metadata: without_generator.to_bytes(4, "little")})
    expect("the version", ours.info["version"], theirs.info["version"])
    known = {it.name: it for it in theirs.symbols if it.section.startswith(".data")}
    for it in ours.symbols:
        if other := known.get(it.name):
            fields = [(one.info, one.section, one.size) for one in (it, other)]
            expect(f"the symbol {it.name}", *fields)


def compare_kernel(name: str, ours: Zebin, theirs: Zebin, target: str) -> None:
    def both(key: str) -> list[Tree]:
        return [next(it for it in file.info[key] if it["name"] == name) for file in (ours, theirs)]

    kernel, other = both("kernels")
    for key in FIXED_SETTINGS:
        expect(key, kernel["execution_env"].get(key), other["execution_env"].get(key))
    expect("user_attributes", kernel.get("user_attributes"), other.get("user_attributes"))
    expect("the arguments", arguments(kernel), arguments(other))
    samplers = [
        {
            (it["addrmode"], it["filtermode"], it.get("normalized"))
            for it in one.get("inline_samplers", [])
        }
        for one in (kernel, other)
    ]
    # Without a sampler unit, our code does what the sampler would.
    expect("the inline samplers", samplers[0], set() if target == "pvc" else samplers[1])
    for symbol in (name, "_entry"):
        expect(
            f"the kind of {symbol}", *(file.symbol(symbol, name).info for file in (ours, theirs))
        )
    # SPIR-V has lost the names, the qualifiers, and whether integers are signed.
    described = [
        [
            (it["address_qualifier"], it["access_qualifier"], it["type_name"].split(";")[1])
            for it in more.get("args_info", [])
        ]
        for more in both("kernels_misc_info")
    ]
    expect("args_info", *described)


def check_kernel(kernel: Tree, file: Zebin, target: str, work: Path) -> None:
    """What holds of any zebin. It is run on Intel's too."""
    name, settings = kernel["name"], kernel["execution_env"]
    code, section = file.code(name), file.sections[f".text.{name}"].data
    expect(
        "the code with its padding", section, code.ljust((len(code) + 128 + 63) // 64 * 64, b"\0")
    )
    (work / "code").write_bytes(code)
    listing = run("iga64", "-d", f"-p={IGA_PLATFORMS[target]}", "-Xprint-pc", work / "code")
    lines = {int(at, 16): text for at, text in re.findall(r"/\* \[(\w+)\] +\*/(.*)", listing)}
    expect("`illegal` in the code", "illegal" in listing, False)
    skip, entry = (
        settings.get("offset_to_skip_per_thread_data_load", 0),
        file.symbol("_entry", name).value,
    )
    expect(
        "the places to start at",
        (skip % 64, skip <= entry, skip in lines, entry in lines),
        (0, True, True, True),
    )
    register = 64 if target == "pvc" else 32

    def loaded(start: int, end: int) -> int:
        text = "\n".join(text for at, text in lines.items() if start <= at < end)
        return register * sum(int(count) for count in re.findall(r"rd:(\d+)", text))

    payload = [
        (it["offset"], it["offset"] + it["size"])
        for it in kernel.get("payload_arguments", [])
        if it["size"]
    ]
    expect(
        "overlap in the payload",
        any(a[1] > b[0] for a, b in itertools.pairwise(sorted(payload))),
        False,
    )
    for ids in kernel.get("per_thread_payload_arguments", []):
        expect(
            "the size of the local ids", ids["size"], 3 * max(register, 2 * settings["simd_size"])
        )
        expect(
            "what the first prologue loads",
            loaded(0, skip),
            0 if target == "tgllp" else ids["size"],
        )
    given = -(-max((end for _, end in payload), default=0) // register) * register
    if loaded(skip, entry) > max(given - settings.get("inline_data_payload_size", 0), 0):
        raise Failure("the second prologue loads more than the payload")
    bound = {
        it["arg_index"]
        for it in kernel.get("payload_arguments", [])
        if it.get("addrmode") == "stateful" and it["addrspace"] != "sampler"
    }
    expect(
        "the binding table",
        {it["arg_index"] for it in kernel.get("binding_table_indices", [])},
        bound,
    )
    has_scratch = any(it["type"] == "scratch" for it in kernel.get("per_thread_memory_buffers", []))
    if "scratch block" in listing and not has_scratch:
        raise Failure("the code spills, but asks for no scratch memory")
    moves = [
        at + 12 for at in lines if code[at + 12 : at + 16] == PLACEHOLDER and "mov" in lines[at]
    ]
    expect(
        "the relocated places",
        sorted(it[1] for it in file.relocations if it[0] == f".text.{name}"),
        moves,
    )


def words(node: Any, key: str = "") -> Iterator[str]:
    """The keys of a tree, and the values that are words of the format."""
    if isinstance(node, dict):
        for name, value in node.items():
            yield name
            yield from words(value, name)
    elif isinstance(node, list):
        yield from (word for item in node for word in words(item))
    elif key not in FREE_TEXT and re.fullmatch(r"[a-z]\w*", str(node)):
        yield node


@dataclass
class Checker:
    options: argparse.Namespace
    target: str

    def ours(self, module: Path, output: Path, *flags: str) -> list[str | Path]:
        return [
            self.options.bin / "lanelift",
            "compile",
            module,
            "--target",
            self.target,
            "--emit",
            "zebin",
            "-o",
            output,
            *flags,
        ]

    def theirs(self, module: Path, output: Path) -> list[str | Path]:
        spirv, flags = (
            output.with_suffix(".spv"),
            ["--spirv-ext=+SPV_INTEL_function_pointers", "-filetype=obj"],
        )
        plain = output.with_suffix(".ll")
        run("opt-22", "-strip-debug", "-S", module, "-o", plain)
        run("llc-22", "-mtriple=spirv64-unknown-unknown", *flags, plain, "-o", spirv)
        naming = ["-out_dir", str(output.parent), "-output", output.name, "-output_no_suffix"]
        return [
            "ocloc",
            "compile",
            "-q",
            "-spirv_input",
            "-file",
            spirv,
            "-device",
            self.target,
            "--format",
            "zebin",
            *naming,
        ]

    def probe(self, module: Path) -> Path:
        sampler = "edge" if self.target == "pvc" else "sampler"
        text = run("clang-22", *CLANG_FLAGS, f"-DSAMPLER={sampler}", PROBE, "-o", "-")
        # Clang makes pointers to functions generic, which SPIR-V does not take.
        text = re.sub(r"addrspacecast \(ptr (@\w+) to ptr addrspace\(4\)\)", r"\1", text)
        module.write_text(text.replace(" addrspace(4)", ""))
        return module

    def check(self, module: Path) -> str:
        if self.target != "pvc" and re.search(r"\bdouble\b", module.read_text()):
            return f"need doubles, which {self.target} lacks"
        with TemporaryDirectory() as folder:
            work = Path(folder)
            if module == PROBE:
                module = self.probe(work / "probe.ll")
            run(*self.ours(module, work / "ours"), quiet=True)
            run(*self.ours(module, work / "described", "-g"), quiet=True)
            ours = Zebin(work / "ours")
            expect(
                "`-g` changes the code", Zebin(work / "described").loaded() != ours.loaded(), False
            )
            for file in ("ours", "described"):
                if "Binary is VALID" not in run("ocloc", "validate", "-file", work / file):
                    raise Failure("ocloc validate refuses it")
            run(self.options.bin / "lanelift", "info", "--variables", work / "described")
            for kernel in ours.info["kernels"]:
                check_kernel(kernel, ours, self.target, work)
            if self.options.specification:
                known = re.findall(
                    r"^\| *(\w+)", self.options.specification.read_text(), re.MULTILINE
                )
                expect("what the specification lacks", set(words(ours.info)) - set(known), set())
            try:
                run(*self.theirs(module, work / "theirs"))
            except Failure:
                return f"are valid for {self.target}, where ocloc fails"
            theirs = Zebin(work / "theirs")
            compare_containers(ours, theirs)
            for kernel in theirs.info["kernels"]:
                check_kernel(kernel, theirs, self.target, work)
                if kernel["name"] != SYMBOL_TABLE:
                    compare_kernel(kernel["name"], ours, theirs, self.target)
        return f"are valid for {self.target}, and agree with ocloc's"


def main() -> int:
    command = parser(__doc__)
    command.set_defaults(target="tgllp,dg2,pvc")
    command.add_argument("--corpus", type=Path, default=os.environ.get("LANELIFT_CORPUS"))
    command.add_argument("--only", default="", help="a regular expression for the names")
    command.add_argument("--specification", type=Path, help="the path of Intel's zeinfo.md")
    options = command.parse_args()
    found = sorted((options.corpus / "spir64").glob("*/*.ll")) if options.corpus else []
    modules = {f"{path.parent.name}/{path.stem}": path for path in found} | {"probe": PROBE}
    modules = {name: path for name, path in modules.items() if re.search(options.only, name)}
    failed: list[str] = []
    for target in options.target.split(","):
        failed += report(modules, Checker(options, target).check, options.jobs)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
