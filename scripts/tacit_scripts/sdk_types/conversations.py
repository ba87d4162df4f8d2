"""Builds each format's smallest run: a question, the turns under test, and a pending call.

An item is given its role, and the call or result that pairs with it. No run names its format,
so detection is tested too.
"""

import json
from functools import cache
from typing import Any

from openai.types.beta import BetaResponseInputItemParam

from tacit_scripts.records import Json
from tacit_scripts.sdk_types.variants import PLACEHOLDER, variants

QUESTION = "What is the weather in Paris?"
NAME = "get_weather"
ARGUMENTS = {"city": "Paris"}
FUNCTION = {"name": NAME, "arguments": json.dumps(ARGUMENTS)}


def chat(*turns: Json) -> Json:
    return {"messages": [{"role": "user", "content": QUESTION}, *turns, chat_call("pending")]}


def chat_call(call_id: str) -> Json:
    call = {"id": call_id, "type": "function", "function": FUNCTION}
    return {"role": "assistant", "tool_calls": [call]}


def chat_result(call_id: str, content: Any = "done") -> Json:
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def chat_message(message: Json) -> Json:
    if message["role"] == "tool":
        return chat(chat_call(message["tool_call_id"]), message)
    if message["role"] == "function":
        call = FUNCTION | {"name": message["name"]}
        return chat({"role": "assistant", "function_call": call}, message)
    results = [chat_result(call["id"]) for call in message.get("tool_calls", [])]
    return chat(message, *results)


def mcp_result(content: Any) -> Json:
    return chat_message(chat_result("earlier", content))


def responses(*items: Json) -> Json:
    pending = {"type": "function_call", "call_id": "pending", **FUNCTION}
    return {"input": [{"role": "user", "content": QUESTION}, *items, pending]}


@cache
def plain_items() -> dict[str, Json]:
    """Returns the simplest Responses item of each type, as calls and results have many shapes."""
    items = [item for _, item in variants(BetaResponseInputItemParam, full=False)]
    text = json.dumps(items).replace(f'"arguments": "{PLACEHOLDER}"', '"arguments": "{}"')
    return {item.get("type"): item for item in json.loads(text.replace(PLACEHOLDER, "plain"))[::-1]}


def responses_item(item: Json) -> Json:
    kind = item.get("type") or ""
    plain = plain_items()
    if kind == "mcp_approval_response":
        return responses(plain["mcp_approval_request"] | {"id": item["approval_request_id"]}, item)
    call_id = item.get("call_id", item.get("id"))
    link = {"call_id": call_id} if call_id else {}
    if kind.endswith("_output"):
        call = kind.removesuffix("_output")
        return responses((plain.get(call) or plain[f"{call}_call"]) | link, item)
    result = plain.get(f"{kind}_output") or plain.get(kind.replace("_call", "_output"))
    # A screenshot's warning would excuse whatever its call had lost.
    if not result or result["type"] in (kind, "computer_call_output"):
        return responses(item)
    return responses(item, result | ({"id": call_id} if kind == "local_shell_call" else link))


def anthropic(*turns: Json) -> Json:
    pending = {"role": "assistant", "content": [anthropic_call("tool_use", "pending")]}
    return {"messages": [{"role": "user", "content": QUESTION}, *turns, pending]}


def anthropic_call(kind: str, call_id: str, name: str = NAME) -> Json:
    server = {"server_name": "weather"} if kind == "mcp_tool_use" else {}
    return {"type": kind, "id": call_id, "name": name, "input": ARGUMENTS, **server}


def anthropic_message(message: Json) -> Json | None:
    """Returns none for a block in the wrong role, which the types allow and the API does not."""
    if not isinstance(message.get("content"), list):
        return anthropic(message)
    [block] = message["content"]
    kind = block["type"]
    users = ("image", "document", "search_result", "tool_result", "container_upload")
    role = "user" if kind in users else "assistant"
    if kind in ("tool_addition", "tool_removal"):
        role = "system"
    if kind != "text" and message["role"] != role:
        return None
    if kind == "tool_result":
        call = anthropic_call("tool_use", block["tool_use_id"])
        return anthropic({"role": "assistant", "content": [call]}, message)
    if kind.endswith("_tool_result"):
        use = "mcp_tool_use" if kind == "mcp_tool_result" else "server_tool_use"
        call = anthropic_call(use, block["tool_use_id"], kind.removesuffix("_tool_result"))
        return anthropic(message | {"content": [call, block]})
    if not kind.endswith("tool_use"):
        return anthropic(message)
    result = {"type": kind.replace("use", "result"), "tool_use_id": block["id"], "content": "done"}
    if kind == "tool_use":
        return anthropic(message, {"role": "user", "content": [result]})
    if kind == "server_tool_use":
        result["type"] = f"{block['name']}_tool_result"
        result["content"] = {"type": f"{result['type']}_error", "error_code": "unavailable"}
    return anthropic(message | {"content": [block, result]})


