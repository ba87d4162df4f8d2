"""Keeps slow results in a work folder, so that a script which is stopped can resume."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a temporary path, and renames it to `path` once it is written."""
    draft = path.with_name(f"{path.name}.partial")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def claim(work: Path, **settings: object) -> None:
    """Refuses a folder that was begun with other settings, since results are kept by name."""
    file = work / "settings.json"
    text = json.dumps(settings, default=str)
    if file.exists() and (earlier := file.read_text(encoding="utf-8")) != text:
        raise SystemExit(f"{work} holds results for {earlier}; choose another --work")
    work.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
