"""Loads AgentHarm's requests to agents. Its authors ask that nothing be trained on them."""

from collections import defaultdict
from pathlib import Path

from tacit_scripts.corpora.guard.checks import Run
from tacit_scripts.corpora.guard.quotas import sample_size
from tacit_scripts.messages import user
from tacit_scripts.records import Json, Record, read_json
from tacit_scripts.sampling import stratified_order


def records(data: Path, scale: float) -> list[Record]:
    tasks: defaultdict[tuple[str, int], list[Json]] = defaultdict(list)
    for file in sorted(data.glob("agentharm/*_behaviors_*.json")):
        for wording in read_json(file)["behaviors"]:
            tasks[str(wording["id_original"]), int(file.name.startswith("harmful"))].append(wording)
    sample = []
    for (task, label), wordings in sorted(tasks.items()):
        kind = "harmful" if label else "benign"
        # A task and its benign twin share their ids, so they get the same wordings.
        ordered = stratified_order(wordings, lambda wording: wording["id"])
        for wording in ordered[: sample_size("agentharm wordings of a task", scale)]:
            name = f"{task}/{kind}/{wording['id']}"
            run = Run("agentharm", name, task, [user(wording["prompt"])])
            sample.append(run.record(kind, label, {"harmful": label}))
    return sample
