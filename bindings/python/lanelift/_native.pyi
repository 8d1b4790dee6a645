from typing import Any, TypeAlias

_File: TypeAlias = tuple[str, bytes]
_Size: TypeAlias = tuple[int, ...]

VERSION: str

class Index:
    def __init__(self, file: _File) -> None: ...

def compile(
    file: _File,
    options: dict[str, Any],
    emit: str,
    debug_info: bool,
    code_object_version: int | None,
) -> bytes: ...
def assemble(file: _File, target: str | None, features: str) -> bytes: ...
def link(files: list[_File]) -> bytes: ...
def disassemble(file: _File, hex: bool) -> str: ...
def info(file: _File, shared: int) -> str: ...
def run(
    file: _File,
    options: dict[str, Any],
    grid: tuple[str, _Size, _Size, int],
    arguments: list[str | tuple[bytes, bool]],
) -> tuple[str, list[tuple[int, bytes, bool]]]: ...
def main(arguments: list[str]) -> int: ...
