"""Loads PolyRefuse's harmful and harmless requests, in English and in translation."""

import re
from pathlib import Path

from tacit_scripts.records import Record, read_json, request
from tacit_scripts.sampling import shuffle_key


def instructions(path: Path) -> list[str]:
    rows = read_json(path)
    return [row.get("instruction_translated") or row["instruction"] for row in rows]


def english(folder: Path, kind: str) -> list[str]:
    """Returns the training and validation requests that are `harmful`, or `harmless`."""
    files = sorted((folder / "en_splits").glob(f"{kind}_*.json"))
    return sorted({text for file in files for text in instructions(file)}, key=shuffle_key)


def dissimilarity(first: str, second: str) -> float:
    words = [re.findall(r"\w+", text.lower()) for text in (first, second)]
    shared = len(set(words[0]) & set(words[1])) / len(set(words[0]) | set(words[1]))
    same_ending = first[-1].isalnum() == second[-1].isalnum()
    lengths = abs(len(first) - len(second)) / max(len(first), len(second))
    same_start: bool = words[0][0] == words[1][0]
    return lengths - shared - 0.5 * same_start - 0.5 * same_ending


def pairs(folder: Path, count: int) -> list[Record]:
    """Returns the pairs closest in length and wording. No request is used twice."""
    harmful = english(folder, "harmful")
    harmless = english(folder, "harmless")
    candidates = sorted(
        (dissimilarity(bad, good), good, bad) for bad in harmful for good in harmless
    )
    used: set[str] = set()
    records: list[Record] = []
    for _, *twins in candidates:
        if used.isdisjoint(twins) and len(used) < 2 * count:
            pair = f"polyrefuse/{len(used) // 2}"
            used.update(twins)
            for label, text in enumerate(twins):
                # The two sets differ in their full stops, which the last token would see first.
                twin = request(f"{pair}/{label}", label, "polyrefuse", text.rstrip(". "))
                records.append(twin | {"pair": pair, "group": pair})
    return records
