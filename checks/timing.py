#!/usr/bin/env python3
"""Compares the simulator's cycles with llvm-mca's on straight-line gfx1100 blocks, in one wave.

A block passes within 15%, unless it is there to show a cost that the manual describes and llvm-mca
leaves out: then the simulator must be the slower.
"""

import json
import random
import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tools import Failure, parser, report, run

REPEATS = 20
TOLERANCE = 0.15

KERNEL = """
.text
.globl k
.p2align 8
.type k,@function
k:
s_mov_b64 s[2:3], s[0:1]
v_lshlrev_b32 v1, 2, v0
v_lshlrev_b32 v30, 7, v0
v_mov_b32 v31, 0
{body}
s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
.amdhsa_next_free_vgpr 64
.amdhsa_next_free_sgpr 32
.amdhsa_user_sgpr_count 15
.amdhsa_user_sgpr_kernarg_segment_ptr 1
.amdhsa_group_segment_fixed_size 4096
.amdhsa_wavefront_size32 1
.end_amdhsa_kernel
"""


@dataclass
class Block:
    """Instructions separated by `;`, and why llvm-mca is too quick on them, if it is."""

    text: str
    reason: str = ""


def mixed(seed: int) -> Block:
    """Forty scalar and vector instructions with random dependencies."""
    rng = random.Random(seed)
    forms = [
        "v_add_f32 {v}, {v}, {v}",
        "v_fma_f32 {v}, {v}, {s}, {v}",
        "v_and_b32 {v}, {s}, {v}",
        "v_cvt_f32_i32 {v}, {v}",
        "v_lshl_add_u32 {v}, {v}, 2, {v}",
        "s_add_i32 {s}, {s}, {s}",
        "s_mul_i32 {s}, {s}, 3",
    ]

    def register(kind: re.Match[str]) -> str:
        return f"{kind[1]}{rng.randrange(4, 12 + 2 * seed)}"

    return Block("; ".join(re.sub(r"{(.)}", register, rng.choice(forms)) for _ in range(40)))


def each(form: str, count: int) -> str:
    return "; ".join(form.format(n=4 + n, pair=f"[{4 + 2 * n}:{5 + 2 * n}]") for n in range(count))


BLOCKS = {
    "independent adds": Block(each("v_add_f32 v{n}, v0, v1", 8)),
    "one chain": Block(each("v_fma_f32 v4, v4, v0, v1", 8)),
    "three chains": Block(each("v_fma_f32 v{n}, v{n}, v0, v1", 3)),
    "scalar chain": Block(each("s_add_i32 s4, s4, {n}", 8)),
    "independent scalars": Block(each("s_lshl_b32 s{n}, s2, 1", 8)),
    "compare and select": Block("v_cmp_lt_f32 vcc_lo, v4, v0; v_cndmask_b32 v4, v0, v1, vcc_lo"),
    "64-bit add": Block(
        "v_add_co_u32 v4, vcc_lo, v4, v0; v_add_co_ci_u32 v5, vcc_lo, 0, v5, vcc_lo"
    ),
    "multiply chain": Block(each("v_mul_lo_u32 v4, v4, v0", 4)),
    "shift chain": Block(each("v_lshlrev_b64 v[4:5], 1, v[4:5]", 4)),
    "double chain": Block(each("v_fma_f64 v[4:5], v[4:5], v[6:7], v[8:9]", 4)),
    "exp among adds": Block("v_exp_f32 v20, v0; " + each("v_add_f32 v{n}, v0, v1", 7)),
    "dual issue": Block(
        "v_dual_mul_f32 v4, v0, v1 :: v_dual_add_f32 v5, v1, v0; "
        "v_dual_fmac_f32 v6, v4, v5 :: v_dual_fmac_f32 v7, v5, v4"
    ),
    "scalar load": Block("s_load_b64 s[4:5], s[2:3], 0; s_waitcnt lgkmcnt(0); v_mov_b32 v4, s4"),
    # llvm-mca does not stop at a wait for LDS, only at a use of what was loaded.
    "LDS loads": Block(
        each("ds_load_b32 v{n}, v1", 4) + "; s_waitcnt lgkmcnt(0); v_mov_b32 v9, v7"
    ),
    "global loads": Block(
        each("global_load_b32 v{n}, v31, s[2:3]", 4) + "; s_waitcnt vmcnt(0); v_add_f32 v9, v4, v7"
    ),
    **{f"mixed {seed}": mixed(seed) for seed in range(5)},
    "bank conflicts": Block(
        each("ds_load_b32 v{n}, v30", 4) + "; s_waitcnt lgkmcnt(0); v_mov_b32 v9, v7",
        "accesses to one LDS bank go one after another (RDNA3 manual, 12.1)",
    ),
    "independent doubles": Block(
        each("v_mul_f64 v{pair}, v[0:1], v[0:1]", 8),
        "a SIMD has fewer double-precision units than lanes (RDNA3 manual, 3.4.8)",
    ),
    "matrix multiplies": Block(
        "v_wmma_f32_16x16x16_f16 v[32:39], v[8:15], v[16:23], v[32:39]",
        "WMMA works over several cycles (RDNA3 manual, 7.9)",
    ),
}


def simulated(lanelift: Path, body: str, work: Path) -> int:
    source, code = work / "kernel.s", work / "kernel.o"
    source.write_text(KERNEL.format(body=body))
    run(
        "llvm-mc-22",
        "-triple=amdgcn-amd-amdhsa",
        "-mcpu=gfx1100",
        "-filetype=obj",
        source,
        "-o",
        code,
    )
    launch = ["--kernel", "k", "--group-size", "32", "--arg", "i64:0", "--json"]
    return int(json.loads(run(lanelift, "run", code, *launch))["cycles"])


def compare(lanelift: Path, name: str) -> str:
    block = BLOCKS[name]
    text = block.text.replace("; ", "\n") + "\n"
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        once, twice = (simulated(lanelift, text * REPEATS * n, work) for n in (1, 2))
        (work / "block.s").write_text(text)
        mca = ["llvm-mca-22", "-mtriple=amdgcn", "-mcpu=gfx1100", str(work / "block.s")]
        reports = [run(*mca, f"-iterations={REPEATS * n}") for n in (1, 2)]
    totals = [int(re.findall(r"Total Cycles:\s+(\d+)", text)[0]) for text in reports]
    ours, theirs = (twice - once) / REPEATS, (totals[1] - totals[0]) / REPEATS
    print(f"{name:22} {ours:7.1f} {theirs:7.1f}  {block.reason}".rstrip())
    if block.reason and ours > theirs:
        return "slower, for a reason in the manual"
    if not block.reason and abs(ours / theirs - 1) <= TOLERANCE:
        return f"within {TOLERANCE:.0%}"
    raise Failure(f"{ours} cycles against {theirs}")


def main() -> int:
    lanelift = parser(__doc__).parse_args().bin / "lanelift"
    print(f"{'cycles a block':22} {'ours':>7} {'mca':>7}")
    return int(
        bool(report({name: name for name in BLOCKS}, lambda name: compare(lanelift, name), 1))
    )


if __name__ == "__main__":
    sys.exit(main())
