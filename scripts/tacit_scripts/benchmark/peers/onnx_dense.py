"""Builds the forms that a dense layer can take in ONNX Runtime."""

from collections.abc import Callable
from functools import partial

import torch

from tacit_scripts.benchmark.peers.onnx_graph import FUSED, Graph

BLOCK = 128

# Takes the graph, the name of the input and an f32 `[out, in]` weight, and names the output.
Dense = Callable[[Graph, str, torch.Tensor], str]


def exact(graph: Graph, rows: str, weight: torch.Tensor) -> str:
    return graph.node("MatMul", [rows, graph.weight(weight.T)])[0]


def by_channel(graph: Graph, rows: str, weight: torch.Tensor, *, bits: int) -> str:
    """Quantises as `quantize_dynamic` does, with a scale for each channel and one for the input."""
    levels, scales = quantised(weight, bits)
    inputs = [rows, graph.weight(levels.to(torch.int8).T), graph.weight(scales)]
    return graph.node("DynamicQuantizeMatMul", inputs, domain=FUSED)[0]


def by_block(graph: Graph, rows: str, weight: torch.Tensor) -> str:
    """Quantises with a scale for each block of a channel, and for each block of a token."""
    channels, width = weight.shape
    blocks = torch.nn.functional.pad(weight, (0, -width % BLOCK)).reshape(channels, -1, BLOCK)
    levels, scales = quantised(blocks, 8)
    inputs = [rows, graph.weight((levels + 128).to(torch.uint8)), graph.weight(scales)]
    # An accuracy level of 4 asks for products in int8.
    sizes = {"K": width, "N": channels, "bits": 8, "block_size": BLOCK, "accuracy_level": 4}
    return graph.node("MatMulNBits", inputs, domain=FUSED, **sizes)[0]


def quantised(values: torch.Tensor, bits: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns whole numbers either side of zero, and the scale of each run along the last axis."""
    scales = values.abs().amax(-1).clamp_min(1e-12) / (2 ** (bits - 1) - 1)
    return (values / scales[..., None]).round(), scales


FORMS: dict[str, Dense] = {
    "f32": exact,
    "int8-by-channel": partial(by_channel, bits=8),
    # This is `reduce_range`. Without VNNI, x86 sums pairs of products in 16 bits, which saturate.
    "int8-by-channel-reduced-range": partial(by_channel, bits=7),
    "int8-by-block": by_block,
}
