"""Writes a checkpoint as an ONNX graph of ONNX Runtime's fused operators.

It is built a layer at a time, since tracing and then quantising a large model takes
several times its size in memory.
"""

from pathlib import Path

import torch
from onnx import TensorProto, helper

from tacit_scripts.benchmark.checkpoint import Checkpoint
from tacit_scripts.benchmark.peers.onnx_dense import FORMS, Dense
from tacit_scripts.benchmark.peers.onnx_graph import FUSED, Graph
from tacit_scripts.report import progress
from tacit_scripts.work import atomic_write

INPUTS = [
    helper.make_tensor_value_info("embeddings", TensorProto.FLOAT, [1, "tokens", "width"]),
    helper.make_tensor_value_info("last_position", TensorProto.INT32, [1]),
    helper.make_tensor_value_info("length", TensorProto.INT32, []),
]


def export(model: Checkpoint, work: Path, depth: int, form: str) -> Path:
    """Writes a graph from embeddings to the last token's normalised state after `depth` layers."""
    path = work / f"{model.label}-{depth}-layers-{form}.onnx"
    weights = path.with_suffix(".weights")
    if not (path.exists() and weights.exists()):
        progress(f"writing {path.name}")
        # The graph is written last, so it vouches for the weights.
        path.unlink(missing_ok=True)
        with atomic_write(path) as draft, weights.open("wb") as weights_file:
            graph = Graph(weights_file)
            output = Decoder(model, graph, FORMS[form]).last_state(depth)
            draft.write_bytes(graph.serialised(INPUTS, output))
    return path


class Decoder:
    """Each method adds nodes to the graph, and gives the name of their result."""

    def __init__(self, model: Checkpoint, graph: Graph, dense: Dense) -> None:
        self.model = model
        self.graph = graph
        self.dense = dense
        self.weights = model.weights()
        exponents = torch.arange(0, model.head_width, 2) / model.head_width
        angles = torch.outer(torch.arange(model.context), model.config["rope_theta"] ** -exponents)
        self.rope_tables = [graph.weight(angles.cos()), graph.weight(angles.sin())]

    def last_state(self, depth: int) -> str:
        state = "embeddings"
        for layer in range(depth):
            attended = self.attention(layer, state)
            if layer == depth - 1:
                # As in Tacit and llama.cpp, the deepest layer finishes only the row that is read.
                state = self.last_row(state)
                attended = self.last_row(attended)
            update = self.project(attended, f"layers.{layer}.self_attn.o_proj")
            [state] = self.graph.node("Add", [state, update])
            [state] = self.graph.node("Add", [state, self.mlp(layer, state)])
        return self.norm(state, "norm")

    def attention(self, layer: int, state: str) -> str:
        normed = self.norm(state, f"layers.{layer}.input_layernorm")
        packed = self.project(normed, *(f"layers.{layer}.self_attn.{part}_proj" for part in "qkv"))
        uses_rope = self.model.uses_rope(layer)
        # Keys and values are packed with the queries, and there are no past ones.
        inputs = [packed, "", "", "", "", "last_position", "length"]
        return self.graph.node(
            "GroupQueryAttention",
            inputs + self.rope_tables if uses_rope else inputs,
            outputs=3,
            domain=FUSED,
            num_heads=self.model.config["num_attention_heads"],
            kv_num_heads=self.model.config["num_key_value_heads"],
            do_rotary=int(uses_rope),
        )[0]

    def mlp(self, layer: int, state: str) -> str:
        normed = self.norm(state, f"layers.{layer}.post_attention_layernorm")
        gate = self.project(normed, f"layers.{layer}.mlp.gate_proj")
        up = self.project(normed, f"layers.{layer}.mlp.up_proj")
        # With an alpha of one, this is SiLU.
        [gate] = self.graph.node("QuickGelu", [gate], domain=FUSED, alpha=1.0)
        [gated] = self.graph.node("Mul", [gate, up])
        return self.project(gated, f"layers.{layer}.mlp.down_proj")

    def project(self, rows: str, *names: str) -> str:
        return self.dense(self.graph, rows, torch.cat([self.weight(name) for name in names]))

    def norm(self, rows: str, name: str) -> str:
        inputs = [rows, self.graph.weight(self.weight(name))]
        epsilon = self.model.config["rms_norm_eps"]
        return self.graph.node("SimplifiedLayerNormalization", inputs, epsilon=epsilon)[0]

    def last_row(self, rows: str) -> str:
        return self.graph.node("Gather", [rows, self.graph.indices(-1)], axis=1)[0]

    def weight(self, name: str) -> torch.Tensor:
        return self.weights[f"model.{name}.weight"].float()
