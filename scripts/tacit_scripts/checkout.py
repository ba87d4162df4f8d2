"""Locates the files of this checkout that several commands read."""

from pathlib import Path

from tacit_scripts.records import Json, read_json

ROOT = Path(__file__).resolve().parents[2]
TINY_MODELS = ROOT / "tests/fixtures/models"


def backbone_names() -> list[str]:
    return sorted(path.stem for path in ROOT.glob("models/*.json"))


def backbone(name: str) -> Json:
    """Returns the manifest of a built-in backbone, which has its hub `id`, `revision` and `shape`."""
    return dict(read_json(ROOT / f"models/{name}.json"))
