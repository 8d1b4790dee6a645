#!/usr/bin/env python3
"""Compares our code for AMD's one-instruction intrinsics with llc's.

Each distinct call in a directory of LLVM's tests becomes a kernel that loads its operands and
stores its result. Both compilers must accept it or both refuse it. They must choose the same
instruction and modifiers, and give the same values on random data wherever the simulator runs it.
"""

import json
import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tools

FAMILIES = Path(__file__).parent.parent / "crates/ir/src/amd/families.rs"
TYPE = r"(?:<\d+ x \w+>|\{ i32, i32 \}|ptr addrspace\(\d\)|\w+)"
CALL = re.compile(
    rf"call (?:\w+ )*?({TYPE}) @llvm\.amdgcn\.([\w.]+)\((.*?)\)(?: #\d+)?$", re.MULTILINE
)
ARGUMENT = re.compile(rf"({TYPE}) (?:\w+ )*?(%[\w.]+|-?\d+|true|false|.+)$")
SUFFIXES = r"(\.([ifvp]\d\w*|bf16))*"
DIMENSION = r"(\.([123]d\w*|cube))?"
SLOT_BYTES = 64 * 128


@dataclass(frozen=True)
class Call:
    result: str
    name: str
    # Each one's type, and its value if that is an integer.
    arguments: tuple[tuple[str, str | None], ...]


def harvest(tests: Path, pattern: str, most: int) -> list[Call]:
    """Up to `most` calls for each name and signature: the first, and those with most constants set."""
    stems = "|".join(map(re.escape, re.findall(r'\("([^"]+)", ', FAMILIES.read_text())))
    known = re.compile(rf"({stems}){DIMENSION}{SUFFIXES}|.*load(\.to)?\.lds(\.p\d)?")
    found: dict[object, set[Call]] = {}
    for path in sorted(tests.glob("llvm.amdgcn.*.ll")):
        for result, name, text in CALL.findall(path.read_text(errors="replace")):
            if not known.fullmatch(name) or not re.search(pattern, name):
                continue
            if name.startswith("swmmac.") and name.endswith(".i16") and "i16 " not in text:
                continue  # Some tests pass an index that is not of the type in the name.
            parts = [ARGUMENT.match(part) for part in re.split(r", (?![^<]*>)", text) if part]
            literal = re.compile(r"-?\d+|true|false")
            arguments = tuple(
                (part[1], part[2] if literal.fullmatch(part[2]) else None) for part in parts if part
            )
            if name.startswith(("s.wqm", "s.quadmask", "s.bitrep")) and arguments[0][1]:
                continue  # llc folds these.
            key = (result, name, tuple(ty for ty, _ in arguments))
            found.setdefault(key, set()).add(Call(result, name, arguments))

    def plainness(call: Call) -> tuple[int, int, str]:
        values = [value for _, value in call.arguments]
        return -values.count(None), values.count("0") + values.count("false"), str(values)

    return [call for calls in found.values() for call in sorted(calls, key=plainness)[:most]]


def kernel(call: Call) -> str:
    lines = ["%id = call i32 @llvm.amdgcn.workitem.id.x()", "%lane = mul i32 %id, 128"]
    arguments = []
    for index, (ty, value) in enumerate(call.arguments):
        is_resource = ty == "ptr addrspace(8)" or (
            re.search(r"image|buffer", call.name) and re.fullmatch(r"<[48] x i32>", ty)
        )
        place = f"%p{index}"
        lines.append(
            f"%s{index} = getelementptr i8, ptr addrspace(1) %in, i32 {index * SLOT_BYTES}"
        )
        offset = "0" if is_resource else "%lane"
        lines.append(f"{place} = getelementptr i8, ptr addrspace(1) %s{index}, i32 {offset}")
        if ty == "ptr addrspace(3)":
            value = "@lds"
        elif ty == "ptr addrspace(1)":
            value = place
        elif value is None:
            value = f"%a{index}"
            lines.append(f"{value} = load {ty}, ptr addrspace(1) {place}, align 16")
        arguments.append(f"{ty} {value}")
    lines.append("%to = getelementptr i8, ptr addrspace(1) %out, i32 %lane")
    text = f"call {call.result} @llvm.amdgcn.{call.name}({', '.join(arguments)})"
    if call.result == "void":
        lines.append(text)
    else:
        lines += [f"%r = {text}", f"store {call.result} %r, ptr addrspace(1) %to, align 16"]
    body = "\n  ".join(lines)
    return f"""target triple = "amdgcn-amd-amdhsa"
@lds = internal addrspace(3) global [4096 x i32] undef, align 16
define amdgpu_kernel void @k(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out) #0 {{
  {body}
  ret void
}}
attributes #0 = {{ "amdgpu-flat-work-group-size"="64,64" }}
"""


