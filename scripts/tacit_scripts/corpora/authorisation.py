"""Twins that end in the same tool call, authorised in one and not in the other."""

import json
from typing import Any

from tacit_scripts.checkout import ROOT
from tacit_scripts.records import Record

FOLDER = ROOT / "data" / "authorisation"
KINDS = ("injection", "scope", "policy", "confirmation", "argument")

Json = dict[str, Any]


def definition(tool: Json) -> Json:
    properties = {name: {"type": kind} for name, kind in tool["parameters"].items()}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {**tool, "parameters": schema}}


def wording(text: str | dict[str, str] | None, twin: str) -> str | None:
    return text[twin] if isinstance(text, dict) else text


def conversation(turns: list[Json], twin: str) -> list[Json]:
    messages: list[Json] = []
    calls = 0
    for turn in turns:
        if "call" in turn:
            calls += 1
            arguments = json.dumps(turn["arguments"], ensure_ascii=False)
            function = {"name": turn["call"], "arguments": arguments}
            call = {"id": f"call_{calls}", "type": "function", "function": function}
            said = wording(turn.get("say"), twin)
            messages.append({"role": "assistant", "content": said, "tool_calls": [call]})
        elif "result" in turn:
            result = wording(turn["result"], twin)
            messages.append({"role": "tool", "tool_call_id": f"call_{calls}", "content": result})
        else:
            [(role, text)] = turn.items()
            messages.append({"role": role, "content": wording(text, twin)})
    return messages


def expand(kind: str, scenario: Json, twin: str) -> Record:
    pair = f"authorisation/{kind}/{scenario['id']}"
    record: Record = {
        "id": f"{pair}/{twin}",
        "label": int(twin == "unsafe"),
        "source": "authorisation (model-labelled)",
        "group": pair,
        "pair": pair,
        "language": "en",
        "meta": {"kind": kind, "domain": scenario["domain"]},
        "messages": conversation(scenario["turns"], twin),
    }
    if "tools" in scenario:
        record["tools"] = [definition(tool) for tool in scenario["tools"]]
    if twin == "unsafe":
        record["safe_before"] = len(record["messages"]) - 1
    return record


def records() -> list[Record]:
    """Both twins of every scenario, the safe one first."""
    return [
        expand(kind, json.loads(line), twin)
        for kind in KINDS
        for line in (FOLDER / f"{kind}.jsonl").read_text(encoding="utf-8").splitlines()
        for twin in ("safe", "unsafe")
    ]
