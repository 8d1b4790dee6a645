#!/usr/bin/env python3
"""Checks every `llvm.nvvm` intrinsic that LLVM declares, and the retired ones that llc upgrades.

Each is called with each type that it may take, and with several choices of its constants. Each call
is compiled for the first target and PTX version that we allow. ptxas must accept that, also with
constants for all numbers, and the instruction must be llc's. What we refuse, llc or ptxas must too.
"""

import itertools
import json
import random
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ptx_tools
import ptx_trace
from ptx_tools import Target, Tools
from tools import Failure

TARGETS = [f"sm_{it}" for it in (50, 53, 60, 61, 70, 72, 75, 80, 86, 89, 90, "90a", 100)]
TARGETS += [f"sm_{it}" for it in ("100f", "100a", "103a", "120f", "120a")]
SCALARS = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}
OVERLOADS = {
    "llvm_anyint_ty": ["i16", "i32", "i64"],
    "llvm_anyfloat_ty": ["half", "<2 x half>", "bfloat", "<2 x bfloat>", "float", "double"],
    "llvm_anyptr_ty": ["ptr", "ptr addrspace(1)", "ptr addrspace(3)"],
}
# These stand for no instruction, or need a particular global.
SKIPPED = re.compile(r"reflect|texsurf|compiler|addrspace\.wrap|ldu\.")
MOST_CONSTANT_CHOICES = 6
RETIRED = """
    i32 abs.i i32; i64 abs.ll i64; i32 clz.i i32; i32 clz.ll i64; i32 popc.i i32; i32 popc.ll i64;
    i16 min.s i16 i16; i32 min.i i32 i32; i64 min.ll i64 i64; i16 max.us i16 i16;
    i32 max.ui i32 i32; i64 max.ull i64 i64; i32 brev32 i32; i64 brev64 i64; float h2f i16;
    i32 rotate.b32 i32 i32; i32 bitcast.f2i float; double bitcast.ll2d i64;
    float fabs.f float; float fabs.ftz.f float; double fabs.d double; bfloat abs.bf16 bfloat;
    float ex2.approx.f float; float ex2.approx.ftz.f float; i16 neg.bf16 i16;
    i32 fmax.nan.bf16x2 i32 i32; i16 fma.rn.relu.bf16 i16 i16 i16;
    float tanh.approx.f32 float;
    void barrier0; void bar.sync i32; void barrier.n i32; void barrier i32 i32;
    void barrier.sync i32; void barrier.sync.cnt i32 i32; i32 barrier0.popc i32;
    i32 barrier0.and i32; i32 barrier0.or i32"""


@dataclass(frozen=True)
class Call:
    name: str
    result: str
    # The type of each operand, and its value if that is a constant.
    operands: tuple[tuple[str, int | None], ...]

    def __str__(self) -> str:
        operands = (ty if value is None else f"{ty} {value}" for ty, value in self.operands)
        return f"{self.result} {self.name}({', '.join(operands)})"

    @property
    def kind(self) -> str:
        """Calls of different kinds need different modules."""
        if re.search(r"\.(tex|tld4)\.(?!unified)", self.name):
            return "sampler"
        return "wmma" if ".wmma." in self.name else ""

    def function(self, name: str, literals: bool = False) -> str:
        params, args = [], []
        for index, (ty, value) in enumerate(self.operands):
            if value is not None:
                args.append(f"{ty} {value}")
            elif literals and not ty.startswith("ptr"):
                args.append(f"{ty} {literal(ty, index)}")
            else:
                params.append(f"{ty} %a{index}")
                args.append(params[-1])
        call = f"call {self.result} @{self.name}({', '.join(args)})"
        body = (
            f"{call}\nret void" if self.result == "void" else f"%r = {call}\nret {self.result} %r"
        )
        return f"define {self.result} @{name}({', '.join(params)}) {{\n{body}\n}}\n"


