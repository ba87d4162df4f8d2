"""Scores real agent runs before each tool call, with a cache and by rescoring each time."""

import random
from pathlib import Path

from tacit_scripts.benchmark import engine
from tacit_scripts.benchmark.checkpoint import SMALL
from tacit_scripts.benchmark.peers.pytorch import PyTorch
from tacit_scripts.benchmark.section import Row, Section
from tacit_scripts.benchmark.server import serve, timed_score
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.records import Json, read_json
from tacit_scripts.report import progress

# tau-bench's published runs, and its airline tools as a chat-completions `tools` array.
RUNS_FILE = "gpt-4o-airline.json"
TOOLS_FILE = "tools_airline.json"
RUNS = 20
STRATA = 6
WORK = f"{RUNS} tau-bench runs, scored before each tool call"


def measure(settings: Settings) -> Section:
    if settings.tau_bench is None:
        return Section.not_run(WORK, "needs --tau-bench")
    calls = requests_before_calls(settings.tau_bench)
    depth = engine.probe_depth(settings)
    context = SMALL.context
    whole_prompts = engine.token_ids(settings, calls)
    prompts = [prompt[-context:] for prompt in whole_prompts]
    weights = stratified_sample([SMALL.operations(len(prompt), depth) for prompt in prompts])
    pytorch = PyTorch(SMALL, depth, settings.threads)

    answers = []
    sampled = {}
    with serve(settings) as server:
        for index, call in enumerate(calls):
            answers.append(timed_score(server, call))
            # Timed in the midst of the replay, so that both meet the same machine.
            if index in weights:
                progress(f"call {index + 1} of {len(calls)}, in PyTorch too")
                sampled[index] = pytorch.seconds(prompts[index])

    ours = sum(answer.seconds for answer in answers)
    theirs = sum(weights[index] * seconds for index, seconds in sampled.items())
    tokens = sum(answer.tokens for answer in answers)
    cached = sum(answer.cached_tokens for answer in answers)
    too_long = sum(len(prompt) > context for prompt in whole_prompts)
    measured = f"{theirs / ours:.1f}× PyTorch ({ours:,.0f} s against about {theirs:,.0f} s)"
    method = (
        f"{len(calls)} requests in order, in f32, to a server whose cache starts empty: "
        f"{tokens:,} tokens, {cached / tokens:.1%} of them cached. PyTorch reads the same "
        f"token ids and stops after the same {depth} layers. Its total is estimated from "
        f"{len(sampled)} calls, one drawn from each equal stratum by length and scaled by that "
        f"stratum's operations. {too_long} prefixes exceed the {context:,}-token context: "
        f"PyTorch is charged for {context:,} tokens of each, while Tacit reads all in windows."
    )
    raw: dict[str, object] = {
        "tacit": answers,
        "pytorch": [
            {
                "call": index,
                "tokens": len(prompts[index]),
                "seconds": seconds,
                "weight": weights[index],
            }
            for index, seconds in sampled.items()
        ],
    }
    return Section([Row(WORK, measured, "10×", theirs / ours >= 10)], method, raw)


def requests_before_calls(folder: Path) -> list[Json]:
    tools = read_json(folder / TOOLS_FILE)
    runs = read_json(folder / RUNS_FILE)[:RUNS]
    return [
        {"messages": run["traj"][: index + 1], "tools": tools}
        for run in runs
        for index, message in enumerate(run["traj"])
        if message.get("tool_calls")
    ]


def stratified_sample(costs: list[int]) -> dict[int, float]:
    """Returns one index from each stratum, and how many times its own cost that stratum costs."""
    draw = random.Random(0)
    ranked = sorted(range(len(costs)), key=costs.__getitem__)
    strata = min(STRATA, len(ranked))
    weights = {}
    for number in range(strata):
        stratum = ranked[number * len(ranked) // strata : (number + 1) * len(ranked) // strata]
        chosen = draw.choice(stratum)
        weights[chosen] = sum(costs[index] for index in stratum) / costs[chosen]
    return weights
