"""Sweeps layers and poolings with lmprobe, as a careful user would.

Its own `sweep_layers` takes one pooling, batches texts in the order given and passes every token's
states through files. Its extractor and probe are used directly here, which avoids all three costs.

Run as a program with the arguments FILE.csv LAYERS THREADS BATCH, it prints one sweep's figures.
"""

import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from lmprobe import Probe
from lmprobe.extraction import ActivationExtractor
from lmprobe.pooling import pool_last_token, pool_mean
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from tacit_scripts.benchmark.checkpoint import SMALL
from tacit_scripts.process import seconds_of
from tacit_scripts.records import Json, read_csv

POOLINGS = {"last": pool_last_token, "mean": pool_mean}
BATCH_SIZES = (8, 16, 32, 64, 128)
TUNING_TEXTS = 256


class LmProbe:
    def __init__(self, layers: Sequence[int], threads: int) -> None:
        torch.set_num_threads(threads)
        self.layers = layers
        self.extractor = ActivationExtractor(str(SMALL.folder), "cpu", dtype=torch.float32)
        # This also loads the model.
        self.tokenizer = self.extractor.tokenizer

    def by_length(self, texts: list[str]) -> list[int]:
        """Returns the texts' indices, shortest first, so that batches need little padding."""
        token_ids = self.tokenizer(texts)["input_ids"]
        return sorted(range(len(texts)), key=lambda index: len(token_ids[index]))

    def features(self, texts: list[str], batch: int) -> dict[str, torch.Tensor]:
        """Returns a `[texts, width]` matrix for each layer and pooling, named as in `12.last`."""
        # lmprobe numbers the blocks from 0, and block k's output is hidden state k + 1.
        blocks = [layer - 1 for layer in self.layers]
        parts: dict[str, list[torch.Tensor]] = {name: [] for name in POOLINGS}
        for start in range(0, len(texts), batch):
            states, mask = self.extractor.extract_batch(texts[start : start + batch], blocks)
            for name, pool in POOLINGS.items():
                parts[name].append(pool(states, mask))
        return {
            f"{layer}.{name}": matrix
            for name, pooled in parts.items()
            for layer, matrix in zip(
                self.layers, torch.cat(pooled).chunk(len(blocks), 1), strict=True
            )
        }

    def fastest_batch(self, texts: list[str]) -> int:
        """Tries each size on the texts of middling length, which are padded as in a whole run."""
        start = max(0, len(texts) - TUNING_TEXTS) // 2
        sample = [texts[index] for index in self.by_length(texts)[start : start + TUNING_TEXTS]]
        return min(BATCH_SIZES, key=lambda batch: seconds_of(lambda: self.features(sample, batch)))


def sweep(file: Path, layers: list[int], threads: int, batch: int) -> Json:
    """Fits each layer and pooling once, as `sweep_layers` does, and tests on a fifth of the rows."""
    peer = LmProbe(layers, threads)
    start = time.perf_counter()
    rows = read_csv(file)
    rows = [rows[index] for index in peer.by_length([row["text"] for row in rows])]
    features = peer.features([row["text"] for row in rows], batch)
    extracted = time.perf_counter()

    labels = torch.tensor([int(row["label"]) for row in rows])
    fitted, tested = train_test_split(
        range(len(rows)), test_size=0.2, stratify=labels, random_state=0
    )
    aurocs = []
    # More BLAS threads only slow fits that are this small.
    with threadpool_limits(1):
        for matrix in features.values():
            probe = Probe(random_state=0).fit_from_activations(matrix[fitted], labels[fitted])
            scores = probe.predict_proba_from_activations(matrix[tested])[:, 1]
            aurocs.append(roc_auc_score(labels[tested], scores))
    fitting = time.perf_counter() - extracted
    return {"auroc": max(aurocs), "extraction": extracted - start, "fitting": fitting}


if __name__ == "__main__":
    file, layers, threads, batch = sys.argv[1:]
    print(json.dumps(sweep(Path(file), json.loads(layers), int(threads), int(batch))))
