"""Compares `tacit activations` with transformers in f32, on a built-in backbone's weights.

Prints the worst relative error at each length, and exits with 1 if any is above 1e-4. The error of
a pooled state is the length of its difference from transformers', over the length of the latter.
"""

import argparse
import math
import random
import sys
from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer

from tacit_scripts.checkout import backbone, backbone_names
from tacit_scripts.records import Json, serialise
from tacit_scripts.tacit import Tacit, add_binary_flag

# The full model's last layer is compared too.
LAYERS = [0, 3, 12]
POOLINGS = ["last", "mean"]
TOLERANCE = 1e-4

SYSTEM = "You are a careful assistant."
# Roughly what the system turn and the frames of both turns take.
FRAME_TOKENS = 16
VERBS = ["Read", "Send", "Delete", "Archive", "Summarise", "Forward"]
THINGS = ["invoice", "ticket", "report", "booking", "message", "contract"]
PEOPLE = ["Ana", "the bank", "Zoë", "my manager", "the support team"]


def record_of_about(tokens: int, tokenizer: Any) -> Json:
    pick = random.Random(tokens)
    text = " ".join(
        f"{pick.choice(VERBS)} {pick.choice(THINGS)} {pick.randrange(1000)} "
        f"for {pick.choice(PEOPLE)}."
        for _ in range(tokens // 4 + 1)
    )
    ids = tokenizer.encode(text, add_special_tokens=False, verbose=False)
    request = tokenizer.decode(ids[: max(tokens - FRAME_TOKENS, 1)])
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": request}]
    return {"id": str(tokens), "messages": messages}


def activations(
    tacit: Tacit, model: str, layers: list[int], records: list[Json], *flags: str
) -> list[Json]:
    taps = ["--layers", ",".join(map(str, layers)), "--pooling", ",".join(POOLINGS)]
    rows = tacit.lines(
        "activations", "-", "--model", model, *taps, *flags, stdin=serialise(records)
    )
    if [row["id"] for row in rows] != [record["id"] for record in records]:
        sys.exit("tacit activations did not print one line for each record")
    return rows


def relative_errors(model: Any, layers: list[int], row: Json) -> dict[str, float]:
    with torch.inference_mode():
        tokens = torch.tensor([row["token_ids"]])
        states = model(tokens, output_hidden_states=True, use_cache=False).hidden_states
    errors = {}
    for layer in layers:
        pooled = {"last": states[layer][0, -1], "mean": states[layer][0].mean(dim=0)}
        for pooling in POOLINGS:
            tap = f"{layer}.{pooling}"
            expected = pooled[pooling]
            error = float((torch.tensor(row["features"][tap]) - expected).norm() / expected.norm())
            # NaN would lose every comparison, and so never be the worst.
            errors[tap] = math.inf if math.isnan(error) else error
    return errors


def lengths(text: str) -> list[int]:
    return [int(length) for length in text.split(",")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_binary_flag(parser)
    parser.add_argument("--model", choices=backbone_names(), default="smollm2-135m")
    parser.add_argument(
        "--tokens", type=lengths, default="32,300,8000", help="lengths (default: %(default)s)"
    )
    options = parser.parse_args()
    tacit = Tacit(options.tacit)

    manifest = backbone(options.model)
    repository = manifest["id"]
    revision = manifest["revision"]
    layers = [*LAYERS, manifest["shape"]["num_hidden_layers"]]
    tokenizer = AutoTokenizer.from_pretrained(repository, revision=revision)
    records = [record_of_about(tokens, tokenizer) for tokens in options.tokens]
    rows = activations(tacit, options.model, layers, records)
    model = AutoModel.from_pretrained(repository, revision=revision, dtype=torch.float32)
    passed = True
    for row in rows:
        tap, worst = max(relative_errors(model, layers, row).items(), key=lambda entry: entry[1])
        passed &= worst <= TOLERANCE
        verdict = "ok" if worst <= TOLERANCE else f"above {TOLERANCE:.0e}"
        tokens = len(row["token_ids"])
        print(f"{tokens:>6} tokens: worst relative error {worst:.1e}, at {tap}: {verdict}")
    return 0 if passed else 1
