"""On a GPU: Tacit's parity, then its speed beside transformers, on random weights of a real shape.

It needs only the binary, this repository's `models` folder, PyTorch and transformers. It goes on
past a step that fails, and writes --json after each. It fails on an error or on parity, never on
speed. `--device cpu --depth 2 --tokens 63 --cached 65 --runs 1` rehearses it without a GPU.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoConfig, AutoModel

from tacit_scripts.checkout import ROOT

PARITY_LAYERS, PARITY_TOLERANCE = 2, 0.03
STEP_TOKENS = 127
TEMPLATE = "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>{% endfor %}"

Figures = dict[str, Any]


class Machine:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.torch_device = "mps" if args.device == "metal" else args.device
        self.shape = json.loads((ROOT / f"models/{args.shape}.json").read_bytes())["shape"]
        self.deadline = time.monotonic() + args.seconds

    def run(self, command: list[object], sent: str = "") -> subprocess.CompletedProcess[str]:
        words = [*map(str, command), f"--device={self.args.device}", "--dtype=bf16"]
        left = self.deadline - time.monotonic()
        return subprocess.run(
            words, input=sent, capture_output=True, text=True, timeout=left, check=False
        )

    def tacit(self, *words: object, sent: str = "") -> list[Any]:
        done = self.run([self.args.tacit, *words], sent)
        if not done.stdout:
            raise RuntimeError(done.stderr.strip())
        return [json.loads(line) for line in done.stdout.splitlines()]

    def model(self, layers: int) -> Any:
        config = AutoConfig.for_model(**self.shape | {"num_hidden_layers": layers})
        build: Callable[..., Any] = AutoModel.from_config
        with torch.device(self.torch_device):
            return build(config, dtype=torch.bfloat16, attn_implementation="sdpa").eval()

    def ids(self, tokens: int) -> torch.Tensor:
        return torch.randint(1000, (1, tokens), device=self.torch_device)

    def milliseconds(self, work: Callable[[], torch.Tensor]) -> float:
        times = []
        for _ in range(self.args.runs + 1):
            start = time.perf_counter()
            work().cpu()
            times.append(time.perf_counter() - start)
        return 1000 * median(times[1:])


def save(model: Any, folder: Path) -> None:
    """With a tokenizer of single bytes."""
    model.save_pretrained(folder)
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({byte: index for index, byte in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_special_tokens(["<s>", "</s>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "chat_template.jinja").write_text(TEMPLATE, encoding="utf-8")


def self_test(machine: Machine, path: str) -> Figures:
    check = machine.tacit("check", "--json", f"--kernels={path}")[0]
    return {"passed": check["passed"]} | {each["name"]: each["error"] for each in check["checks"]}


def parity(machine: Machine, path: str) -> Figures:
    """Against transformers in f32."""
    tokens = machine.args.tokens
    model, words = machine.model(PARITY_LAYERS), "Pay the bill, if it is right. " * tokens
    # They share a prefix and a batch, so all but the first come partly from the cache.
    runs = [[{"role": "user", "content": words[:length]}] for length in (tokens, 9, tokens // 2)]
    with tempfile.TemporaryDirectory() as folder:
        save(model, Path(folder))
        flags = [f"--model={folder}", f"--layers={PARITY_LAYERS}", f"--kernels={path}"]
        records = machine.tacit("activations", "-", *flags, sent="\n".join(map(json.dumps, runs)))
    errors, model = [], model.float()
    for record, _ in zip(records, runs, strict=True):
        ids = torch.tensor([record["token_ids"]], device=machine.torch_device)
        states = model(ids).last_hidden_state[0].cpu()
        for pooling, expected in [("last", states[-1]), ("mean", states.mean(0))]:
            ours = torch.tensor(record["features"][f"{PARITY_LAYERS}.{pooling}"])
            errors.append(float((ours - expected).norm() / expected.norm()))
    return {"passed": all(error <= PARITY_TOLERANCE for error in errors), "error": max(errors)}


def sanitizer(machine: Machine) -> Figures:
    checked = ["--error-exitcode=1", machine.args.tacit, "check", "--kernels=fused"]
    done = machine.run(["compute-sanitizer", *checked])
    return {"passed": done.returncode == 0, "output": done.stdout[-2000:]}


def peer(machine: Machine) -> Figures:
    """Transformers' times, and the rate of a product as large as the decoder's."""
    model, tokens = machine.model(machine.args.depth), machine.args.tokens
    cold, new = machine.ids(tokens), machine.ids(STEP_TOKENS)
    cache = model(machine.ids(machine.args.cached), use_cache=True).past_key_values

    def step() -> Any:
        states = model(new, past_key_values=cache, use_cache=True).last_hidden_state
        cache.crop(-STEP_TOKENS)
        return states[0, -1]

    width, inner = (machine.shape[f"{name}_size"] for name in ("hidden", "intermediate"))
    rows, repeats = 4 * (tokens + 1), 20
    x, weight = (
        torch.randn(count, width, dtype=torch.bfloat16, device=new.device)
        for count in (rows, inner)
    )
    products = machine.milliseconds(
        lambda: torch.stack([(x @ weight.T)[0, 0].clone() for _ in range(repeats)])
    )
    return {
        "cold_ms": machine.milliseconds(
            lambda: model(cold, use_cache=False).last_hidden_state[0, -1]
        ),
        "step_ms": machine.milliseconds(step),
        "matrix_tflops": 2 * rows * width * inner * repeats / products / 1e9,
    }


def speed(machine: Machine, path: str, report: dict[str, Figures]) -> Figures:
    args = machine.args
    shape = [f"--shape={args.shape}", f"--depth={args.depth}", f"--runs={args.runs}"]
    bench = partial(machine.tacit, "bench", *shape, f"--kernels={path}", "--json")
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


def attempt(machine: Machine, step: Callable[[Machine], Figures]) -> Figures:
    if time.monotonic() >= machine.deadline:
        return {"passed": False, "error": "no time was left"}
    try:
        with torch.inference_mode():
            return step(machine)
    except Exception as error:  # noqa: BLE001 (Time on a GPU is short, so the other steps still run.)
        return {"passed": False, "error": repr(error)}
    finally:
        with suppress(RuntimeError):
            torch.cuda.empty_cache()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tacit", type=Path, default=ROOT / "target/release/tacit")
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
    machine, is_cuda = Machine(args), args.device.startswith("cuda")

    report: dict[str, Figures] = {}
    steps: dict[str, Callable[[Machine], Figures]] = {"transformers": peer}
    for path in ["fused", "plain"] if is_cuda else ["plain"]:
        steps[f"{path} self-test"] = partial(self_test, path=path)
        steps[f"{path} parity"] = partial(parity, path=path)
        steps[f"{path} speed"] = partial(speed, path=path, report=report)
    if is_cuda and shutil.which("compute-sanitizer"):
        steps["sanitizer"] = sanitizer
    for name, step in steps.items():
        report[name] = attempt(machine, step)
        args.json.write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
        print(name)
        for key, value in report[name].items():
            shown = f"{value:.3g}" if isinstance(value, float) else value
            print(f"  {key:22}{shown}", flush=True)
    if failed := [name for name, own in report.items() if not own.get("passed", True)]:
        sys.exit(f"Failed: {', '.join(failed)}")
