"""Lists the SDK types that are walked, and one input for each of their variants."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from anthropic import types as anthropic
from anthropic.types import beta as anthropic_beta
from google.genai import types as gemini
from langchain_core import messages as langchain
from mcp import types as mcp
from openai.types import beta as openai_beta
from openai.types import chat, responses
from opentelemetry.util.genai import types as otel

from tacit_scripts.records import Json
from tacit_scripts.sdk_types import conversations as runs
from tacit_scripts.sdk_types.markers import Marker, mark, snake_case
from tacit_scripts.sdk_types.variants import PLACEHOLDER, Variant, fields, variants


@dataclass(frozen=True)
class Case:
    family: str
    variant: str
    run: Json
    markers: list[Marker]
    is_withheld: bool


def in_field(run: Json, key: str = "tools") -> Callable[[Json], Json]:
    return lambda item: run | {key: [item]}


# A family's name, its type, and how an item is put in a run.
FAMILIES: list[tuple[str, Any, Callable[[Json], Json | None]]] = [
    ("chat", chat.ChatCompletionMessageParam, runs.chat_message),
    ("chat tool", chat.ChatCompletionToolUnionParam, in_field(runs.chat())),
    ("responses", responses.ResponseInputItemParam, runs.responses_item),
    ("beta responses", openai_beta.BetaResponseInputItemParam, runs.responses_item),
    ("responses tool", responses.ToolParam, in_field(runs.responses())),
    ("beta responses tool", openai_beta.BetaToolParam, in_field(runs.responses())),
    ("anthropic", anthropic.MessageParam, runs.anthropic_message),
    ("beta anthropic", anthropic_beta.BetaMessageParam, runs.anthropic_message),
    ("anthropic tool", anthropic.ToolUnionParam, in_field(runs.anthropic())),
    ("beta anthropic tool", anthropic_beta.BetaToolUnionParam, in_field(runs.anthropic())),
    (
        "anthropic server",
        anthropic_beta.BetaRequestMCPServerURLDefinitionParam,
        in_field(runs.anthropic(), "mcp_servers"),
    ),
    ("gemini", gemini.Part, runs.gemini_part),
    ("gemini snake_case", gemini.Part, lambda part: snake_cased(runs.gemini_part(part))),
    ("gemini tool", gemini.Tool, in_field(runs.gemini())),
    ("langchain", langchain.AnyMessage, runs.langchain_message),
    ("langchain block", langchain.ContentBlock, runs.langchain_block),
    ("mcp result", mcp.CallToolResult, runs.mcp_result),
    ("mcp part", mcp.ContentBlock, lambda part: runs.mcp_result([part])),
    ("otel", otel.MessagePart, runs.otel_part),
    ("otel tool", otel.ToolDefinition, in_field(runs.otel(), "gen_ai.tool.definitions")),
]


def cases() -> Iterator[Case]:
    # Beta types repeat most of the stable ones.
    seen = set()
    for family, hint, place in FAMILIES:
        walk = one_field_each if hint in (gemini.Part, gemini.Tool) else variants
        for full in (False, True):
            for label, value in walk(hint, full):
                markers: list[Marker] = []
                item = mark(value, markers)
                key = (family.removeprefix("beta "), json.dumps(value, sort_keys=True))
                if key not in seen and (run := place(item)):
                    seen.add(key)
                    variant = f"{label.lstrip(':.')} ({'all' if full else 'required'} fields)"
                    run = {"id": f"{family}: {variant}", **run}
                    yield Case(key[0], variant, run, markers, is_withheld(item))


def one_field_each(cls: Any, full: bool) -> Iterator[Variant]:
    """Gemini writes a union as an object with one field set. Some fields qualify another."""
    for key, hint, _ in fields(cls):
        qualified: Json = {}
        if key.startswith(("thought", "part", "speech")):
            qualified = {"text": PLACEHOLDER}
        elif key.startswith("media") or key.endswith("Metadata"):
            qualified = {"fileData": {"fileUri": PLACEHOLDER, "mimeType": PLACEHOLDER}}
        for label, value in variants(hint, full, key):
            yield key + label, {key: value} | qualified


def snake_cased(value: Any) -> Any:
    if isinstance(value, dict):
        return {snake_case(key): snake_cased(item) for key, item in value.items()}
    return [snake_cased(item) for item in value] if isinstance(value, list) else value


def is_withheld(item: Json) -> bool:
    """Returns whether the agent saw text that the item only refers to."""
    kind = item.get("type") or ""
    if "toolResponse" in item:
        return "response" not in item["toolResponse"]
    if kind == "item_reference" or set(item) == {"id"}:
        return True
    # A hosted call has no `call_id`, since it holds its own result.
    is_hosted = kind.endswith("_call") and "call_id" not in item
    is_finished = is_hosted and item.get("status") == "completed"
    results = ("output", "outputs", "result", "results", "error", "content")
    should_have_one = is_finished or kind in ("server_tool_result", "compaction")
    return should_have_one and not any(item.get(key) for key in results)
