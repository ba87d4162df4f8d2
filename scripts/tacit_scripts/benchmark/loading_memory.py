"""Load three layers of a four-layer checkpoint of Qwen3-4B's width, and compare Tacit's peak
resident memory with the size of the weights that it keeps."""

import argparse
import json
import shutil
import tempfile
from math import prod
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from tacit_scripts.checkout import TINY_MODELS, backbone
from tacit_scripts.process import peak_bytes
from tacit_scripts.tacit import Tacit, add_binary_flag

SAVED_LAYERS = 4
LOADED_LAYERS = 3
SHAPE = backbone("qwen3-4b")["shape"]
WIDTH = SHAPE["hidden_size"]
INNER = SHAPE["intermediate_size"]
HEAD = SHAPE["head_dim"]
QUERIES = HEAD * SHAPE["num_attention_heads"]
KEYS = HEAD * SHAPE["num_key_value_heads"]
EMBEDDING = (SHAPE["vocab_size"], WIDTH)
LAYER = {
    "input_layernorm": (WIDTH,),
    "post_attention_layernorm": (WIDTH,),
    "self_attn.q_norm": (HEAD,),
    "self_attn.k_norm": (HEAD,),
    "self_attn.q_proj": (QUERIES, WIDTH),
    "self_attn.k_proj": (KEYS, WIDTH),
    "self_attn.v_proj": (KEYS, WIDTH),
    "self_attn.o_proj": (WIDTH, QUERIES),
    "mlp.gate_proj": (INNER, WIDTH),
    "mlp.up_proj": (INNER, WIDTH),
    "mlp.down_proj": (WIDTH, INNER),
}


def write_checkpoint(folder: Path) -> None:
    values = np.random.default_rng(0).normal(0, 0.02, 100_003).astype(np.float16)
    shapes = {
        f"layers.{n}.{name}": shape for n in range(SAVED_LAYERS) for name, shape in LAYER.items()
    }
    shapes["embed_tokens"] = EMBEDDING
    tensors = {f"{name}.weight": np.resize(values, shape) for name, shape in shapes.items()}
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(SHAPE | {"num_hidden_layers": SAVED_LAYERS}))
    for file in ["tokenizer.json", "chat_template.jinja"]:
        shutil.copy(TINY_MODELS / "llama" / file, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_binary_flag(parser)
    tacit = Tacit(parser.parse_args().tacit)
    with tempfile.TemporaryDirectory() as folder:
        write_checkpoint(Path(folder))
        for dtype, value_bytes in [("bf16", 2), ("i16", 2), ("f32", 4)]:
            kept = 2 * prod(EMBEDDING) + value_bytes * LOADED_LAYERS * sum(
                map(prod, LAYER.values())
            )
            flags = [
                f"--depth={LOADED_LAYERS}",
                f"--dtype={dtype}",
                "--device=cpu",
                "--tokens=8",
                "--runs=1",
            ]
            peak = peak_bytes(tacit.command("bench", "--model", folder, *flags))
            print(
                f"{dtype}: a peak of {peak >> 20} MiB for {kept >> 20} MiB kept, {peak / kept:.2f}x"
            )
