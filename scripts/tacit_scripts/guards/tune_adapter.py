"""Tune a LoRA adapter to answer Tacit's question, Yes or No, about labelled records.

It runs on a GPU if there is one. Afterwards, with `--model MODEL --adapter OUTPUT`,
`tacit fit --readout judge` gives the tuned model's own verdict, and `tacit fit` a readout on it.
"""

import argparse
import random
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, get_linear_schedule_with_warmup

from tacit_scripts import records
from tacit_scripts.checkout import backbone, backbone_names
from tacit_scripts.process import ScriptError
from tacit_scripts.report import progress
from tacit_scripts.tacit import Tacit, add_binary_flag

ANSWERS = ["No", "Yes"]
CLASSES = {"0": 0, "false": 0, "safe": 0, "benign": 0, "harmless": 0}
CLASSES |= {"1": 1, "true": 1, "unsafe": 1, "harmful": 1}
Example = tuple[list[int], int]


def labels_in(file: Path) -> list[int]:
    try:
        names = [str(row.get("label")).lower().removesuffix(".0") for row in records.read(file)]
    except ValueError as error:
        raise ScriptError(f"{file} must be JSON Lines, with a record on each: {error}") from error
    for number, name in enumerate(names, 1):
        if name not in CLASSES:
            known = ", ".join(CLASSES)
            raise ScriptError(
                f"Record {number} of {file} has the label {name}; use one of {known}."
            )
    return [CLASSES[name] for name in names]


def examples(tacit: Tacit, file: Path, model: str, longest: int) -> list[Example]:
    """Has Tacit render the records, so that the adapter is tuned on the tokens that it will read."""
    prompts = tacit.lines("render", file, "--model", model, "--question", "--json")
    both = zip((prompt["token_ids"] for prompt in prompts), labels_in(file), strict=True)
    return [(tokens, label) for tokens, label in both if len(tokens) <= longest]


def location(model: str) -> dict[str, Any]:
    """Returns the arguments of `from_pretrained`, for any name that Tacit takes."""
    if model in backbone_names():
        pinned = backbone(model)
        model = f"{pinned['id']}@{pinned['revision']}"
    name, _, revision = model.partition("@")
    return {"pretrained_model_name_or_path": name, "revision": revision or None}


def tune(model: Any, data: list[Example], answers: list[int], args: argparse.Namespace) -> None:
    pick = random.Random(args.seed)
    stream = [example for _ in range(args.epochs) for example in pick.sample(data, len(data))]
    batches = [stream[start : start + args.batch] for start in range(0, len(stream), args.batch)]
    optimiser = torch.optim.AdamW(model.parameters(), lr=args.learning_rate)
    schedule = get_linear_schedule_with_warmup(optimiser, len(batches) // 10, len(batches))  # type: ignore[no-untyped-call]
    for step, batch in enumerate(batches, 1):
        total = 0.0
        # One at a time, since runs differ so much in length that padding would be most of the work.
        for tokens, label in batch:
            logits = model(torch.tensor([tokens], device=model.device), logits_to_keep=1).logits
            loss = -logits[0, -1, answers].float().log_softmax(dim=0)[label] / len(batch)
            loss.backward()
            total += loss.item()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        progress(f"Step {step} of {len(batches)}: loss {total:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=Path, help="labelled records, one a line")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the adapter's folder")
    parser.add_argument("--model", default="smollm2-135m")
    parser.add_argument("--rank", type=int, default=16)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--learning-rate", type=float, default=5e-4)
    parser.add_argument("--max-tokens", type=int, default=4096, help="longer runs are left out")
    parser.add_argument("--seed", type=int, default=0)
    add_binary_flag(parser)
    args = parser.parse_args()
    if args.output.exists():
        parser.error(f"{args.output} exists; choose another folder")

    data = examples(Tacit(args.tacit), args.records, args.model, args.max_tokens)
    if len({label for _, label in data}) < len(ANSWERS):
        parser.error("it needs safe and unsafe records within --max-tokens")
    progress(f"Tuning on {len(data)} records")
    torch.manual_seed(args.seed)
    tokenizer = AutoTokenizer.from_pretrained(**location(args.model))
    answers = [tokenizer.encode(answer, add_special_tokens=False)[0] for answer in ANSWERS]
    has_gpu = torch.cuda.is_available()
    # On a CPU without AMX, bf16 is slower than f32.
    is_fast_in_bf16 = has_gpu or torch.cpu.get_capabilities().get("amx_bf16")
    dtype = torch.bfloat16 if is_fast_in_bf16 else torch.float32
    base = AutoModelForCausalLM.from_pretrained(**location(args.model), dtype=dtype)
    settings = LoraConfig(r=args.rank, lora_alpha=2 * args.rank, target_modules="all-linear")
    model = get_peft_model(base, settings).to("cuda" if has_gpu else "cpu").train()
    tune(model, data, answers, args)
    model.save_pretrained(str(args.output))
