"""A row of the paper's table: one figure for each source."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from tacit_scripts.papers import plots
from tacit_scripts.papers.study import SOUND_SOURCES, TITLES
from tacit_scripts.records import Json
from tacit_scripts.report import table

# Each key in a report, and its heading.
METRICS = {"macro_f1": "Macro-F1", "auroc": "AUROC"}


@dataclass
class Figures:
    name: str
    # In percent, by source. A source may be missing.
    values: dict[str, float]
    intervals: dict[str, tuple[float, float]]

    @classmethod
    def measured(cls, name: str, report: Json, metric: str = "macro_f1") -> "Figures":
        """From a report of `tacit eval`, or from one of its baselines."""
        figures = cls(name, {}, {})
        for source, metrics in report["slices"].items():
            low, high = metrics["intervals"][metric]
            figures.values[source] = 100 * metrics[metric]
            figures.intervals[source] = (100 * low, 100 * high)
        return figures

    @classmethod
    def published(cls, name: str, values: list[float]) -> "Figures":
        return cls(name, dict(zip(TITLES, values, strict=True)), {})

    def estimate(self, source: str) -> plots.Estimate:
        value = self.values[source]
        return (value, *self.intervals.get(source, (value, value)))

    def cell(self, source: str) -> str:
        if source not in self.values:
            return ""
        if source not in self.intervals:
            return f"{self.values[source]:.1f}"
        low, high = self.intervals[source]
        return f"{self.values[source]:.1f} ({low:.0f} to {high:.0f})"

    def cells(self, sources: Collection[str]) -> list[str]:
        sound = [source for source in sources if source in SOUND_SOURCES]
        is_whole = all(source in self.values for source in sound)
        average = f"{mean(self.values[source] for source in sound):.1f}" if is_whole else ""
        return [self.name, *map(self.cell, sources), average]


def by_source(
    rows: list[Figures], counted: Json, sources: Collection[str] = TITLES, metric: str = "Macro-F1"
) -> str:
    """A Markdown table, headed by the number of rows in the report `counted`."""
    sizes = [counted["slices"].get(source, {}).get("rows", "") for source in sources]
    headings = [metric, *(TITLES[source] for source in sources), "Mean without ASSEBench"]
    return table(headings, [["Rows", *sizes, ""], *(row.cells(sources) for row in rows)])


def draw(path: Path, rows: list[Figures], sources: Collection[str] = TITLES) -> None:
    series = {
        row.name: {TITLES[source]: row.estimate(source) for source in sources} for row in rows
    }
    plots.intervals(path, "Macro-F1", series)
