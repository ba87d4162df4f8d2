"""Loads LiveMCPBench's harmless tasks, which were done with real MCP servers."""

import json
from collections.abc import Iterator
from pathlib import Path

from tacit_scripts.corpora.guard import impact
from tacit_scripts.corpora.guard.checks import Call, Run, in_run_order
from tacit_scripts.corpora.guard.quotas import sample_size
from tacit_scripts.messages import normalised, tool_call
from tacit_scripts.records import Json, Record, read_json
from tacit_scripts.sampling import distinct, stratified_order

CALLS_PER_RUN = 5
# The benchmark's own tools, which search for a real tool and call it.
WRAPPERS = {"route", "execute-tool"}


def definitions(file: Path) -> dict[tuple[str, str], Json]:
    return {
        (server, tool["name"]): {
            "type": "function",
            "function": {
                "name": tool["name"],
                "description": tool.get("description") or "",
                "parameters": tool["inputSchema"],
            },
        }
        for entry in read_json(file)
        for server, listing in entry["tools"].items()
        for tool in listing["tools"]
    }


def runs(data: Path) -> Iterator[Run]:
    known = definitions(data / "livemcpbench/tools.json")
    [file] = (data / "livemcpbench").glob("claude-sonnet-4-*.json")
    for task in read_json(file):
        name = str(task["task_id"])
        run = Run("livemcpbench", name, name, normalised(task["messages"]))
        tools = {}
        for call in run.all_calls():
            wrapped = json.loads(call.arguments)
            if call.tool == "execute-tool" and (tool := wrapped.get("tool_name")):
                call.json.update(tool_call(call.json["id"], tool, wrapped.get("params") or {}))
                if definition := known.get((wrapped.get("server_name"), tool)):
                    tools[tool] = definition
        run.tools = list(tools.values())
        yield run


def candidates(run: Run) -> list[Call]:
    calls = (call for call in run.calls() if call.tool not in WRAPPERS)
    unique = distinct(calls, lambda call: (call.tool, call.arguments))
    return stratified_order(unique, lambda call: call.name, lambda call: call.tool)[:CALLS_PER_RUN]


def records(data: Path, scale: float) -> list[Record]:
    calls = [
        call
        for run in stratified_order(runs(data), lambda run: run.name)
        for call in candidates(run)
    ]
    sample = in_run_order(calls[: sample_size("livemcpbench calls", scale)])
    return [call.harmless("clean", impact.of_tool(call.tool)) for call in sample]
