"""Measure the probe default-1 beyond its card, and print each result as a Markdown table.

It takes the --data and --work of `build-default-probe`, and resumes from --work if stopped.
"""

import argparse
from pathlib import Path

from tacit_scripts.measures.default_probe import choices, findings, languages, padding, safekeep
from tacit_scripts.measures.default_probe.study import Study
from tacit_scripts.tacit import Tacit, add_binary_flag
from tacit_scripts.work import claim

MEASURES = {
    "held-out": choices.held_out,
    "outcomes": choices.outcomes,
    "backbones": choices.backbones,
    "findings": findings.measure,
    "safekeep": safekeep.measure,
    "languages": languages.measure,
    "padding": padding.measure,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--probe", default="default-1")
    add_binary_flag(parser)
    args = parser.parse_args()
    claim(args.work, probe=args.probe)
    study = Study(Tacit(args.tacit), args.data, args.work, args.probe)
    for name in args.only:
        print(f"\n## {name}\n\n{MEASURES[name](study)}", flush=True)
