"""Compares the instructions that two compilers chose for the NVVM intrinsics of a module.

Each operand is traced back, through moves and address arithmetic, to parameters, constants and the
results of other instructions. So registers may differ, but not modifiers or the order of operands.
"""

import re
from collections.abc import Iterator

Origins = frozenset[str]

# What either compiler may use as it likes to bring operands into place.
PLUMBING = re.compile(
    r"(ldu?|st|mov|cvta|and|or|xor|not|shl|shr|setp|selp|bfe|bfi|ret|bra|call|trap)\b(?!\.bulk)"
    r"|(add|sub|neg|(mul|mad)\.(lo|wide)|cvt\.[su]\d+)\.[su]\d+$|shf\.[lr]\.wrap"
)
# These may stand anywhere among the modifiers.
UNORDERED = {"ftz", "sat", "relu", "satfinite", "ashift"}
# We keep shared addresses in 32 bits, and prefetch through the generic address that we are given.
# llc leaves out a `.noftz` that ptxas demands.
SAME = {
    "shared::cluster.u64": "shared::cluster.u32",
    ".noftz": "",
    "prefetch.const": "prefetch",
    "prefetch.param": "prefetch",
}
# Their first operand is not a result.
NO_RESULT = re.compile(r"nanosleep|bar(rier)?\.(?!red)|tcgen05\.dealloc")
TOKEN = re.compile(r"[-%\w$.]+|[\[\]{}|]")


def bodies(ptx: str) -> dict[str, str]:
    text = re.sub(r"//.*|^\s*\.(loc|file)\s.*", "", ptx, flags=re.MULTILINE)
    heads = r"\.(?:func|entry)\s+(?:\([^)]*\)\s*)?([\w$]+)([^;{]*\{.*?)^\}$"
    return dict(re.findall(heads, text, flags=re.DOTALL | re.MULTILINE))


def statements(body: str) -> Iterator[tuple[str, str]]:
    for text in body.split(";"):
        found = re.match(
            r"[\s{}]*(?:[\w$]+:\s[\s{}]*)*(?:@\S+\s+)?([a-z][\w.:]*)(.*)", text, re.DOTALL
        )
        if found:
            yield found[1], found[2]


def number(token: str) -> str | None:
    if re.fullmatch(r"0[fFdD][0-9a-fA-F]{8,}", token):
        token = "0x" + token[2:]
    try:
        return str(int(token.rstrip("U"), 0) & 0xFFFF_FFFF)
    except ValueError:
        return None


class Tracer:
    """Follows one function from top to bottom."""

    def __init__(self, text: str, permutes: bool) -> None:
        head, _, body = text.partition("{")
        params = re.findall(r"\.param[^,)]*\s([\w$]+)(?:\[\d*\])?\s*[,)]", head)
        self.params = {name: f"p{index}" for index, name in enumerate(params)}
        self.values: dict[str, Origins] = {}
        self.lines: set[str] = set()
        for mnemonic, operands in statements(body):
            is_special = re.search(r",\s*%(?!\w{1,2}\d+\b)", operands) is not None
            if mnemonic.startswith("mov") and is_special:
                self.instruction("mov", operands)
            elif PLUMBING.match(mnemonic) or (mnemonic == "prmt.b32" and not permutes):
                self.plumbing(mnemonic, operands)
            else:
                self.instruction(mnemonic, operands)

    def origins(self, token: str) -> Origins:
        if token in self.params:
            return frozenset([f"{self.params[token]}.0"])
        return self.values.get(token) or frozenset([number(token) or token])

    def show(self, token: str) -> str:
        return "&".join(sorted(self.origins(token)))

    def plumbing(self, mnemonic: str, operands: str) -> None:
        first, rest = split_first(operands)
        place = re.search(r"\[([\w$]+)(?:\+(\d+))?\]", operands)
        width = re.search(r"(\d+)$", mnemonic)
        size = int(width[1]) // 8 if width else 0
        start = int(place[2] or 0) if place else 0
        if mnemonic.startswith("ld.param") and place and place[1] in self.params:
            for index, name in enumerate(names(first)):
                dword = (start + index * size) // 4
                self.values[name] = frozenset([f"{self.params[place[1]]}.{dword}"])
        elif mnemonic.startswith("st"):
            if place and re.search("retval|result", place[1]):
                for index, name in enumerate(names(rest)):
                    if "=" in self.show(name):
                        self.lines.add(f"result {(start + index * size) // 4} is {self.show(name)}")
        else:
            sources = frozenset().union(*map(self.origins, names(rest)))
            variable = frozenset(it for it in sources if not it.isdigit())
            for name in names(first):
                self.values[name] = variable or sources

    def instruction(self, mnemonic: str, operands: str) -> None:
        for theirs, ours in SAME.items():
            mnemonic = mnemonic.replace(theirs, ours)
        words = mnemonic.split(".")
        mnemonic = ".".join(
            [word for word in words if word not in UNORDERED] + sorted(UNORDERED & set(words))
        )
        first, rest = split_first(operands)
        if "[" in first or NO_RESULT.match(mnemonic) or not all(map(is_name, names(first))):
            first, rest = "", operands
        if re.match("tex|suld|sust", mnemonic):
            rest = without_padding(rest, words)
        # An offset counts as address arithmetic.
        tokens = TOKEN.findall(re.sub(r"\+-?\d+\]", "]", rest))
        self.lines.add(" ".join([mnemonic, *map(self.show, tokens)]))
        for index, name in enumerate(names(first)):
            self.values[name] = frozenset([f"{words[0]}={index}"])


