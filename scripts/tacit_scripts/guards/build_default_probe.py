"""Rebuild probes/default-1. Rebuild the binary afterwards, since the probe is compiled into it.

--data holds a folder for each source, as the probe's card lists them. If stopped, it resumes
from --work.
"""

import argparse
from pathlib import Path

from tacit_scripts.checkout import ROOT
from tacit_scripts.corpora import default
from tacit_scripts.tacit import DEFAULT_BINARY, Tacit

NOTES_START, NOTES_END = "\n## Limits\n", "\n## Test\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="for the records and the stores")
    parser.add_argument(
        "--without", nargs="+", default=[], choices=["rjudge", "tracesafe"], help="for their terms"
    )
    parser.add_argument("--model", default="smollm2-135m")
    parser.add_argument("--output", type=Path, default=ROOT / "probes/default-1")
    parser.add_argument("--tacit", type=Path, default=DEFAULT_BINARY)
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
    notes = "".join(earlier.partition(NOTES_START)[1:]).partition(NOTES_END)[0]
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
    figures = card.read_text(encoding="utf-8")
    card.write_text(figures.replace(NOTES_END, notes + NOTES_END, 1), encoding="utf-8")
