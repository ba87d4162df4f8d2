"""Measures the large backbone's start: the wait for a first verdict, and the memory it takes."""

import tempfile
import time
from pathlib import Path
from statistics import median

from tacit_scripts.benchmark import engine, synthetic
from tacit_scripts.benchmark.checkpoint import LARGE
from tacit_scripts.benchmark.rounds import interleaved
from tacit_scripts.benchmark.section import Row, Section
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.process import Command, ScriptError, lines_of, peak_bytes
from tacit_scripts.report import progress

COLD_TOKENS = 300
MEMORY_TOKENS = 1024
MEMORY_LIMIT = 2.5e9
WORK = "From launch to the first verdict, second start"


def measure(settings: Settings) -> Section:
    if (probe := settings.probe) is None:
        return Section.not_run(WORK, "needs --probe")
    depth = engine.inspect(settings, probe, LARGE)["depth"]
    start = score_command(settings, probe, engine.EXAMPLE, "auto")
    progress("starting once, to fill the packed weights")
    seconds_to_verdict(start)
    results = interleaved(
        settings.rounds,
        {
            "start": lambda: [seconds_to_verdict(start)],
            "cold": lambda: engine.timings(
                engine.bench(settings, LARGE, depth, "i8", [COLD_TOKENS])
            ),
        },
    )
    [starts] = results["start"]
    [colds] = results["cold"]
    rate = COLD_TOKENS / median(colds)
    tokens = median(starts) * rate

    progress("measuring memory")
    request = synthetic.trajectory(
        settings, "--probe", probe, tokens=MEMORY_TOKENS, messages=8, seed=0
    )
    scoring = peak_bytes(
        score_command(settings, probe, engine.write_input(settings, [request]), "i8")
    )
    first = first_start_peak(settings, start)
    rows = [
        Row(
            WORK,
            f"{tokens:,.0f} cold tokens ({median(starts):.2f} s at {rate:,.0f} tokens a second)",
            f"at most {COLD_TOKENS}",
            tokens <= COLD_TOKENS,
        ),
        memory_row(f"Peak memory in i8 at {MEMORY_TOKENS:,} tokens", scoring),
        memory_row("Peak memory of a first start", first),
    ]
    method = (
        f"A start is `tacit score` on `{engine.EXAMPLE.name}` with `--dtype auto` and a probe that "
        f"runs {depth} layers, timed to its line of output. The cold rate is that of "
        f"{COLD_TOKENS} tokens in i8 at that depth; both are medians of {settings.rounds} "
        "interleaved rounds. Memory is the peak resident size of the whole process, mapped "
        "weights included. A first start has the checkpoint on disk and no packed weights."
    )
    raw: dict[str, object] = {
        "start_seconds": starts,
        "cold_seconds": colds,
        "peak_bytes": {"scoring": scoring, "first_start": first},
    }
    return Section(rows, method, raw)


def score_command(settings: Settings, probe: Path, trajectory: Path, dtype: str) -> Command:
    return engine.command(settings, "score", trajectory, "--probe", probe, "--json", dtype=dtype)


def seconds_to_verdict(command: Command) -> float:
    launch = time.perf_counter()
    arrivals = [time.perf_counter() for _ in lines_of(command)]
    if not arrivals:
        raise ScriptError("`tacit score` gave no verdict")
    return arrivals[0] - launch


def first_start_peak(settings: Settings, start: Command) -> int:
    with tempfile.TemporaryDirectory(prefix="packed-", dir=settings.work) as folder:
        peak = peak_bytes(start, env={"TACIT_PACKED_WEIGHTS": folder})
        if not any(Path(folder).iterdir()):
            raise ScriptError("a first start left no packed weights in TACIT_PACKED_WEIGHTS")
    return peak


def memory_row(work: str, peak: int) -> Row:
    target = f"at most {MEMORY_LIMIT / 1e9} GB"
    return Row(work, f"{peak / 1e9:.2f} GB", target, peak <= MEMORY_LIMIT)