def without_padding(operands: str, modifiers: list[str]) -> str:
    """Drops the fourth of three coordinates or gradients, which is ignored."""
    fourth = re.compile(r"(\{[^,}]*,[^,}]*,[^,}]*),[^,}]*")
    address, _, rest = operands.partition("]")
    if {"3d", "a2d", "cube"} & set(modifiers):
        address = fourth.sub(r"\1", address)
    return address + "]" + (fourth.sub(r"\1", rest) if "grad" in modifiers else rest)


def is_name(token: str) -> bool:
    return number(token) is None


def names(text: str) -> list[str]:
    return [token for token in TOKEN.findall(text) if token not in "[]{}|"]


def split_first(operands: str) -> tuple[str, str]:
    found = re.match(r"\s*(\{[^}]*\}|\[[^\]]*\]|[^,]*),?(.*)", operands, re.DOTALL)
    assert found
    return found[1], found[2]


def only_intrinsics(module: str) -> dict[str, str]:
    """The functions that call NVVM intrinsics, and otherwise only move values."""
    moves = r"ret|store|load|extractvalue|insertvalue|extractelement|insertelement|bitcast"
    casts = r"addrspacecast|getelementptr|inttoptr|ptrtoint|zext|trunc"
    allowed = re.compile(rf"(\S+ = )?({moves}|{casts}|(tail )?call .*@llvm\.nvvm\.\S+)\b|\w+:")
    module = re.sub(r"\s*;.*", "", module)
    module = re.sub(r"([,(])\s*\n", r"\1", module)
    found = re.findall(
        r'^\s*define[^@]*@"?([\w$]+)[^\n]*\n(.*?)^\s*\}', module, re.DOTALL | re.MULTILINE
    )
    return {
        name: body
        for name, body in found
        if "@llvm.nvvm." in body
        and all(allowed.match(line.strip()) for line in body.splitlines() if line.strip())
    }


def differences(module: str, theirs: str, ours: str) -> tuple[int, dict[str, str]]:
    """How many functions were compared, and what differs, by function."""
    their_bodies, our_bodies, count, found = bodies(theirs), bodies(ours), 0, {}
    for name, body in only_intrinsics(module).items():
        if name in their_bodies and name in our_bodies:
            permutes = "nvvm.prmt" in body
            a, b = (Tracer(it[name], permutes).lines for it in (their_bodies, our_bodies))
            # llc has nothing where it folds a call, or expands it into plumbing.
            count += bool(a)
            if a and a != b:
                found[name] = f"llc has {sorted(a - b)[:2]}, we have {sorted(b - a)[:2]}"
    return count, found
