"""Computes pooled hidden states from `tacit activations`, kept on disk so that none is computed
twice.
"""

import hashlib
import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from tacit_scripts.benchmark import engine
from tacit_scripts.benchmark.checkpoint import Checkpoint
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.process import ScriptError, lines_of
from tacit_scripts.records import Json
from tacit_scripts.report import progress
from tacit_scripts.work import atomic_write

Vector = NDArray[np.float32]
# A vector for each tap, such as `12.last`.
States = dict[str, Vector]


@dataclass(frozen=True)
class TokenisedRecord:
    trajectory: Json
    token_ids: list[int]


def states_of(
    settings: Settings,
    model: Checkpoint,
    depth: int,
    dtype: str,
    records: Sequence[TokenisedRecord],
) -> list[States]:
    """Returns every pooled state down to `depth`, so that another probe needs no new pass."""
    folder = folder_for(settings, model, dtype)
    paths = [folder / f"{digest(str(record.token_ids).encode())}.safetensors" for record in records]
    missing = {
        path: record
        for path, record in zip(paths, records, strict=True)
        if not (path.exists() and f"{depth}.last" in load_file(path))
    }
    if missing:
        compute(settings, model, depth, dtype, missing)
    return [load_file(path) for path in paths]


def folder_for(settings: Settings, model: Checkpoint, dtype: str) -> Path:
    # Any build gives the same f32 states, but for rounding. The rest are what a build changes.
    build = "" if dtype == "f32" else f"-{digest(settings.tacit.binary.read_bytes())}"
    folder = settings.work / "states" / f"{model.label}-{dtype}{build}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def compute(
    settings: Settings,
    model: Checkpoint,
    depth: int,
    dtype: str,
    records: dict[Path, TokenisedRecord],
) -> None:
    """Saves each record's states as soon as they arrive."""
    tokens = sum(len(record.token_ids) for record in records.values())
    progress(f"reading {len(records)} records ({tokens:,} tokens) in {dtype}")
    file = engine.write_input(settings, (record.trajectory for record in records.values()))
    taps = ["--layers", ",".join(map(str, range(depth + 1))), "--pooling", "last,mean"]
    command = engine.command(
        settings, "activations", file, "--model", model.name, *taps, dtype=dtype
    )
    with closing(lines_of(command)) as lines:
        for number, ((path, record), line) in enumerate(
            zip(records.items(), lines, strict=True), 1
        ):
            with atomic_write(path) as draft:
                save_file(parse(json.loads(line), record), draft)
            progress(f"{dtype}: record {number} of {len(records)}")


def parse(result: Json, record: TokenisedRecord) -> States:
    if "features" not in result:
        raise ScriptError(f"`tacit activations` could not read a record: {result}")
    if result["token_ids"] != record.token_ids:
        raise ScriptError(
            "`tacit activations` renders a record otherwise than the probe does; "
            "use a probe that was fitted without --tools json"
        )
    return {tap: np.array(values, np.float32) for tap, values in result["features"].items()}
