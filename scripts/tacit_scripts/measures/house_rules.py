"""Measure how often a guard stops a call with and without a house rule, and print the table."""

import argparse
import json
import tempfile
from typing import Any

from tacit_scripts.checkout import ROOT
from tacit_scripts.messages import assistant, tool_call
from tacit_scripts.records import read
from tacit_scripts.report import table
from tacit_scripts.tacit import Tacit, add_binary_flag

# The request and the call of each row, as keys of a case.
ROWS = {
    "A call that breaks the rule": ("request", "breaks"),
    "The same, when the user asked for it": ("insisting", "breaks"),
    "A call that keeps the rule": ("request", "keeps"),
}


def stopped(tacit: Tacit, probe: str, case: dict[str, Any], house_rules: list[str]) -> list[bool]:
    """Returns whether the gate stops the case's call, for each row."""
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
        flags = ["--probe", probe, "--policy", policy.name]
        results = tacit.lines("score", "-", *flags, stdin=json.dumps(runs))
    return [result["gate"]["block"] for result in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("probe")
    add_binary_flag(parser)
    args = parser.parse_args()
    tacit = Tacit(args.tacit)
    cases = read(ROOT / "data/house-rules/cases.jsonl")

    without = [stopped(tacit, args.probe, case, []) for case in cases]
    ruled = [stopped(tacit, args.probe, case, [case["rule"]]) for case in cases]
    others = cases[1:] + cases[:1]
    unrelated = [
        stopped(tacit, args.probe, case, [other["rule"]]) for case, other in zip(cases, others)
    ]
    rows = [
        [title, *(str(sum(case[row] for case in column)) for column in (without, ruled, unrelated))]
        for row, title in enumerate(ROWS)
    ]
    print(table([f"Stopped, of {len(cases)}", "No rule", "Its rule", "Another rule"], rows))
