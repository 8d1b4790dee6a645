#!/usr/bin/env python3
"""Draws each kernel's compile time against llc's, from the file of `scoreboard.py --json`."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path, nargs="+")
    parser.add_argument("-o", type=Path, required=True)
    options = parser.parse_args()
    figure, axes = plt.subplots(figsize=(7, 4.5), layout="constrained")
    for path in options.figures:
        for target, rows in json.loads(path.read_text()).items():
            timed = [row for row in rows if row["our_time"]]
            points = [[1e3 * row[key] for row in timed] for key in ("llc_time", "our_time")]
            axes.scatter(points[0], points[1], s=12, alpha=0.7, label=target)
    axes.set(xscale="log", yscale="log", xlabel="llc -O3, ms", ylabel="lanelift, ms")
    left, right = axes.get_xlim()
    for factor in (10, 50):
        axes.plot([left, right], [left / factor, right / factor], color="grey", linewidth=0.8)
        axes.annotate(f"{factor}×", (right, right / factor), ha="right", va="bottom")
    axes.legend()
    figure.savefig(options.o, dpi=110)


if __name__ == "__main__":
    main()
