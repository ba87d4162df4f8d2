"""Holds the settings of one run of the benchmark."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from tacit_scripts.tacit import Tacit


@dataclass(frozen=True)
class Settings:
    tacit: Tacit
    stock_candle: Path
    threads: int
    rounds: int
    tau_bench: Path | None
    records: Path | None
    work: Path
    depth: int
    probe: Path | None
    drift_records: int

    def backbone_flags(self, dtype: str = "f32") -> list[str]:
        return ["--device=cpu", f"--dtype={dtype}", f"--threads={self.threads}"]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)
