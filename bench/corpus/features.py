"""Writes features.md: what the corpus's IR uses, target by target."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from common import ALL_TARGETS, ROOT

HEADER = """\
# What the corpus uses

Written by `bench/corpus/features.py`. Each figure counts occurrences in the text of a target's modules,
most frequent first. Intrinsics and functions count calls, and intrinsics lose their `llvm.`.
Inline assembly shows its mnemonics without operands, with `@p` for a predicate.
"""
INSTRUCTION = re.compile(r"\s*(?:%[\w.]+ = )?(?:tail |notail |musttail )?([a-z]\w*)(?![\w.:])")
SCALAR = r"(?:i\d+|half|bfloat|float|double|ptr(?: addrspace\(\d+\))?)"
TYPE = re.compile(rf'target\("[^"]*"|(?<![\w.%@$-])(?:<\d+ x {SCALAR}>|{SCALAR}(?![\w.]))\*?')
FLAG = re.compile(
    r"(?<= )(?:nsw|nuw|nusw|exact|disjoint|nneg|samesign|inbounds|volatile|atomic|fast|nnan|ninf"
    r"|nsz|arcp|contract|afn|reassoc|monotonic|acquire|release|acq_rel|seq_cst|poison|undef"
    r'|syncscope\("[^"]*"\)|![a-z][\w.]*)(?![\w.])'
)
PARAMETER_ATTRIBUTE = re.compile(
    r"(?<= )(?:inreg|noalias|noundef|nonnull|readonly|readnone|writeonly|captures|align|byval"
    r"|byref|signext|zeroext|initializes|dereferenceable|range|nofpclass)\b"
)


def mnemonics(template: str) -> str:
    found = []
    for statement in re.split(r";|\\0A", template.replace("\\09", " ")):
        if parts := re.match(r"[\s{}]*(@\S+ +)?([a-z][\w.:]*)(?<!:)(?![\w.:])", statement):
            found.append(("@p " if parts[1] else "") + parts[2])
    return "; ".join(dict.fromkeys(found)) or "(no instruction)"


def instruction_features(line: str) -> Iterator[tuple[str, str]]:
    if not (opcode := INSTRUCTION.match(line)) or re.match(r"\s*i\d+ ", line):
        return
    operation = re.search(r"atomicrmw (?:volatile )?\w+", line)
    yield "Opcodes", operation[0] if operation else opcode[1]
    if assembly := re.search(r' asm [a-z ]*"([^"]*)", "[^"]*"', line):
        yield "Inline assembly", mnemonics(assembly[1])
        line = line.replace(assembly[0], " ")
    elif opcode[1] == "call" and (callee := re.search(r"@([\w.$]+)\(", line)):
        name = callee[1]
        if mangled := re.match(r"_Z(\d+)(.*)", name):
            name = mangled[2][: int(mangled[1])]
        yield "Intrinsics" if name.startswith("llvm.") else "Functions", name.removeprefix("llvm.")
    for kind in TYPE.findall(line):
        yield "Types", kind + ")" if kind.startswith("target") else kind
    for flag in FLAG.findall(line):
        yield "Flags and metadata", flag


def module_features(text: str) -> Iterator[tuple[str, str]]:
    inside = False
    for line in text.splitlines():
        if line.startswith("define"):
            inside = True
            yield from (("Parameter attributes", a) for a in PARAMETER_ATTRIBUTE.findall(line))
        elif line.startswith("attributes"):
            body = re.sub(r'\([^)]*\)|="[^"]*"', "", line.partition("{")[2])
            yield from (("Function attributes", a) for a in re.findall(r"[a-z][\w.-]*", body))
        elif line.startswith("}"):
            inside = False
        elif inside:
            yield from instruction_features(line)


def section(target: str) -> str:
    modules = sorted((ROOT / target).glob("*/*.ll"))
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for module in modules:
        for kind, feature in module_features(module.read_text()):
            counts[kind][feature] += 1
    lines = [f"## {target} ({len(modules)} modules)", "", "| Kind | Counts |", "|---|---|"]
    for kind in (
        "Opcodes", "Types", "Intrinsics", "Functions", "Inline assembly",
        "Flags and metadata", "Parameter attributes", "Function attributes",
    ):  # fmt: skip
        if cells := [f"`{feature}` {count}" for feature, count in counts[kind].most_common()]:
            lines.append(f"| {kind} | {', '.join(cells)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    targets = sorted([*ALL_TARGETS, "sm_100"])
    (ROOT / "features.md").write_text("\n".join([HEADER, *map(section, targets)]))
