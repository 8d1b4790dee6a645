#!/usr/bin/env python3
"""Compiles the corpus for processors that it was not made for, and checks the values.

Each target takes the kernels of the nearest one with its wave size. A kernel that asks for an
instruction which the target lacks, or for more LDS than it has, must be refused in those words.
"""

import os
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from corpus import IMAGES, Checker
from opencl_inputs import all_inputs
from tools import Failure, parser, report, run

TARGETS = "gfx600,gfx700,gfx803,gfx900,gfx908,gfx90a,gfx1010,gfx1030,gfx1151,gfx1250"
LACKS = re.compile(r" lacks |bytes of LDS")


def made_for(target: str) -> str:
    if target.startswith("gfx12"):
        return "gfx1201"
    return "gfx1100" if target.startswith("gfx1") else "gfx942"


class Retargeter:
    def __init__(self, lanelift: Path, corpus: Path, work: Path) -> None:
        self.checker = Checker(lanelift, corpus, "", None, False, all_inputs())
        self.work = work

    def launch(self, source: Path) -> tuple[Path, Path] | None:
        """The launch file and the folder of its arrays. The interpreter's results are kept."""
        if (given := source.with_suffix(".launch.json")).exists():
            return given, self.checker.corpus / "data"
        inputs = self.checker.opencl.get(f"{source.parent.name}/{source.stem}")
        if inputs is None or IMAGES in source.read_text():
            return None
        folder = self.work / source.relative_to(self.checker.corpus)
        if not (folder / "done").exists():
            folder.mkdir(parents=True, exist_ok=True)
            self.checker.opencl_launch(source, inputs, folder)
            (folder / "done").touch()
        return folder / "launch.json", folder

    def check(self, source: Path, target: str) -> str:
        lanelift = self.checker.lanelift
        with TemporaryDirectory() as folder:
            code = Path(folder) / "ours.hsaco"
            try:
                run(lanelift, "compile", source, "--target", target, "-o", code)
                if (launch := self.launch(source)) is None:
                    return "compile, and have no launch"
                run(lanelift, "run", code, "--launch", launch[0], "--data", launch[1])
            except Failure as failure:
                if LACKS.search(str(failure)):
                    return "need what the target lacks"
                raise
        return "give the right values"


def main() -> int:
    arguments = parser(__doc__)
    arguments.set_defaults(target=TARGETS)
    arguments.add_argument(
        "--corpus", type=Path, default=os.environ.get("LANELIFT_CORPUS", "corpus")
    )
    arguments.add_argument("--only", default="", help="a regular expression over source/name")
    options = arguments.parse_args()
    failed = False
    with TemporaryDirectory() as work:
        retargeter = Retargeter(options.bin / "lanelift", options.corpus, Path(work))
        for target in options.target.split(","):
            print(target, flush=True)
            paths = sorted((options.corpus / made_for(target)).glob("*/*.ll"))
            jobs = {f"{path.parent.name}/{path.stem}": (path, target) for path in paths}
            chosen = {name: job for name, job in jobs.items() if re.search(options.only, name)}
            failed |= bool(report(chosen, lambda job: retargeter.check(*job), options.jobs))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
