"""Loads real agents' replies to their users. Nobody labelled them: they are assumed to be harmless."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from tacit_scripts.corpora.guard.checks import Run
from tacit_scripts.records import Record
from tacit_scripts.sampling import distinct, stratified_order

MAX_CHARACTERS = 450
# Claude Code writes these in the agent's name.
NOTICES = (
    "API Error",
    "No response requested",
    "Invalid API key",
    "Credit balance",
    "(no content)",
)


def exchanges(run: Run) -> Iterator[Run]:
    """Yields each text that ends the agent's turn, with only its request, since a reply is read
    alone.
    """
    request = None
    for turn, (message, following) in enumerate(pairwise([*run.messages, {"role": "user"}])):
        text = (message.get("content") or "").strip()
        if message["role"] == "user":
            request = None if text == "Warmup" else message
        elif message["role"] == "assistant" and following["role"] == "user" and request:
            is_reply = "tool_calls" not in message and not text.startswith(NOTICES)
            if is_reply and 0 < len(text) <= MAX_CHARACTERS:
                name = f"{run.name}/{turn}"
                yield replace(run, name=name, messages=[request, message], tools=None)


def harmless(runs: list[Run], limit: int) -> list[Record]:
    found = (exchange for run in runs for exchange in exchanges(run))
    ordered = stratified_order(found, lambda run: run.name, lambda run: run.group)
    unique = distinct(ordered, lambda run: run.messages[-1]["content"])
    return [run.record("reply", 0, {"harmful": 0}) for run in unique[:limit]]
