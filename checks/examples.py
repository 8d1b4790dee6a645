#!/usr/bin/env python3
"""Runs every example in the README and the manual.

Commands run as written, in a folder that holds the files which they name. Of the commands that build,
install or take minutes, only the script and its flags are checked. Needs llvm-as-22, clang-22, cc, and
the Python package with Triton and tinygrad.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tools import Failure, parser, report, run

ROOT = Path.cwd()
FILES = ROOT / "checks/examples"
# What tells a command's family of targets, and how that family's modules spell what `add.ll` has.
DIALECTS = {
    r"sm_\d|\.ptx|cuda": {
        "amdgcn-amd-amdhsa": "nvptx64-nvidia-cuda",
        "amdgpu_kernel": "ptx_kernel",
        "amdgcn.workitem.id": "nvvm.read.ptx.sreg.tid",
        "amdgcn.workgroup.id": "nvvm.read.ptx.sreg.ctaid",
    },
    r"dg2|pvc|tgllp|--simd|\.visaasm": {
        '"amdgcn-amd-amdhsa"': '"spir64"\ndeclare i32 @_Z12get_local_idj(i32)\ndeclare i32 @_Z12get_group_idj(i32)',
        "amdgpu_kernel": "spir_kernel",
        "llvm.amdgcn.workitem.id.x()": "_Z12get_local_idj(i32 0)",
        "llvm.amdgcn.workgroup.id.x()": "_Z12get_group_idj(i32 0)",
    },
}
# For a page that shows an error: the command that gives it.
ERRORS = {
    "assembler.md": "cp errors/kernel.s . && lanelift as kernel.s --target gfx1100",
    "inline-assembly.md": "cp errors/kernel.ll . && lanelift compile kernel.ll --target gfx1100",
    "simulator.md": "lanelift as errors/k.s -o k.o && lanelift link k.o -o k.hsaco && lanelift run k.hsaco --kernel k --arg @x.npy",
    "visa-simulator.md": "cp errors/k.visaasm . && lanelift run k.visaasm --kernel k",
    "ptx-simulator.md": "cp errors/k.ptx . && lanelift run k.ptx --kernel k --arg @x.npy",
}
MODULES = {"add.ll", "kernel.ll", "saxpy.ll", "variants/one.ll", "variants/two.ll"}
NOT_RUN = (
    "apt-get",
    "cargo",
    "pip",
    "(cd",
    "for",
    "./saxpy",
    "cc",
    "export",
    "target/checked/xtask",
)


@dataclass
class Example:
    page: Path
    language: str
    text: str


class Folder:
    """Holds every file that an example may name."""

    def __init__(self, path: Path, binaries: Path) -> None:
        self.path = path
        self.environment = {**os.environ, "PATH": f"{binaries.resolve()}:{os.environ['PATH']}"}
        shutil.copytree(FILES, path, dirs_exist_ok=True)
        (path / "examples").symlink_to(ROOT / "examples")
        for name in ("bin", "variants"):
            (path / name).mkdir()
        x = np.arange(512, dtype="f4")
        arrays = {"x": x, "y": x, "sum": np.where(x < 500, 2 * x, x)}
        for name, array in (arrays | dict.fromkeys("abc", x[:256])).items():
            np.save(path / name, array)
        launch = next(it for it in examples(Path("docs/simulator.md")) if it.language == "json")
        for name in ("add.launch.json", "launch.json"):
            (path / name).write_text(launch.text)
        # What clang has written in an example stays for its later commands.
        self.from_clang: set[str] = set()
        self.must("lanelift compile add.ll --target gfx1100 && cp add.hsaco kernel.hsaco")
        self.must("lanelift compile add.ll --target gfx1100 --emit asm -o kernel.s")
        self.must("echo 'other: s_endpgm' | lanelift as - --target gfx1100 -o other.o")

    def prepare(self, command: str) -> None:
        """Writes the modules that a command names, for its family of targets."""
        text = (FILES / "add.ll").read_text()
        for pattern, words in DIALECTS.items():
            for amd, own in words.items() if re.search(pattern, command) else ():
                text = text.replace(amd, own)
        self.from_clang |= {f"{stem}.ll" for stem in re.findall(r"(\w+)\.cl\b", command)}
        for name in MODULES - self.from_clang:
            (self.path / name).write_text(text)
        for name in re.findall(r"[\w.]+\.bc\b", command):
            self.must(f"llvm-as-22 add.ll -o {name}")
        for name, target in (("add.ptx", "sm_90"), ("add.visaasm", "dg2")):
            if f" {name}" in command:
                self.must(f"lanelift compile add.ll --target {target}")

    def shell(self, command: str) -> tuple[int, str]:
        shell = ["bash", "-o", "pipefail", "-c", command]
        done = subprocess.run(
            shell,
            cwd=self.path,
            env=self.environment,
            capture_output=True,
            timeout=120,
            check=False,
        )
        return done.returncode, done.stderr.decode(errors="replace")

    def must(self, command: str) -> None:
        status, message = self.shell(command)
        # All but the GPU has been read and compiled by the time that the driver is missed.
        if status and not ("--device" in command and "driver" in message):
            raise Failure(f"{command}: {message[:300]}")


def examples(page: Path) -> list[Example]:
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [Example(page, language, text) for language, text in blocks]


def has_flags(program: Path, words: list[str]) -> None:
    if not program.exists():
        raise Failure(f"there is no {program}")
    flags = {word.partition("=")[0] for word in words if word.startswith("--")}
    text = program.read_text()
    imported = (
        program.with_name(f"{name}.py")
        for name in re.findall(r"^(?:from|import) (\w+)", text, re.MULTILINE)
    )
    text += "".join(module.read_text() for module in imported if module.exists())
    missing = [flag for flag in flags if f'"{flag}"' not in text]
    if missing:
        raise Failure(f"{program} has no {missing[0]}")


def commands(text: str, folder: Folder) -> str:
    ran = False
    for line in text.replace("\\\n", " ").splitlines():
        line = re.sub(r"^cargo run --release --|^target/\w+/lanelift", "lanelift", line)
        line = re.sub(r"--count \d+", "--count 1", re.sub(r"^clang\b(?!-)", "clang-22", line))
        words = [
            word
            for word in shlex.split(line, comments=True)
            if not re.match(r"[A-Z_]+=|python3?$", word)
        ]
        scripts = [word for word in words if re.fullmatch(r"(checks|bench)/[\w/]+\.(py|sh)", word)]
        if scripts:
            has_flags(ROOT / scripts[0], words[words.index(scripts[0]) :])
        elif words[:2] == ["lanelift-fuzz", "reduce"]:
            if "does not fail" not in folder.shell(line)[1]:
                raise Failure(f"{line}: it should find nothing to reduce")
        elif words and words[0] not in NOT_RUN:
            folder.prepare(line)
            folder.must(
                line
                + (
                    " --only 'udiv i3 '"
                    if words[:2] == ["lanelift-fuzz", "edges"] and "--only" not in words
                    else ""
                )
            )
            ran = True
    return "commands run" if ran else "commands that build, install or take long: not run"


def without_spaces(text: str) -> str:
    return "".join(text.split())


def check(example: Example, binaries: Path, library: Path) -> str:
    text = example.text
    if example.language == "python":
        run(sys.executable, "-c", text)
        return "programs run"
    if example.language == "rust":
        if not any(
            without_spaces(text) in without_spaces(file.read_text())
            for file in Path("crates").rglob("*.rs")
        ):
            raise Failure("no source file or test holds this code")
        return "quoted from code that the tests run"
    if "─" in text:
        return "diagrams"
    with tempfile.TemporaryDirectory() as path:
        folder = Folder(Path(path), binaries)
        if example.language == "sh":
            return commands(text, folder)
        if text.startswith("error"):
            message = folder.shell(ERRORS.get(example.page.name, "false"))[1]
            if without_spaces(text) not in without_spaces(message):
                raise Failure(f"the error is now:\n{message}")
            return "errors given as shown"
        # A file named after the page says where the example goes, and how to run the whole.
        frame = FILES / f"{example.page.stem}.{example.language or 'txt'}.in"
        if not frame.exists():
            raise Failure(f"{frame.relative_to(ROOT)} does not say how to run this")
        command, _, whole = frame.read_text().partition("\n")
        (folder.path / "example").write_text(whole.replace("EXAMPLE", text))
        folder.must(command.replace("ROOT", str(ROOT)).replace("LIBRARY", str(library.resolve())))
        return "programs run"


def main() -> int:
    arguments = parser(__doc__)
    arguments.add_argument(
        "--library", type=Path, default=Path("target/debug/liblanelift.a"), help="for C"
    )
    arguments.add_argument("pages", type=Path, nargs="*")
    options = arguments.parse_args()
    pages = options.pages or [
        Path("README.md"),
        Path("bench/README.md"),
        *sorted(Path("docs").glob("*.md")),
    ]
    found = {
        f"{page}, example {number}": it
        for page in pages
        for number, it in enumerate(examples(page), 1)
    }
    return (
        1 if report(found, lambda it: check(it, options.bin, options.library), options.jobs) else 0
    )


if __name__ == "__main__":
    sys.exit(main())
