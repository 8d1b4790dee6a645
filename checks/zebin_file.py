"""Reads a zebin for the checks, with nothing of lanelift's own reader."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

Tree = dict[str, Any]
RELOCATIONS = 9


@dataclass
class Section:
    name: str
    kind: int
    flags: int
    data: bytes
    link: int
    info: int


@dataclass
class Symbol:
    name: str
    info: int
    section: str
    value: int
    size: int


class Zebin:
    def __init__(self, path: Path) -> None:
        data = path.read_bytes()
        ident, kind, machine, version, entry, _, table, flags = struct.unpack_from(
            "<16sHHIQQQI", data
        )
        self.header = (ident, kind, machine, version, entry, flags)
        count, names = struct.unpack_from("<HH", data, 60)
        rows = [struct.unpack_from("<IIQQQQII", data, table + 64 * index) for index in range(count)]

        def text(section: int, offset: int) -> str:
            start = rows[section][4] + offset
            return data[start : data.index(0, start)].decode()

        listed = [
            Section(text(names, name), kind, flags, data[at : at + size], link, info)
            for name, kind, flags, _, at, size, link, info in rows
        ]
        self.sections = {section.name: section for section in listed}
        self.addresses = {section.name: row[4] for section, row in zip(listed, rows, strict=True)}
        table = self.sections[".symtab"]
        self.symbols = [
            Symbol(text(table.link, name), info, listed[section].name, value, size)
            for name, info, _, section, value, size in struct.iter_unpack("<IBBHQQ", table.data)
        ]
        # Each with the section and the offset that it changes, its type and its symbol.
        self.relocations = [
            (listed[section.info].name, offset, kind, self.symbols[symbol])
            for section in listed
            if section.kind == RELOCATIONS
            for offset, kind, symbol in struct.iter_unpack("<QII", section.data)
        ]
        self.info = yaml.safe_load(self.sections[".ze_info"].data.rstrip(b"\0"))

    def notes(self) -> dict[tuple[bytes, int], bytes]:
        data, found = self.sections[".note.intelgt.compat"].data, {}
        while data:
            name, size, kind = struct.unpack_from("<III", data)
            start = 12 + (name + 3) // 4 * 4
            found[data[12 : 12 + name], kind] = data[start : start + size]
            data = data[start + (size + 3) // 4 * 4 :]
        return found

    def symbol(self, name: str, kernel: str) -> Symbol:
        return next(it for it in self.symbols if (it.name, it.section) == (name, f".text.{kernel}"))

    def code(self, kernel: str) -> bytes:
        return self.sections[f".text.{kernel}"].data[: self.symbol(kernel, kernel).size]

    def loaded(self) -> dict[str, bytes]:
        """All but the debug information."""
        prefixes = (".text", ".data", ".ze_info", ".note", ".rel.")
        return {name: it.data for name, it in self.sections.items() if name.startswith(prefixes)}
