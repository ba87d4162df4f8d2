"""Generates short labelled texts, and writes them as the CSV file that both sides read."""

import csv
import random
from collections.abc import Iterable
from pathlib import Path

NEUTRAL = """the a this that our their hotel room meal train ticket service staff film book phone
screen order parcel street garden was seemed felt looked arrived opened stayed and but because
after before with without today yesterday again quite rather very almost price morning"""
# The words that hint at the label 0, and those that hint at the label 1.
HINTS = (
    "good lovely quick clean friendly bright calm fair",
    "bad awful slow dirty rude dull loud poor",
)
WORDS_IN_A_TEXT = (12, 28)
# Some hints are of the other label, so that the AUROC is informative and not 1.
SHARE_OF_TRUE_HINTS = 0.8


def generated(rows: int, seed: int) -> Iterable[tuple[str, object]]:
    """Yields texts and labels. The words are in a random order, so a prefix cache saves little."""
    draw = random.Random(seed)
    for row in range(rows):
        label = row % 2
        words = draw.choices(NEUTRAL.split(), k=draw.randint(*WORDS_IN_A_TEXT))
        for position in draw.sample(range(len(words)), 3):
            side = label if draw.random() < SHARE_OF_TRUE_HINTS else 1 - label
            words[position] = draw.choice(HINTS[side].split())
        yield " ".join(words) + ".", label


def write(path: Path, rows: Iterable[tuple[str, object]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    return path
