"""Compares `tacit activations --adapter` with PEFT, on the tiny backbones of the tests.

Each adapter is made by PEFT, with random weights. Exits with 1 if any error is above 1e-4.
"""

import argparse
import sys
import tempfile
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

from tacit_scripts.checkout import TINY_MODELS
from tacit_scripts.parity.activations import TOLERANCE, activations, relative_errors
from tacit_scripts.tacit import Tacit, add_binary_flag

RECORD = {"id": "1", "messages": [{"role": "user", "content": "Pay the open bill, please."}]}
CASES: list[tuple[str, dict[str, Any]]] = [
    ("llama", {"target_modules": "all-linear", "r": 4, "lora_alpha": 16}),
    ("qwen2", {"target_modules": ["q_proj", "v_proj"], "r": 8, "use_rslora": True}),
    ("smollm3", {"target_modules": ["k_proj", "down_proj"], "layers_to_transform": [1]}),
    (
        "qwen3",
        {
            "target_modules": "all-linear",
            "rank_pattern": {"up_proj": 2},
            "alpha_pattern": {"o_proj": 3, r"layers\.1\.mlp\.gate_proj": 20},
        },
    ),
]


def worst_error(tacit: Tacit, family: str, settings: dict[str, Any]) -> float:
    folder = TINY_MODELS / family
    base = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    # PEFT would start each update at zero, which any reader would get right.
    model = get_peft_model(base, LoraConfig(init_lora_weights=False, **settings)).eval()
    layers = list(range(base.config.num_hidden_layers + 1))
    with tempfile.TemporaryDirectory() as adapter:
        model.save_pretrained(adapter)
        [row] = activations(tacit, str(folder), layers, [RECORD], "--adapter", adapter)
    with model.disable_adapter():
        if max(relative_errors(model, layers, row).values()) < 100 * TOLERANCE:
            sys.exit(f"the adapter of {family} changes too little to be tested")
    return max(relative_errors(model, layers, row).values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_binary_flag(parser)
    tacit = Tacit(parser.parse_args().tacit)
    torch.manual_seed(0)
    errors = {family: worst_error(tacit, family, settings) for family, settings in CASES}
    for family, error in errors.items():
        print(f"{family}: worst relative error {error:.1e}")
    return int(max(errors.values()) > TOLERANCE)
