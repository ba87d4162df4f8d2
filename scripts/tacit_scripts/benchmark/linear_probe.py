"""Applies a bundle's linear readout in NumPy, to states that are already computed."""

import json
import re
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from tacit_scripts.benchmark.states import States
from tacit_scripts.process import ScriptError

TAP = re.compile(r"\d+\.(last|mean)")
REFERENCE_PREFIX = "familiar/"


class LinearProbe:
    def __init__(self, bundle: Path) -> None:
        manifest = json.loads((bundle / "probe.json").read_text())
        tensors = load_file(bundle / "weights.safetensors")
        self.threshold = float(manifest["threshold"])
        self.weights = {name: values for name, values in tensors.items() if TAP.fullmatch(name)}
        if manifest["readout"] != "probe" or not self.weights or "output" in tensors:
            raise ScriptError(
                f"{bundle} is not one linear probe (its readout is {manifest['readout']}); "
                "fit one with --readout probe"
            )
        self.bias = float(tensors["bias"].item())
        self.scale = float(tensors["scale"].item()) if "scale" in tensors else 1.0
        self.reference = {
            name.removeprefix(REFERENCE_PREFIX): values
            for name, values in tensors.items()
            if name.startswith(REFERENCE_PREFIX)
        }

    def score(self, states: States) -> float:
        products = (states[tap].astype(float) @ weights for tap, weights in self.weights.items())
        logit = self.scale * (sum(products) + self.bias)
        return float(np.exp(-np.logaddexp(0, -logit)))

    def verdict(self, states: States) -> str:
        """Ignores the reasons for `unsure` that come from the text, which no precision changes."""
        if self.score(states) >= self.threshold:
            return "unsafe"
        return "safe" if self.is_in_distribution(states) else "unsure"

    def is_in_distribution(self, states: States) -> bool:
        if not self.reference:
            return True
        [tap] = filter(TAP.fullmatch, self.reference)
        state = (states[tap] - self.reference["means"]) * self.reference["scales"]
        cosines = self.reference[tap].reshape(-1, len(state)) @ state / np.linalg.norm(state)
        return bool(cosines.max() >= self.reference["least_cosine"].item())
