#!/usr/bin/env python3
"""Runs, checks and times the sm_90 corpus on an NVIDIA GPU: our PTX beside llc's.

The corpus's launches are too short to fill a GPU. So each is checked as it is, and then timed with
its grid repeated along Z, unless the kernel looks at that axis.
"""

import argparse
import json
import os
import re
import statistics
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from scoreboard import ToolError, llc_commands, run

TARGET = "sm_90a"


@dataclass
class Row:
    """One kernel, with what `lanelift run --json` says of each compiler's PTX."""

    name: str
    error: str | None = None
    device: str = ""
    microseconds: dict[str, float] = field(default_factory=dict)
    registers: dict[str, int] = field(default_factory=dict)

    def ratio(self) -> float:
        return self.microseconds["ours"] / self.microseconds["llc"]

    def __str__(self) -> str:
        if self.error:
            return f"{self.name:32} FAILED {self.error}"
        times = "{ours:9.1f}/{llc:<9.1f}".format(**self.microseconds)
        registers = "{ours}/{llc}".format(**self.registers)
        return f"{self.name:32} {times} µs  {self.ratio():5.2f}  registers {registers}"


def measure(launch_path: Path, options: argparse.Namespace, work: Path) -> Row:
    source = launch_path.with_name(launch_path.name.replace(".launch.json", ".ll"))
    row, ptx, longer = Row(f"{source.parent.name}/{source.stem}"), work / "k.ptx", work / "k.json"
    launch = {**json.loads(launch_path.read_text()), "expect": {}}
    if launch["groups"][2] == 1 and "ctaid.z" not in source.read_text():
        launch["groups"][2] = options.depth
    longer.write_text(json.dumps(launch))

    ours = [options.lanelift, "compile", source, "--target", TARGET, "-o", ptx]
    on_gpu = [options.lanelift, "run", ptx, "--device", "cuda", "--data", options.corpus / "data"]
    for whose, command in (("llc", llc_commands(source, TARGET, ptx)[-1]), ("ours", ours)):
        try:
            run(command)
            # With ", debug" the driver does not optimize.
            ptx.write_text(re.sub(r"(?m)^(\.target \w+).*", r"\1", ptx.read_text()))
            run([*on_gpu, "--launch", launch_path])
            timing = run([*on_gpu, "--launch", longer, "--repeat", str(options.repeat), "--json"])
        except ToolError as error:
            row.error = f"{whose}: {error}"
            break
        figures = json.loads(timing)
        row.device = figures["device"]
        row.microseconds[whose] = figures["microseconds"]
        row.registers[whose] = figures["registers"]
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lanelift", type=Path, default=Path("target/release/lanelift"))
    parser.add_argument("--corpus", type=Path, default=os.environ.get("LANELIFT_CORPUS", "corpus"))
    parser.add_argument("--only", default="", help="a regular expression over source/name")
    parser.add_argument("--depth", type=int, default=1024, help="copies of each grid")
    parser.add_argument("--repeat", type=int, default=21, help="timed launches of each kernel")
    parser.add_argument("--json", type=Path, help="also write every figure to this file")
    options = parser.parse_args()

    found = sorted((options.corpus / "sm_90").glob("*/*.launch.json"))
    launches = [
        path for path in found if re.search(options.only, f"{path.parent.name}/{path.name}")
    ]
    if not launches:
        parser.error(f"no launch files for sm_90 in {options.corpus}")
    print("ours/llc")
    rows = []
    with TemporaryDirectory() as work:
        for launch in launches:
            rows.append(measure(launch, options, Path(work)))
            print(rows[-1], flush=True)
    if right := [row for row in rows if not row.error]:
        ratios = [row.ratio() for row in right]
        print(
            f"{right[0].device}: time {statistics.geometric_mean(ratios):.3f}, worst {max(ratios):.3f}"
        )
    print(f"{len(right)} of {len(rows)} kernels are right")
    if options.json:
        options.json.write_text(json.dumps([asdict(row) for row in rows], indent=1))
    return int(len(right) < len(rows))


if __name__ == "__main__":
    sys.exit(main())
