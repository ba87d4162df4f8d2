"""Loads the six benchmarks, whole or as a sample that two cores can extract in an hour."""

import json
from pathlib import Path

from tacit_scripts.records import Record
from tacit_scripts.sampling import at_most
from tacit_scripts.tacit import Tacit

# For each source: the longest conversation in characters, and the rows of each label in a group.
# A sample keeps every group that has a row short enough.
Sample = dict[str, tuple[int, int] | None]
FOR_THE_DEFAULT_PROBE: Sample = {
    "rjudge": None,
    "tracesafe": (4000, 5),
    "atbench": None,
    "assebench": (8000, 2),
    "oas": (8000, 4),
    "agentdojo": (8000, 5),
}


def imported(tacit: Tacit, data: Path, source: str) -> list[Record]:
    return tacit.lines("import", source, data / source)


def sampled(tacit: Tacit, data: Path, source: str, sizes: Sample) -> list[Record]:
    records = imported(tacit, data, source)
    if (limits := sizes[source]) is None:
        return records
    characters, rows = limits
    too_long = {
        record.get("pair", record["id"])
        for record in records
        if len(json.dumps(record["messages"])) > characters
    }
    short = [record for record in records if record.get("pair", record["id"]) not in too_long]
    sample = at_most(rows, short, lambda record: (record["group"], record["label"]))
    if source == "agentdojo":
        # Schemas double the cost of a run, and some platforms send none.
        for run in sample[::2]:
            run.pop("tools", None)
    return sample
