#!/usr/bin/env python3
"""Gives lanelift an input past each limit of docs/limits.md, with 1 GB of address space.

Each must end with status 1 and a message that names the limit, within a second of processor time,
and leave an existing output as it was. So must a compile that is killed while it writes.
"""

import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tools import Failure, parser, report

CAP_BYTES = 10**9
SECONDS = 1
HUGE = 10**6
COMPILE = "compile in --target gfx1100 -o out"
ASSEMBLE = "as in --target gfx1100 -o out"
RUN = "run in --kernel k --arg null"
SAXPY = Path(__file__).resolve().parent.parent / "examples/saxpy.ll"


@dataclass
class Case:
    """`content` is that of the file `in`, or its length in zeros."""

    command: str
    content: str | bytes | int
    message: str


def kernel(body: str, convention: str = "amdgpu_kernel") -> str:
    return f"define {convention} void @k(ptr addrspace(1) %p) {{\n{body}\nret void\n}}\n"


def copy(ty: str) -> str:
    return kernel(
        f"%x = load volatile {ty}, ptr addrspace(1) %p\nstore {ty} %x, ptr addrspace(1) %p"
    )


def nested(before: str, middle: str, after: str) -> str:
    return before * HUGE + middle + after * HUGE


def ptx(body: str, outside: str = "") -> str:
    start = ".version 8.0\n.target sm_90\n.address_size 64\n"
    return f"{start}{outside}\n.entry k(.param .u64 p) {{\n.reg .b64 %r;\n{body}\nret;\n}}\n"


def npy(header: str, length: int | None = None) -> bytes:
    return b"\x93NUMPY\x02\x00" + (length or len(header)).to_bytes(4, "little") + header.encode()


def compiling() -> dict[str, Case]:
    vector = "<65536 x i32>"
    squares = "".join(f"%x{n + 1} = mul {vector} %x{n}, %x{n}\n" for n in range(1000))
    squares = f"%x0 = load {vector}, ptr addrspace(1) %p\n{squares}store {vector} %x1000, ptr addrspace(1) %p"
    helper = "define internal void @f{}(ptr addrspace(1) %p) alwaysinline {{\n{}ret void\n}}\n"
    call = "call void @f{}(ptr addrspace(1) %p)\n"
    tree = helper.format(0, "store volatile i32 0, ptr addrspace(1) %p\n")
    tree += "".join(helper.format(n + 1, call.format(n) * 2) for n in range(40))
    table = "@t = addrspace(1) global {{ i8, [{0} x i8] }} {{ i8 1, [{0} x i8] zeroinitializer }}\n"
    zeros = "".join(
        f"@z{n} = addrspace(1) global [{2**30} x i8] zeroinitializer\n" for n in range(3)
    )
    stack = (
        f"%a = alloca [{2**31 + 1} x i8], addrspace(5)\nstore volatile i8 0, ptr addrspace(5) %a"
    )
    lds = "@s = addrspace(3) global [1000000 x i8] poison\n"
    return {
        "file size": Case(COMPILE, 2**29 + 1, "512 MiB"),
        "file size, by far": Case(COMPILE, 2**36, "512 MiB"),
        "endless input": Case("compile /dev/zero --target gfx1100 -o out", "", "512 MiB"),
        "library size": Case(f"compile {SAXPY} --target gfx1100 --lib in -o out", 2**31, "512 MiB"),
        "nested types": Case(COMPILE, copy(nested("[1 x ", "i8", "]")), "64 deep"),
        "nested constants": Case(
            COMPILE, "@g = global i64 " + nested("add (i64 ", "1", ", i64 1)"), "64 deep"
        ),
        "integer width": Case(COMPILE, copy("i4097"), "4096 bits"),
        "vector width": Case(COMPILE, copy("<65537 x i8>"), "65536 elements"),
        "scalars in a value": Case(COMPILE, copy("[65536 x [65536 x i8]]"), "65536"),
        "scalar operations": Case(COMPILE, kernel(squares), "4194304"),
        "inlining": Case(
            "compile in --target cypress -o out", tree + kernel(call.format(40)), "8000000"
        ),
        "node number": Case(COMPILE, "!4000000000 = !{}", "1048576"),
        "initializer": Case(COMPILE, table.format(2**28), "268435456"),
        "initializers": Case(
            COMPILE,
            "".join(table.format(2**28 - 1).replace("@t", f"@t{n}") for n in range(9)),
            "2147483648",
        ),
        "variables": Case(COMPILE, zeros, "2147483648"),
        "alloca": Case(COMPILE, kernel(stack), "2 GiB"),
        "LDS": Case(COMPILE, lds + kernel("store volatile i8 0, ptr addrspace(3) @s"), "LDS"),
    }


