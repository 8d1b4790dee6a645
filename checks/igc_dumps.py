"""Has Intel's compiler dump its vISA, and adds the `//@` lines that its zebin's `.ze_info` implies."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from tools import Failure, run

# Loaded YAML or JSON.
Tree = dict[str, Any]

ADDRESSING = {"none": 0, "clamp_edge": 2, "clamp_border": 4, "repeat": 6, "mirror": 8}


def dump(source: Path, target: str, simd: int | None, folder: Path) -> bool:
    """Compiles OpenCL C or SPIR-V into `folder`, unless that was done. Says whether it worked."""
    if not folder.exists():
        folder.mkdir(parents=True)
        settings = ["ShaderDumpEnable=1", f"DumpToCustomDir={folder}"]
        settings += [f"ForceOCLSIMDWidth={simd}"] if simd else []
        language = ["-spirv_input"] if source.suffix == ".spv" else ["-options", "-cl-std=CL2.0"]
        command = ["ocloc", "compile", "-q", *language, "-file", str(source), "-device", target]
        command += ["--format", "zebin", "-out_dir", str(folder), "-output", "kernel"]
        try:
            run("env", *(f"IGC_{setting}" for setting in settings), *command, "-output_no_suffix")
        except Failure:
            return False
        for path in folder.glob("*.ll"):
            path.unlink()
    return (folder / "kernel").exists()


def section(zebin: Path, name: str) -> bytes:
    path = zebin.with_name(f"section{name}")
    if not path.exists():
        run("llvm-objcopy-22", f"--dump-section={name}={path}", zebin, path.with_suffix(".copy"))
    return path.read_bytes()


def variables(zebin: Path) -> list[str]:
    listing = json.loads(run("llvm-readobj-22", "--symbols", "--elf-output-style=JSON", zebin))
    lines = []
    for symbol in (entry["Symbol"] for entry in listing[0]["Symbols"]):
        if symbol["Section"]["Name"].startswith(".data"):
            data = section(zebin, symbol["Section"]["Name"])[symbol["Value"] :][: symbol["Size"]]
            name = symbol["Name"]["Name"]
            lines.append(
                f"variable {name} space=global size={len(data)} align=64 data={data.hex()}"
            )
    return lines


def launch_lines(kernel: Tree, argument_count: int) -> list[str]:
    settings = kernel["execution_env"]
    buffers = kernel.get("per_thread_memory_buffers", [])
    private, scratch = (
        sum(buffer["size"] for buffer in buffers if buffer["type"] == kind)
        for kind in ("global", "scratch")
    )
    ids = sum(field["size"] for field in kernel.get("per_thread_payload_arguments", []))
    sizes = f"slm_size={settings.get('slm_size', 0)} private_size={private} scratch_size={scratch}"
    lines = [f"kernel simd_size={settings['simd_size']} {sizes} local_id={ids}"]
    table = {row["arg_index"]: row["bti_value"] for row in kernel.get("binding_table_indices", [])}
    unused = set(range(argument_count))
    for field in kernel["payload_arguments"]:
        unused.discard(index := field.get("arg_index"))
        # IGC pads some small values, so their sizes are not those of the arguments.
        if field["arg_type"] == "arg_byvalue":
            field.setdefault("source_offset", 0)
        if index in table:
            field["bti_value"] = table[index]
        lines.append("payload " + " ".join(f"{key}={value}" for key, value in field.items()))
    lines += [f"payload arg_type=arg_byvalue offset=0 size=0 arg_index={it}" for it in unused]
    for sampler in kernel.get("inline_samplers", []):
        bits = ADDRESSING[sampler["addrmode"]] + sampler.get("normalized", False)
        bits += 0x20 if sampler["filtermode"] == "linear" else 0x10
        lines.append(f"sampler sampler_index={sampler['sampler_index']} bits={bits}")
    return lines


def launchable(folder: Path, target: str, simd: int, name: str, argument_count: int) -> str | None:
    """The text of a dumped kernel with its functions, if IGC made it at this width."""
    zebin = folder / "kernel"
    kernels = yaml.load(section(zebin, ".ze_info"), yaml.CSafeLoader)["kernels"]
    kernel = next((kernel for kernel in kernels if kernel["name"] == name), None)
    if not kernel or kernel["execution_env"]["simd_size"] != simd:
        return None
    heading = f'.kernel "{name}"\n'
    # Where IGC tries again with other options, it keeps the last result.
    paths = sorted(folder.glob(f"*_simd{simd}_*.visaasm"), key=lambda path: path.stat().st_mtime)
    path = [path for path in paths if heading in path.read_text()][-1]
    functions = [it for it in paths if re.fullmatch(rf"{path.stem}_f\d+", it.stem)]

    def comments(lines: list[str]) -> str:
        return "".join(f"//@ {line}\n" for line in lines)

    before = comments([f"platform {target}", *variables(zebin)])
    after = comments(launch_lines(kernel, argument_count))
    text = path.read_text().replace(heading, before + heading + after)
    return "\n".join([text, *(function.read_text() for function in functions)])
