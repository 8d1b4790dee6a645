#!/usr/bin/env python3
"""Links a kernel and the functions that it calls, each compiled by lanelift or by llc, and runs them.

All four pairings must give what the reference interpreter gives for the two in one module.
"""

import re
import sys
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tools import Failure, parser, report, run

TARGETS = "gfx700,gfx803,gfx900,gfx908,gfx90a,gfx942,gfx1010,gfx1030,gfx1100,gfx1201,gfx1250"
HEADER = 'target triple = "amdgcn-amd-amdhsa"\n'
LANES = 64
SAME_VERSION = "--amdhsa-code-object-version=5"

# Each is a function, and the statements that make %y from %x by calling it.
CASES = {
    "mixed types": (
        """define {i64, half} @f(i8 signext %a, i64 %b, <3 x i16> %c, double %d, i1 %e) {
          %wide = sext i8 %a to i64
          %sum = add i64 %wide, %b
          %last = extractelement <3 x i16> %c, i32 2
          %low = zext i16 %last to i64
          %pick = select i1 %e, i64 %sum, i64 %low
          %single = fptrunc double %d to float
          %half = fptrunc float %single to half
          %one = insertvalue {i64, half} poison, i64 %pick, 0
          %both = insertvalue {i64, half} %one, half %half, 1
          ret {i64, half} %both""",
        """%a = trunc i32 %x to i8
          %minus = sub i8 0, %a
          %short = trunc i32 %x to i16
          %c = insertelement <3 x i16> <i16 1, i16 2, i16 3>, i16 %short, i32 2
          %d = uitofp i32 %x to double
          %e = trunc i32 %x to i1
          %r = call {i64, half} @f(i8 signext %minus, i64 8589934600, <3 x i16> %c, double %d, i1 %e)
          %n = extractvalue {i64, half} %r, 0
          %h = extractvalue {i64, half} %r, 1
          %top = lshr i64 %n, 2
          %low = trunc i64 %top to i32
          %whole = fptoui half %h to i32
          %y = add i32 %low, %whole""",
    ),
    "arguments on the stack, and a result in memory": (
        """define [40 x i32] @f([40 x i32] %all, ptr addrspace(5) byval([4 x i32]) %copy) {
          %last = extractvalue [40 x i32] %all, 39
          %old = load i32, ptr addrspace(5) %copy
          store volatile i32 0, ptr addrspace(5) %copy
          %new = mul i32 %last, %old
          %result = insertvalue [40 x i32] %all, i32 %new, 35
          ret [40 x i32] %result""",
        """%slot = alloca [4 x i32], addrspace(5)
          store i32 7, ptr addrspace(5) %slot
          %all = insertvalue [40 x i32] zeroinitializer, i32 %x, 39
          %r = call [40 x i32] @f([40 x i32] %all, ptr addrspace(5) byval([4 x i32]) %slot)
          %new = extractvalue [40 x i32] %r, 35
          %kept = load i32, ptr addrspace(5) %slot
          %y = add i32 %new, %kept""",
    ),
    "uniform arguments, and the ids": (
        """define i32 @f(i32 inreg %a, i64 inreg %b, <4 x i32> inreg %c) {
          %item = call i32 @llvm.amdgcn.workitem.id.x()
          %group = call i32 @llvm.amdgcn.workgroup.id.x()
          %low = trunc i64 %b to i32
          %last = extractelement <4 x i32> %c, i32 3
          %p = mul i32 %item, %a
          %q = mul i32 %group, %last
          %sum = add i32 %p, %q
          %result = xor i32 %sum, %low
          ret i32 %result""",
        "%y = call i32 @f(i32 inreg 3, i64 inreg 77, <4 x i32> inreg splat (i32 1000))",
    ),
    "recursion": (
        """define i32 @f(i32 %n) {
          %small = icmp ult i32 %n, 2
          br i1 %small, label %done, label %more
        done:
          ret i32 %n
        more:
          %a = sub i32 %n, 1
          %b = sub i32 %n, 2
          %fa = call i32 @f(i32 %a)
          %fb = call i32 @f(i32 %b)
          %sum = add i32 %fa, %fb
          ret i32 %sum""",
        """%n = and i32 %x, 7
          %r = call i32 @f(i32 %n)
          %y = add i32 %r, %x""",
    ),
    "a call back through a pointer that differs among lanes": (
        """define i32 @f(ptr %callee, i32 %n) {
          %once = call i32 %callee(i32 %n)
          %twice = call i32 %callee(i32 %once)
          %sum = add i32 %twice, %n
          ret i32 %sum""",
        """%odd = trunc i32 %x to i1
          %callee = select i1 %odd, ptr @triple, ptr @negate
          %y = call i32 @f(ptr %callee, i32 %x)""",
    ),
}

