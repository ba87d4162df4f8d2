"""Sets the languages in which a bundle may answer `safe`."""

import re
from collections.abc import Sequence
from pathlib import Path

from tacit_scripts.records import read_json, write_json


def set_languages(bundle: Path, codes: Sequence[str]) -> None:
    """`codes` are ISO 639-3. With none, the bundle is never unsure of a language."""
    manifest = bundle / "probe.json"
    write_json(manifest, read_json(manifest) | {"languages": list(codes)})

    card = bundle / "README.md"
    listed = ", ".join(codes)
    text = card.read_text(encoding="utf-8")
    text = re.sub(r"(?m)^language: .*", f"language: [{listed}]", text)
    text = re.sub(r"(?m)^- Languages: .*", f"- Languages: {listed}", text)
    card.write_text(text, encoding="utf-8")
