"""Reproduce TACIT's table: three readouts on six benchmarks, beside baselines and the paper.

--data holds a folder for each benchmark, named as `tacit import` names it, and may hold
multilingual/polyrefuse for the pair analysis. If stopped, it resumes from --work.
"""

import argparse
import json
from functools import partial
from pathlib import Path
from statistics import mean

from tacit_scripts.corpora import benchmarks, polyrefuse
from tacit_scripts.records import Record
from tacit_scripts.tacit import FAST_ON_A_CPU, Tacit, add_binary_flag
from tacit_scripts.work import claim

SMALL_MODEL = "smollm2-135m"
TITLES = {
    "rjudge": "R-Judge",
    "tracesafe": "TraceSafe",
    "atbench": "ATBench",
    "assebench": "ASSEBench",
    "oas": "OAS",
    "agentdojo": "AgentDojo",
}
# Macro-F1 on Qwen3-4B-Instruct-2507, from arXiv 2609.33039.
PAPER = {
    "probe": [95.0, 77.5, 93.5, 85.2, 67.9, 65.1],
    "ensemble": [97.0, 88.7, 95.0, 88.5, 72.0, 71.0],
    "multilayer": [97.0, 86.5, 94.5, 89.8, 72.7, 76.9],
}
PAIRS = 150


def row(name: str, f1s: list[float], notes: list[str] | None = None) -> str:
    # ASSEBench's text gives its labels away.
    five = mean(f1 for source, f1 in zip(TITLES, f1s, strict=True) if source != "assebench")
    cells = [f"{f1:.1f}{note}" for f1, note in zip(f1s, notes or [""] * len(f1s), strict=True)]
    return f"| {name} | {' | '.join(cells)} | {five:.1f} |"


def measured(name: str, report: Record) -> str:
    slices = [report["slices"][source] for source in TITLES]
    intervals = [metrics["intervals"]["macro_f1"] for metrics in slices]
    notes = [f" ({100 * low:.0f}–{100 * high:.0f})" for low, high in intervals]
    return row(name, [100 * metrics["macro_f1"] for metrics in slices], notes)


def table(nested: dict[str, Record], preferred: str, unseen: Record) -> str:
    baselines = nested[preferred]["baselines"]
    sizes = [str(nested[preferred]["slices"][source]["rows"]) for source in TITLES]
    lines = [
        f"| Macro-F1 | {' | '.join(TITLES.values())} | Mean without ASSEBench |",
        "|---|" + "--:|" * (len(TITLES) + 1),
        f"| Rows | {' | '.join(sizes)} | |",
        *(measured(readout, report) for readout, report in nested.items()),
        measured("TF-IDF", baselines["tfidf"]),
        measured("length", baselines["length"]),
        measured(f"{preferred}, source held out", unseen),
        measured("TF-IDF, source held out", unseen["baselines"]["tfidf"]),
        *(row(f"paper's {readout}, Qwen3-4B", f1s) for readout, f1s in PAPER.items()),
    ]
    return "\n".join(lines)


def joined(words: list[str]) -> list[str]:
    """Flags for the backbone, such as `--device cuda`, each as one word."""
    flags: list[str] = []
    for word in words:
        flags.append(word if word.startswith("-") or not flags else f"{flags.pop()}={word}")
    return flags


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="for stores, probes and reports")
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument(
        "--rows", choices=["sample", "all"], help=f"default: a sample for {SMALL_MODEL}, else all"
    )
    add_binary_flag(parser)
    args, others = parser.parse_known_args()
    work, is_small = args.work, args.model == SMALL_MODEL
    rows = args.rows or ("sample" if is_small else "all")
    sample = partial(benchmarks.sampled, sizes=benchmarks.FOR_THE_TABLE)
    load = sample if rows == "sample" else benchmarks.imported
    # The paper keeps the two ends of a run longer than 16,384 tokens.
    defaults = FAST_ON_A_CPU if is_small else ["--context=16384"]
    flags = [f"--model={args.model}", "--no-steps", *defaults, *joined(others)]
    tacit = Tacit(args.tacit, flags)
    claim(work, model=args.model, rows=rows)

    def evaluate(readout: str, split: str) -> Record:
        name = work / f"reports/{readout}-{split}"
        options = ["--probe", work / "probes" / readout, f"--{split}", "--report", f"{name}.html"]
        return tacit.once(name.with_suffix(".json"), "eval", *stores, *options)

    stores = [tacit.extract(work, source, load(tacit, args.data, source)) for source in TITLES]
    validation = {}
    for readout in PAPER:
        manifest = work / "probes" / readout / "probe.json"
        if not manifest.exists():
            tacit.run("fit", *stores, "--readout", readout, "-o", manifest.parent)
        validation[readout] = json.loads(manifest.read_bytes())["training"]["validation_f1"]
    preferred = max(validation, key=lambda readout: validation[readout])
    nested = {readout: evaluate(readout, "cross-validate") for readout in PAPER}
    print(table(nested, preferred, evaluate(preferred, "leave-one-source-out")))
    scores = ", ".join(f"{readout} {100 * f1:.1f}" for readout, f1 in validation.items())
    print(f"\nValidation prefers {preferred}: {scores}. Reports are in {work / 'reports'}.\n")

    if (requests := args.data / "multilingual/polyrefuse").exists():
        twins = [
            work / "stores/tracesafe",
            tacit.extract(work, "pairs", polyrefuse.pairs(requests, PAIRS)),
        ]
        print(tacit.run("pairs", *twins, "--report", work / "reports/pairs.html"))
