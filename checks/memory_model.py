#!/usr/bin/env python3
"""Compares what our code guarantees around atomic and volatile accesses with what llc's does.

Every access and fence, in every ordering, scope and address space, stands between plain accesses
in a kernel of its own. From each compiler's code come the facts: the access's cache bits, the
write-backs and invalidations on either side of it, and which accesses are surely complete before
each of those and before the access that follows. Ours must have every fact of llc's.
"""

import re
import sys
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import NamedTemporaryFile

import tools
from tools import Cache, Failure

TARGETS = [
    *["gfx600", "gfx700", "gfx803", "gfx900", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010"],
    *["gfx1030", "gfx1100", "gfx1151", "gfx1200", "gfx1250", "gfx90a +tgsplit", "gfx942 +tgsplit"],
    *["gfx1010 +cumode", "gfx1100 +cumode", "gfx1200 +cumode", "gfx900 amdpal", "gfx803 mesa3d"],
]
SCOPES = ["wavefront", "workgroup", "cluster", "agent", "", "workgroup-one-as", "agent-one-as"]
ORDERINGS = ["monotonic", "acquire", "release", "acq_rel", "seq_cst"]
# The widths tell the neighbours from the access in the middle, which has 32 bits.
KERNEL = """define amdgpu_kernel void @{name}() {{
  %g = call ptr addrspace(1) asm sideeffect "", "=v"()
  %l = call ptr addrspace(3) asm sideeffect "", "=v"()
  %p = call ptr addrspace({space}) asm sideeffect "", "=v"()
  %x = call i32 asm sideeffect "", "=v"()
  %y = call <2 x i32> asm sideeffect "", "=v"()
  %short = trunc i32 %x to i16
  %byte = trunc i32 %x to i8
  %old = load i16, ptr addrspace(1) %g
  store i8 %byte, ptr addrspace(1) %g
  {shared}
  call void @llvm.amdgcn.sched.barrier(i32 0)
  {statement}
  call void @llvm.amdgcn.sched.barrier(i32 0)
  store <2 x i32> %y, ptr addrspace(1) %g
  call void @llvm.amdgcn.sched.barrier(i32 0)
  %wide = zext i16 %old to i32
  call void asm sideeffect "", "v,v,v,v,v,v,v"(i32 %wide, i32 %r, ptr addrspace(1) %g,
    ptr addrspace(3) %l, ptr addrspace({space}) %p, i32 %x, <2 x i32> %y)
  ret void
}}
"""
NEIGHBOURS = {
    "the load before": r"_load_(ushort|u16|short_d16|d16_b16)\b",
    "the store before": r"_store_(byte|b8)\b",
    "the LDS store before": r"ds_(write|store)_b16\b",
    "the store after": r"_store_(dwordx2|b64)\b",
}
MAINTENANCE = re.compile(r"(buffer|global)_(wb|inv|gl\d_inv)")
ACCESS = re.compile(r"(buffer|global|flat|ds)_")
BITS = re.compile(r"\b(glc|slc|dlc|sc0|sc1|nt|th:\w+|scope:\w+)\b")
SCOPE_BITS = ["scope:SCOPE_SE", "scope:SCOPE_DEV", "scope:SCOPE_SYS"]


def statements(space: int) -> Iterator[str]:
    pointer, nothing = f"ptr addrspace({space}) %p", "\n  %r = add i32 %x, 0"
    for hint in ("volatile ", ""):
        tail = "" if hint else ", !nontemporal !{i32 1}"
        yield f"%r = load {hint}i32, {pointer}{tail}"
        yield f"store {hint}i32 %x, {pointer}{tail}{nothing}"
    for name, ordering in product(SCOPES, ORDERINGS):
        how = f'syncscope("{name}") {ordering}'
        if ordering not in ("release", "acq_rel"):
            yield f"%r = load atomic i32, {pointer} {how}, align 4"
        if ordering not in ("acquire", "acq_rel"):
            yield f"store atomic i32 %x, {pointer} {how}, align 4{nothing}"
        if ordering != "monotonic" and space == 1:
            yield f"fence {how}{nothing}"
        yield f"%r = atomicrmw add {pointer}, i32 %x {how}"
        yield f"%unused = atomicrmw add {pointer}, i32 %x {how}{nothing}"
        for failure in ("monotonic", "acquire", "seq_cst"):
            exchange = f"%c = cmpxchg {pointer}, i32 %x, i32 %x {how} {failure}"
            yield exchange + "\n  %r = extractvalue {i32, i1} %c, 0"


def counters(line: str, target: str) -> set[str]:
    """Those that must all be zero for an instruction to be surely complete."""
    returns = "_load_" in line or "_atomic_" in line and re.search(r"glc|sc0|RETURN|_RT", line)
    vector = "load" if returns or not re.match(r"gfx1\d{3}", target) else "store"
    return {"ds": {"shared"}, "flat": {vector, "shared"}}.get(line.split("_")[0], {vector})


def awaited(line: str) -> set[str]:
    if re.search(r"^s_wait_\w+ 0x0$|^s_waitcnt_vscnt null, (0x)?0$", line):
        names = re.findall(r"(load|store|ds|vs)cnt", line)
    else:
        names = re.findall(r"\b(vm|lgkm)cnt\(0\)", line)
    return {
        {"vm": "load", "vs": "store", "ds": "shared", "lgkm": "shared"}.get(it, it) for it in names
    }


def with_narrower_scopes(words: list[str]) -> list[str]:
    widest = max((SCOPE_BITS.index(it) for it in words if it in SCOPE_BITS), default=0)
    return words + SCOPE_BITS[:widest]


def facts(code: str, target: str, is_global: bool) -> set[str]:
    found: set[str] = set()
    pending: dict[str, set[str]] = {}
    side = "before"
    for line in re.findall(r"(?m)^\s+([a-z]\w+[^;/\n]*?)\s*(?:;.*|//.*)?$", code):
        for waits in pending.values():
            waits -= awaited(line)
        if not ACCESS.match(line):
            continue
        name = next((it for it, text in NEIGHBOURS.items() if re.search(text, line)), "the access")
        bits, names = with_narrower_scopes(BITS.findall(line)), [name]
        if MAINTENANCE.match(line):
            name = f"{line.split()[0]} {side}"
            names = [name, *(f"{name} with {bit}" for bit in bits)]
            found.update(names)
        elif name == "the access":
            side = "after"
            found.update(f"the access has {bit}" for bit in bits)
        if not name.endswith(("load before", "store before")):
            done = [earlier for earlier, waits in pending.items() if not waits]
            found.update(f"{earlier} is complete at {now}" for earlier in done for now in names)
        if "inv" not in line:
            pending[name] = counters(line, target)
            # Before GFX9 a flat instruction stands for a global one.
            if line.startswith("flat") and (is_global or name != "the access"):
                pending[name].discard("shared")
    return found


def kernels(assembly: str) -> dict[str, str]:
    return dict(re.findall(r"(?ms)^(k\d+):(.*?)s_endpgm", assembly))


def check(lanelift: Path, cache: Cache, setting: str) -> str:
    target, _, other = setting.partition(" ")
    flags = [f"-mcpu={target}", f"-mtriple=amdgcn-amd-{other if other.isalnum() else 'amdhsa'}"]
    flags += [f"-mattr={other}"] if other.startswith("+") else []
    # With `tgsplit` there is no LDS, and GFX6 has no flat addresses.
    spaces = [1] + [0] * (target != "gfx600") + [3] * (other != "+tgsplit")
    shared = "store i16 %short, ptr addrspace(3) %l" if 3 in spaces else ""
    cases = [(space, statement) for space in spaces for statement in statements(space)]
    module = "".join(
        KERNEL.format(name=f"k{index}", space=space, statement=statement, shared=shared)
        for index, (space, statement) in enumerate(cases)
    )
    theirs = kernels(cache.output(["llc-22", *flags, "-O1", "-o", "-"], module))
    with NamedTemporaryFile("w", suffix=".ll") as source:
        Path(source.name).write_text(module)
        ours = kernels(tools.run(lanelift, "llc", *flags, source.name, "-o", "-"))
    lacking: dict[str, list[str]] = {}
    for index, (space, statement) in enumerate(cases):
        needed, given = (facts(it[f"k{index}"], target, space == 1) for it in (theirs, ours))
        for fact in needed - given:
            lacking.setdefault(fact, []).append(statement.split("\n")[0])
    if lacking:
        lines = [f"{fact}: {len(them)} times, as in `{them[0]}`" for fact, them in lacking.items()]
        raise Failure("\n    ".join(["llc's code alone has that", *sorted(lines)]))
    return f"targets have all of llc's guarantees in {len(cases)} kernels"


def main() -> int:
    parser = tools.parser(__doc__)
    parser.add_argument("--cache", type=Path, default=Path("target/memory-model"))
    parser.add_argument("--only", default="", help="a regular expression for the targets")
    args = parser.parse_args()
    targets = {it: it for it in TARGETS if re.search(args.only, it)}
    compare = partial(check, args.bin / "lanelift", Cache(args.cache))
    return int(bool(tools.report(targets, compare, args.jobs)))


if __name__ == "__main__":
    sys.exit(main())
