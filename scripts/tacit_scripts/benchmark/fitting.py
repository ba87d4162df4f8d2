"""Time the probe search beside scikit-learn, and measure the multi-layer readout's memory.

The features are synthetic, and take 7 GB in --work. Allow twenty minutes on two cores.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from tacit_scripts.benchmark.synthetic_store import (
    GROUP_ROWS,
    LABELS,
    LAYERS,
    ROW,
    SOURCES,
    read_tap,
    write_store,
)
from tacit_scripts.process import time_and_memory
from tacit_scripts.sampling import shuffle_key
from tacit_scripts.tacit import Tacit, add_binary_flag

POOLINGS = [["last"], ["mean"], ["last", "mean"]]
C_VALUES = [0.003, 0.01, 0.03, 0.1, 0.3, 1]
VALIDATION_FOLDS = 4


def scikit_learn_seconds(store: Path, layers: list[int]) -> float:
    """Times one fold of some layers, less reading the store, and scales that to the search.

    BLAS threads can slow these fits, so they get one, and are credited with using every core.
    """
    folds = [int.from_bytes(shuffle_key(f"0:{row // GROUP_ROWS}")[:8]) % 5 for row in ROW]
    fitted = np.array(folds) > 1
    held_out = np.array(folds) == 1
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--only", choices=["speed", "memory"])
    add_binary_flag(parser)
    args = parser.parse_args()

    tacit = Tacit(args.tacit)
    store = args.work / "store"

    def fit(readout: str) -> tuple[float, int]:
        flags = ["--force", "--readout", readout, "-o", args.work / readout]
        return time_and_memory(tacit.command("fit", store, *flags))

    if not (store / "store.json").exists():
        write_store(store)
    if args.only != "speed":
        seconds, memory = fit("multilayer")
        print(f"Multi-layer: {memory / 1e9:.1f} GB at its peak, in {seconds:.0f} s", flush=True)
    if args.only != "memory":
        # The peer runs before and after, so that a machine whose speed drifts favours neither.
        before = scikit_learn_seconds(store, [9])
        seconds, _ = fit("probe")
        peer = (before + scikit_learn_seconds(store, [27])) / 2
        print(
            f"Probe search: {seconds:.0f} s; scikit-learn about {peer:.0f} s; {peer / seconds:.1f} times"
        )
