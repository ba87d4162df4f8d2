"""Describes the models that the contenders run, and the arithmetic they take."""

import random
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from tacit_scripts.checkout import backbone
from tacit_scripts.records import Json, read_json


@dataclass(frozen=True)
class Checkpoint:
    # Tacit's built-in name for it.
    name: str
    repository: str
    revision: str
    shards: tuple[str, ...]

    @classmethod
    def built_in(cls, name: str, *shards: str) -> "Checkpoint":
        manifest = backbone(name)
        return cls(name, manifest["id"], manifest["revision"], shards)

    def __str__(self) -> str:
        return f"{self.repository} at {self.revision[:8]}"

    def _download(self, file: str) -> Path:
        return Path(hf_hub_download(self.repository, file, revision=self.revision))

    @cached_property
    def folder(self) -> Path:
        """Downloads the config and all the weights, and returns their folder."""
        index = ["model.safetensors.index.json"] if len(self.shards) > 1 else []
        for file in [*index, *self.shards]:
            self._download(file)
        return self._download("config.json").parent

    @cached_property
    def config(self) -> Json:
        return dict(read_json(self._download("config.json")))

    @property
    def layers(self) -> int:
        return int(self.config["num_hidden_layers"])

    @property
    def context(self) -> int:
        return int(self.config["max_position_embeddings"])

    @property
    def head_width(self) -> int:
        return int(self.config["hidden_size"] // self.config["num_attention_heads"])

    @property
    def label(self) -> str:
        """Returns the prefix for the names of files that are made from these weights."""
        return f"{self.name}-{self.revision[:8]}"

    def uses_rope(self, layer: int) -> bool:
        # Despite its name, the list holds a one for each layer that does rotate.
        return "no_rope_layers" not in self.config or bool(self.config["no_rope_layers"][layer])

    def weights(self) -> dict[str, torch.Tensor]:
        """Maps the weights into memory, so that only those that are used are read."""
        return {
            name: weight
            for shard in self.shards
            for name, weight in load_file(self.folder / shard).items()
        }

    def random_tokens(self, length: int) -> list[int]:
        return random.Random(0).choices(range(self.config["vocab_size"]), k=length)

    def operations(self, tokens: int, depth: int) -> int:
        """Returns the multiplications and additions of a prefill's matrix products."""
        width = self.config["hidden_size"]
        mlp_width = self.config["intermediate_size"]
        kv_width = self.head_width * self.config["num_key_value_heads"]
        dense = tokens * width * (2 * width + 2 * kv_width + 3 * mlp_width)
        # Scores and weighted values, each over the causal half of the square.
        attention = 2 * (tokens * tokens // 2) * width
        return int(2 * depth * (dense + attention))


SMALL = Checkpoint.built_in("smollm2-135m", "model.safetensors")
LARGE = Checkpoint.built_in(
    "smollm3-3b", "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
)
