"""Times Tacit and transformers on the same shape."""

from functools import partial
from statistics import median
from typing import Any

import torch

from tacit_scripts.gpu.session import Session
from tacit_scripts.records import Json

STEP_TOKENS = 127


def peer(session: Session) -> Json:
    """Times transformers, and a matrix product as large as the decoder's."""
    model = session.model(session.args.depth)
    tokens = session.args.tokens
    cold = session.ids(tokens)
    new = session.ids(STEP_TOKENS)
    cache = model(session.ids(session.args.cached), use_cache=True).past_key_values

    def step() -> Any:
        states = model(new, past_key_values=cache, use_cache=True).last_hidden_state
        cache.crop(-STEP_TOKENS)
        return states[0, -1]

    width, inner = (session.shape[f"{name}_size"] for name in ("hidden", "intermediate"))
    rows = 4 * (tokens + 1)
    repeats = 20
    x, weight = (
        torch.randn(count, width, dtype=torch.bfloat16, device=new.device)
        for count in (rows, inner)
    )
    products = session.milliseconds(
        lambda: torch.stack([(x @ weight.T)[0, 0].clone() for _ in range(repeats)])
    )
    return {
        "cold_ms": session.milliseconds(
            lambda: model(cold, use_cache=False).last_hidden_state[0, -1]
        ),
        "step_ms": session.milliseconds(step),
        "matrix_tflops": 2 * rows * width * inner * repeats / products / 1e9,
    }


def speed(session: Session, kernels: str, report: dict[str, Json]) -> Json:
    args = session.args
    shape = [f"--shape={args.shape}", f"--depth={args.depth}", f"--runs={args.runs}"]
    bench = partial(session.lines, "bench", *shape, f"--kernels={kernels}", "--json")
    cold = bench(f"--tokens={args.tokens}")[0]
    step = bench(f"--tokens={STEP_TOKENS}", f"--cached={args.cached}")[0]
    load = bench(f"--tokens={args.tokens // 4}", "--concurrent=16")[0]
    ours = {"cold_ms": 1000 * median(cold["seconds"]), "step_ms": 1000 * median(step["seconds"])}
    ours["load_tflops"] = load["flops"] / 1e12
    if (theirs := report["transformers"]).get("passed", True):
        ours["cold_speedup"] = theirs["cold_ms"] / ours["cold_ms"]
        ours["step_speedup"] = theirs["step_ms"] / ours["step_ms"]
        ours["share_of_matrix_rate"] = ours["load_tflops"] / theirs["matrix_tflops"]
    return ours
