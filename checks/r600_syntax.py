"""Compares an R600 instruction as lanelift prints it with the same one as llc prints it.

llc leaves fields out, so its text is rewritten to the tokens that ours must have.
"""

import re
from typing import NamedTuple

SWIZZLES = ["VEC_012", "VEC_021", "VEC_120", "VEC_102", "VEC_201", "VEC_210"]
FORMATS = {"8": "8", "16": "16", "32": "32", "64": "32_32", "128": "32_32_32_32"}
# llc's names, where ours are Mesa's.
NAMES = {"END_LOOP": "LOOP_END", "MULHI": "MULHI_UINT", "CONTINUE": "LOOP_CONTINUE"}
NAMES |= {"LDS_WRXCHG": "LDS_WRITE"}
REWRITES = [
    (r" NON-IEEE", ""),
    (r"CMPST\*", "CMPST *"),
    (r"^(\w+)_SAT\b(.*)", r"\1\2 clamp:1"),
    (r"^(LDS_\w+_RET\s+\*?)\s*OQAP,", r"\1"),
    (r"RAT\((\d+)\) (.*)", r"\2 rat:\1"),
    (r"ATOMIC_XCHG_INT", "ATOMIC_XCHG"),
    # llc has the opcodes with and without a result the wrong way round.
    (r"ATOMIC_(\w+)_RTN", r"\1"),
    (r"ATOMIC_(\w+)", r"\1_RTN"),
    (r"T\((\d+) \+ AR\.x\)(\.\w)\+", r"T\1[AR]\2"),
    (r"AR\.x \(MASKED\)", "T0.X (MASKED)"),
    (r"ExecMask,PredicateBit(.*)", r"T0.X\1 update_exec:1"),
    (r"Pred,PredicateBit(.*)", r"T0.X\1 update_pred:1"),
    (r"\(MASKED\)(.*)", r"\1 write:0"),
    (r"Pred_sel_zero(.*)", r"\1 pred:2"),
    (r"Pred_sel_one(.*)", r"\1 pred:3"),
    (r"POP:0", ""),
    (r"POP:", "pop:"),
    (r"#(\d)", r"resource:\1"),
    (r"RID:", "resource:"),
    (r"SID:", "sampler:"),
    (r"^(MEM_RAT\w* \w+ T\d+)(?:\.\w+)?, (T\d+)(?:\.\w+)?(?:, (\d))?", r"\1 \2 end:\3"),
    (r"\b\w+:0?(?=\s|$)(?<!write:0)", ""),
]


class Line(NamedTuple):
    text: str
    encoding: list[str]


def encoded_lines(listing: str) -> list[Line]:
    found = re.findall(r"^(.*?); encoding: \[(.+)\]", listing, re.MULTILINE)
    return [Line(text.strip(), encoding.split(",")) for text, encoding in found]


def tokens(text: str) -> list[str]:
    return text.replace(",", " ").replace("@L", "@").split()


def llc_tokens(text: str) -> list[str]:
    def normalized(axes: re.Match[str]) -> str:
        return f"normalized:{sum(1 << at for at, axis in enumerate(axes[1]) if axis == 'N')}"

    text = re.sub(r"BS:(VEC_\d+)\S*", lambda it: f"bank_swizzle:{SWIZZLES.index(it[1])}", text)
    text = re.sub(r"CT:(\w+)", normalized, text)
    text = re.sub(
        r"VTX_READ_(\d+) (T\d+)\.(\w+), (\S+) (\d+)",
        lambda it: f"VTX_READ {it[2]}.{it[3]:_<4} {it[4]} {it[5]} FMT_{FORMATS[it[1]]}",
        text,
    )
    for pattern, replacement in REWRITES:
        text = re.sub(pattern, replacement, text)
    name, *rest = tokens(text)
    return [NAMES.get(name, name), *rest]


def agree(ours: Line, theirs: Line) -> bool:
    """`A` and `B` stand for bytes that a relocation fills."""
    pairs = zip(ours.encoding, theirs.encoding, strict=False)
    if len(ours.encoding) != len(theirs.encoding) or any(a != b for a, b in pairs if b not in "AB"):
        return False
    if ours.text.startswith("LITERALS"):
        return not theirs.text[0].isalpha()
    (name, *mine), (llc_name, *other) = tokens(ours.text), llc_tokens(theirs.text)
    # llc prints one name for several instructions.
    same = {"EXPORT_DONE": "EXPORT", "PRED_SETGT_INT": "PRED_SETGE_INT"}
    same |= {"LDS_CMPST_RET": "LDS_CMPST"}
    same |= {f"MEM_STREAM_BUF{index}": "EXPORT" for index in range(4)}
    rest = iter(mine)
    operands = all(token in rest for token in other if ":" not in token)
    return llc_name in (name, same.get(name)) and operands and set(other) <= set(mine)
