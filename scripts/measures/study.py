"""What every measure works with."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from corpus import records
from corpus.records import Record
from corpus.tacit import Tacit


@dataclass
class Study:
    tacit: Tacit
    data: Path
    work: Path
    probe: str

    def file(self, name: str, data: Iterable[Record]) -> Path:
        return records.write(self.work / f"records/{name}.jsonl", data)

    def evaluate(self, name: str, *args: object) -> Record:
        return self.tacit.once(self.work / f"reports/{name}.json", "eval", *args)

    def fit(self, name: str, *args: object) -> Path:
        folder = self.work / "probes" / name
        if not (folder / "probe.json").exists():
            self.tacit.run("fit", *args, "-o", folder)
        return folder


def table(headings: list[str], rows: Iterable[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, rule, *rows])


def percent(share: float | None, interval: list[float] | None = None) -> str:
    if share is None:
        return "-"
    ends = f" ({100 * interval[0]:.0f} to {100 * interval[1]:.0f})" if interval else ""
    return f"{100 * share:.1f}{ends}"


def metric(metrics: Record, name: str) -> str:
    return percent(metrics[name], metrics["intervals"][name])


def rate(measured: Record) -> str:
    return percent(measured["share"], measured["interval"])
