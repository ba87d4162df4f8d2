"""Draws the experiments' plots as SVG files, each beside its numbers as CSV."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from tacit_scripts.records import write_csv

# Text stays text, and the same numbers give the same file.
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tacit",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
MARKERS = "os^Dv<>"

# A value, and the ends of its interval.
Estimate = tuple[float, float, float]


@contextmanager
def axes_of(path: Path, numbers: Sequence[Sequence[object]]) -> Iterator[Any]:
    write_csv(path.with_suffix(".csv"), numbers)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(7.5, 3.4), layout="constrained")
        axes = figure.subplots()
        axes.grid(axis="y", alpha=0.3)
        yield axes
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def lines(path: Path, x: str, y: str, series: Mapping[str, Sequence[tuple[float, float]]]) -> None:
    points = [[name, at, round(value, 3)] for name, own in series.items() for at, value in own]
    with axes_of(path, [["series", x, y], *points]) as axes:
        for (name, own), colour, marker in zip(series.items(), COLOURS, MARKERS, strict=False):
            axes.plot(*zip(*own, strict=True), label=name, color=colour, marker=marker, ms=3)
        axes.set(xlabel=x, ylabel=y)
        axes.xaxis.get_major_locator().set_params(integer=True)


def intervals(path: Path, y: str, series: Mapping[str, Mapping[str, Estimate]]) -> None:
    """Each series has an estimate for some of the categories along the x axis."""
    categories = list(dict.fromkeys(category for own in series.values() for category in own))
    numbers = [
        [name, category, *(round(number, 1) for number in estimate)]
        for name, own in series.items()
        for category, estimate in own.items()
    ]
    with axes_of(path, [["series", "category", y, "low", "high"], *numbers]) as axes:
        for index, (name, own) in enumerate(series.items()):
            offset = 0.6 * ((index + 0.5) / len(series) - 0.5)
            places = [categories.index(category) + offset for category in own]
            values, lows, highs = zip(*own.values(), strict=True)
            axes.vlines(places, lows, highs, color=COLOURS[index])
            axes.plot(places, values, MARKERS[index], label=name, color=COLOURS[index], ms=5)
        axes.set_xticks(range(len(categories)), categories)
        axes.set_ylabel(y)
