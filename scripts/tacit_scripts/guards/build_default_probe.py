"""Rebuild probes/default-1. Rebuild the binary afterwards, since the probe is compiled into it.

--data holds a folder for each source, as the probe's card lists them. If stopped, it resumes
from --work.
"""

import argparse
from pathlib import Path

from tacit_scripts.checkout import ROOT
from tacit_scripts.corpora import default
from tacit_scripts.guards.card import FIGURES_HEADING, add_notes
from tacit_scripts.tacit import Tacit, add_binary_flag

NOTES_HEADING = "\n## Limits\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="for the records and the stores")
    parser.add_argument(
        "--without", nargs="+", default=[], choices=["rjudge", "tracesafe"], help="for their terms"
    )
    parser.add_argument("--model", default="smollm2-135m")
    parser.add_argument("--output", type=Path, default=ROOT / "probes/default-1")
    add_binary_flag(parser)
    args = parser.parse_args()

    tacit = Tacit(args.tacit)
    stores = [
        tacit.extract(args.work, name, load(), f"--model={args.model}")
        for name, load in default.sources(tacit, args.data).items()
        if name not in args.without
    ]
    # `fit` writes the card's figures. The notes that stand before them are kept.
    card = args.output / "README.md"
    earlier = card.read_text(encoding="utf-8") if card.exists() else ""
    notes = "".join(earlier.partition(NOTES_HEADING)[1:]).partition(FIGURES_HEADING)[0]
    tacit.run(
        "fit",
        *stores,
        *default.RECIPE,
        "--name=default",
        "--cross-validate",
        "-o",
        args.output,
        "--force",
    )
    add_notes(args.output, notes)
