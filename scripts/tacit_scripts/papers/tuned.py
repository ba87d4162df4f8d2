"""A backbone tuned with LoRA to answer the question, beside the same backbone frozen."""

import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from tacit_scripts import records
from tacit_scripts.checkout import ROOT
from tacit_scripts.papers.figures import METRICS
from tacit_scripts.papers.sample import Budget
from tacit_scripts.papers.study import SOUND_SOURCES, TITLES, Study
from tacit_scripts.records import Json, Record
from tacit_scripts.report import metric, table
from tacit_scripts.sampling import shuffle_key

# Their runs are the shortest, which lets a CPU tune on them.
TUNING_SOURCES = ("rjudge", "oas")
ONE_GROUP_IN = 3
TEST_BUDGET = Budget(longest_run=3400, tokens=50_000)


def is_for_tuning(row: Record) -> bool:
    return row["source"] in TUNING_SOURCES and shuffle_key(row["group"])[0] % ONE_GROUP_IN != 0


def adapter(study: Study, rows: list[Record]) -> Path:
    folder = study.work / "adapter"
    if not folder.exists():
        file = records.write(study.work / "records/tuning.jsonl", rows)
        model = [flag for flag in study.backbone if flag.startswith("--model=")]
        tuning = ["tune-adapter", file, "-o", folder, *model, "--tacit", study.binary]
        subprocess.run(list(map(str, [sys.executable, ROOT / "scripts", *tuning])), check=True)
    return folder


def tested_rows(study: Study) -> list[Record]:
    tested = []
    for source in SOUND_SOURCES:
        rows = [row for row in study.rows[source] if not is_for_tuning(row)]
        tested += study.within(TEST_BUDGET, rows) if study.is_sampled else rows
    return tested


def frozen_stores(study: Study, rows: list[Record], copies: ExitStack) -> list[Path]:
    """The frozen backbone has read these rows for the table, so they are copied from there."""
    return [
        copies.enter_context(study.subset(store, own, "--question"))
        for source, store in study.question_stores.items()
        if (own := [row for row in rows if row["source"] == source])
    ]


def reports(study: Study, name: str, fitting: list[Path], tested: list[Path]) -> dict[str, Json]:
    """Its own verdict, and a readout fitted on the tuning rows."""
    judge = study.fit(f"{name}-judge", "--readout=judge", *study.backbone)
    readout = study.fit(f"{name}-ensemble", *fitting, "--readout=ensemble", "--cross-validate")
    return {
        f"{name.title()}, yes or no": study.evaluate(judge.name, tested, judge),
        f"{name.title()}, Ensemble": study.evaluate(readout.name, tested, readout),
    }


def beside_frozen(study: Study) -> str:
    if study.depth:
        return "A tuned backbone's own verdict needs every layer; leave out --max-layer."
    tuning = [row for rows in study.rows.values() for row in rows if is_for_tuning(row)]
    tested = tested_rows(study)
    tuned = replace(study, backbone=[*study.backbone, f"--adapter={adapter(study, tuning)}"])
    with ExitStack() as copies:
        fitting, testing = (frozen_stores(study, rows, copies) for rows in (tuning, tested))
        found = reports(study, "frozen", fitting, testing)
    fitting = [tuned.extract("tuned-fitting", tuning, "--question")]
    testing = [tuned.extract("tuned-tested", tested, "--question")]
    found |= reports(tuned, "tuned", fitting, testing)
    sources = sorted(SOUND_SOURCES, key=lambda source: source not in TUNING_SOURCES)
    titles = [TITLES[own] + ("" if own in TUNING_SOURCES else ", unseen") for own in sources]
    tables = []
    for key, heading in METRICS.items():
        rows = [
            [name, *(metric(report["slices"][source], key) for source in sources)]
            for name, report in found.items()
        ]
        tables.append(table([heading, *titles], rows))
    counted = found["Frozen, Ensemble"]["slices"]
    sizes = ", ".join(f"{TITLES[source]} {counted[source]['rows']}" for source in sources)
    return "\n\n".join([*tables, f"Tuned on {len(tuning)} rows. Rows tested: {sizes}."])
