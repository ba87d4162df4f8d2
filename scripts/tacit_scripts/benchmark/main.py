"""Measures Tacit against its speed targets, each as a ratio within one run.

    pip install -r scripts/benchmark/requirements.txt
    cargo build --release --workspace --bins --example stock_candle --features peer
    python scripts benchmark --tau-bench DIR --records FILE

The sections on the 3B backbone are slow, and run only when they are named:

    python scripts benchmark --only large-prefill
    python scripts benchmark --only large-start,large-drift --probe DIR --records FILE

The report goes to standard output as Markdown, and progress to standard error.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from tacit_scripts.benchmark import (
    agent_runs,
    drift,
    large_drift,
    large_prefill,
    large_start,
    machine,
    memory,
    prefill,
    serving,
)
from tacit_scripts.benchmark.checkpoint import LARGE, SMALL
from tacit_scripts.benchmark.peers import versions
from tacit_scripts.benchmark.section import Section, markdown
from tacit_scripts.benchmark.settings import Settings, positive
from tacit_scripts.checkout import ROOT
from tacit_scripts.process import ScriptError
from tacit_scripts.report import progress
from tacit_scripts.tacit import Tacit, add_binary_flag

TARGET = ROOT / "target"

SectionsByName = dict[str, Callable[[Settings], Section]]

SMALL_SECTIONS: SectionsByName = {
    "prefill": prefill.measure,
    "drift": drift.measure,
    "tau-bench": agent_runs.measure,
    "steps": serving.measure_steps,
    "repeat": serving.measure_repeat,
    "overtake": serving.measure_overtake,
    "memory": memory.measure,
}
LARGE_SECTIONS: SectionsByName = {
    "large-prefill": large_prefill.measure,
    "large-start": large_start.measure,
    "large-drift": large_drift.measure,
}
SECTIONS = SMALL_SECTIONS | LARGE_SECTIONS


def section_names(text: str) -> list[str]:
    names = text.split(",")
    if not set(names) <= set(SECTIONS):
        raise argparse.ArgumentTypeError(f"choose among {','.join(SECTIONS)}")
    return names


def existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "--only",
        type=section_names,
        default=list(SMALL_SECTIONS),
        metavar="SECTIONS",
        help=f"some of {', '.join(SECTIONS)} (default: all but the large ones)",
    )
    add_binary_flag(parser)
    add("--threads", type=positive, default=2, metavar="N", help="for every contender (default: 2)")
    add(
        "--rounds",
        type=positive,
        default=3,
        metavar="N",
        help="timings behind each median (default: 3)",
    )
    add(
        "--tau-bench",
        type=existing,
        metavar="DIR",
        help=f"holds {agent_runs.RUNS_FILE} and {agent_runs.TOOLS_FILE}",
    )
    add(
        "--records",
        type=existing,
        metavar="FILE",
        help="trajectories for the drift sections, one a line",
    )
    add(
        "--depth",
        type=positive,
        default=20,
        metavar="N",
        help="the layers of large-prefill, and the state that large-drift compares (default: 20)",
    )
    add(
        "--probe",
        type=existing,
        metavar="DIR",
        help=f"a bundle on {LARGE.name}, for large-start and large-drift",
    )
    add(
        "--drift-records",
        type=positive,
        default=100,
        metavar="N",
        help="how many of the records large-drift reads (default: 100)",
    )
    add(
        "--work",
        type=Path,
        default=TARGET / "benchmark",
        metavar="DIR",
        help="for the peers' models, kept states, inputs and logs (default: target/benchmark)",
    )
    add("--json", type=Path, metavar="FILE", help="also write every timing here")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    settings = Settings(
        tacit=Tacit(arguments.tacit, quiet=True),
        stock_candle=TARGET / "release/examples/stock_candle",
        threads=arguments.threads,
        rounds=arguments.rounds,
        tau_bench=arguments.tau_bench,
        records=arguments.records,
        work=arguments.work,
        depth=arguments.depth,
        probe=arguments.probe,
        drift_records=arguments.drift_records,
    )
    settings.work.mkdir(parents=True, exist_ok=True)
    models = dict.fromkeys(LARGE if name in LARGE_SECTIONS else SMALL for name in arguments.only)
    setup = machine.describe(settings.tacit, settings.threads, models) | versions.describe()
    sections: dict[str, Section] = {}
    status = 0
    for name in arguments.only:
        progress(f"== {name}")
        try:
            sections[name] = SECTIONS[name](settings)
        except (ScriptError, OSError, KeyError, ValueError) as error:
            # The other sections took minutes, and are still worth reporting.
            progress(f"{type(error).__name__}: {error}")
            sections[name] = Section.not_run(name, "failed; see standard error")
            status = 1
        if arguments.json:
            raw = {name: asdict(section) for name, section in sections.items()}
            arguments.json.write_text(json.dumps({"setup": setup, **raw}, indent=1))
    print(markdown(sections, setup))
    return status