KERNEL = """
define amdgpu_kernel void @k(ptr addrspace(1) %p) "amdgpu-flat-work-group-size"="1,64" {{
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = shl i32 %group, 5
  %x = add i32 %first, %item
  {body}
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %x
  store i32 %y, ptr addrspace(1) %at
  ret void
}}
define internal i32 @triple(i32 %n) {{
  %r = mul i32 %n, 3
  ret i32 %r
}}
define internal i32 @negate(i32 %n) {{
  %r = sub i32 5, %n
  ret i32 %r
}}
"""
# llc gives a kernel only as many registers as its own module uses, so this uses many.
ROOM = """define void @room() {
  call void asm sideeffect "", "~{v63},~{s71}"()
  ret void
}
"""


def check(lanelift: Path, case: tuple[str, str, str]) -> str:
    target, function, body = case
    if not re.match("gfx9[45]|gfx1[12]", target):
        # Where s0 to s3 hold a resource, llc's callers put these there, and its callees do not look.
        function, body = function.replace(" inreg", ""), body.replace(" inreg", "")
    signature = function.partition(" {\n")[0].replace("define", "declare hidden")
    callee, kernel = function + "\n}\n", KERNEL.format(body=body)
    with TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "zeros.npy", np.zeros(LANES, np.uint32))

        def results(code: Path) -> bytes:
            launch = ["--kernel", "k", "--groups", "2", "--group-size", str(LANES // 2)]
            run(lanelift, "run", code, *launch, "--arg", f"@{folder}/zeros.npy", "--save", folder)
            return (folder / "arg0.npy").read_bytes()

        def objects(stem: str, text: str) -> list[Path]:
            source = folder / f"{stem}.ll"
            source.write_text(HEADER + text)
            ours, theirs = folder / f"our-{stem}.o", folder / f"llc-{stem}.o"
            run(lanelift, "compile", source, "--target", target, "--emit", "obj", "-o", ours)
            run("llc-22", source, f"-mcpu={target}", "-filetype=obj", "-o", theirs, SAME_VERSION)
            return [ours, theirs]

        (folder / "whole.ll").write_text(HEADER + kernel + callee)
        expected = results(folder / "whole.ll")
        for pair in product(objects("kernel", kernel + ROOM + signature), objects("f", callee)):
            names = " with ".join(path.stem for path in pair)
            try:
                run("ld.lld-22", "-shared", *pair, "-o", folder / "linked.hsaco")
                if results(folder / "linked.hsaco") != expected:
                    raise Failure("wrong results")
            except Failure as failure:
                raise Failure(f"{names}: {failure}") from failure
    return "agree in all four pairings"


def main() -> int:
    arguments = parser(__doc__)
    arguments.set_defaults(target=TARGETS)
    options = arguments.parse_args()
    cases = {
        f"{target}, {name}": (target, *case)
        for target in options.target.split(",")
        for name, case in CASES.items()
    }
    return int(bool(report(cases, partial(check, options.bin / "lanelift"), options.jobs)))


if __name__ == "__main__":
    sys.exit(main())
