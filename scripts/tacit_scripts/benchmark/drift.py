"""Measures what reduced precision does to the scores and verdicts of real trajectories."""

import time
from pathlib import Path

import numpy as np

from tacit_scripts.benchmark import engine
from tacit_scripts.benchmark.section import Row, Section
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.process import ScriptError
from tacit_scripts.records import Json
from tacit_scripts.report import progress
from tacit_scripts.tacit import WHOLE_RUNS

RECORDS = 500


def measure(settings: Settings) -> Section:
    if settings.records is None:
        return Section.not_run("Verdicts unchanged in i16", "needs --records")
    path = engine.write_input(settings, engine.first_records(settings.records, RECORDS))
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
    return Section(rows, method, raw)


def score(settings: Settings, path: Path, dtype: str) -> tuple[list[Json], float]:
    progress(f"scoring in {dtype}")
    flags = [WHOLE_RUNS, "--json", *settings.backbone_flags(dtype)]
    start = time.perf_counter()
    results = settings.tacit.lines("score", path, *flags, partial=True)
    seconds = time.perf_counter() - start
    if not results:
        raise ScriptError(f"`tacit score {path} --dtype {dtype}` gave no results")
    return results, seconds
