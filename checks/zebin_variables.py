#!/usr/bin/env python3
"""Runs the native code of zebins, and checks their DWARF against the reference interpreter.

The DWARF is read by pyelftools and evaluated here, so nothing of lanelift's reader takes part. At a
lane's first visit to each line the variables must agree, and at every instruction the call frame.
"""

import argparse
import io
import json
import operator
import random
import struct
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from elftools.common.utils import struct_parse
from elftools.dwarf.callframe import FDE
from elftools.elf.elffile import ELFFile

from native_thread import (
    BASE,
    BINDINGS,
    BUFFERS,
    PRIVATE,
    SCRATCH,
    SURFACES,
    Instruction,
    Thread,
    parse,
)
from tools import Failure, parser, report, run
from zebin import CLANG_FLAGS, IGA_PLATFORMS, expect
from zebin_file import Tree, Zebin

SOURCE = Path(__file__).with_suffix(".cl")
WIDTHS = {"dg2": (8, 16, 32), "pvc": (16, 32)}
WORDS, COUNT, WORD = 1024, 5, (1 << 64) - 1
BUFFER_ADDRESSES = [BASE + BUFFERS, BASE + BUFFERS + 8 * WORDS]
# Intel's DWARF registers.
BASES = {5: BASE + BINDINGS, 6: BASE + SCRATCH, 8: BASE + SURFACES}
FIRST_GENERAL, RETURN_ADDRESS = 16, 16 + 128


def signed(value: int) -> int:
    return value - (value >> 63 << 64)


BINARY: dict[int, Callable[[int, int], int]] = {
    0x1A: operator.and_,
    0x1C: operator.sub,
    0x1E: operator.mul,
    0x21: operator.or_,
    0x22: operator.add,
    0x24: operator.lshift,
    0x25: operator.rshift,
    0x26: lambda a, b: signed(a) >> b,
    0x27: operator.xor,
    0x29: operator.eq,
    0x2A: lambda a, b: signed(a) >= signed(b),
    0x2B: lambda a, b: signed(a) > signed(b),
    0x2C: lambda a, b: signed(a) <= signed(b),
    0x2D: lambda a, b: signed(a) < signed(b),
    0x2E: operator.ne,
}