def assembling() -> dict[str, Case]:
    chain = "".join(f"a{n} = a{n + 1} + 1\n" for n in range(1000)) + ".long a0\na1000 = 0\n"
    doubling = ".macro m0\n.endm\n" + "".join(
        f".macro m{n + 1}\nm{n}\nm{n}\n.endm\n" for n in range(60)
    )
    yaml = f".amdgpu_metadata\n{nested('[', '', ']')}\n.end_amdgpu_metadata\n"
    return {
        "nested macros": Case(ASSEMBLE, ".macro m\nm\nm\n.endm\nm\n", "100"),
        "nested includes": Case(ASSEMBLE, '.include "in"\n.include "in"\n', "100"),
        "repeats": Case(ASSEMBLE, f".rept {2**40}\ns_nop 0\n.endr\n", "the count"),
        "nested repeats": Case(
            ASSEMBLE, ".rept 9999\n" * 3 + "s_nop 0\n" + ".endr\n" * 3, "512 MiB"
        ),
        "doubling macros": Case(ASSEMBLE, doubling + "m60\n", "512 MiB"),
        "growing argument": Case(ASSEMBLE, ".macro m a\nm \\a\\a\n.endm\nm x\n", "4 MiB"),
        "nested expression": Case(ASSEMBLE, ".long " + nested("(", "1", ")"), "128"),
        "chain of variables": Case(ASSEMBLE, chain, "400"),
        "nested metadata": Case(ASSEMBLE, yaml, "YAML"),
        "errors": Case(ASSEMBLE, "v_add_f99 v0, v1, v2\n" * HUGE, "did you mean"),
        "section size": Case(ASSEMBLE, f".zero {2**31 + 1}", "2147483648"),
        "sum of sections": Case(ASSEMBLE, f".rept 3\n.zero {2**30}\n.endr", "2147483648|no memory"),
        "alignment": Case(ASSEMBLE, ".p2align 25", "24"),
        "object size": Case("dis in -o out", 2**36, "8 GiB"),
    }


