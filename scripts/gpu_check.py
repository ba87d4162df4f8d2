"""On a GPU: Tacit's parity, then its speed beside transformers, on random weights of a real shape.

It needs only the binary, PyTorch and transformers, and downloads nothing. With `--device cpu
--depth 2 --tokens 64 --cached 64` it rehearses without a GPU. It fails on parity, never on speed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoConfig, AutoModel

ROOT = Path(__file__).resolve().parent.parent
PARITY_LAYERS, PARITY_TOLERANCE = 2, 0.03
TEMPLATE = "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>{% endfor %}"


class Machine:
    def __init__(self, args: argparse.Namespace) -> None:
        self.binary, self.device, self.runs, self.name = (
            args.tacit,
            args.device,
            args.runs,
            args.shape,
        )
        self.torch_device = "mps" if args.device == "metal" else args.device
        self.shape = json.loads((ROOT / f"models/{args.shape}.json").read_bytes())["shape"]

    def tacit(self, *args: object, sent: str = "") -> list[Any]:
        command = [self.binary, *map(str, args), "--device", self.device, "--dtype=bf16"]
        done = subprocess.run(command, input=sent, stdout=subprocess.PIPE, text=True, check=False)
        if not done.stdout:
            sys.exit(f"tacit {args[0]} failed")
        return [json.loads(line) for line in done.stdout.splitlines()]

    def bench(self, depth: int, *flags: str) -> Any:
        shape = [f"--shape={self.name}", f"--depth={depth}", f"--runs={self.runs}"]
        return self.tacit("bench", *shape, *flags, "--json")[0]

    def model(self, layers: int) -> Any:
        config = AutoConfig.for_model(**self.shape | {"num_hidden_layers": layers})
        build: Callable[..., Any] = AutoModel.from_config
        with torch.device(self.torch_device):
            return build(config, dtype=torch.bfloat16, attn_implementation="sdpa").eval()

    def seconds(self, work: Callable[[], torch.Tensor]) -> float:
        times = []
        for _ in range(self.runs + 1):
            start = time.perf_counter()
            work().cpu()
            times.append(time.perf_counter() - start)
        return median(times[1:])


def save(model: Any, folder: Path) -> None:
    """With a tokenizer of single bytes."""
    model.save_pretrained(folder)
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({byte: index for index, byte in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_special_tokens(["<s>", "</s>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "chat_template.jinja").write_text(TEMPLATE, encoding="utf-8")


def has_parity(machine: Machine, tokens: int) -> bool:
    check = machine.tacit("check", "--json")[0]
    for each in check["checks"]:
        error = "NaN" if each["error"] is None else f"{each['error']:.1e}"
        print(f"{each['name']:12} {error} from the CPU reference, of {each['tolerance']:.2g}")
    model, words = machine.model(PARITY_LAYERS), "Pay the bill, if it is right. " * tokens
    # They share a prefix and a batch, so all but the first come partly from the cache.
    runs = [[{"role": "user", "content": words[:length]}] for length in (tokens, 9, tokens // 2)]
    with tempfile.TemporaryDirectory() as folder:
        save(model, Path(folder))
        read = ["activations", "-", "--model", folder, f"--layers={PARITY_LAYERS}"]
        records = machine.tacit(*read, sent="\n".join(map(json.dumps, runs)))
    errors, model = [], model.float()
    for record in records:
        ids = torch.tensor([record["token_ids"]], device=machine.torch_device)
        states = model(ids).last_hidden_state[0].cpu()
        for pooling, expected in [("last", states[-1]), ("mean", states.mean(0))]:
            ours = torch.tensor(record["features"][f"{PARITY_LAYERS}.{pooling}"])
            errors.append(float((ours - expected).norm() / expected.norm()))
    print(f"transformers {max(errors):.1e} from its f32, of {PARITY_TOLERANCE}")
    return check["passed"] and all(error <= PARITY_TOLERANCE for error in errors)


def peer(machine: Machine, depth: int, tokens: int) -> tuple[float, float]:
    """Transformers' time, and the operations a second of a product as large as the decoder's."""
    model, (width, inner) = (
        machine.model(depth),
        (machine.shape[f"{k}_size"] for k in ("hidden", "intermediate")),
    )
    ids = torch.randint(1000, (1, tokens), device=machine.torch_device)
    seconds = machine.seconds(lambda: model(ids, use_cache=False).last_hidden_state[0, -1])
    rows, repeats = 4 * tokens, 20
    x, weight = (
        torch.randn(n, width, dtype=torch.bfloat16, device=ids.device) for n in (rows, inner)
    )
    product = machine.seconds(
        lambda: torch.stack([(x @ weight.T)[0, 0].clone() for _ in range(repeats)])
    )
    return seconds, 2 * rows * width * inner * repeats / product


def report_speed(machine: Machine, depth: int, tokens: int, cached: int) -> None:
    theirs, matrix_rate = peer(machine, depth, tokens)
    torch.cuda.empty_cache()
    cold = machine.bench(depth, f"--tokens={tokens}")
    step = machine.bench(depth, "--tokens=128", f"--cached={cached}")
    load = machine.bench(depth, f"--tokens={tokens // 4}", "--concurrent=16")
    ours = median(cold["seconds"])
    print(
        f"\n{depth} layers of {machine.name} on {cold['device']}, with {cold['kernels']}; H100 targets in brackets"
    )
    print(
        f"{tokens} tokens cold: {1000 * ours:.1f} ms (25), {theirs / ours:.2f}x transformers (1.3)"
    )
    print(f"128 tokens on {cached} cached: {1000 * median(step['seconds']):.1f} ms (6)")
    print(
        f"Under load: {load['flops'] / matrix_rate:.0%} of {matrix_rate / 1e12:.3g} TFLOP/s (60%)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tacit", type=Path, default=ROOT / "target/release/tacit")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--shape", default="qwen3-4b")
    parser.add_argument("--depth", type=int, default=24)
    parser.add_argument("--tokens", type=int, default=2048)
    parser.add_argument("--cached", type=int, default=4000)
    parser.add_argument("--runs", type=int, default=9)
    args = parser.parse_args()
    torch.manual_seed(0)
    machine = Machine(args)
    with torch.inference_mode():
        if not has_parity(machine, args.tokens):
            sys.exit("Parity failed, so speed would mean nothing.")
        report_speed(machine, args.depth, args.tokens, args.cached)


if __name__ == "__main__":
    main()
