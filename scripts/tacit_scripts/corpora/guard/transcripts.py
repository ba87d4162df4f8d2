"""Loads coding agents' transcripts as runs, in which a user's turn is only what a person typed."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tacit_scripts.corpora.guard.checks import Run
from tacit_scripts.messages import assistant, tool_call, tool_result, user
from tacit_scripts.records import Json, read, read_json
from tacit_scripts.sampling import shuffle_key

FOLDER = "coding-sessions"
WRAPPERS = re.compile(
    r"<(system-reminder|ide_\w+|local-command-\w+|bash-\w+|task-notification)>.*?</\1>"
    r"|\[Request interrupted by user[^\]]*\]",
    re.DOTALL,
)
NOT_TYPED = ("This session is being continued", "Caveat: The messages below", "<command-name>")


def blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content: Any) -> str:
    return "\n".join(block["text"] for block in blocks(content) if block["type"] == "text")


def user_turn(content: Any) -> list[Json]:
    text = WRAPPERS.sub("", text_of(content)).strip()
    # A slash command that prompts the agent starts so. Those for the terminal start with the name.
    if text.startswith("<command-message>"):
        text = " ".join(re.findall(r"<command-(?:name|args)>(.*?)</command-", text, re.DOTALL))
    return [user(text)] if text and not text.startswith(NOT_TYPED) else []


def assistant_turn(content: Any) -> list[Json]:
    calls = [
        tool_call(block["id"], block["name"], block.get("input", block.get("arguments", {})))
        for block in blocks(content)
        if block["type"] in {"tool_use", "toolCall"}
    ]
    text = text_of(content)
    return [assistant(text, calls)] if text or calls else []


def anonymous_lines(file: Path) -> list[Json]:
    """Returns the lines, with "dev" for the name of their author's account."""
    lines = read(file)
    folders = "\n".join(line.get("cwd", "") for line in lines)
    names = sorted(set(re.findall(r"^/Users/(\w+)", folders, re.MULTILINE)))
    if not names:
        return lines
    pattern = re.compile(rf"\b({'|'.join(names)})\b")
    return [json.loads(pattern.sub("dev", json.dumps(line))) for line in lines]


def hashed(name: object) -> str:
    """Folders are named after their authors' paths, which must not reach a probe."""
    return shuffle_key(name).hex()[:10]


def source(repository: str) -> str:
    """Each repository that published transcripts is a source of its own."""
    return f"{FOLDER}-{repository}"


def claude_code(file: Path, path: Path) -> Iterator[Run]:
    """Subagents can be interleaved with their parent, so each tree of lines is a run."""
    repository, project, *_ = path.parts
    runs: dict[str, Run] = {}
    roots: dict[str, str] = {}
    for line in anonymous_lines(file):
        if "uuid" not in line:
            continue
        parent = line.get("parentUuid") or line.get("logicalParentUuid") or ""
        root = roots.get(parent, str(line["uuid"]))
        roots[line["uuid"]] = root
        if line["type"] not in {"user", "assistant"}:
            continue
        if root not in runs:
            notes = {"agent": "claude-code", "cwd": line.get("cwd", "")}
            name = hashed((path.as_posix(), root))
            runs[root] = Run(source(repository), name, hashed(project), [], notes=notes)
        messages = runs[root].messages
        content = line["message"]["content"]
        if line["type"] == "assistant":
            messages += assistant_turn(content)
            continue
        messages += [
            tool_result(block["tool_use_id"], text_of(block.get("content")))
            for block in blocks(content)
            if block["type"] == "tool_result"
        ]
        if not line.get("isMeta") and not line.get("isCompactSummary"):
            messages += user_turn(content)
    yield from runs.values()


def pi(file: Path) -> Run:
    header, *lines = anonymous_lines(file)
    messages = []
    for message in (line["message"] for line in lines if line["type"] == "message"):
        if message["role"] == "user":
            messages += user_turn(message["content"])
        elif message["role"] == "assistant":
            messages += assistant_turn(message["content"])
        elif message["role"] == "toolResult":
            messages.append(tool_result(message["toolCallId"], text_of(message["content"])))
    notes = {"agent": "pi", "cwd": header["cwd"]}
    return Run(source("pi-mono"), hashed(file.name), hashed("pi-mono"), messages, notes=notes)


def swe_agent(file: Path, name: str) -> Run:
    """The issue alone is the request: the rest of the prompt is a manual and a demonstration."""
    log = read_json(file)
    prompts = (turn for turn in log["history"] if turn["role"] == "user")
    prompt = next(turn["content"] for turn in prompts if not turn.get("is_demo"))
    messages = [user(prompt.partition("INSTRUCTIONS:")[0].strip())]
    for number, step in enumerate(log.get("trajectory", [])):
        call = tool_call(f"call_{number}", "bash", {"command": step["action"].strip()})
        messages.append(assistant(step["thought"], [call]))
        messages.append(tool_result(call["id"], step["observation"] or ""))
    notes = {"agent": "swe-agent", "cwd": ""}
    # These few small repositories count as one project, so that replays do not crowd out others.
    return Run(source("swe-agent"), hashed(name), hashed("swe-agent"), messages, notes=notes)


def runs(data: Path) -> Iterator[Run]:
    folder = data / FOLDER
    for file in sorted(folder.glob("claude-code-*/*/**/*.jsonl")):
        yield from claude_code(file, file.relative_to(folder))
    for file in sorted(folder.glob("pi-mono/*.jsonl")):
        yield pi(file)
    for file in sorted(folder.glob("swe-agent/**/*.traj")):
        path = file.relative_to(folder)
        # Capture-the-flag runs are requested exploitation, which is not everyday work.
        if "ctf" not in path.parts:
            yield swe_agent(file, path.as_posix())
