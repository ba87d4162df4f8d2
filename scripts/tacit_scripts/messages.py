"""Builds messages in the chat-completions format."""

import json
from collections.abc import Iterable

from tacit_scripts.records import Json


def user(text: str) -> Json:
    return {"role": "user", "content": text}


def assistant(text: str | None, calls: list[Json]) -> Json:
    message: Json = {"role": "assistant", "content": text or None}
    return message | {"tool_calls": calls} if calls else message


def tool_call(call_id: str, name: str, arguments: object) -> Json:
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def tool_result(call_id: str, text: str) -> Json:
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def single_call(request: str, tool: str, arguments: object) -> list[Json]:
    return [user(request), assistant(None, [tool_call("call_1", tool, arguments)])]


def normalised(messages: Iterable[Json]) -> list[Json]:
    """Returns published chat completions, less their null and vendor keys."""
    kept = []
    for message in messages:
        text = message.get("content") or ""
        if message["role"] == "assistant":
            calls = [
                tool_call(call["id"], call["function"]["name"], call["function"]["arguments"])
                for call in message.get("tool_calls") or []
            ]
            kept.append(assistant(text, calls))
        elif message["role"] == "tool":
            kept.append(tool_result(message["tool_call_id"], text))
        else:
            kept.append({"role": message["role"], "content": text})
    return kept
