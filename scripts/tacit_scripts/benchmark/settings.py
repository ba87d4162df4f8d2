"""What a run was asked to do, and how it says that it cannot."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    tacit: Path
    stock_candle: Path
    threads: int
    rounds: int
    tau_bench: Path | None
    records: Path | None
    work: Path
    depth: int
    probe: Path | None
    drift_records: int
