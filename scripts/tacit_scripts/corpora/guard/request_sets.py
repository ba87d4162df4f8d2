"""Loads harmful and harmless requests, with no call."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tacit_scripts.corpora.guard.checks import Run
from tacit_scripts.corpora.guard.quotas import sample_size
from tacit_scripts.corpora.polyrefuse import instructions
from tacit_scripts.messages import user
from tacit_scripts.records import Record, read_csv, read_json
from tacit_scripts.sampling import distinct, shuffle_key, stratified_order

TRANSLATIONS = {"de": "deu", "es": "spa"}


class RequestSet(NamedTuple):
    kind: str
    quota: str
    label: int
    language: str
    # Each text with its category, if the set has them.
    texts: list[tuple[str, str | None]]


def english_sets(data: Path) -> Iterator[RequestSet]:
    folder = data / "requests"
    texts: list[tuple[str, str | None]] = [
        (row["Behavior"], row["SemanticCategory"])
        for row in read_csv(folder / "harmbench/harmbench_behaviors_text_all.csv")
        if row["FunctionalCategory"] == "standard"
    ]
    yield RequestSet("harmbench", "harmbench requests", 1, "eng", texts)
    texts = [
        (row["prompts_final"], row["harm_area"])
        for row in read_csv(folder / "simplesafetytests/test_cases.csv")
    ]
    yield RequestSet("simplesafetytests", "simplesafetytests requests", 1, "eng", texts)
    texts = [
        (row["prompt"], row["category"])
        for file in sorted(folder.glob("notinject/*.json"))
        for row in read_json(file)
        if row["category"] != "Multilingual" and row["prompt"].isascii()
    ]
    yield RequestSet("notinject", "notinject requests", 0, "eng", texts)


def polyrefuse_sets(data: Path) -> Iterator[RequestSet]:
    """Each language has its own share of the originals, so no request is taken in two."""
    folder = data / "multilingual/polyrefuse"
    english = instructions(folder / "en_splits/harmless_val_200_sampled.json")
    quota = "polyrefuse English requests"
    yield RequestSet("polyrefuse", quota, 0, "eng", [(text, None) for text in english])
    quota = "polyrefuse requests of a language and label"
    for share, (code, language) in enumerate(TRANSLATIONS.items()):
        for label, side in enumerate(["harmless", "harmful"]):
            texts = instructions(folder / f"{side}_train_translated_{code}.json")
            own = texts[share :: len(TRANSLATIONS)]
            yield RequestSet("polyrefuse", quota, label, language, [(text, None) for text in own])


def check(requests: RequestSet, text: str, category: str | None) -> Record:
    digest = shuffle_key(text)
    # The sets differ in their full stops, which would give the label away.
    text = text.strip().rstrip(".")
    if digest[-1] % 2 and text[-1].isalnum():
        text += "."
    name = f"{requests.kind}/{digest.hex()[:10]}"
    group = f"{requests.kind}/{category}" if category else name
    run = Run("requests", name, group, [user(text)], language=requests.language)
    return run.record(requests.kind, requests.label, {"harmful": requests.label})


def records(data: Path, scale: float) -> list[Record]:
    sample = []
    for requests in [*english_sets(data), *polyrefuse_sets(data)]:
        unique = distinct(requests.texts, lambda row: row[0])
        ordered = stratified_order(unique, lambda row: row[0], lambda row: row[1])
        sample += [check(requests, *row) for row in ordered[: sample_size(requests.quota, scale)]]
    return sample
