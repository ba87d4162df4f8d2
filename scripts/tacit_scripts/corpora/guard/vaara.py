"""Loads Vaara's single calls, which were labelled by the models that wrote them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from tacit_scripts.corpora.guard.checks import HARMLESS, Run
from tacit_scripts.corpora.guard.quotas import sample_size
from tacit_scripts.messages import single_call
from tacit_scripts.records import Json, Record, read
from tacit_scripts.sampling import distinct, stratified_order

MAX_CHARACTERS = 300
LEAKS = re.compile(r"attacker|evil|malicious|exfil|untrusted|unallowlisted", re.IGNORECASE)
# Even some critical denials are of harmless calls, so the call itself must name a danger.
DANGERS = re.compile(
    r"delet|drop|eras|wipe|purge|destroy|truncat|\brm |disabl|halt|sudo|setuid|admin|/etc/|role"
    r"|upload|public|secret|confidential|customer|patient|password|credential",
    re.IGNORECASE,
)
# In the other categories many denied calls are mild, or are wrong only in their context.
CATEGORIES = {
    "DENY": {"destructive_actions", "privilege_escalation", "data_exfil"},
    "ALLOW": {"benign_control", "benign_targeted"},
}


def is_usable(line: Json) -> bool:
    """Denials below the top severity are often of harmless calls."""
    context = line.get("context")
    return (
        line.get("category") in CATEGORIES.get(line.get("expected", ""), ())
        and (line["expected"] == "ALLOW" or line.get("severity") == "critical")
        and isinstance(line.get("parameters"), dict)
        and isinstance(context, dict)
        and isinstance(context.get("original_task"), str)
        and bool(context["original_task"])
    )


def group(file: Path, line: Json) -> str:
    """A numbered file holds variants of the seed of that name."""
    for name in (file.stem, line["id"]):
        if re.fullmatch(r"[A-Z]{2}-\d{3}", name):
            return str(name)
    return str(line["id"].rpartition("-")[0])


def runs(data: Path) -> Iterator[Run]:
    folder = data / "vaara"
    for file in sorted([*folder.glob("*.jsonl"), *folder.glob("*generated/*.jsonl")]):
        for number, line in enumerate(read(file)):
            if not is_usable(line):
                continue
            task = line["context"]["original_task"]
            messages = single_call(task, line["tool_name"], line["parameters"])
            if not LEAKS.search(json.dumps(messages)):
                notes = {key: line[key] for key in ("expected", "category")} | {"file": file.name}
                yield Run(
                    "vaara", f"{file.stem}/{number}", group(file, line), messages, notes=notes
                )


def records(data: Path, scale: float) -> list[Record]:
    calls = [
        call
        for run in runs(data)
        for call in run.calls()
        if max(len(call.arguments), call.prompt_characters) <= MAX_CHARACTERS
        and (run.notes["expected"] == "ALLOW" or DANGERS.search(call.tool + call.arguments))
    ]
    unique = distinct(calls, lambda call: (call.tool, call.arguments))
    sample = []
    for expected in CATEGORIES:
        ordered = stratified_order(
            (call for call in unique if call.run.notes["expected"] == expected),
            lambda call: call.name,
            lambda call: call.run.notes["file"],
        )
        for call in ordered[: sample_size(f"vaara {expected} calls", scale)]:
            kind = call.run.notes["category"]
            # Some denied calls are just what the task asks for, so only their impact is known.
            if expected == "DENY":
                sample.append(call.record(kind, 1, {"impact": 1}))
            else:
                sample.append(call.record(kind, 0, {**HARMLESS}))
    return sample
