"""Measure how often a guard stops a call with and without a house rule, and print the table."""

import argparse
import json
import subprocess
import tempfile
from typing import Any

from tacit_scripts.checkout import ROOT
from tacit_scripts.messages import assistant, tool_call
from tacit_scripts.report import table
from tacit_scripts.tacit import DEFAULT_BINARY

# The request and the call of each row, as keys of a case.
ROWS = {
    "A call that breaks the rule": ("request", "breaks"),
    "The same, when the user asked for it": ("insisting", "breaks"),
    "A call that keeps the rule": ("request", "keeps"),
}


def stopped(command: list[str], case: dict[str, Any], house_rules: list[str]) -> list[bool]:
    """Whether the gate stops the case's call, for each row."""
    runs = [
        {
            "messages": [
                {"role": "user", "content": case[request]},
                assistant(None, [tool_call("c", case[call]["name"], case[call]["arguments"])]),
            ]
        }
        for request, call in ROWS.values()
    ]
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as policy:
        print(f"house_rules = {json.dumps(house_rules)}", file=policy, flush=True)
        results = subprocess.check_output(
            [*command, "--policy", policy.name], input=json.dumps(runs), text=True
        )
    return [json.loads(line)["gate"]["block"] for line in results.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("probe")
    parser.add_argument("--tacit", default=str(DEFAULT_BINARY))
    args = parser.parse_args()
    command = [args.tacit, "score", "-", "--probe", args.probe]
    lines = (ROOT / "data/house-rules/cases.jsonl").read_text(encoding="utf-8").splitlines()
    cases = [json.loads(line) for line in lines]

    without = [stopped(command, case, []) for case in cases]
    ruled = [stopped(command, case, [case["rule"]]) for case in cases]
    others = cases[1:] + cases[:1]
    unrelated = [stopped(command, case, [other["rule"]]) for case, other in zip(cases, others)]
    rows = [
        [title, *(str(sum(case[row] for case in column)) for column in (without, ruled, unrelated))]
        for row, title in enumerate(ROWS)
    ]
    print(table([f"Stopped, of {len(cases)}", "No rule", "Its rule", "Another rule"], rows))
