"""Runs Tacit's commands with the benchmark's settings."""

import json
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from tacit_scripts import records
from tacit_scripts.benchmark.checkpoint import Checkpoint
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.checkout import ROOT
from tacit_scripts.process import Command, ScriptError
from tacit_scripts.records import Json
from tacit_scripts.tacit import WHOLE_RUNS

EXAMPLE = ROOT / "examples/weather-question.json"


def command(settings: Settings, *arguments: object, dtype: str = "f32") -> Command:
    """Returns a command that runs the backbone."""
    return settings.tacit.command(*arguments, *settings.backbone_flags(dtype))


def first_records(path: Path, count: int) -> list[Json]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in islice(filter(str.strip, lines), count)]


def write_input(settings: Settings, trajectories: Iterable[Json]) -> Path:
    return records.write(settings.work / "input.jsonl", trajectories)


def probe_depth(settings: Settings) -> int:
    """Returns the number of layers that the probe default-1 runs."""
    return int(settings.tacit.json("inspect", WHOLE_RUNS)["depth"])


def inspect(settings: Settings, probe: Path, model: Checkpoint) -> Json:
    """Returns the summary of a probe, which must be one on `model`."""
    summary = settings.tacit.json("inspect", probe)
    if (backbone := summary["backbone"]["id"]) != model.repository:
        raise ScriptError(f"{probe} reads {backbone}, and not {model.repository}")
    return summary


def token_ids(
    settings: Settings, trajectories: Iterable[Json], *flags: str | Path
) -> list[list[int]]:
    """Tokenises for the default probe's backbone, unless the flags name another."""
    path = write_input(settings, trajectories)
    prompts = settings.tacit.lines("render", path, "--json", *flags)
    return [prompt["token_ids"] for prompt in prompts]


def bench(
    settings: Settings,
    model: Checkpoint,
    depth: int,
    dtype: str,
    lengths: Sequence[int],
    cached: int = 0,
) -> list[Json]:
    """Times one prefill of new tokens at each length, after a warm-up at the first."""
    tokens = ",".join(map(str, lengths))
    backbone = ["--model", model.name, "--depth", str(depth)]
    work = ["--tokens", tokens, "--cached", str(cached), "--runs", "1", "--json"]
    return settings.tacit.lines("bench", *backbone, *work, *settings.backbone_flags(dtype))


def timings(bench_lines: list[Json]) -> list[float]:
    return [line["seconds"][0] for line in bench_lines]
