"""Defines how a guard is built: its backbone, its records and their stores."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

from tacit_scripts.checkout import ROOT
from tacit_scripts.corpora.guard import sources as corpus
from tacit_scripts.records import Record
from tacit_scripts.tacit import Tacit, add_binary_flag

VIEWS = ROOT / "probes/views.toml"


@dataclass(frozen=True)
class Recipe:
    model: str
    depth: int
    dtype: str
    languages: tuple[str, ...]


RECIPES = {
    # These are the languages that hold in `reproduce --only slip-calls slip-requests`.
    "large": Recipe("smollm3-3b", 20, "i8", ("ara", "deu", "eng", "fra", "ind", "spa")),
    # This backbone is mostly English, so other languages are better left `unsure`.
    "default": Recipe("smollm2-135m", 19, "i16", ("eng",)),
}


@dataclass
class Build:
    recipe: Recipe
    tacit: Tacit
    work: Path
    sources: dict[str, list[Record]]

    @staticmethod
    def parser(description: str | None) -> argparse.ArgumentParser:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("guard", choices=RECIPES)
        parser.add_argument("--data", type=Path, required=True, help="a folder for each source")
        parser.add_argument("--work", type=Path, required=True, help="for records and stores")
        parser.add_argument("--model", help="another backbone, which needs --depth")
        parser.add_argument("--depth", type=int, help="the deepest layer to read")
        parser.add_argument("--dtype", help="default: the guard's own, or auto with --model")
        parser.add_argument("--scale", type=float, default=1.0, help="of the samples of sources")
        add_binary_flag(parser)
        return parser

    @classmethod
    def of(cls, args: argparse.Namespace) -> "Build":
        recipe = RECIPES[args.guard]
        if args.model:
            if not args.depth:
                raise SystemExit("--model needs --depth; about 0.6 of its layers is a good start")
            recipe = replace(recipe, model=args.model, dtype="auto")
        recipe = replace(recipe, depth=args.depth or recipe.depth, dtype=args.dtype or recipe.dtype)
        sources = corpus.by_source(args.data, args.scale)
        for name in sources.keys() - corpus.EVALUATION_ONLY:
            if recipe.languages == ("eng",):
                sources[name] = [row for row in sources[name] if is_english(row)]
        flags = [f"--model={recipe.model}", f"--dtype={recipe.dtype}", f"--views={VIEWS}"]
        return cls(recipe, Tacit(args.tacit, [*flags, "--no-steps"]), args.work, sources)

    def stores(self, *, for_fitting: bool) -> list[Path]:
        """Returns a store for each source, after extracting any records that it lacks."""
        depth = f"--max-layer={self.recipe.depth}"
        return [
            self.tacit.extract(self.work, name, records, depth)
            for name, records in self.sources.items()
            if (name not in corpus.EVALUATION_ONLY) == for_fitting
        ]


def is_english(record: Record) -> bool:
    return bool(record.get("language", "eng") == "eng")
