"""Measures the machine's f32 matrix product rate: the ceiling for any f32 prefill."""

from functools import partial

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from tacit_scripts.process import seconds_of

# Rows, inner length and columns. The last is the model's fused gate and up projection.
SHAPES = [(2048, 2048, 2048), (4096, 1024, 2048), (2048, 576, 3072)]
REPEATS = 3


def best_rate(threads: int) -> float:
    """Returns the best operations a second of PyTorch's and NumPy's BLAS, over all shapes."""
    torch.set_num_threads(threads)
    rates: list[float] = []
    with threadpool_limits(threads):
        for rows, inner, columns in SHAPES:
            left = torch.randn(rows, inner)
            right = torch.randn(inner, columns)
            out = torch.zeros(rows, columns)
            for multiply in (
                partial(torch.mm, left, right, out=out),
                partial(np.matmul, left.numpy(), right.numpy(), out=out.numpy()),
            ):
                seconds = min(seconds_of(multiply) for _ in range(REPEATS))
                rates.append(2 * rows * inner * columns / seconds)
    return max(rates)