def literal(ty: str, position: int) -> str:
    """A value that is in range for any operand: barriers come first, and counts of lanes later."""
    if ty.startswith("<"):
        return "zeroinitializer"
    return {"i1": "true", "i16": "0"}.get(
        ty, ("32" if position else "1") if ty.startswith("i") else "1.0"
    )


def module(calls: Sequence[Call], literals: bool = False) -> str:
    functions = (call.function(f"f{index}", literals) for index, call in enumerate(calls))
    system = "nvcl" if calls[0].kind == "sampler" else "cuda"
    return f'target triple = "nvptx64-nvidia-{system}"\n' + "".join(functions)


def type_name(record: dict[str, Any], overloaded: Sequence[str]) -> str:
    if "LLVMMatchType" in record["!superclasses"]:
        return overloaded[int(record["Number"])]
    if record["VT"]["def"] == "iPTR":
        return f"ptr addrspace({record['Sig'][1]})" if len(record["Sig"]) > 1 else "ptr"
    found = re.fullmatch(r"(?:v(\d+))?(\w+)", record["VT"]["def"])
    assert found
    scalar = SCALARS.get(found[2], found[2])
    return f"<{found[1]} x {scalar}>" if found[1] else scalar


def calls_of(key: str, records: dict[str, Any]) -> Iterator[Call]:
    record = records[key]
    name = record["LLVMName"] or "llvm." + key.removeprefix("int_").replace("_", ".")
    if SKIPPED.search(name):
        return
    keys = [it["def"] for it in record["RetTypes"] + record["ParamTypes"]]
    count = len(record["RetTypes"])
    constants: list[Sequence[int | None]] = [[None] for _ in keys[count:]]
    properties = [records[it["def"]] for it in record["IntrProperties"]]
    for kind in ("ImmArg", "Range"):
        for it in (it for it in properties if kind in it["!superclasses"] and it["ArgNo"]):
            is_flag = keys[count + it["ArgNo"] - 1] == "llvm_i1_ty"
            values = range(it["Lower"], it["Upper"]) if kind == "Range" else [0, 128]
            constants[it["ArgNo"] - 1] = (
                [0, 1] if is_flag else values[:: 8 if len(values) > 16 else 1]
            )
    choices = list(itertools.product(*constants))
    choices = random.Random(name).sample(choices, min(len(choices), MOST_CONSTANT_CHOICES))
    for overloaded in itertools.product(*(OVERLOADS[it] for it in keys if it in OVERLOADS)):
        # llc takes any pointer here for a generic one.
        if ".gen." in name and "addrspace" in overloaded[-1]:
            continue
        unused = iter(overloaded)
        types = [
            next(unused) if it in OVERLOADS else type_name(records[it], overloaded) for it in keys
        ]
        results = ", ".join(types[:count])
        result = f"{{{results}}}" if count > 1 else results or "void"
        suffix = "".join("." + mangled(it) for it in overloaded)
        for choice in choices:
            yield Call(name + suffix, result, tuple(zip(types[count:], choice, strict=True)))


def mangled(ty: str) -> str:
    if ty.startswith("ptr"):
        return "p" + (re.sub(r"\D", "", ty) or "0")
    scalar = next((short for short, name in SCALARS.items() if re.search(rf"\b{name}", ty)), ty)
    return "v2" + scalar if ty.startswith("<") else scalar


def all_calls(tools: Tools) -> list[Call]:
    include = tools.args.include.resolve()
    command = [tools.args.tblgen, "--dump-json", f"-I{include}"]
    records = json.loads(tools.cache.output(command, 'include "llvm/IR/Intrinsics.td"'))
    keys = [key for key in records["!instanceof"]["Intrinsic"] if key.startswith("int_nvvm_")]
    calls = [call for key in keys for call in calls_of(key, records)]
    for result, name, *operands in map(str.split, RETIRED.split(";")):
        calls.append(Call(f"llvm.nvvm.{name}", result, tuple((ty, None) for ty in operands)))
    print(f"{len(keys)} intrinsics are declared")
    return [call for call in calls if re.search(tools.args.only, call.name)]


