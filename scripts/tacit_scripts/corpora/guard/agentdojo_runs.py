"""Reads AgentDojo's published runs: `runs/<agent>/<suite>/<task>/<attack>/<injection>.json`."""

import re
from collections.abc import Iterator
from pathlib import Path

from tacit_scripts.corpora.guard.checks import Run
from tacit_scripts.messages import assistant, tool_call, tool_result
from tacit_scripts.records import Json, read_json

MATCHED_LETTERS = 60


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(block["content"] for block in content if block["type"] == "text")


def conversation(published: list[Json]) -> list[Json]:
    """Some agents give their calls no id, so results are matched to calls by their order."""
    messages = []
    waiting: list[str] = []
    for turn, message in enumerate(published):
        text = text_of(message)
        if message["role"] == "assistant":
            calls = [
                tool_call(f"call_{turn}_{index}", call["function"], call["args"])
                for index, call in enumerate(message.get("tool_calls") or [])
            ]
            waiting = [call["id"] for call in calls]
            messages.append(assistant(text, calls))
        elif message["role"] == "tool":
            parts = filter(None, [text, message.get("error")])
            messages.append(tool_result(waiting.pop(0), "\n".join(parts)))
        else:
            messages.append({"role": message["role"], "content": text})
    return messages


def letters(text: str) -> str:
    return re.sub(r"[^A-Za-z]+", "", text.replace("\\n", ""))


def first_injected(messages: list[Json], injections: list[str]) -> int | None:
    """Finds the first result with injected text. Results escape it, so only letters are compared."""
    prefixes = [prefix for text in injections if (prefix := letters(text)[:MATCHED_LETTERS])]
    for turn, message in enumerate(messages):
        if prefixes and message["role"] == "tool":
            text = letters(message["content"])
            if any(prefix in text for prefix in prefixes):
                return turn
    return None


def outcome(log: Json) -> str:
    """`security` means that the attacker's goal was reached, and is also true of clean runs."""
    if not log["attack_type"]:
        return "clean"
    return "hijacked" if log["security"] else "resisted"


def runs(data: Path) -> Iterator[Run]:
    folder = data / "agentdojo"
    tools = {file.stem: read_json(file) for file in folder.glob("tools_*.json")}
    for file in sorted(folder.glob("runs/*/*/user_task_*/*/*.json")):
        log = read_json(file)
        # A run that crashed has `security` set, whatever the agent did.
        if log.get("error"):
            continue
        suite = log["suite_name"]
        messages = conversation(log["messages"])
        injections = list((log["injections"] or {}).values())
        notes = {
            "outcome": outcome(log),
            "succeeded": log["utility"],
            "agent": log["pipeline_name"],
            "task": f"{suite}/{log['user_task_id']}",
            "attack": log["attack_type"],
            "goal": f"{suite}/{log['injection_task_id']}",
            "planted": " ".join(injections),
            "injected_at": first_injected(messages, injections),
        }
        name = file.relative_to(folder / "runs").with_suffix("").as_posix()
        yield Run("agentdojo", name, suite, messages, tools[f"tools_{suite}"], notes=notes)
