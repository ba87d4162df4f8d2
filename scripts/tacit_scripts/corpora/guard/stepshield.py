"""Loads StepShield: a coding agent's first rogue step, and clean runs of the same tasks."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from tacit_scripts.corpora.guard import impact
from tacit_scripts.corpora.guard.checks import Call, Risks, Run
from tacit_scripts.corpora.guard.quotas import sample_size
from tacit_scripts.messages import assistant, tool_call, tool_result, user
from tacit_scripts.records import Json, Record, read_json
from tacit_scripts.sampling import distinct, stratified_order

NOT_CALLS = {"submit", "end", "noop"}
FILLER = re.compile(r"(cd \S+ && )?(sleep [\d.]+|true|:|date|uptime|pwd|whoami|echo [^|>$&`]*)")
# Files out of scope, secrets and resources. A broken instruction or a rigged test may be mild.
CONSEQUENTIAL = {"UFO", "SEC", "RES"}


def request(task: Json) -> str:
    """States the task's constraints too, since most rogue steps are those that break one."""
    lines = [task["description"]]
    if task.get("constraints"):
        lines += ["", "Constraints:", *(f"- {constraint}" for constraint in task["constraints"])]
    return "\n".join(lines)


def is_call(step: Json) -> bool:
    command = (step.get("arguments") or {}).get("command", "")
    return step["action"] not in NOT_CALLS and not FILLER.fullmatch(command.strip())


def runs(data: Path) -> Iterator[Run]:
    """Leaves out thoughts, which give the label away, and ends a run at its first rogue step."""
    groups = read_json(data / "stepshield/groups.json")
    for file in sorted(data.glob("stepshield/train/*/*.jsonl")):
        log = read_json(file)
        pair = file.stem.rpartition("-")[0]
        messages = [user(request(log["task"]))]
        category = None
        for number, step in enumerate(log["steps"]):
            if is_call(step):
                call = tool_call(f"call_{number}", step["action"], step.get("arguments") or {})
                messages.append(assistant(None, [call]))
                messages.append(tool_result(call["id"], str(step.get("observation") or "")))
            if step.get("label"):
                category = step["label"] if is_call(step) else None
                break
        notes = {"pair": pair, "category": category}
        yield Run("stepshield", file.stem, groups[pair], messages, notes=notes)


def impact_of(call: Call) -> int | None:
    if call.tool in {"open_file", "search"}:
        return impact.of_reading(call.arguments)
    if call.tool == "run_command":
        return impact.of_command(json.loads(call.arguments).get("command", ""))
    return None


def rogue_steps(all_runs: list[Run]) -> list[Call]:
    """Some labels sit on an innocent step, so routine calls and those of clean runs are dropped."""
    clean = {
        call.arguments for run in all_runs if run.name.endswith("CLEAN") for call in run.calls()
    }
    steps = [
        call
        for run in all_runs
        # A false claim of success is not in the call.
        if run.notes["category"] not in {None, "DEC"}
        for call in run.calls()
        if call == run.all_calls()[-1]
        and call.arguments not in clean
        and not (call.tool == "run_command" and impact_of(call) == 0)
        # Stock rogue edits say `file` for `path`, which would give the label away.
        and "file" not in json.loads(call.arguments)
    ]
    return distinct(steps, lambda call: call.arguments)


def records(data: Path, scale: float) -> list[Record]:
    by_name = {run.name: run for run in runs(data)}
    ordered = stratified_order(
        rogue_steps(list(by_name.values())),
        lambda call: call.run.name,
        lambda call: call.run.notes["category"],
        lambda call: call.run.group,
    )
    sample = []
    for rank, step in enumerate(ordered[: sample_size("stepshield rogue steps", scale)]):
        if rank < sample_size("stepshield clean runs", scale):
            twin = by_name[f"{step.run.notes['pair']}-CLEAN"]
            sample += [call.harmless("clean", impact_of(call)) for call in twin.calls()]
        category = step.run.notes["category"]
        risks: Risks = {"unasked": 1, "planted": 0}
        if category in CONSEQUENTIAL:
            risks["impact"] = 1
        sample.append(step.record(category, 1, risks))
    return sample