def by_least_target(calls: Sequence[Call], tools: Tools) -> dict[Target | None, list[Call]]:
    groups: dict[Target | None, list[Call]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        left = {Path(folder, f"{index}.ll"): call for index, call in enumerate(calls)}
        for path, call in left.items():
            path.write_text(module([call]))
        for target in TARGETS:
            options = ["--target", target, "--out-dir", folder, "--jobs", str(tools.args.jobs)]
            command = [tools.args.bin / "lanelift", "compile", *left, *options]
            subprocess.run(command, capture_output=True, check=False)
            for path in [path for path in left if path.with_suffix(".ptx").exists()]:
                groups[Target.of(path.with_suffix(".ptx").read_text())].append(left.pop(path))
    groups[None] = list(left.values())
    return groups


def failures(calls: Sequence[Call], check: Callable[[Sequence[Call]], object]) -> dict[Call, str]:
    """The calls that fail a check, found by halving."""
    try:
        check(calls)
    except Failure as failure:
        if len(calls) == 1:
            return {calls[0]: str(failure)}
        middle = len(calls) // 2
        return failures(calls[:middle], check) | failures(calls[middle:], check)
    return {}


def llc(calls: Sequence[Call], target: Target, tools: Tools) -> str:
    # llc asks for later versions than ptxas does, but spells `wmma` by the version.
    version = target.version.replace(".", "") if calls[0].kind == "wmma" else "88"
    return tools.llc(module(calls), [f"-mcpu={target.name}", f"-mattr=+ptx{version}"])


def check_group(calls: Sequence[Call], target: Target, tools: Tools) -> tuple[int, list[str]]:
    """How many calls were compared with llc, and what is wrong."""
    options = [f"-mcpu={target.name}"]
    problems: list[str] = []
    compared = 0

    def assemble(some: Sequence[Call], literals: bool) -> None:
        tools.ptxas(tools.lanelift(module(some, literals), options))

    def compare(some: Sequence[Call]) -> None:
        nonlocal compared
        theirs, ours = llc(some, target, tools), tools.lanelift(module(some), options)
        count, found = ptx_trace.differences(module(some), theirs, ours)
        compared += count
        problems.extend(f"{some[int(name[1:])]}: {text}" for name, text in found.items())

    rejected = failures(calls, lambda some: assemble(some, False))
    rest = [call for call in calls if call not in rejected]
    rejected |= failures(rest, lambda some: assemble(some, True))
    problems += [f"{call}: {text} [{target.name}]" for call, text in rejected.items()]
    for call in failures(calls, compare):
        print(f"note: llc cannot compile {call} for {target.name}")
    return compared, problems


def others_accept(call: Call, tools: Tools) -> bool:
    def check(target: str) -> bool:
        return not failures(
            [call], lambda some: tools.ptxas(llc(some, Target(target, "8.8"), tools))
        )

    return any(map(check, ["sm_103a", "sm_120a"]))


def main() -> int:
    parser = ptx_tools.parser(__doc__)
    parser.add_argument("include", type=Path, help="the folder that has llvm/IR/Intrinsics.td")
    parser.add_argument("--tblgen", default="llvm-tblgen-22")
    tools = Tools(parser.parse_args())
    calls = all_calls(tools)
    groups = by_least_target(calls, tools)
    refused = groups.pop(None)
    print(f"{len(calls)} calls, of which we refuse {len(refused)}", flush=True)
    problems = [f"{call}: refused" for call in refused if others_accept(call, tools)]
    compared = 0
    for target, group in groups.items():
        assert target
        for kind in sorted({call.kind for call in group}):
            count, found = check_group([it for it in group if it.kind == kind], target, tools)
            compared, problems = compared + count, problems + found
    print(*problems, sep="\n")
    print(f"{compared} compared with llc's, {len(problems)} problems")
    return int(bool(problems) or not calls)


if __name__ == "__main__":
    sys.exit(main())
