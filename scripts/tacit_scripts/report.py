"""Writes figures and Markdown tables for standard output, and progress for standard error."""

import sys
from collections.abc import Iterable, Sequence

from tacit_scripts.records import Json


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def table_row(cells: Iterable[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def table(headings: Sequence[str], rows: Iterable[Iterable[object]] = (), rule: str = "--:") -> str:
    """`rule` aligns every column after the first. By default they are aligned right."""
    rules = ["---", *[rule] * (len(headings) - 1)]
    return "\n".join(map(table_row, [headings, rules, *rows]))


def percent(share: float | None, interval: list[float] | None = None) -> str:
    if share is None:
        return "-"
    ends = f" ({100 * interval[0]:.0f} to {100 * interval[1]:.0f})" if interval else ""
    return f"{100 * share:.1f}{ends}"


def metric(metrics: Json, name: str) -> str:
    """Formats one of the metrics in a report of `tacit eval`, with its interval."""
    return percent(metrics[name], metrics["intervals"][name])


def rate(measured: Json) -> str:
    """Formats one of the rates in a report of `tacit eval`, with its interval."""
    return percent(measured["share"], measured["interval"])
