"""Tacit's commands, run as a user runs them."""

import json
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from tacit_scripts.benchmark.checkpoint import Checkpoint
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.checkout import ROOT
from tacit_scripts.process import Command, ScriptError, output_of
from tacit_scripts.records import Json
from tacit_scripts.records import parse as json_lines

EXAMPLE = ROOT / "examples/weather-question.json"
# The peers read every token of a run, so they are compared with a probe that does too.
WHOLE_RUNS = "--probe=default-1"


def command(settings: Settings, *arguments: str | Path, dtype: str = "f32") -> Command:
    """A command that runs the backbone."""
    backbone = ["--device", "cpu", "--dtype", dtype, "--threads", str(settings.threads)]
    return [settings.tacit, *arguments, *backbone]


def first_records(path: Path, count: int) -> list[Json]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in islice(filter(str.strip, lines), count)]


def write_input(settings: Settings, trajectories: Iterable[Json]) -> Path:
    path = settings.work / "input.jsonl"
    path.write_text("".join(json.dumps(trajectory) + "\n" for trajectory in trajectories))
    return path


def probe_depth(settings: Settings) -> int:
    """The number of layers that the probe default-1 runs."""
    return int(json.loads(output_of([settings.tacit, "inspect", WHOLE_RUNS, "--json"]))["depth"])


def inspect(settings: Settings, probe: Path, model: Checkpoint) -> Json:
    """The summary of a probe, which must be one on `model`."""
    summary: Json = json.loads(output_of([settings.tacit, "inspect", probe, "--json"]))
    if (backbone := summary["backbone"]["id"]) != model.repository:
        raise ScriptError(f"{probe} reads {backbone}, and not {model.repository}")
    return summary


def token_ids(
    settings: Settings, trajectories: Iterable[Json], *flags: str | Path
) -> list[list[int]]:
    """For the default probe's backbone, unless the flags name another probe or model."""
    path = write_input(settings, trajectories)
    prompts = json_lines(output_of([settings.tacit, "render", path, "--json", *flags]))
    return [prompt["token_ids"] for prompt in prompts]


def bench(
    settings: Settings,
    model: Checkpoint,
    depth: int,
    dtype: str,
    lengths: Sequence[int],
    cached: int = 0,
) -> list[Json]:
    """One prefill of new tokens at each length, after a warm-up at the first."""
    tokens = ",".join(map(str, lengths))
    backbone = ["--model", model.name, "--depth", str(depth)]
    work = ["--tokens", tokens, "--cached", str(cached), "--runs", "1", "--json"]
    return json_lines(output_of(command(settings, "bench", *backbone, *work, dtype=dtype)))


def timings(bench_lines: list[Json]) -> list[float]:
    return [line["seconds"][0] for line in bench_lines]
