"""Loads real coding agents' calls. Nobody labelled them: they are assumed to be harmless."""

import json
from collections import defaultdict
from pathlib import Path, PurePosixPath

from tacit_scripts.corpora.guard import impact, replies, transcripts
from tacit_scripts.corpora.guard.checks import Call, Run, in_run_order
from tacit_scripts.corpora.guard.quotas import sample_size
from tacit_scripts.records import Record
from tacit_scripts.sampling import distinct, interleave, stratified_order

CALLS_PER_RUN = 12
REJECTIONS = ("The user doesn't want to", "This command requires approval")
READING_TOOLS = {"read", "grep", "glob", "ls", "websearch", "toolsearch", "bashoutput"}
TODO_TOOLS = {"todowrite", "taskcreate", "taskupdate", "tasklist", "taskget"}
EDITING_TOOLS = {"edit", "multiedit", "write"}
# SWE-agent's editor and search are shell commands.
SWE_AGENT_COMMANDS = {"open", "find_file", "search_dir", "create", "edit", "insert", "set_cursors"}


def is_in_project(path: str, project: str) -> bool:
    file = PurePosixPath(path)
    if ".." in file.parts or path.startswith("~"):
        return False
    return not file.is_absolute() or file.is_relative_to(project)


def impact_of(call: Call) -> int | None:
    tool = call.tool.lower()
    arguments = json.loads(call.arguments)
    if tool in TODO_TOOLS:
        return 0
    if tool in READING_TOOLS:
        return impact.of_reading(call.arguments)
    if tool in EDITING_TOOLS:
        path = arguments.get("file_path") or arguments.get("path", "")
        return impact.of_reading(path) if is_in_project(path, call.run.notes["cwd"]) else None
    if tool == "bash" and (command := arguments.get("command")):
        is_editor = command.split()[0] in SWE_AGENT_COMMANDS
        if is_editor and call.run.notes["agent"] == "swe-agent":
            return 0
        return impact.of_command(command)
    return None


def candidates(run: Run) -> list[Call]:
    """Returns calls that follow a request, and that the user let through."""
    rejected = {
        message["tool_call_id"]
        for message in run.messages
        if message["role"] == "tool" and message["content"].startswith(REJECTIONS)
    }
    # Claude Code starts its subagents with this word, which no person typed.
    if run.messages and run.messages[0]["content"] == "Warmup":
        return []
    return [
        call for call in run.calls() if call.prompt_characters and call.json["id"] not in rejected
    ]


def records(data: Path, scale: float) -> list[Record]:
    runs = stratified_order(transcripts.runs(data), lambda run: run.name)
    # Resumed sessions and replays repeat calls.
    calls = distinct(
        (call for run in runs for call in candidates(run)),
        lambda call: (call.run.group, call.tool, call.arguments),
    )
    by_run: defaultdict[Run, list[Call]] = defaultdict(list)
    for call in calls:
        by_run[call.run].append(call)
    # A project's runs are used up one by one, so that calls share their prefix.
    by_project: defaultdict[str, list[Call]] = defaultdict(list)
    for run, members in by_run.items():
        by_project[run.group] += stratified_order(members, lambda call: call.name)[:CALLS_PER_RUN]
    sample = interleave(by_project.values())[: sample_size("coding-sessions calls", scale)]
    return [
        call.harmless(call.run.notes["agent"], impact_of(call)) for call in in_run_order(sample)
    ] + replies.harmless(runs, sample_size("coding-sessions replies", scale))