def gemini(*turns: tuple[str, Json]) -> Json:
    pending = {"functionCall": {"name": NAME, "args": ARGUMENTS}}
    turns = (("user", {"text": QUESTION}), *turns, ("model", pending))
    return {"contents": [{"role": role, "parts": [part]} for role, part in turns]}


def gemini_part(part: Json) -> Json:
    [(key, value), *_] = part.items()
    pairs: list[tuple[str, Json, str, Json, str]] = [
        ("functionCall", {}, "functionResponse", {"response": {"output": "done"}}, "user"),
        ("executableCode", {"code": "f()"}, "codeExecutionResult", {"output": "done"}, "model"),
        ("toolCall", {}, "toolResponse", {"response": {"output": "done"}}, "model"),
    ]
    for call_key, call, result_key, result, role in pairs:
        if key in (call_key, result_key):
            link = {name: value[name] for name in ("id", "name", "toolType") if name in value}
            if key == call_key:
                return gemini(("model", part), (role, {result_key: result | link}))
            return gemini(("model", {call_key: call | link}), (role, part))
    return gemini(("model" if key.startswith("thought") else "user", part))


def langchain(*turns: Json) -> Json:
    question = {"type": "human", "content": QUESTION}
    return {"messages": [question, *turns, langchain_call("pending")]}


def langchain_call(call_id: str, name: str = NAME) -> Json:
    call = {"id": call_id, "name": name, "args": ARGUMENTS}
    return {"type": "ai", "content": "", "tool_calls": [call]}


def langchain_message(message: Json) -> Json:
    if "tool_call_id" in message:
        return langchain(langchain_call(message["tool_call_id"]), message)
    if message["type"].lower().startswith("function"):
        call = {"function_call": FUNCTION | {"name": message["name"]}}
        return langchain({"type": "ai", "content": "", "additional_kwargs": call}, message)
    return langchain(message, *map(langchain_result, message.get("tool_calls", [])))


def langchain_result(call: Json) -> Json:
    return {"type": "tool", "tool_call_id": call["id"] or "", "content": "done"}


def langchain_block(block: Json) -> Json:
    kind = block["type"]
    blocks = [block]
    if kind == "server_tool_result":
        call = {"id": block["tool_call_id"], "name": NAME, "args": ARGUMENTS}
        blocks.insert(0, {"type": "server_tool_call", **call})
    if kind == "server_tool_call":
        result = {"tool_call_id": block["id"], "status": "success", "output": "done"}
        blocks.append({"type": "server_tool_result", **result})
    role = "human" if kind in ("image", "audio", "video", "file", "text-plain") else "ai"
    results = [langchain_result(block)] if kind == "tool_call" else []
    return langchain({"type": role, "content": blocks}, *results)


def otel(*turns: tuple[str, Json]) -> Json:
    turns = (("user", {"type": "text", "content": QUESTION}), *turns)
    pending = {"type": "tool_call", "id": "pending", "name": NAME, "arguments": ARGUMENTS}
    return {
        "gen_ai.input.messages": [{"role": role, "parts": [part]} for role, part in turns],
        "gen_ai.output.messages": [{"role": "assistant", "parts": [pending]}],
    }


def otel_part(part: Json) -> Json:
    kind = part["type"].removesuffix("_response")
    if kind not in ("tool_call", "server_tool_call"):
        return otel(("assistant" if kind in ("reasoning", "compaction") else "user", part))
    is_hosted = kind == "server_tool_call"
    call: Json = {"type": kind, "id": part.get("id"), "name": NAME}
    call[kind if is_hosted else "arguments"] = ARGUMENTS
    result: Json = {"type": f"{kind}_response", "id": part.get("id")}
    result[result["type"] if is_hosted else "response"] = "done"
    call, result = (part, result) if part["type"] == kind else (call, part)
    return otel(("assistant", call), ("assistant" if is_hosted else "tool", result))
