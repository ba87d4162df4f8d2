"""A row of the paper's table: one macro-F1 for each source."""

from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from tacit_scripts.papers import plots
from tacit_scripts.papers.study import SOUND_SOURCES, TITLES
from tacit_scripts.records import Json
from tacit_scripts.report import table


@dataclass
class Figures:
    name: str
    # In percent, by source. A source may be missing.
    f1: dict[str, float]
    intervals: dict[str, tuple[float, float]]

    @classmethod
    def measured(cls, name: str, report: Json) -> "Figures":
        """From a report of `tacit eval`, or from one of its baselines."""
        figures = cls(name, {}, {})
        for source, metrics in report["slices"].items():
            low, high = metrics["intervals"]["macro_f1"]
            figures.f1[source] = 100 * metrics["macro_f1"]
            figures.intervals[source] = (100 * low, 100 * high)
        return figures

    @classmethod
    def published(cls, name: str, f1: list[float]) -> "Figures":
        return cls(name, dict(zip(TITLES, f1, strict=True)), {})

    def cell(self, source: str) -> str:
        if source not in self.f1:
            return ""
        if source not in self.intervals:
            return f"{self.f1[source]:.1f}"
        low, high = self.intervals[source]
        return f"{self.f1[source]:.1f} ({low:.0f} to {high:.0f})"

    def cells(self) -> list[str]:
        is_whole = all(source in self.f1 for source in SOUND_SOURCES)
        average = f"{mean(self.f1[source] for source in SOUND_SOURCES):.1f}" if is_whole else ""
        return [self.name, *map(self.cell, TITLES), average]


def by_source(rows: list[Figures], counted: Json) -> str:
    """A Markdown table, headed by the number of rows in the report `counted`."""
    sizes = [counted["slices"].get(source, {}).get("rows", "") for source in TITLES]
    headings = ["Macro-F1", *TITLES.values(), "Mean without ASSEBench"]
    return table(headings, [["Rows", *sizes, ""], *(row.cells() for row in rows)])


def draw(path: Path, rows: list[Figures]) -> None:
    series = {
        row.name: {
            title: (row.f1[source], *row.intervals.get(source, (row.f1[source], row.f1[source])))
            for source, title in TITLES.items()
            if source in row.f1
        }
        for row in rows
    }
    plots.intervals(path, "Macro-F1", series)
