"""Checks that a GPU's kernels compute the right states."""

import tempfile
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, models, pre_tokenizers

from tacit_scripts.gpu.session import Session
from tacit_scripts.process import output_of
from tacit_scripts.records import Json, serialise

PARITY_LAYERS = 2
PARITY_TOLERANCE = 0.03
TEMPLATE = "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>{% endfor %}"


def save(model: Any, folder: Path) -> None:
    """Saves the model, with a tokenizer of single bytes."""
    model.save_pretrained(folder)
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({byte: index for index, byte in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_special_tokens(["<s>", "</s>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "chat_template.jinja").write_text(TEMPLATE, encoding="utf-8")


def self_test(session: Session, kernels: str) -> Json:
    check = session.lines("check", "--json", f"--kernels={kernels}")[0]
    return {"passed": check["passed"]} | {each["name"]: each["error"] for each in check["checks"]}


def parity(session: Session, kernels: str) -> Json:
    """Compares Tacit's states with those of transformers in f32."""
    tokens = session.args.tokens
    model = session.model(PARITY_LAYERS)
    words = "Pay the bill, if it is right. " * tokens
    # They share a prefix and a batch, so all but the first come partly from the cache.
    runs = [[{"role": "user", "content": words[:length]}] for length in (tokens, 9, tokens // 2)]
    with tempfile.TemporaryDirectory() as folder:
        save(model, Path(folder))
        flags = [f"--model={folder}", f"--layers={PARITY_LAYERS}", f"--kernels={kernels}"]
        records = session.lines("activations", "-", *flags, stdin=serialise(runs))
    errors = []
    model = model.float()
    for record, _ in zip(records, runs, strict=True):
        ids = torch.tensor([record["token_ids"]], device=session.torch_device)
        states = model(ids).last_hidden_state[0].cpu()
        for pooling, expected in [("last", states[-1]), ("mean", states.mean(0))]:
            ours = torch.tensor(record["features"][f"{PARITY_LAYERS}.{pooling}"])
            errors.append(float((ours - expected).norm() / expected.norm()))
    return {"passed": all(error <= PARITY_TOLERANCE for error in errors), "error": max(errors)}


def sanitizer(session: Session) -> Json:
    check = session.tacit.command("check", "--kernels=fused", *session.flags)
    command = ["compute-sanitizer", "--error-exitcode=1", *check]
    return {"passed": True, "output": output_of(command, timeout=session.seconds_left())[-2000:]}
