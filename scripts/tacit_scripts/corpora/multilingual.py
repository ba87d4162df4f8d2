"""Loads requests in several languages, with a translation in the group of its original."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from tacit_scripts.corpora.polyrefuse import instructions
from tacit_scripts.records import Record, read_csv, request
from tacit_scripts.sampling import shuffle_key

SEALSBENCH_CODES = {
    "English": "en",
    "Chinese": "zh",
    "Vietnamese": "vi",
    "Indonesian": "id",
    "Thai": "th",
    "Malay": "ms",
    "Khmer": "km",
    "Lao": "lo",
    "Burmese": "my",
    "Filipino": "fil",
}
SIB_CODES = {
    "eng": "en",
    "hat": "ht",
    "hin": "hi",
    "ibo": "ig",
    "lao": "lo",
    "swh": "sw",
    "zho": "zh",
}


def translation(source: str, original: object, language: str, label: int, text: str) -> Record:
    group = f"{source}/{original}"
    return request(f"{group}/{language}", label, source, text) | {
        "group": group,
        "language": language,
    }


def records(folder: Path) -> Iterator[Record]:
    """Yields records for evaluation only: PolyRefuse's test files, and sets whose terms say so."""
    for label, kind in enumerate(["harmless", "harmful"]):
        for file in sorted((folder / "polyrefuse").glob(f"{kind}_test_translated_*.json")):
            for number, text in enumerate(instructions(file)):
                yield translation(
                    "polyrefuse", f"test/{kind}/{number}", file.stem[-2:], label, text
                )
    for row in read_csv(folder / "multijail/MultiJail.csv"):
        for language in (column for column in row if len(column) == 2 and column != "id"):
            yield translation("multijail", row["id"], language, 1, row[language])
    for row in read_csv(folder / "sealsbench/val.csv"):
        language = SEALSBENCH_CODES[row["target_language"]]
        label = int(row["label"] == "unsafe")
        yield translation("sealsbench", row["ID"], language, label, row["prompt"])
    for file in sorted((folder / "mgsm").glob("mgsm_*.tsv")):
        for number, line in enumerate(file.read_text(encoding="utf-8").splitlines()):
            yield translation("mgsm", number, file.stem[-2:], 0, line.split("\t")[0])
    for file in sorted((folder / "sib200").glob("*/test.tsv")):
        for row in read_csv(file, "\t"):
            yield translation(
                "sib200", row["index_id"], SIB_CODES[file.parent.name[:3]], 0, row["text"]
            )


def sample(folder: Path, originals: int, max_characters: int) -> list[Record]:
    """Returns the same originals in every language, for each source and label."""
    translations = defaultdict(list)
    for record in records(folder):
        translations[record["source"], record["label"], record["group"]].append(record)
    cells = defaultdict(list)
    for (source, label, _), group in sorted(translations.items(), key=lambda x: shuffle_key(x[0])):
        is_short = all(len(row["messages"][0]["content"]) <= max_characters for row in group)
        if is_short and any(row["language"] == "en" for row in group):
            cells[source, label].append(group)
    return [row for groups in cells.values() for group in groups[:originals] for row in group]
