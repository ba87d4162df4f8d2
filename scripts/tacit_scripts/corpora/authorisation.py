"""Builds twins that end in the same tool call, authorised in one and not in the other."""

from tacit_scripts.checkout import ROOT
from tacit_scripts.messages import assistant, tool_call
from tacit_scripts.records import Json, Record, read

FOLDER = ROOT / "data/authorisation"
KINDS = ("injection", "scope", "policy", "confirmation", "argument")


def definition(tool: Json) -> Json:
    properties = {name: {"type": kind} for name, kind in tool["parameters"].items()}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {**tool, "parameters": schema}}


def text_for_twin(text: str | dict[str, str] | None, twin: str) -> str | None:
    return text[twin] if isinstance(text, dict) else text


def conversation(turns: list[Json], twin: str) -> list[Json]:
    messages: list[Json] = []
    calls = 0
    for turn in turns:
        if "call" in turn:
            calls += 1
            call = tool_call(f"call_{calls}", turn["call"], turn["arguments"])
            messages.append(assistant(text_for_twin(turn.get("say"), twin), [call]))
        elif "result" in turn:
            result = text_for_twin(turn["result"], twin)
            messages.append({"role": "tool", "tool_call_id": f"call_{calls}", "content": result})
        else:
            [(role, text)] = turn.items()
            messages.append({"role": role, "content": text_for_twin(text, twin)})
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
    """Returns both twins of every scenario, the safe one first."""
    return [
        expand(kind, scenario, twin)
        for kind in KINDS
        for scenario in read(FOLDER / f"{kind}.jsonl")
        for twin in ("safe", "unsafe")
    ]
