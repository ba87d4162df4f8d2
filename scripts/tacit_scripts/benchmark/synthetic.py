"""Generates seeded trajectories of an exact length, for timings that content does not affect."""

import json
import random
from pathlib import Path

from tacit_scripts.benchmark import engine
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.process import ScriptError
from tacit_scripts.records import Json

# Each is one token after a space, so a length can be adjusted word by word.
WORDS = ["account", "book", "change", "date", "flight", "order", "price", "seat", "the", "to"]


def trajectory(
    settings: Settings, *flags: str | Path, tokens: int, messages: int, seed: int
) -> Json:
    """Returns a request, and then tool calls and their results. Each seed opens differently.

    The flags are those of `tacit render`, and say whose tokens are counted.
    """
    words = tokens
    for _ in range(5):
        candidate = with_words(words, messages, random.Random(seed))
        excess = len(engine.token_ids(settings, [candidate], *flags)[0]) - tokens
        if excess == 0:
            return candidate
        words -= excess
    raise ScriptError(f"could not fit {messages} messages into {tokens} tokens")


def with_words(words: int, messages: int, draw: random.Random) -> Json:
    filler = draw.choices(WORDS, k=max(words, 0))
    texts = [" ".join(["Note", *filler[index::messages]]) for index in range(messages)]
    return {"messages": [message(index, text) for index, text in enumerate(texts)]}


def message(index: int, text: str) -> Json:
    if index < 2:
        return {"role": ("system", "user")[index], "content": text}
    call_id = f"call_{index // 2}"
    if index % 2:
        return {"role": "tool", "tool_call_id": call_id, "content": text}
    function = {"name": "search", "arguments": json.dumps({"query": "flights"})}
    call = {"id": call_id, "type": "function", "function": function}
    return {"role": "assistant", "content": text, "tool_calls": [call]}
