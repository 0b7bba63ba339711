"""Prints the table of docs/performance.md, and draws its plot."""

import argparse
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

from . import costs, deaths, preload, scale, whole_node
from .rig import USE, Rig, Row

MEASURES = {
    measure.__name__: measure
    for measure in [
        *(costs.segments, costs.semaphores, costs.programs, deaths.latency, deaths.reclaim),
        *(costs.memory, costs.registers, deaths.locks),
        *(preload.starts, preload.opens, preload.copies, costs.hook),
        *(whole_node.node, whole_node.du, scale.scale),
    ]
}


def line_for(row):
    medians = {key: statistics.median(samples) for key, samples in row.samples.items()}
    cells = [
        f"{medians[key]:.{0 if medians[key] >= 100 else 1 if medians[key] >= 10 else 2}f}"
        if key in medians
        else ""
        for key in USE
    ]
    ratio = "{1:.2f} ({0:.2f} to {2:.2f})".format(*row.ratios()) if row.against in medians else ""
    return f"| {row.title}, {row.unit} | {' | '.join(cells)} | {ratio} |"


def plot(rows, path):
    from matplotlib import pyplot

    rows = [row for row in reversed(rows) if row.against == "stock" and "stock" in row.samples]
    titles, (low, median, high) = [row.title for row in rows], zip(*(row.ratios() for row in rows))
    spread = [[a - b for a, b in zip(*pair)] for pair in ((median, low), (high, median))]
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "shmwarden"})
    figure, axes = pyplot.subplots(figsize=(9, 4), layout="constrained")
    axes.barh(titles, median, xerr=spread, label="shmwarden: median and quartiles")
    axes.axvline(1, color="grey", linestyle=":")
    axes.set_xlabel("cost as a share of the stock tracker's; less is better")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser("scripts/bench")
    parser.add_argument("--python", default=sys.executable, help="the interpreter to measure")
    parser.add_argument("--plot", help="where to draw the ratios, such as docs/performance.svg")
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=", ".join(MEASURES))
    options = parser.parse_args()
    if unknown := set(options.measures) - set(MEASURES):
        parser.error(f"unknown measure {unknown.pop()}; use {', '.join(MEASURES)}")

    version = subprocess.check_output([options.python, "--version"], text=True).strip()
    model = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1]
    print(f"{version}, Linux {os.uname().release}, {os.cpu_count()} cores of {model}\n")
    print(f"| Measure | {' | '.join(USE)} | Ratio (quartiles) |\n{'|---' * 6}|")
    rows = []
    for name in options.measures or MEASURES:
        with Rig(options.python) as rig:
            for row in MEASURES[name](rig):
                print(line_for(row) if isinstance(row, Row) else row, flush=True)
                rows += [row] if isinstance(row, Row) else []
    if options.plot:
        plot(rows, options.plot)


main()
