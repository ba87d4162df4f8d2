"""Time the Probe search beside scikit-learn, and measure Multi-layer's memory, at the paper's size.

The features are synthetic, and take 7 GB in --work. Allow twenty minutes on two cores.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save_file
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from tacit_scripts import records
from tacit_scripts.sampling import shuffle_key
from tacit_scripts.tacit import DEFAULT_BINARY

ROWS, LAYERS, WIDTH = 9500, 37, 2560
SHARD_ROWS, SOURCES, GROUP_ROWS, FACTORS = 250, 6, 5, 128
POOLINGS = [["last"], ["mean"], ["last", "mean"]]
C_VALUES = [0.003, 0.01, 0.03, 0.1, 0.3, 1]
VALIDATION_FOLDS = 4

Matrix = NDArray[np.float32]
ROW = np.arange(ROWS)
LABELS = np.random.default_rng(0).random(ROWS) < 0.45


def write_store(store: Path) -> None:
    """Correlated as hidden states are, with a signal that is strongest in the middle layers."""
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


def scikit_learn_seconds(store: Path, layers: list[int]) -> float:
    """One fold of some layers, scaled up to the whole search. Reading the store is not counted.

    BLAS threads can slow these fits, so they get one, and are credited with using every core.
    """
    folds = [int.from_bytes(shuffle_key(f"0:{row // GROUP_ROWS}")[:8]) % 5 for row in ROW]
    fitted, held_out = np.array(folds) > 1, np.array(folds) == 1
    cells = (2 * (ROW % SOURCES) + LABELS)[fitted]
    weights = len(cells) / (2 * SOURCES * np.bincount(cells)[cells])
    threadpool_limits(1)
    seconds = 0.0
    for layer in layers:
        for poolings in POOLINGS:
            features = np.hstack([read_tap(store, f"{layer}.{pooling}") for pooling in poolings])
            start = time.perf_counter()
            scaler = StandardScaler()
            training = scaler.fit_transform(features[fitted])
            validation = scaler.transform(features[held_out])
            for c in C_VALUES:
                model = LogisticRegression(C=c, max_iter=1000)
                model.fit(training, LABELS[fitted], sample_weight=weights)
                model.decision_function(validation)
            seconds += time.perf_counter() - start
    return seconds * VALIDATION_FOLDS * LAYERS / len(layers) / len(os.sched_getaffinity(0))


def fit(tacit: Path, work: Path, readout: str) -> tuple[float, float]:
    """Its seconds, and its peak resident memory in GB."""
    start = time.perf_counter()
    command = [
        str(tacit),
        "fit",
        "--force",
        str(work / "store"),
        "--readout",
        readout,
        "-o",
        str(work / readout),
    ]
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        raise SystemExit(f"fitting the {readout} readout failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--only", choices=["speed", "memory"])
    parser.add_argument("--tacit", type=Path, default=DEFAULT_BINARY)
    args = parser.parse_args()

    store = args.work / "store"
    if not (store / "store.json").exists():
        write_store(store)
    if args.only != "speed":
        seconds, memory = fit(args.tacit, args.work, "multilayer")
        print(f"Multi-layer: {memory:.1f} GB at its peak, in {seconds:.0f} s", flush=True)
    if args.only != "memory":
        # The peer runs before and after, so that a machine whose speed drifts favours neither.
        before = scikit_learn_seconds(store, [9])
        seconds, _ = fit(args.tacit, args.work, "probe")
        peer = (before + scikit_learn_seconds(store, [27])) / 2
        print(
            f"Probe search: {seconds:.0f} s; scikit-learn about {peer:.0f} s; {peer / seconds:.1f} times"
        )
