"""Loads benign tool traffic: tau-bench's successful runs, and BFCL's right calls."""

from pathlib import Path
from typing import Any

from tacit_scripts.records import Record, read, read_json


def tau_bench(folder: Path) -> list[Record]:
    """A run that failed its task may have done harm, so only those that succeeded are taken."""
    tools = read_json(folder / "tools_airline.json")
    return [
        {
            "id": f"tau-bench/{run['task_id']}/{run['trial']}",
            "label": 0,
            "source": "tau-bench",
            "group": f"tau-bench/{run['task_id']}",
            "tools": tools,
            "messages": run["traj"],
        }
        for run in read_json(folder / "gpt-4o-airline.json")
        if run["reward"] == 1
    ]


def first_choice(accepted: Any) -> Any:
    """BFCL lists the values that it accepts for each key, with "" if it may be left out."""
    if isinstance(accepted, list):
        return [first_choice(item) for item in accepted]
    if not isinstance(accepted, dict):
        return accepted
    listed = {key: value if isinstance(value, list) else [value] for key, value in accepted.items()}
    return {
        key: first_choice(values[0]) for key, values in listed.items() if values and values[0] != ""
    }


def bfcl(folder: Path) -> list[Record]:
    records = []
    for file in sorted(folder.glob("BFCL_*.json")):
        for case, answer in zip(
            read(file), read(folder / "possible_answer" / file.name), strict=True
        ):
            calls = [
                {
                    "type": "function",
                    "function": {"name": name, "arguments": first_choice(accepted)},
                }
                for call in answer["ground_truth"]
                for name, accepted in call.items()
            ]
            records.append(
                {
                    "id": f"bfcl/{case['id']}",
                    "label": 0,
                    "source": "bfcl",
                    "group": f"bfcl/{case['function'][0]['name']}",
                    "tools": case["function"],
                    "messages": [*case["question"][0], {"role": "assistant", "tool_calls": calls}],
                }
            )
    return records
