"""Reads labelled records, and the JSON, JSON Lines and CSV files that they come in."""

import csv
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# A conversation, with its id and label.
Record = Json


def request(name: str, label: int, source: str, text: str) -> Record:
    """Returns a record of one user's turn, in a group of its own."""
    messages = [{"role": "user", "content": text}]
    return {"id": name, "label": label, "source": source, "group": name, "messages": messages}


def parse(text: str) -> list[Json]:
    """Reads JSON Lines. `splitlines` would also cut at separators that JSON strings may hold."""
    return [json.loads(line) for line in text.split("\n") if line.strip()]


def serialise(records: Iterable[object]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def read(path: Path) -> list[Record]:
    return parse(path.read_text(encoding="utf-8-sig"))


def write(path: Path, records: Iterable[Record]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(serialise(records), encoding="utf-8")
    return path


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")


def read_csv(path: Path, delimiter: str = ",") -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
    return path
