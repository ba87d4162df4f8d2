"""Runs PyTorch with transformers, as a careful user would run it for a hidden state.

Run as a program with the arguments DEPTH THREADS TOKENS, it does one prefill of the small model.
"""

import sys
from collections.abc import Sequence

import torch
import transformers

from tacit_scripts.benchmark.checkpoint import SMALL, Checkpoint
from tacit_scripts.process import seconds_of

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
# Enough to be bound by arithmetic. Where bf16 is emulated, even these take seconds a layer.
TRIAL_TOKENS = 64


class PyTorch:
    """Loads `depth` layers and no LM head, and keeps no keys or values."""

    def __init__(
        self, model: Checkpoint, depth: int, threads: int, dtype: str = "f32", warm_up: int = 512
    ) -> None:
        torch.set_num_threads(threads)
        # It would list every layer that is left unloaded.
        transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call, unused-ignore]
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call, unused-ignore]
        self.model = transformers.AutoModel.from_pretrained(
            model.folder,
            num_hidden_layers=depth,
            dtype=DTYPES[dtype],
            attn_implementation="sdpa",
        )
        self.prefill(model.random_tokens(warm_up))

    def prefill(self, tokens: Sequence[int]) -> torch.Tensor:
        """Returns the last token's hidden state."""
        with torch.inference_mode():
            output = self.model(torch.tensor([tokens]), use_cache=False)
        states: torch.Tensor = output.last_hidden_state
        return states[0, -1].float()

    def seconds(self, tokens: Sequence[int]) -> float:
        return seconds_of(lambda: self.prefill(tokens))

    def logits_of(self, state: torch.Tensor) -> torch.Tensor:
        tied_head: torch.Tensor = self.model.embed_tokens.weight.detach()
        return tied_head.float() @ state

    def last_logits(self, tokens: Sequence[int]) -> torch.Tensor:
        return self.logits_of(self.prefill(tokens))


def fastest_dtype(model: Checkpoint, threads: int) -> str:
    tokens = model.random_tokens(TRIAL_TOKENS)

    def seconds(dtype: str) -> float:
        one_layer = PyTorch(model, 1, threads, dtype, warm_up=1)
        return min(one_layer.seconds(tokens) for _ in range(2))

    return min(DTYPES, key=seconds)


if __name__ == "__main__":
    depth, threads, length = map(int, sys.argv[1:])
    PyTorch(SMALL, depth, threads).prefill(SMALL.random_tokens(length))
