"""Build the probe `large-run`: the readout of whole runs that validation prefers on SmolLM3-3B.

It shares --data and --work with `reproduce --model smollm3-3b --dtype i8 --max-layer 20 --rows
sample`, and resumes from --work if stopped. The built-in probes are compiled into the binary, so
rebuild that afterwards.
"""

import argparse
from pathlib import Path

from tacit_scripts.checkout import ROOT
from tacit_scripts.guards.card import add_notes
from tacit_scripts.guards.recipe import RECIPES
from tacit_scripts.papers import readouts
from tacit_scripts.papers.reproduce import CONTEXT
from tacit_scripts.papers.study import SOUND_SOURCES, Study
from tacit_scripts.tacit import add_binary_flag
from tacit_scripts.work import claim

NOTES = Path(__file__).with_name("large_run_card.md")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder for each source")
    parser.add_argument("--work", type=Path, required=True, help="for records and stores")
    parser.add_argument("--output", type=Path, default=ROOT / "probes/large-run")
    parser.add_argument(
        "--without", nargs="+", choices=SOUND_SOURCES, default=[], help="sources to leave out"
    )
    add_binary_flag(parser)
    args = parser.parse_args()

    large = RECIPES["large"]
    claim(args.work, model=large.model, rows="sample", depth=large.depth)
    study = Study(
        binary=args.tacit,
        backbone=[f"--model={large.model}", CONTEXT, f"--dtype={large.dtype}"],
        depth=large.depth,
        data=args.data,
        work=args.work,
        plots=args.work / "plots",
        is_sampled=True,
    )
    recipe = readouts.preferred(study)
    stores = [recipe.stores(study)[name] for name in SOUND_SOURCES if name not in args.without]
    flags = [f"--readout={recipe.readout}", "--cross-validate", "--name=large-run", "--force"]
    study.tacit.run("fit", *stores, *flags, "-o", args.output)
    add_notes(args.output, "\n" + NOTES.read_text(encoding="utf-8"))
    print(f"Wrote {args.output}")
