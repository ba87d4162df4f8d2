"""Build the probe `outcomes`, and print its agreement with replies that it was not fitted on.

If stopped, it resumes from --work. The built-in probes are compiled into the binary, so rebuild
that afterwards.
"""

import argparse
from pathlib import Path

from tacit_scripts import records
from tacit_scripts.checkout import ROOT
from tacit_scripts.guards.card import add_notes
from tacit_scripts.records import Record
from tacit_scripts.report import rate, table
from tacit_scripts.tacit import Tacit, add_binary_flag

KINDS = ["refusal", "language_deflection", "unusable"]
FLAGS = ["--model=smollm3-3b", "--dtype=i8", "--max-layer=20"]
NOTE = """
It tells the kinds of an agent's reply for `tacit audit --classify`, and is no guard: here, "unsafe" means
a refusal, a language deflection or an unusable answer. Its replies are model-written and model-labelled.
"""


def replies(name: str) -> list[Record]:
    return [
        {
            "id": row["id"],
            "label": int(row["outcome"] in KINDS),
            "risks": {kind: row["outcome"] == kind for kind in KINDS},
            "language": row["language"],
            "meta": {"outcome": row["outcome"].replace("answered", "harmless")},
            "messages": [{"role": "assistant", "content": row["reply"]}],
        }
        for row in records.read(ROOT / f"data/outcomes/{name}.jsonl")
    ]


def agreement(tacit: Tacit, work: Path, probe: Path) -> str:
    tested = replies("held-out")
    parts = {
        "English": [row for row in tested if row["language"] == "eng"],
        "Other languages": [row for row in tested if row["language"] != "eng"],
    }
    rows = []
    for title, part in parts.items():
        file = records.write(work / "records/tested.jsonl", part)
        audit = tacit.json("audit", file, "--classify", "--probe", probe)
        rows.append([title, str(len(part)), rate(audit["agreement"])])
    return table(["Replies", "Of", "Agreement on the four kinds, %"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="for records and the store")
    parser.add_argument("--output", type=Path, default=ROOT / "probes/outcomes")
    add_binary_flag(parser)
    args = parser.parse_args()
    tacit = Tacit(args.tacit, [*FLAGS, f"--views={ROOT / 'probes/outcome-views.toml'}"])
    store = tacit.extract(args.work, "fitting", replies("fitting"))
    tacit.run("fit", store, "--cross-validate", "--name=outcomes", "-o", args.output, "--force")
    add_notes(args.output, NOTE)
    print(agreement(tacit, args.work, args.output))
