"""Pooled hidden states as arrays."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tacit_client.lab._command import run
from tacit_client.lab._options import ActivationOptions, flags_of


def activations(
    frame: pd.DataFrame, **options: Unpack[ActivationOptions]
) -> dict[str, NDArray[np.float32]]:
    """A `[rows, width]` array for each tap, such as `"12.mean"`, in the frame's order.

    If any row cannot be read, this raises `TacitError`.
    """
    with TemporaryDirectory() as folder:
        file = Path(folder, "states.npz")
        flags = [*flags_of(options, ActivationOptions), f"--output={file}"]
        run("activations", frame, flags).checked()
        with np.load(file) as arrays:
            return {name: arrays[name] for name in arrays if name not in ("id", "label")}
