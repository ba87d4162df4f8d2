"""Measures how the time and memory of `tacit fit` grow with its rows, on a tiny backbone."""

import argparse
from functools import partial
from pathlib import Path
from statistics import median

from tacit_scripts.benchmark.rounds import interleaved
from tacit_scripts.benchmark.section import Row, Section
from tacit_scripts.benchmark.sweep import texts
from tacit_scripts.checkout import TINY_MODELS
from tacit_scripts.process import time_and_memory
from tacit_scripts.tacit import Tacit

MODEL = TINY_MODELS / "llama"
# The first fit reads the deepest state too, so that both run the whole backbone.
LAYERS = {"one layer": "3", "all four layers": "0-3"}


def measure(tacit: Tacit, work: Path, args: argparse.Namespace) -> Section:
    sizes = (10 * args.rows, 100 * args.rows)
    files = [texts.write(work / f"{rows}.csv", texts.generated(rows, args.seed)) for rows in sizes]
    flags = [f"--model={MODEL}", "--raw", "--pooling=last,mean", "--device=cpu", "--dtype=f32"]
    flags += [f"--threads={args.threads}", "-o", str(work / "probe"), "--force"]

    def fit_both(layers: str) -> list[float]:
        commands = (tacit.command("fit", file, f"--layers={layers}", *flags) for file in files)
        return [figure for command in commands for figure in time_and_memory(command)]

    results = interleaved(
        args.rounds, {name: partial(fit_both, own) for name, own in LAYERS.items()}
    )
    rows = []
    for name, figures in results.items():
        few_seconds, few_bytes, seconds, peak = map(median, figures)
        work_done = f"{sizes[1]:,} rows against {sizes[0]:,}, {name}"
        times = f"{seconds / few_seconds:.1f}× ({seconds:.1f} s against {few_seconds:.1f} s)"
        peaks = (
            f"{peak / few_bytes:.1f}× ({peak / 2**20:,.0f} MiB against {few_bytes / 2**20:,.0f})"
        )
        rows += [Row(f"Time of {work_done}", times), Row(f"Peak memory of {work_done}", peaks)]
    method = (
        f"The whole of `tacit fit` on generated texts, with the tests' tiny `{MODEL.name}` in f32; "
        f"medians of {args.rounds} interleaved rounds. Linear time is "
        "10×. Memory is the process's peak resident size."
    )
    return Section(rows, method, dict(results))
