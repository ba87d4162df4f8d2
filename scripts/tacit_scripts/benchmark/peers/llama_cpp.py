"""Runs llama.cpp, with whichever of its options are fastest here."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import llama_cpp
import torch

from tacit_scripts.benchmark.checkpoint import Checkpoint
from tacit_scripts.benchmark.peers import gguf_export
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.process import seconds_of
from tacit_scripts.report import progress

KV_TYPES = {"f16": llama_cpp.GGML_TYPE_F16, "f32": llama_cpp.GGML_TYPE_F32}
BATCH_SIZES = (128, 512, 2048)


@dataclass(frozen=True)
class Options:
    flash_attention: bool
    batch: int
    kv_type: str

    def __str__(self) -> str:
        flash = "on" if self.flash_attention else "off"
        return f"flash attention {flash}, batch {self.batch}, {self.kv_type} KV"


class LlamaCpp:
    """Runs the LM head for one token only."""

    def __init__(self, gguf: Path, options: Options, context: int, threads: int) -> None:
        self.options = options
        self.model = llama_cpp.Llama(
            str(gguf),
            n_ctx=context,
            n_batch=context,
            n_ubatch=options.batch,
            flash_attn=options.flash_attention,
            type_k=KV_TYPES[options.kv_type],
            type_v=KV_TYPES[options.kv_type],
            n_threads=threads,
            n_threads_batch=threads,
            n_gpu_layers=0,
            verbose=False,
        )

    def seconds(self, tokens: Sequence[int]) -> float:
        self.model.reset()  # type: ignore[no-untyped-call, unused-ignore]
        return seconds_of(lambda: self.model.eval(tokens))

    def last_logits(self, tokens: Sequence[int]) -> torch.Tensor:
        self.seconds(tokens)
        logits = llama_cpp.llama_get_logits_ith(self.model.ctx, -1)
        return torch.tensor(logits[: self.model.n_vocab()])

    def close(self) -> None:
        self.model.close()


def tuned_llamas(
    model: Checkpoint,
    settings: Settings,
    weight_type: str,
    prompts: Sequence[Sequence[int]],
    *,
    depth: int,
    tuning_depth: int,
) -> list[LlamaCpp]:
    """Returns one instance for each prompt. A few layers are enough to rank the options."""
    shallow = gguf_export.export(model, settings.work, tuning_depth, weight_type)
    whole = gguf_export.export(model, settings.work, depth, weight_type)
    progress("finding llama.cpp's fastest options")
    threads = settings.threads
    return [
        LlamaCpp(whole, fastest_options(shallow, prompt, threads), len(prompt), threads)
        for prompt in prompts
    ]


def fastest_options(gguf: Path, tokens: Sequence[int], threads: int) -> Options:
    batches = sorted({min(batch, len(tokens)) for batch in BATCH_SIZES})
    candidates = [Options(*choice) for choice in product((True, False), batches, KV_TYPES)]

    def seconds(options: Options) -> float:
        with closing(LlamaCpp(gguf, options, len(tokens), threads)) as peer:
            # The first pass also maps the buffers.
            return min(peer.seconds(tokens) for _ in range(2))

    finalists = sorted(candidates, key=seconds)[:3]
    # Timed again, so that one lucky moment does not decide.
    return min(finalists, key=seconds)