class Image:
    """A zebin in memory. Code keeps its offsets in the file as its addresses."""

    def __init__(self, path: Path, target: str) -> None:
        self.zebin, self.bytes = Zebin(path), bytearray(path.read_bytes())
        starts, symbols = self.zebin.addresses, self.zebin.symbols
        for section, offset, kind, symbol in self.zebin.relocations:
            address = BASE + starts[symbol.section] + symbol.value
            struct.pack_into(
                "<I", self.bytes, starts[section] + offset, address >> 32 * (kind == 3) & 0xFFFFFFFF
            )
        for name, table in self.zebin.sections.items():
            for offset, _, index, addend in struct.iter_unpack(
                "<QIIq", table.data * name.startswith(".rela.")
            ):
                symbol = symbols[index]
                address = (
                    BASE * symbol.section.startswith(".data")
                    + starts[symbol.section]
                    + symbol.value
                )
                struct.pack_into("<Q", self.bytes, starts[name[5:]] + offset, address + addend)
        self.code: dict[int, Instruction] = {}
        for kernel in self.zebin.info["kernels"]:
            start, size = starts[f".text.{kernel['name']}"], len(self.zebin.code(kernel["name"]))
            path.with_suffix(".bin").write_bytes(self.bytes[start : start + size])
            listing = run(
                "iga64",
                "-d",
                f"-p={IGA_PLATFORMS[target]}",
                "-Xprint-pc",
                "-Xprint-hex-floats",
                path.with_suffix(".bin"),
            )
            self.code |= {it.address: it for it in parse(listing, start, size)}
        file: Any = ELFFile(io.BytesIO(self.bytes))
        self.dwarf = file.get_dwarf_info(relocate_dwarf_sections=False)
        self.unit = next(self.dwarf.iter_CUs())
        rows = (entry.state for entry in self.dwarf.line_program_for_CU(self.unit).get_entries())
        self.stops = {
            it.address: it.line for it in rows if it and it.is_stmt and not it.end_sequence
        }
        frames = [it for it in self.dwarf.CFI_entries() if isinstance(it, FDE)]
        self.frame_rules = [row for it in frames for row in it.get_decoded().table]

    @staticmethod
    def covering(entries: list[Any], address: int) -> Iterator[Any]:
        """Those of a range list or a location list that cover an address."""
        base = 0
        for entry in entries:
            base = getattr(entry, "base_address", base)
            if (
                not hasattr(entry, "base_address")
                and entry.begin_offset <= address - base < entry.end_offset
            ):
                yield entry

    def covers(self, scope: Any, address: int) -> bool:
        if ranges := scope.attributes.get("DW_AT_ranges"):
            return any(
                self.covering(
                    self.dwarf.range_lists().get_range_list_at_offset(ranges.value), address
                )
            )
        low, size = (scope.attributes.get(f"DW_AT_{end}_pc") for end in ("low", "high"))
        return bool(low and 0 <= address - low.value < size.value)

    def variables(self, address: int) -> dict[str, tuple[Any, bytes, bool]]:
        """By name: the type, the location, and whether that is in shared memory."""
        found: dict[str, tuple[Any, bytes, bool]] = {}
        scope, outermost = self.unit.get_top_DIE(), None
        while scope:
            if scope.tag == "DW_TAG_inlined_subroutine":
                found = dict(outermost or {})
            for entry in (
                it for it in scope.iter_children() if it.tag.endswith(("variable", "parameter"))
            ):
                is_copy, location = (
                    "DW_AT_abstract_origin" in entry.attributes,
                    entry.attributes.get("DW_AT_location"),
                )
                origin = entry.get_DIE_from_attribute("DW_AT_abstract_origin") if is_copy else entry
                if location and location.form == "DW_FORM_sec_offset":
                    entries = self.dwarf.location_lists().get_location_list_at_offset(
                        location.value
                    )
                    expression: list[int] = next(
                        (it.loc_expr for it in self.covering(entries, address)), []
                    )
                else:
                    expression = location.value if location else []
                place = (
                    origin.get_DIE_from_attribute("DW_AT_type"),
                    bytes(expression),
                    "DW_AT_address_class" in entry.attributes,
                )
                found[origin.attributes["DW_AT_name"].value.decode()] = place
            outermost = dict(found) if outermost is None else outermost
            scope = next((it for it in scope.iter_children() if self.covers(it, address)), None)
        return found

    def pieces(
        self, expression: bytes, thread: Thread, lane: int, stack: list[int]
    ) -> Iterator[tuple[int | None, bool, int]]:
        """Each with its number, whether that is the value and no address, and its size."""
        stream, is_value, structs = io.BytesIO(expression), False, self.unit.structs

        def operand(kind: str) -> int:
            return int(struct_parse(getattr(structs, f"Dwarf_{kind}")(""), stream))

        while byte := stream.read(1):
            match op := byte[0]:
                case 0x03 | 0x10 | 0x11:
                    stack.append(operand({0x03: "uint64", 0x10: "uleb128", 0x11: "sleb128"}[op]))
                case 0x06 | 0x94:
                    stack.append(thread.load(stack.pop(), 8 if op == 0x06 else operand("uint8")))
                case 0x23:
                    stack.append(stack.pop() + operand("uleb128"))
                case 0x28 | 0x2F:
                    stream.seek(operand("int16") * (op == 0x2F or stack.pop() != 0), io.SEEK_CUR)
                case 0x93:
                    yield stack.pop() if stack else None, is_value, operand("uleb128")
                    is_value = False
                case 0x9F:
                    is_value = True
                case 0xED:
                    stack.append(lane)
                case 0xFE:
                    bit, bits = stack.pop(), operand("uint8")
                    expect(
                        "a value within one register", bit + bits <= 8 * thread.register_bytes, True
                    )
                    start = (stack.pop() - FIRST_GENERAL) * thread.register_bytes + bit // 8
                    stack.append(
                        int.from_bytes(thread.files["r"][start : start + bits // 8], "little")
                    )
                case _ if 0x30 <= op < 0x50:
                    stack.append(op - 0x30)
                case _ if op - 0x70 in BASES:
                    stack.append(BASES[op - 0x70] + operand("sleb128"))
                case _ if op in BINARY:
                    stack[-2:] = [int(BINARY[op](*stack[-2:]))]
                case _:
                    raise Failure(f"unknown DWARF operation {op:#x}")
            stack[-1:] = [top & WORD for top in stack[-1:]]
        if stack:
            yield stack.pop(), is_value, 8 if is_value else 256

    def shown(self, thread: Thread, lane: int) -> Iterator[tuple[str, int, bool]]:
        """The scalars that have values, each with whether it is a pointer."""
        for name, (kind, expression, is_shared) in self.variables(thread.address).items():
            data: list[int | None] = []
            for number, is_value, size in self.pieces(expression, thread, lane, []):
                if number is None or is_value:
                    data += [
                        None if number is None or at > 7 else number >> 8 * at & 255
                        for at in range(size)
                    ]
                else:
                    data += [
                        thread.shared[at] if is_shared else thread.load(at, 1)
                        for at in range(number, number + size)
                    ]
            names = [name]
            while kind.tag not in ("DW_TAG_base_type", "DW_TAG_pointer_type"):
                for bound in kind.iter_children():
                    names = [
                        f"{name}[{index}]" for index in range(bound.attributes["DW_AT_count"].value)
                    ]
                kind = kind.get_DIE_from_attribute("DW_AT_type")
            size = kind.attributes["DW_AT_byte_size"].value
            for index, scalar in enumerate(names):
                own = [byte for byte in data[index * size :][:size] if byte is not None]
                if len(own) == size:
                    yield scalar, int.from_bytes(own, "little"), kind.tag == "DW_TAG_pointer_type"

    def check_frame(self, thread: Thread) -> None:
        rules = max(
            (row for row in reversed(self.frame_rules) if row["pc"] <= thread.address),
            key=lambda row: row["pc"],
        )

        def evaluate(expression: list[int], *stack: int) -> int:
            return next(self.pieces(bytes(expression), thread, 0, list(stack)))[0] or 0

        frame, rule = evaluate(rules["cfa"].expr), rules[RETURN_ADDRESS]
        returns_to = None if rule.type == "UNDEFINED" else evaluate(rule.arg, frame)
        expect(
            f"the caller at {thread.address:#x}",
            returns_to,
            thread.calls[-1].returns_to if thread.calls else None,
        )
        size, is_stack_call = thread.register_bytes, FIRST_GENERAL + 127 in rules
        for register in range(60, 125) if is_stack_call else ():
            span, saved = (
                slice(register * size, (register + 1) * size),
                rules.get(FIRST_GENERAL + register),
            )
            found = (
                thread.load(evaluate(saved.arg, frame), size).to_bytes(size, "little")
                if saved
                else thread.files["r"][span]
            )
            expect(
                f"the caller's r{register} at {thread.address:#x}",
                found == thread.calls[-1].registers[span],
                True,
            )


def launched(image: Image, kernel: Tree, register_bytes: int, words: bytes) -> Thread:
    """One thread, as the runtime and the prologues would leave it."""
    simd, name = kernel["execution_env"]["simd_size"], kernel["name"]
    thread = Thread(image.code, register_bytes, simd)
    thread.address = (
        image.zebin.addresses[f".text.{name}"] + image.zebin.symbol("_entry", name).value
    )
    thread.memory[: len(image.bytes)] = image.bytes
    for address, data in zip(BUFFER_ADDRESSES, (bytes(4 * WORDS), words), strict=True):
        thread.memory[address - BASE : address - BASE + len(data)] = data
    registers, start = (
        thread.files["r"],
        register_bytes + kernel["per_thread_payload_arguments"][0]["size"],
    )
    registers[:start] = (bytes(register_bytes) + struct.pack(f"<{simd}H", *range(simd))).ljust(
        start, b"\0"
    )
    # A surface starts before its buffer, by what `buffer_offset` says.
    for binding in kernel.get("binding_table_indices", []):
        thread.bind(binding["bti_value"], BUFFER_ADDRESSES[binding["arg_index"]] - 8)
    for entry in kernel["payload_arguments"]:
        given = {"buffer_offset": 8, "private_base_stateless": BASE + PRIVATE, "arg_byvalue": COUNT}
        value = (
            BUFFER_ADDRESSES[entry["arg_index"]]
            if entry["arg_type"] == "arg_bypointer"
            else given[entry["arg_type"]]
        )
        at, size = start + entry["offset"], entry["size"]
        registers[at : at + size] = value.to_bytes(8, "little")[:size]
    return thread


@dataclass
class Checker:
    options: argparse.Namespace
    work: Path
    words: bytes = random.Random(1).randbytes(4 * WORDS)
    # Of the scalars that the interpreter shows where the code stops: all, and those shown there.
    counts: list[int] = field(default_factory=lambda: [0, 0])

    def __post_init__(self) -> None:
        np.save(self.work / "out.npy", np.zeros(WORDS, np.uint32))
        np.save(self.work / "in.npy", np.frombuffer(self.words, np.uint32))
        run("clang-22", *CLANG_FLAGS, "-O2", SOURCE, "-o", self.work / "kernels.ll")
        self.interpreted = cache(self.interpret)

    def interpret(self, kernel: str, simd: int, *flags: str | Path) -> Tree:
        arguments = [
            f"--arg=@{self.work}/out.npy",
            f"--arg=@{self.work}/in.npy",
            f"--arg=i32:{COUNT}",
        ]
        launch = ["--kernel", kernel, "--groups", "1", "--group-size", str(simd), *arguments]
        return dict(
            json.loads(
                run(
                    self.options.bin / "lanelift",
                    "run",
                    self.work / "kernels.ll",
                    *launch,
                    "--json",
                    *flags,
                )
            )
        )

    def check_stop(self, image: Image, thread: Thread, kernel: tuple[str, int], lane: int) -> None:
        line = image.stops[thread.address]
        expected = self.interpreted(*kernel, f"--break={line}", f"--lane={lane}")["variables"]
        first = self.interpreted(*kernel, f"--break={self.first_line}", "--lane=0")["variables"]
        self.counts[0] += sum(value is not None for value in expected.values())
        for name, value, is_pointer in image.shown(thread, lane):
            if is_pointer:
                index = value >= BUFFER_ADDRESSES[1]
                value += first[("out", "in")[index]] - BUFFER_ADDRESSES[index]
            # Memory that nothing has written yet has a value all the same.
            if expected.get(name) is not None:
                expect(f"{kernel[0]}: {name} at line {line} in lane {lane}", value, expected[name])
                self.counts[1] += 1

    def check(self, setting: tuple[str, int]) -> str:
        target, simd = setting
        output = self.work / f"{target}-{simd}.zebin"
        flags = [
            "--target",
            target,
            "--simd",
            str(simd),
            "--emit",
            "zebin",
            "-g",
            "-o",
            str(output),
        ]
        run(self.options.bin / "lanelift", "compile", self.work / "kernels.ll", *flags)
        image, lanes = Image(output, target), {1, simd // 2 + 1, simd - 1}
        for kernel in image.zebin.info["kernels"]:
            thread, visits = (
                launched(image, kernel, 64 if target == "pvc" else 32, self.words),
                set(),
            )
            is_running, self.first_line = True, 0
            while is_running:
                image.check_frame(thread)
                line = image.stops.get(thread.address)
                for lane in lanes:
                    if line and thread.active >> lane & 1 and (lane, line) not in visits:
                        visits.add((lane, line))
                        self.first_line = self.first_line or line
                        self.check_stop(image, thread, (kernel["name"], simd), lane)
                is_running = thread.step()
            self.interpreted(kernel["name"], simd, "--save", self.work / f"{kernel['name']}-{simd}")
            right = np.load(self.work / f"{kernel['name']}-{simd}/arg0.npy").tobytes()
            expect(
                f"{kernel['name']} is right",
                thread.memory[BUFFERS : BUFFERS + len(right)] == right,
                True,
            )
        return "zebins compute the right results, and show no wrong value or caller"


def main() -> int:
    command = parser(__doc__)
    command.set_defaults(target="dg2,pvc")
    command.add_argument("--simd", type=int)
    options = command.parse_args()
    settings = {
        f"{target}, SIMD{simd}": (target, simd)
        for target in options.target.split(",")
        for simd in WIDTHS[target]
        if options.simd in (None, simd)
    }
    with TemporaryDirectory() as folder:
        checker = Checker(options, Path(folder))
        failed = report(settings, checker.check, 1)
    located, shown = checker.counts
    print(f"{shown} of {located} values are shown ({100 * shown / max(located, 1):.1f}%)")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