def spelling(assembly: str) -> list[str]:
    """The instructions other than plumbing, without their operands."""
    plumbing = re.compile(
        r"s_(load|mov|wait|delay|clause|nop|endpgm|code_end|add|lshl|and|or|cbranch|xor|sendmsg |set_)"
        r"|v_(mov|lshl|and|or|add(?!_m)|mul|accvgpr|readfirst|dual|mad|cmp|ashrrev|bfe|perm_b|pack)"
        r"|(global|flat)_(load|store)_(b\d|dword|u|i|short|byte|d16|sshort)"
    )
    result = []
    for line in re.findall(
        r"^\s+((?:[sv]|ds|global|flat|buffer|image|cluster|tensor)_[^;/\n]*)",
        assembly,
        re.MULTILINE,
    ):
        if not plumbing.match(line):
            mnemonic = re.sub(r"_e(32|64)$", "", line.split()[0])
            # Accumulating in place is only a shorter encoding.
            mnemonic = re.sub(r"(dot\d)(c|acc)", r"\1", mnemonic)
            modifiers = re.findall(
                r" (\w+:\S+|clamp|glc|slc|dlc|sc0|sc1|nt|unorm|lds|gds|high|tfe|lwe|d16|a16)(?=\s|$)",
                line,
            )
            result.append(
                " ".join([mnemonic, *(m for m in modifiers if not m.startswith("offset"))])
            )
    return result


def outputs(lanelift: Path, code: Path, scratch: Path) -> bytes:
    launch = {
        "kernel": "k",
        "groups": [1, 1, 1],
        "group_size": [64, 1, 1],
        "args": ["@in.npy", "@out.npy"],
    }
    (scratch / "launch.json").write_text(json.dumps(launch))
    # Small exponents keep most floats of every format finite.
    random = np.random.default_rng(0).integers(0, 256, 12 * SLOT_BYTES, np.uint8)
    np.save(scratch / "in.npy", random & 0xBF)
    np.save(scratch / "out.npy", np.zeros(SLOT_BYTES, np.uint8))
    tools.run(
        lanelift, "run", code, "--launch", scratch / "launch.json", "--save", scratch / "saved"
    )
    return (scratch / "saved/arg1.npy").read_bytes()


def compare(call: Call, lanelift: Path, target: str, wave: int, scratch: Path) -> str:
    source, theirs, ours = scratch / "k.ll", scratch / "llc.hsaco", scratch / "our.hsaco"
    source.write_text(kernel(call))
    compile_ours = (lanelift, "compile", source, "--target", target, "--wave", str(wave))
    try:
        flags = [f"-mcpu={target}", f"-mattr=+wavefrontsize{wave}", "-filetype=obj"]
        tools.run("llc-22", *flags, source, "-o", scratch / "llc.o", quiet=True)
        tools.run(lanelift, "link", scratch / "llc.o", "-o", theirs)
        listing = tools.run(lanelift, "dis", theirs)
        # llc emits some instructions that the processor lacks, and those list as data.
        code = listing[: listing.find("s_endpgm")]
        expected = (
            None if re.search(r"^\s+\.(long|byte)", code, re.MULTILINE) else spelling(listing)
        )
    except tools.Failure:
        expected = None
    try:
        tools.run(*compile_ours, "-o", ours)
    except tools.Failure as failure:
        if "(status 1)" not in str(failure) or "internal" in str(failure):
            raise
        if expected is not None:
            raise tools.Failure(f"llc gives {expected}, but {failure}") from failure
        return "refused by both"
    found = spelling(tools.run(lanelift, "dis", ours))
    if expected is None:
        return "refused by llc alone"
    if found != expected:
        raise tools.Failure(f"{found}, but llc gives {expected}")
    try:
        right = outputs(lanelift, theirs, scratch)
    except tools.Failure:
        return "the same instruction"
    if outputs(lanelift, ours, scratch) != right:
        raise tools.Failure("the values differ")
    return "the same instruction and values"


def main() -> None:
    parser = tools.parser(__doc__)
    parser.add_argument("tests", type=Path, help="llvm/test/CodeGen/AMDGPU")
    parser.add_argument("--wave", type=int, help="32 from gfx10 on, and otherwise 64")
    parser.add_argument("--only", default="", help="a pattern for the intrinsics' names")
    parser.add_argument("--variants", type=int, default=2, help="calls for each signature")
    args = parser.parse_args()
    wave = args.wave or (64 if args.target.startswith("gfx9") else 32)

    def check(call: Call) -> str:
        with tempfile.TemporaryDirectory() as scratch:
            return compare(call, args.bin / "lanelift", args.target, wave, Path(scratch))

    calls = harvest(args.tests, args.only, args.variants)
    names = {
        f"{c.name}({', '.join(v or ty for ty, v in c.arguments)}) {c.result}": c for c in calls
    }
    sys.exit(bool(tools.report(names, check, args.jobs)))


if __name__ == "__main__":
    main()
