"""Adds notes to the model card that `tacit fit` writes."""

from pathlib import Path

FIGURES_HEADING = "\n## Test\n"


def add_notes(bundle: Path, notes: str) -> None:
    """Puts the notes before the card's figures."""
    card = bundle / "README.md"
    text = card.read_text(encoding="utf-8")
    card.write_text(text.replace(FIGURES_HEADING, notes + FIGURES_HEADING, 1), encoding="utf-8")
