"""Measures peak resident memory on a long input, each contender in a process of its own."""

from tacit_scripts.benchmark import engine, synthetic
from tacit_scripts.benchmark.peers import pytorch
from tacit_scripts.benchmark.section import Row, Section
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.process import peak_bytes, python_module
from tacit_scripts.tacit import WHOLE_RUNS

TOKENS = 8000


def measure(settings: Settings) -> Section:
    depth = engine.probe_depth(settings)
    request = synthetic.trajectory(settings, tokens=TOKENS, messages=20, seed=0)
    path = engine.write_input(settings, [request])
    ours = (
        peak_bytes(engine.command(settings, "score", path, WHOLE_RUNS, "--json", "--no-cache"))
        / 2**20
    )
    peer = [*python_module(pytorch.__name__), depth, settings.threads, TOKENS]
    theirs = peak_bytes(peer) / 2**20
    row = Row(
        f"Peak memory at {TOKENS:,} tokens, cache off",
        f"{ours / theirs:.2f}× PyTorch's ({ours:,.0f} MiB against {theirs:,.0f} MiB)",
        "below PyTorch's",
        ours < theirs,
    )
    method = (
        "The peak resident size of a whole process, libraries and loading included, "
        f"that runs {depth} layers in f32."
    )
    return Section([row], method, {"tacit_mib": ours, "pytorch_mib": theirs})