def running() -> dict[str, Case]:
    spin = kernel(
        "br label %again\nagain:\nstore volatile i32 0, ptr addrspace(3) @s\nbr label %again\nend:"
    )
    spin += "@s = addrspace(3) global i32 poison\n"
    recursion = (
        "define void @f() noinline {\ncall void @f()\nfence seq_cst\nret void\n}\n"
        + kernel("call void @f()")
    )
    stack = kernel(
        f"%a = alloca [{2**30} x i8], addrspace(5)\nstore volatile i8 0, ptr addrspace(5) %a"
    )
    variable = f"@g = addrspace(1) global [{2**28 + 1} x i8] zeroinitializer\n"
    variable += kernel("store i8 0, ptr addrspace(1) @g")
    steps = f"{RUN} --step-limit 100000"
    saxpy = f"run {SAXPY} --kernel saxpy --arg f32:1 --arg @in --arg null --arg i32:0"
    shape = "{'descr': '<f4', 'fortran_order': False, 'shape': %s}\n"
    most = "4294967295"
    cases = {
        "steps, interpreted": Case(steps, spin, r"100000 steps\s+at line \d"),
        "steps on AMD": Case(f"{steps} --target gfx1100", spin, r"100000 steps\s+at k\+0x"),
        "steps on R600": Case(f"{steps} --target cypress", spin, r"100000 steps\s+at "),
        "steps in vISA": Case(
            f"{steps} --target dg2", spin.replace("amdgpu", "spir"), r"100000 steps\s+at line"
        ),
        "steps in PTX": Case(steps, ptx("again: bra again;"), r"100000 steps\s+at line 7"),
        "deadlock in PTX": Case(RUN, ptx("bar.sync 1, 64;"), r"deadlock.*\s+at line 7"),
        "calls, interpreted": Case(RUN, recursion, r"10000.*\s+at line"),
        "calls on AMD": Case(f"{RUN} --target gfx1100", recursion, r"scratch.*\s+at f\+0x"),
        "calls in PTX": Case(RUN, ptx("call f;", ".func f { call f; ret; }"), r"1024.*\s+at line"),
        "stack, interpreted": Case(RUN, stack, "16777216"),
        "stack in PTX": Case(RUN, ptx(f".local .b8 a[{2**30}];\nst.local.b8 [a], 0;"), "524288"),
        "variables, interpreted": Case(RUN, variable, "256 MiB"),
        "variables on AMD": Case(f"{RUN} --target gfx1100", variable, "256 MiB"),
        "variables in PTX": Case(
            RUN, ptx("mov.u64 %r, g;", f".global .b8 g[{2**28 + 1}];"), "256 MiB"
        ),
        "nested PTX": Case(RUN, ptx(nested("{", "", "}")), "100"),
        "nested PTX expression": Case(RUN, ptx(f"mov.u64 %r, {nested('(', '1', ')')};"), "100"),
        "PTX registers": Case(
            RUN, ptx(f".reg .b32 %x<{most}>;\nmov.b32 %x4294967294, 1;\ntrap;"), "trap|register"
        ),
        "array size": Case(saxpy, 2**36, "8 GiB"),
        "array shape": Case(saxpy, npy(shape % f"({2**62}, {2**62})"), "shape"),
        "array header": Case(saxpy, npy("", 2**32 - 1), "header"),
        "nested array header": Case(saxpy, npy(shape % ("(" * 2000 + ")" * 2000)), "header"),
        "launch size": Case(f"run {SAXPY} --launch in", 2**36, "8 GiB"),
        "nested launch": Case(
            f"run {SAXPY} --launch in", '{"args":' + nested("[", "", "]"), "line 1"
        ),
    }
    conventions = {"sm_90": "ptx_kernel", "dg2": "spir_kernel"}
    for name in ["", "gfx1100", "sm_90", "cypress", "dg2"]:
        flags, where = (f"{RUN} --target {name}", f"on {name}") if name else (RUN, "interpreted")
        empty = kernel("", conventions.get(name, "amdgpu_kernel"))
        cases[f"workgroup, {where}"] = Case(f"{flags} --group-size 1025", empty, "1024")
        cases[f"shared memory, {where}"] = Case(f"{flags} --shared {most}", empty, "LDS|shared")
        cases[f"grid, {where}"] = Case(
            f"{flags} --groups {2**31 - 1},65535,65535", empty, "1000000000 steps"
        )
    return cases


def attempt(
    lanelift: Path, case: Case, file_bytes: int = resource.RLIM_INFINITY
) -> tuple[int, str, float]:
    """Gives the status, the message and the processor time."""
    limits = [
        f"--as={CAP_BYTES}",
        "--cpu=20",
        "--core=0",
        f"--fsize={'unlimited' if file_bytes < 0 else file_bytes}",
    ]
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "in").open("wb") as file:
            if isinstance(case.content, int):
                file.truncate(case.content)
            else:
                file.write(case.content.encode() if isinstance(case.content, str) else case.content)
        Path(folder, "out").write_text("old")
        command = ["prlimit", *limits, str(lanelift), *case.command.split()]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE) as child:
            assert child.stderr
            message = child.stderr.read().decode(errors="replace")
            _, status, usage = os.wait4(child.pid, 0)
        if Path(folder, "out").read_bytes() != b"old":
            raise Failure("the output has changed")
    return os.waitstatus_to_exitcode(status), message, usage.ru_utime + usage.ru_stime


def main() -> int:
    options = parser(__doc__).parse_args()
    lanelift, times = (options.bin / "lanelift").resolve(), []

    def refused(case: Case) -> str:
        status, message, seconds = attempt(lanelift, case)
        times.append(seconds)
        if (
            status != 1
            or seconds > SECONDS
            or len(message) > 10**6
            or not re.search(case.message, message)
        ):
            raise Failure(
                f"status {status} after {seconds:.2f} s, {len(message)} bytes: {message[:200]!r}"
            )
        return "refused in time"

    def killed(case: Case) -> str:
        status, message, _ = attempt(lanelift, case, file_bytes=100)
        if status != -signal.SIGXFSZ:
            raise Failure(f"status {status}: {message[:200]}")
        return "killed while writing, and the old output is kept"

    writers = {"compile": Case(COMPILE, kernel(""), ""), "as": Case(ASSEMBLE, "s_nop 0", "")}
    failed = [
        *report(compiling() | assembling() | running(), refused, 1),
        *report(writers, killed, 1),
    ]
    print(f"the slowest took {max(times):.2f} s")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
