"""Holds what the steps of a check share: the device, the backbone's shape and a deadline."""

import argparse
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import torch
from transformers import AutoConfig, AutoModel

from tacit_scripts.checkout import backbone
from tacit_scripts.process import seconds_of
from tacit_scripts.records import Json
from tacit_scripts.tacit import Tacit


class Session:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.tacit = Tacit(args.tacit, quiet=True)
        self.flags = [f"--device={args.device}", "--dtype=bf16"]
        self.torch_device = "mps" if args.device == "metal" else args.device
        self.shape = backbone(args.shape)["shape"]
        self.deadline = time.monotonic() + args.seconds

    def seconds_left(self) -> float:
        return float(self.deadline - time.monotonic())

    def lines(self, *args: object, stdin: str = "") -> list[Json]:
        timeout = self.seconds_left()
        return self.tacit.lines(*args, *self.flags, stdin=stdin, timeout=timeout, partial=True)

    def model(self, layers: int) -> Any:
        config = AutoConfig.for_model(**self.shape | {"num_hidden_layers": layers})
        build: Callable[..., Any] = AutoModel.from_config
        with torch.device(self.torch_device):
            return build(config, dtype=torch.bfloat16, attn_implementation="sdpa").eval()

    def ids(self, tokens: int) -> torch.Tensor:
        return torch.randint(1000, (1, tokens), device=self.torch_device)

    def milliseconds(self, work: Callable[[], torch.Tensor]) -> float:
        times = [seconds_of(lambda: work().cpu()) for _ in range(self.args.runs + 1)]
        return 1000 * median(times[1:])
