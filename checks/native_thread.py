"""Runs one thread of Intel's native code, from iga64's disassembly.

It knows only what the integer kernels of zebin_variables.cl need on dg2 and pvc, and refuses the
rest. Registers and memory start as noise, so that a stale location gives a wrong value.
"""

import operator
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tools import Failure

# Where the one flat memory starts. It holds the file, then the buffers, then these.
BASE = 1 << 32
BUFFERS, PRIVATE, BINDINGS, SURFACES, SCRATCH, END = (n << 18 for n in (1, 2, 4, 5, 6, 8))
SIZES = {"b": 1, "w": 2, "d": 4, "f": 4, "q": 8, "df": 8, "hf": 2, "v": 2}
OPERAND = re.compile(r"([-~]?)(r|acc|f|a|cr|sr|ce)(\d+)\.(\d+)(?:<([\d;,]+)>)?(?::(\w+))?")
LINE = re.compile(
    r"/\* \[(\w+)\] +\*/ +(?:\((W?)&?(~?)(f\d\.\d)?\) +)?(\S+) *(?:\((\d+)\|M(\d+)\))? *(?:\((\w\w)\)(f\d\.\d))?([^{/\n]*)(\{.*\})?(.*)"
)
RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
ARITHMETIC: dict[str, Callable[..., int]] = {
    "mov": lambda a: a,
    "not": operator.invert,
    "add": operator.add,
    "add3": lambda a, b, c: a + b + c,
    "mul": operator.mul,
    "macl": operator.mul,
    "mach": lambda a, b: a * b >> 32,
    "mad": lambda a, b, c: a + b * c,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


@dataclass
class Instruction:
    address: int
    next: int
    ignores_mask: bool
    is_inverted: bool
    predicate: str
    name: str
    lanes: range
    relation: str
    flag: str
    operands: list[str]
    options: str
    comment: str


def parse(listing: str, start: int, size: int) -> Iterator[Instruction]:
    rows = LINE.findall(listing)
    ends = [int(row[0], 16) for row in rows[1:]] + [size]
    for row, end in zip(rows, ends, strict=True):
        (
            at,
            no_mask,
            inverted,
            predicate,
            name,
            count,
            first,
            relation,
            flag,
            operands,
            options,
            comment,
        ) = row
        lanes = range(int(first or 0), int(first or 0) + int(count or 1))
        labelled = re.sub(r"\bL(\d+)", lambda label: str(start + int(label[1])), operands)
        yield Instruction(
            start + int(at, 16),
            start + end,
            bool(no_mask),
            bool(inverted),
            predicate,
            name,
            lanes,
            relation,
            flag,
            labelled.split(),
            options,
            comment,
        )


def width_of(operand: str) -> int:
    return 8 * SIZES[operand.rsplit(":", 1)[1].lstrip("u")]


def truth_table(formula: str, sources: list[int]) -> int:
    """`bfn`'s formulas have Python's operators and precedence."""
    if not re.fullmatch(r"[s012&|^~()]+", formula):
        raise Failure(f"unknown formula {formula}")
    return int(
        eval(formula, {"__builtins__": {}}, dict(zip(("s0", "s1", "s2"), sources, strict=True)))
    )


@dataclass
class Call:
    returns_to: int
    active: int
    waiting: dict[int, int]
    registers: bytes


class Thread:
    def __init__(self, code: dict[int, Instruction], register_bytes: int, simd: int) -> None:
        noise = random.Random(0)
        self.code, self.register_bytes = code, register_bytes
        self.files = {
            name: bytearray(noise.randbytes(128 * register_bytes))
            for name in ("r", "acc", "f", "a", "cr")
        }
        self.files["sr"] = bytearray(16)
        self.memory, self.shared = (
            bytearray(noise.randbytes(END)),
            bytearray(noise.randbytes(1 << 16)),
        )
        self.address, self.active = 0, (1 << simd) - 1
        # The lanes that wait at each later instruction.
        self.waiting: dict[int, int] = {}
        self.calls: list[Call] = []

    def place(self, operand: str, index: int) -> tuple[bytearray, slice]:
        if not (found := OPERAND.fullmatch(operand)):
            raise Failure(f"unknown operand {operand}")
        _, file, register, element, region, kind = found.groups()
        size, steps = (
            SIZES[(kind or "d").lstrip("u")],
            [int(n) for n in re.findall(r"\d+", region or "0")],
        )
        if len(steps) == 2:
            steps.insert(
                1, steps[0] // steps[1] if steps[0] and steps[1] else 1 if steps[0] else 32
            )
        vertical, width, horizontal = steps if len(steps) == 3 else (steps[0], 1, 0)
        step = index // width * vertical + index % width * horizontal
        start = (
            int(register) * (4 if file == "f" else self.register_bytes)
            + (int(element) + step) * size
        )
        return self.files[file], slice(start, start + size)

    def read(self, operand: str, index: int = 0) -> int:
        text, _, kind = operand.partition(":")
        if kind in ("v", "uv"):
            return int(text, 0) >> 4 * index & 15
        if re.match(r"-?\d", text):
            value, bits = int(text, 0), width_of(operand)
            return value - (value >> bits - 1 == 1 and kind in ("w", "d", "q")) * (1 << bits)
        file, span = self.place(operand, index)
        value = int.from_bytes(file[span], "little", signed=kind in ("b", "w", "d", "q"))
        return -value if text[0] == "-" else ~value if text[0] == "~" else value

    def write(self, operand: str, index: int, value: int) -> None:
        if not operand.startswith("null"):
            file, span = self.place(operand, index)
            size = span.stop - span.start
            file[span] = (value % (1 << 8 * size)).to_bytes(size, "little")

    def flag_bit(self, flag: str, lane: int, value: bool | None = None) -> bool:
        byte, bit = divmod(32 * int(flag[1]) + 16 * int(flag[3]) + lane, 8)
        flags = self.files["f"]
        if value is not None:
            flags[byte] = flags[byte] & ~(1 << bit) | value << bit
        return bool(flags[byte] >> bit & 1)

    def step(self) -> bool:
        """False once the thread has ended."""
        it = self.code[self.address]
        unmasked = [lane for lane in it.lanes if it.ignores_mask or self.active >> lane & 1]
        holding = [
            lane
            for lane in unmasked
            if not it.predicate or self.flag_bit(it.predicate, lane) != it.is_inverted
        ]
        self.address = it.next
        if it.name.startswith("send"):
            self.send(it, holding)
        elif it.name.startswith(("goto", "jmpi", "call", "ret")):
            self.branch(it, sum(1 << lane for lane in holding))
        elif not it.name.startswith(("sync", "nop", "join")):
            lanes = unmasked if it.name == "sel" else holding
            results = [(lane, self.compute(it, lane, lane in holding)) for lane in lanes]
            for lane, value in results:
                self.finish(it, lane, value)
        if not self.active and self.waiting:
            self.address = min(self.waiting)
        self.active |= self.waiting.pop(self.address, 0)
        return "EOT" not in it.options

    def compute(self, it: Instruction, lane: int, holds: bool) -> int:
        kinds = {operand.rsplit(":", 1)[1] for operand in it.operands}
        if kinds & {"f", "df", "hf"} and (it.name not in ("mov", "sel") or len(kinds) > 1):
            raise Failure(f"{it.name} on floats")
        sources = [self.read(operand, lane - it.lanes.start) for operand in it.operands[1:]]
        bits = max(32, *map(width_of, it.operands[:2]))
        unsigned, count = sources[0] % (1 << bits), sources[-1] % bits
        match it.name.split(".", 1):
            case ["sel"]:
                return sources[not (RELATIONS[it.relation](*sources) if it.relation else holds)]
            # Before `macl` had a name, it was a `mach` that leaves the accumulator alone.
            case ["mach"] if self.register_bytes == 32 and "AccWrEn" not in it.options:
                return sources[0] * sources[1]
            case ["cmp"]:
                return -int(RELATIONS[it.relation](*sources))
            case ["bfn", formula]:
                return truth_table(formula, sources)
            case ["shl" | "shr" | "asr" | "rol" as name]:
                return {
                    "shl": sources[0] << count,
                    "shr": unsigned >> count,
                    "asr": sources[0] >> count,
                    "rol": unsigned << count | unsigned >> bits - count,
                }[name]
            case [name] if name in ARITHMETIC:
                return ARITHMETIC[name](*sources)
        raise Failure(f"unknown instruction {it.name}")

    def finish(self, it: Instruction, lane: int, value: int) -> None:
        self.write(it.operands[0], lane - it.lanes.start, value)
        if it.relation and it.name != "sel":
            kept = self.read(
                f"{value % (1 << width_of(it.operands[0]))}:{it.operands[0].rsplit(':', 1)[1]}"
            )
            self.flag_bit(
                it.flag, lane, bool(value) if it.name == "cmp" else RELATIONS[it.relation](kept, 0)
            )

    def branch(self, it: Instruction, taken: int) -> None:
        def park(lanes: int, at: int) -> None:
            self.active &= ~lanes
            self.waiting |= {at: self.waiting.get(at, 0) | lanes} if lanes else {}

        if it.name == "goto" and int(it.operands[1]) > it.address:
            park(taken, int(it.operands[1]))
        elif not taken:
            return
        elif it.name.startswith("goto"):
            park(self.active & ~taken, it.next)
            self.address = int(it.operands[1])
        elif it.name == "jmpi":
            self.address = int(it.operands[0])
        elif it.name == "ret":
            call = self.calls.pop()
            self.address, self.active, self.waiting = (
                self.read(it.operands[0]),
                call.active,
                call.waiting,
            )
        else:
            self.address = self.read(it.operands[1]) if it.name == "calla" else int(it.operands[1])
            for index, value in enumerate((it.next, taken)):
                self.write(f"{it.operands[0]}<1>:ud", index, value)
            self.calls.append(Call(it.next, self.active, self.waiting, bytes(self.files["r"])))
            self.active, self.waiting = taken, {}

    def send(self, it: Instruction, lanes: list[int]) -> None:
        if "fence" in it.comment or it.name == "send.gtwy":
            return
        target, addresses, source, extended, descriptor = it.operands
        bits, registers = int(descriptor, 0), self.files["r"]
        is_store = target == "null"
        data = int((source if is_store else target).split(":")[0][1:]) * self.register_bytes

        def move(at: int, memory: bytearray, address: int, size: int) -> None:
            if not 0 <= address <= len(memory) - size:
                raise Failure(f"an access out of bounds at {it.address:#x}")
            if is_store:
                memory[address : address + size] = registers[data + at : data + at + size]
            else:
                registers[data + at : data + at + size] = memory[address : address + size]

        if block := re.search(r"hword scratch block \w+ x(\d+)", it.comment):
            for dword in range(8 * int(block[1])):
                if it.lanes[dword % len(it.lanes)] in lanes:
                    move(4 * dword, self.memory, SCRATCH + 32 * (bits & 0xFFF) + 4 * dword, 4)
            return
        if not (
            shape := re.search(
                r"(?:load|store)\.(ugm|slm)\.d(8u32|16u32|32|64)(?:x(\d+))?(t?)\.a(32|64)",
                it.comment,
            )
        ):
            raise Failure(f"unknown message {it.comment}")
        size, count = int(shape[2].split("u")[0]) // 8, int(shape[3] or 1)
        memory, start = (self.shared, 0) if shape[1] == "slm" else (self.memory, -BASE)
        if "ss[" in it.comment:
            start = SCRATCH
        elif "bti[" in it.comment:
            start = self.surface(int(extended, 0) >> 24) - BASE
        kind, slot = ("uq" if shape[5] == "64" else "ud"), max(size, 4)
        row = slot if shape[4] else max(len(it.lanes) * slot, self.register_bytes)
        indices = [lane - it.lanes.start for lane in lanes]
        for index, address in [
            (index, self.read(f"{addresses}.0<1>:{kind}", index)) for index in indices
        ]:
            if size < 4 and not is_store:
                registers[data + 4 * index : data + 4 * index + 4] = bytes(4)
            for element in range(count):
                move(element * row + index * slot, memory, start + address + element * size, size)

    def load(self, address: int, size: int) -> int:
        if not 0 <= address - BASE < END:
            raise Failure(f"nothing is at {address:#x}")
        return int.from_bytes(self.memory[address - BASE : address - BASE + size], "little")

    def store(self, offset: int, size: int, value: int) -> None:
        self.memory[offset : offset + size] = value.to_bytes(size, "little")

    def surface(self, index: int) -> int:
        return self.load(BASE + SURFACES + self.load(BASE + BINDINGS + 4 * index, 4) + 32, 8)

    def bind(self, index: int, address: int) -> None:
        self.store(BINDINGS + 4 * index, 4, 64 * (index + 3))
        self.store(SURFACES + 64 * (index + 3) + 32, 8, address)
