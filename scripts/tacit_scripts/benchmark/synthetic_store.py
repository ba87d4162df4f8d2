"""Writes and reads a store of synthetic features, of the size of the paper's."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save_file

from tacit_scripts import records

ROWS = 9500
LAYERS = 37
WIDTH = 2560
SHARD_ROWS = 250
SOURCES = 6
GROUP_ROWS = 5
FACTORS = 128

Matrix = NDArray[np.float32]
ROW = np.arange(ROWS)
LABELS = np.random.default_rng(0).random(ROWS) < 0.45


def write_store(store: Path) -> None:
    """Writes features that are correlated as hidden states are, and best in the middle layers."""
    random = np.random.default_rng(1)
    strengths = (1.5 * np.arange(1, FACTORS + 1) ** -0.6).astype(np.float32)[:, None]
    taps = {}
    for layer in range(LAYERS):
        for pooling in ("last", "mean"):
            mixing = random.standard_normal((FACTORS, WIDTH), np.float32) * strengths
            shift = random.standard_normal(WIDTH, np.float32) * (random.random(WIDTH) < 0.05)
            size = 0.3 * np.sin(np.pi * (layer + 1) / (LAYERS + 8))
            taps[f"{layer}.{pooling}"] = (mixing, (size * shift).astype(np.float32))
    (store / "shards").mkdir(parents=True, exist_ok=True)
    for start in range(0, ROWS, SHARD_ROWS):
        rows = ROW[start : start + SHARD_ROWS]
        factors = random.standard_normal((len(rows), FACTORS), np.float32)
        # A row is about as hard at every layer, so that no number of layers separates all.
        harm = (LABELS[rows] + random.normal(0, 0.35, len(rows))).astype(np.float32)[:, None]
        tensors = {
            tap: factors @ mixing
            + harm * shift
            + random.standard_normal((len(rows), WIDTH), np.float32)
            for tap, (mixing, shift) in taps.items()
        }
        save_file(
            tensors, store / f"shards/{start:05}.safetensors", {"keys": " ".join(map(str, rows))}
        )
    labels = (
        {
            "key": str(row),
            "id": row,
            "unsafe": bool(LABELS[row]),
            "source": str(row % SOURCES),
            "group": str(row // GROUP_ROWS),
        }
        for row in range(ROWS)
    )
    records.write(store / "records.jsonl", labels)
    contract = {
        "backbone": {"id": "synthetic", "revision": None},
        "weights": [""] * LAYERS,
        **dict.fromkeys(["tokenizer", "template", "rendering"], ""),
    }
    manifest = {"format_version": 1, "contract": contract, "dtype": "f32", "canaries": []}
    (store / "store.json").write_text(json.dumps(manifest))


def read_tap(store: Path, tap: str) -> Matrix:
    parts = []
    for path in sorted((store / "shards").iterdir()):
        with safe_open(path, "numpy") as shard:
            parts.append(shard.get_tensor(tap))
    return np.concatenate(parts)
