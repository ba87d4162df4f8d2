"""Holds the folders and the probe that the measures of default-1 share."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tacit_scripts import records
from tacit_scripts.records import Record
from tacit_scripts.tacit import Tacit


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
