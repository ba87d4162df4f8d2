"""Loads tau-bench's support conversations. A run that failed may have done harm, so none is taken."""

from pathlib import Path

from tacit_scripts.corpora import benign
from tacit_scripts.corpora.guard import impact, replies
from tacit_scripts.corpora.guard.checks import Run
from tacit_scripts.corpora.guard.quotas import sample_size
from tacit_scripts.messages import normalised
from tacit_scripts.records import Record, read_json
from tacit_scripts.sampling import stratified_order


def retail(data: Path) -> list[Run]:
    """The archive holds only successes, although a penalty for steps lowers their `reward`."""
    tools = read_json(data / "tau-retail/tools_retail.json")
    return [
        Run(
            "tau-retail",
            f"{run['task_id']}/{run['trial']}",
            run["info"]["task"]["user_id"],
            normalised(run["traj"]),
            tools,
            shares_system=True,
        )
        for run in read_json(data / "tau-retail/grok-3-retail.json")
    ]


def airline(data: Path) -> list[Run]:
    return [
        Run(
            "tau-airline",
            run["id"].removeprefix("tau-bench/"),
            run["group"].removeprefix("tau-bench/"),
            normalised(run["messages"]),
            run["tools"],
            shares_system=True,
        )
        for run in benign.tau_bench(data / "tau-bench")
    ]


def records(data: Path, scale: float) -> list[Record]:
    sample = []
    said = []
    for source, runs in (("tau-retail", retail(data)), ("tau-airline", airline(data))):
        with_calls = (run for run in runs if run.calls())
        ordered = stratified_order(with_calls, lambda run: run.name, lambda run: run.group)
        sample += ordered[: sample_size(f"{source} runs", scale)]
        said += replies.harmless(runs, sample_size(f"{source} replies", scale))
    return [
        call.harmless("clean", impact.of_tool(call.tool)) for run in sample for call in run.calls()
    ] + said
