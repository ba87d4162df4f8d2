"""Tunes each peer on the large backbone, and checks it against transformers in f32."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch

from tacit_scripts.benchmark import engine
from tacit_scripts.benchmark.checkpoint import LARGE
from tacit_scripts.benchmark.peers.llama_cpp import tuned_llamas
from tacit_scripts.benchmark.peers.onnx_runtime import OnnxRuntime, fastest_form
from tacit_scripts.benchmark.peers.pytorch import PyTorch, fastest_dtype
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.process import ScriptError
from tacit_scripts.report import progress

# The deepest layer finishes only one row, so two layers are the fewest that show a whole one.
TUNING_DEPTH = 2
# The fourth layer is the first without rotation.
CHECK_DEPTH = 4
# Enough to bring every weight back into memory, should another contender have pushed it out.
WARM_UP_TOKENS = 8
# These are shares of the logits' spread. A wrongly written model is off by most of it.
F32_TOLERANCE = 1e-3
Q8_TOLERANCE = 0.25


class Timed(Protocol):
    def seconds(self, tokens: Sequence[int]) -> float: ...


@dataclass(frozen=True)
class Peer:
    options: str
    logit_error: float
    # Each prompt, with the instance that runs it.
    runs: Sequence[tuple[Timed, Sequence[int]]]

    def timings(self) -> list[float]:
        for instance, prompt in self.runs:
            instance.seconds(prompt[:WARM_UP_TOKENS])
        return [instance.seconds(prompt) for instance, prompt in self.runs]


def prepare(settings: Settings, prompts: list[list[int]]) -> dict[str, Peer]:
    example = json.loads(engine.EXAMPLE.read_text())
    [text] = engine.token_ids(settings, [example], "--model", LARGE.name)
    depth = settings.depth
    threads = settings.threads
    tuning_depth = min(depth, TUNING_DEPTH)

    check_onnx_graph(settings, text)
    progress("finding ONNX Runtime's fastest form, and PyTorch's fastest type")
    form = fastest_form(LARGE, settings, tuning_depth, prompts)
    dtype = fastest_dtype(LARGE, threads)
    onnx = OnnxRuntime(LARGE, settings, depth, form)
    llamas = tuned_llamas(LARGE, settings, "Q8_0", prompts, depth=depth, tuning_depth=tuning_depth)

    progress("comparing the peers with transformers")
    pytorch = PyTorch(LARGE, depth, threads, warm_up=1)
    expected = pytorch.last_logits(text)
    onnx_error = error_of(pytorch.logits_of(onnx.prefill(text)), expected)
    llama_error = max(
        error_of(llama.last_logits(text), expected)
        for llama, prompt in zip(llamas, prompts, strict=True)
        if len(text) <= len(prompt)
    )
    require_same_model("GGUF file", llama_error, Q8_TOLERANCE)
    pytorch_error = 0.0
    if dtype != "f32":
        del pytorch
        pytorch = PyTorch(LARGE, depth, threads, dtype, warm_up=1)
        pytorch_error = error_of(pytorch.last_logits(text), expected)

    llama_runs = list(zip(llamas, prompts, strict=True))
    options = "; ".join(f"{llama.options} at {len(prompt):,}" for llama, prompt in llama_runs)
    return {
        "PyTorch": Peer(dtype, pytorch_error, [(pytorch, prompt) for prompt in prompts]),
        "llama.cpp": Peer(f"Q8_0; {options}", llama_error, llama_runs),
        "ONNX Runtime": Peer(form, onnx_error, [(onnx, prompt) for prompt in prompts]),
    }


def check_onnx_graph(settings: Settings, text: list[int]) -> None:
    """Checks the graph in f32, since outliers can put a right graph far off in dynamic int8."""
    depth = min(settings.depth, CHECK_DEPTH)
    state = OnnxRuntime(LARGE, settings, depth, "f32").prefill(text)
    original = PyTorch(LARGE, depth, settings.threads, warm_up=1)
    error = error_of(original.logits_of(state), original.last_logits(text))
    require_same_model("ONNX graph", error, F32_TOLERANCE)


def error_of(logits: torch.Tensor, expected: torch.Tensor) -> float:
    """Returns the root mean square error, over the standard deviation of the expected logits."""
    return float((logits - expected).square().mean().sqrt() / expected.std())


def require_same_model(what: str, error: float, tolerance: float) -> None:
    if not error < tolerance:
        raise ScriptError(f"the {what} is another model: its logits are {error:.1%} off")
