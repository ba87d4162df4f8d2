"""Peak resident memory on a long input, each contender in a process of its own."""

import sys

from tacit_scripts.benchmark import engine as tacit
from tacit_scripts.benchmark import synthetic
from tacit_scripts.benchmark.findings import Findings, Row
from tacit_scripts.benchmark.peers import pytorch
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.checkout import ROOT
from tacit_scripts.process import peak_bytes

TOKENS = 8000


def measure(settings: Settings) -> Findings:
    depth = tacit.probe_depth(settings)
    request = synthetic.trajectory(settings, tokens=TOKENS, messages=20, seed=0)
    path = tacit.write_input(settings, [request])
    ours = (
        peak_bytes(tacit.command(settings, "score", path, tacit.WHOLE_RUNS, "--json", "--no-cache"))
        / 2**20
    )
    peer = [sys.executable, "-m", pytorch.__name__, depth, settings.threads, TOKENS]
    theirs = peak_bytes(peer, env={"PYTHONPATH": str(ROOT / "scripts")}) / 2**20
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
    return Findings([row], method, {"tacit_mib": ours, "pytorch_mib": theirs})
