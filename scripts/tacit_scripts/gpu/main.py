"""Check Tacit's parity and speed on a GPU, beside transformers, on random weights of a real shape.

It needs only the binary, this checkout, PyTorch and transformers. It goes on
past a step that fails, and writes --json after each. It fails on an error or on parity, never on
speed. `--device cpu --depth 2 --tokens 63 --cached 65 --runs 1` rehearses it without a GPU.
"""

import argparse
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import torch

from tacit_scripts.gpu.checks import parity, sanitizer, self_test
from tacit_scripts.gpu.session import Session
from tacit_scripts.gpu.speed import peer, speed
from tacit_scripts.records import Json, write_json
from tacit_scripts.tacit import add_binary_flag


def attempt(session: Session, step: Callable[[Session], Json]) -> Json:
    if session.seconds_left() <= 0:
        return {"passed": False, "error": "no time was left"}
    try:
        with torch.inference_mode():
            return step(session)
    except Exception as error:  # noqa: BLE001 (Time on a GPU is short, so the other steps still run.)
        return {"passed": False, "error": repr(error)}
    finally:
        with suppress(RuntimeError):
            torch.cuda.empty_cache()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_binary_flag(parser)
    parser.add_argument("--json", type=Path, default="gpu_check.json")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--shape", default="qwen3-4b")
    parser.add_argument("--depth", type=int, default=24)
    parser.add_argument("--tokens", type=int, default=2047)
    parser.add_argument("--cached", type=int, default=4001)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--seconds", type=float, default=420, help="after which no step starts")
    args = parser.parse_args()
    torch.manual_seed(0)
    session = Session(args)
    is_cuda = args.device.startswith("cuda")

    report: dict[str, Json] = {}
    steps: dict[str, Callable[[Session], Json]] = {"transformers": peer}
    for kernels in ["fused", "plain"] if is_cuda else ["plain"]:
        steps[f"{kernels} self-test"] = partial(self_test, kernels=kernels)
        steps[f"{kernels} parity"] = partial(parity, kernels=kernels)
        steps[f"{kernels} speed"] = partial(speed, kernels=kernels, report=report)
    if is_cuda and shutil.which("compute-sanitizer"):
        steps["sanitizer"] = sanitizer
    for name, step in steps.items():
        report[name] = attempt(session, step)
        write_json(args.json, report)
        print(name)
        for key, value in report[name].items():
            shown = f"{value:.3g}" if isinstance(value, float) else value
            print(f"  {key:22}{shown}", flush=True)
    if failed := [name for name, own in report.items() if not own.get("passed", True)]:
        sys.exit(f"Failed: {', '.join(failed)}")
