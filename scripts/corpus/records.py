"""Labelled records, and their files."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any

Record = dict[str, Any]


def shuffle_key(name: object) -> bytes:
    """An order that is arbitrary, and the same on every machine."""
    return hashlib.sha256(str(name).encode()).digest()


def at_most(count: int, records: list[Record], cell: Callable[[Record], Hashable]) -> list[Record]:
    """A fixed sample with `count` records of each cell. Twins are kept or dropped together."""
    taken: Counter[Hashable] = Counter()
    sample = []
    for record in sorted(records, key=lambda record: shuffle_key(record.get("pair", record["id"]))):
        taken[cell(record)] += 1
        if taken[cell(record)] <= count:
            sample.append(record)
    return sample


def request(name: str, label: int, source: str, text: str) -> Record:
    """A record of one user's turn, in a group of its own."""
    messages = [{"role": "user", "content": text}]
    return {"id": name, "label": label, "source": source, "group": name, "messages": messages}


def write(path: Path, records: Iterable[Record]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def read(path: Path) -> list[Record]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
