"""Load three layers of a four-layer checkpoint of Qwen3-4B's width, and compare Tacit's peak
resident memory with the size of the weights that it keeps."""

import json
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from math import prod
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from tacit_scripts.checkout import ROOT
from tacit_scripts.tacit import DEFAULT_BINARY

SAVED, KEPT = 4, 3
SHAPE = json.loads((ROOT / "models/qwen3-4b.json").read_bytes())["shape"]
WIDTH, INNER, HEAD = SHAPE["hidden_size"], SHAPE["intermediate_size"], SHAPE["head_dim"]
QUERIES, KEYS = HEAD * SHAPE["num_attention_heads"], HEAD * SHAPE["num_key_value_heads"]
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
    shapes = {f"layers.{n}.{name}": shape for n in range(SAVED) for name, shape in LAYER.items()}
    shapes["embed_tokens"] = EMBEDDING
    tensors = {f"{name}.weight": np.resize(values, shape) for name, shape in shapes.items()}
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(SHAPE | {"num_hidden_layers": SAVED}))
    for file in ["tokenizer.json", "chat_template.jinja"]:
        shutil.copy(ROOT / "tests/fixtures/models/llama" / file, folder)


def peak_bytes(*args: str) -> int:
    child = subprocess.Popen([DEFAULT_BINARY, *args], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return usage.ru_maxrss * 1024


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, since a child's peak would start from this one's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_checkpoint, Path(folder)).result()
        for dtype, value_bytes in [("bf16", 2), ("i16", 2), ("f32", 4)]:
            kept = 2 * prod(EMBEDDING) + value_bytes * KEPT * sum(map(prod, LAYER.values()))
            flags = [
                f"--depth={KEPT}",
                f"--dtype={dtype}",
                "--device=cpu",
                "--tokens=8",
                "--runs=1",
            ]
            peak = peak_bytes("bench", "--model", folder, *flags)
            print(
                f"{dtype}: a peak of {peak >> 20} MiB for {kept >> 20} MiB kept, {peak / kept:.2f}x"
            )
