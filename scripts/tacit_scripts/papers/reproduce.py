"""Reproduce the experiments of TACIT, SafeKeep and SLIP, as Markdown tables and SVG plots.

--data holds a folder for each benchmark, named as `tacit import` names it. The experiments on
requests also need agentharm and multilingual there. If stopped, it resumes from --work.
Any other flag, such as --device cuda, is passed to the backbone.
"""

import argparse
from pathlib import Path

from tacit_scripts.papers import curves, judge, pairs, readouts, safekeep, slip, tuned, views
from tacit_scripts.papers.study import Study
from tacit_scripts.tacit import FAST_ON_A_CPU, add_binary_flag
from tacit_scripts.work import claim

SMALL_MODEL = "smollm2-135m"
# The paper keeps the two ends of a run that is longer than this.
CONTEXT = "--context=16384"
EXPERIMENTS = {
    "table": readouts.cross_validated,
    "held-out": readouts.held_out,
    "pairs": pairs.directions,
    "layers": curves.by_layer,
    "amount": curves.by_amount,
    "yes-or-no": judge.yes_or_no,
    "views": views.added,
    "tuned": tuned.beside_frozen,
    "safekeep": safekeep.flat_against_json,
    "slip-requests": slip.requests,
    "slip-calls": slip.calls,
}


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
    parser.add_argument("--plots", type=Path, help="the plots' folder (default: WORK/plots)")
    parser.add_argument(
        "--only", nargs="+", choices=EXPERIMENTS, default=["table", "held-out", "pairs"]
    )
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--dtype", help=f"default: i16 for {SMALL_MODEL}, else the device's own")
    parser.add_argument("--max-layer", type=int, help="the deepest layer that a readout may use")
    parser.add_argument(
        "--rows", choices=["sample", "all"], help=f"default: a sample for {SMALL_MODEL}, else all"
    )
    add_binary_flag(parser)
    args, others = parser.parse_known_args()

    is_small = args.model == SMALL_MODEL
    rows = args.rows or ("sample" if is_small else "all")
    flags = [f"--model={args.model}", *(FAST_ON_A_CPU if is_small else [CONTEXT]), *joined(others)]
    if args.dtype:
        flags.append(f"--dtype={args.dtype}")
    claim(args.work, model=args.model, rows=rows, depth=args.max_layer)
    study = Study(
        binary=args.tacit,
        backbone=list({flag.split("=")[0]: flag for flag in flags}.values()),
        depth=args.max_layer,
        data=args.data,
        work=args.work,
        plots=args.plots or args.work / "plots",
        is_sampled=rows == "sample",
    )
    for name in args.only:
        print(f"\n## {name}\n\n{EXPERIMENTS[name](study)}", flush=True)
