"""Build the guard `large` or `default`, or the same guard on another backbone.

If stopped, it resumes from --work. The built-in guards are compiled into the binary, so rebuild
that afterwards.
"""

from pathlib import Path

from tacit_scripts.checkout import ROOT
from tacit_scripts.guards.card import add_notes
from tacit_scripts.guards.languages import set_languages
from tacit_scripts.guards.recipe import Build

DATA_NOTES = Path(__file__).with_name("card.md")


def main() -> None:
    parser = Build.parser(__doc__)
    parser.add_argument("--output", type=Path, help="default: probes/GUARD")
    args = parser.parse_args()
    if args.model and not args.output:
        parser.error("--model needs --output, so that a built-in guard is not replaced")
    output = args.output or ROOT / "probes" / args.guard

    build = Build.of(args)
    stores = build.stores(for_fitting=True)
    build.tacit.run("fit", *stores, "--cross-validate", "-o", output, "--force")

    # Another backbone has not been validated, so it keeps the languages that it was fitted on.
    if not args.model:
        set_languages(output, build.recipe.languages)
    add_notes(output, "\n" + DATA_NOTES.read_text(encoding="utf-8"))
    print(f"Wrote {output}")
