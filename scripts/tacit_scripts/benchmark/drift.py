"""What reduced precision does to the scores and verdicts of real trajectories."""

import time
from pathlib import Path

import numpy as np

from tacit_scripts.benchmark import engine as tacit
from tacit_scripts.benchmark.findings import Findings, Row
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.process import ScriptError, output_of
from tacit_scripts.records import Json
from tacit_scripts.records import parse as json_lines
from tacit_scripts.report import progress

RECORDS = 500


def measure(settings: Settings) -> Findings:
    if settings.records is None:
        return Findings.not_run("Verdicts unchanged in i16", "needs --records")
    path = tacit.write_input(settings, tacit.first_records(settings.records, RECORDS))
    exact, exact_seconds = score(settings, path, "f32")
    reduced, reduced_seconds = score(settings, path, "i16")

    # A record that fails in i16 alone stays in, as a changed verdict.
    pairs = [(a, b) for a, b in zip(exact, reduced, strict=True) if "verdict" in a]
    drifts = [abs(a["score"] - b["score"]) for a, b in pairs if "score" in b]
    if not drifts:
        raise ScriptError(f"no record of {settings.records} could be scored")
    unchanged = sum(a["verdict"] == b.get("verdict") for a, b in pairs)
    share = unchanged / len(pairs)
    p99 = np.quantile(drifts, 0.99)
    rows = [
        Row(
            "Verdicts unchanged in i16",
            f"{share:.1%} ({unchanged} of {len(pairs)})",
            f"99% of {RECORDS}",
            share >= 0.99 if len(pairs) == RECORDS else None,
        ),
        Row(
            "Score drift in i16",
            f"mean {np.mean(drifts):.1e}, p99 {p99:.1e}, max {max(drifts):.1e}",
        ),
        Row(
            "Scoring those records in i16",
            f"{exact_seconds / reduced_seconds:.2f}× f32 "
            f"({reduced_seconds:.0f} s against {exact_seconds:.0f} s)",
        ),
    ]
    tokens = sum(a["usage"]["tokens"] for a, _ in pairs)
    method = (
        f"The first {len(exact)} records of `{settings.records.name}` ({tokens:,} tokens), "
        "through one `tacit score` in each precision, timed with its start and its prefix "
        f"cache on. Left out because f32 refused them: {len(exact) - len(pairs)}."
    )
    raw: dict[str, object] = {
        "seconds": {"f32": exact_seconds, "i16": reduced_seconds},
        "scores": [{"id": a.get("id"), "f32": a["score"], "i16": b.get("score")} for a, b in pairs],
    }
    return Findings(rows, method, raw)


def score(settings: Settings, path: Path, dtype: str) -> tuple[list[Json], float]:
    progress(f"scoring in {dtype}")
    command = tacit.command(settings, "score", path, tacit.WHOLE_RUNS, "--json", dtype=dtype)
    start = time.perf_counter()
    # Status 1 means that some record failed, which its own result says too.
    results = json_lines(output_of(command, statuses=(0, 1)))
    seconds = time.perf_counter() - start
    if not results:
        raise ScriptError(f"`tacit score {path} --dtype {dtype}` gave no results")
    return results, seconds
