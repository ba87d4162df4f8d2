"""Runs ONNX Runtime, with whichever of its int8 forms is fastest here."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from tacit_scripts.benchmark import machine
from tacit_scripts.benchmark.checkpoint import Checkpoint
from tacit_scripts.benchmark.peers import onnx_export
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.process import seconds_of


class OnnxRuntime:
    """Runs the decoder without an LM head."""

    def __init__(self, model: Checkpoint, settings: Settings, depth: int, form: str) -> None:
        self.embeddings = model.weights()["model.embed_tokens.weight"]
        graph = onnx_export.export(model, settings.work, depth, form)
        self.session = session_of(graph, settings.threads)

    def prefill(self, tokens: Sequence[int]) -> torch.Tensor:
        """Returns the last token's hidden state."""
        inputs = {
            "embeddings": self.embeddings[torch.tensor([tokens])].float().numpy(),
            "last_position": np.array([len(tokens) - 1], np.int32),
            "length": np.array(len(tokens), np.int32),
        }
        [states] = self.session.run(None, inputs)
        return torch.from_numpy(states)[0, -1]

    def seconds(self, tokens: Sequence[int]) -> float:
        return seconds_of(lambda: self.prefill(tokens))


def session_of(graph: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Its threads would otherwise go on spinning in the next contender's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def fastest_form(
    model: Checkpoint, settings: Settings, depth: int, prompts: Sequence[Sequence[int]]
) -> str:
    def seconds_a_token(form: str) -> float:
        peer = OnnxRuntime(model, settings, depth, form)
        return sum(min(peer.seconds(prompt) for _ in range(3)) / len(prompt) for prompt in prompts)

    saturates = machine.has_avx2() and not machine.has_vnni()
    by_channel = "int8-by-channel-reduced-range" if saturates else "int8-by-channel"
    return min([by_channel, "int8-by-block"], key=seconds_a_token)
