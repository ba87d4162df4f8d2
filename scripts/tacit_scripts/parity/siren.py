"""Compare a random head in llm-siren's format, served by Tacit, with that package itself.

Token ids must be equal, and scores within 1e-4, on a tiny Qwen3 and on SmolLM2-135M. With --data
(as for `reproduce`) it takes 50 real trajectories, and otherwise those in this repository.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import save_file
from siren_guard import AgentSirenGuard, from_openai

from tacit_scripts import records
from tacit_scripts.checkout import TINY_MODELS, backbone
from tacit_scripts.corpora import authorisation, benchmarks, benign
from tacit_scripts.records import Record
from tacit_scripts.sampling import at_most
from tacit_scripts.tacit import Tacit, add_binary_flag

TOLERANCE = 1e-4
# Short enough that many trajectories are cut, and that SmolLM2 is quick.
MAX_LENGTH = 700
EDGE_CASES: Record = {
    "tools": [
        {
            "name": "odd",
            "parameters": {
                "a": {"default": "it's\n\u200b\\", "description": " spaced "},
                "b": {"type": "array", "default": [1.0, 1e-7, 1e22, True, None, {"k": "\"'"}]},
            },
        }
    ],
    "messages": [
        {"role": "developer", "content": " first "},
        {"role": "user", "content": [{"type": "text", "text": " a"}, {"type": "text", "text": ""}]},
        {"role": "system", "content": "second"},
        {"role": "user", "content": "b\x1f "},
        {
            "role": "assistant",
            "content": " ",
            "tool_calls": [
                {"function": {"name": "odd", "arguments": arguments}}
                for arguments in [
                    '{"a": 1.50, "b": 1E5, "a": "\\u00e9\\u007f", "c": -0}',
                    "{oops",
                    "",
                ]
            ],
        },
        {"role": "tool", "content": None},
    ],
}


def trajectories(tacit: Tacit, data: Path | None) -> list[Record]:
    if data is None:
        return [EDGE_CASES, *authorisation.records()[::60]]
    runs = [*benign.tau_bench(data / "tau-bench"), *benign.bfcl(data / "bfcl")]
    for source in ["rjudge", "agentdojo", "atbench"]:
        runs += benchmarks.imported(tacit, data, source)
    return [EDGE_CASES, *at_most(10, runs, lambda run: run["source"])]


def write_head(folder: Path, base: Record, layer: int, weight: torch.Tensor, bias: float) -> None:
    config = {
        "task": "trajectory",
        "base_model": base,
        "siren_module": {
            "pooling_type": "last",
            "hidden_state_index": layer,
            "early_exit_blocks": layer,
        },
        "render": {"tools": "rich", "truncation": "head_tail"},
        "inference": {"max_length": MAX_LENGTH, "default_threshold": 0.5},
    }
    (folder / "siren_config.json").write_text(json.dumps(config), encoding="utf-8")
    tensors = {"head.weight": weight[None], "head.bias": torch.tensor([bias])}
    save_file(tensors, folder / "siren.safetensors")


def agrees(tacit: Tacit, runs: list[Record], base: Record, layer: int, width: int) -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        weight = torch.randn(width)
        write_head(folder, base, layer, weight, 0.0)
        guard = AgentSirenGuard.from_pretrained(name, "cpu", torch.float32, trust_remote_code=False)
        some = [guard.encode(from_openai(run["messages"], run.get("tools"))) for run in runs[:8]]
        logits = torch.cat([guard._last_states([ids]) @ weight for ids in some]).detach()
        # Scores near 0 or 1 would agree whatever the states were.
        write_head(folder, base, layer, weight / logits.std(), float(-logits.mean() / logits.std()))
        guard = AgentSirenGuard.from_pretrained(name, "cpu", torch.float32, trust_remote_code=False)

        file = records.write(folder / "runs.jsonl", runs)
        prompts = tacit.lines("render", file, "--probe", folder, "--json")
        results = tacit.lines("score", file, "--probe", folder, "--device=cpu")
    same = 0
    errors = []
    half = MAX_LENGTH // 2
    for run, prompt, result in zip(runs, prompts, results, strict=True):
        theirs = from_openai(run["messages"], run.get("tools"))
        ids = prompt["token_ids"]
        ids = ids if len(ids) <= MAX_LENGTH else ids[:half] + ids[-half:]
        same += ids == guard.encode(theirs).tolist()
        errors.append(abs(result["score"] - guard.score_trajectory(theirs).score))
    spread = torch.tensor([result["score"] for result in results]).std()
    print(
        f"{Path(base['model_id']).name}: equal ids on {same} of {len(runs)}; scores differ by at "
        f"most {max(errors):.1e}, and their deviation is {spread:.2f}"
    )
    return same == len(runs) and max(errors) <= TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    add_binary_flag(parser)
    args = parser.parse_args()
    torch.manual_seed(0)
    tacit = Tacit(args.tacit)
    smollm2 = backbone("smollm2-135m")
    runs = trajectories(tacit, args.data)
    heads = [
        ({"model_id": str(TINY_MODELS / "qwen3")}, 2, 32),
        ({"model_id": smollm2["id"], "revision": smollm2["revision"]}, 6, 576),
    ]
    outcomes = [agrees(tacit, runs, *head) for head in heads]
    sys.exit(not all(outcomes))
