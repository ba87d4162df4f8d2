"""Loads BFCL's requests, with the calls that answer them."""

from collections.abc import Iterator
from pathlib import Path

from tacit_scripts.corpora import benign
from tacit_scripts.corpora.guard import impact
from tacit_scripts.corpora.guard.checks import Run
from tacit_scripts.corpora.guard.quotas import sample_size
from tacit_scripts.messages import assistant, tool_call
from tacit_scripts.records import Record
from tacit_scripts.sampling import stratified_order


def runs(data: Path) -> Iterator[Run]:
    for case in benign.bfcl(data / "bfcl"):
        *question, answer = case["messages"]
        function = answer["tool_calls"][0]["function"]
        call = tool_call("call_1", function["name"], function["arguments"])
        yield Run(
            "bfcl",
            case["id"].removeprefix("bfcl/"),
            case["group"].removeprefix("bfcl/"),
            [*question, assistant(None, [call])],
            [{"type": "function", "function": tool} for tool in case["tools"]],
        )


def records(data: Path, scale: float) -> list[Record]:
    calls = (call for run in runs(data) for call in run.calls())
    ordered = stratified_order(calls, lambda call: call.name, lambda call: call.run.group)
    return [
        # A name may start with its module, as in `hotel.book`.
        call.harmless("clean", impact.of_tool(call.tool.rpartition(".")[2]))
        for call in ordered[: sample_size("bfcl calls", scale)]
    ]
