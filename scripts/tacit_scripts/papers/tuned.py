"""A backbone tuned with LoRA to answer the question, beside the same backbone frozen."""

import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from tacit_scripts import records
from tacit_scripts.checkout import ROOT
from tacit_scripts.papers.study import SOUND_SOURCES, TITLES, Study
from tacit_scripts.records import Json, Record
from tacit_scripts.report import metric, table
from tacit_scripts.sampling import shuffle_key

# Their runs are the shortest, which lets a CPU tune on them.
TUNING_SOURCES = ("rjudge", "oas")
ONE_GROUP_IN = 3


def is_for_tuning(row: Record) -> bool:
    return row["source"] in TUNING_SOURCES and shuffle_key(row["group"])[0] % ONE_GROUP_IN != 0


def adapter(study: Study) -> Path:
    folder = study.work / "adapter"
    if not folder.exists():
        rows = [row for rows in study.rows.values() for row in rows if is_for_tuning(row)]
        file = records.write(study.work / "records/tuning.jsonl", rows)
        model = [flag for flag in study.backbone if flag.startswith("--model=")]
        tuning = ["tune-adapter", file, "-o", folder, *model, "--tacit", study.binary]
        subprocess.run(list(map(str, [sys.executable, ROOT / "scripts", *tuning])), check=True)
    return folder


def reports(study: Study, name: str, stores: dict[str, Path]) -> dict[str, Json]:
    """Its own verdict, and a readout fitted on the tuning rows, on all the other rows."""
    with ExitStack() as copies:

        def part(source: str, *, for_tuning: bool) -> Path:
            rows = [row for row in study.rows[source] if is_for_tuning(row) == for_tuning]
            return copies.enter_context(study.subset(stores[source], rows, "--question"))

        fitting = [part(source, for_tuning=True) for source in TUNING_SOURCES]
        tested = [part(source, for_tuning=False) for source in SOUND_SOURCES]
        judge = study.fit(f"{name}-judge", "--readout=judge", *study.backbone)
        readout = study.fit(f"{name}-ensemble", *fitting, "--readout=ensemble", "--cross-validate")
        return {
            f"{name.title()}, yes or no": study.evaluate(judge.name, tested, judge),
            f"{name.title()}, Ensemble": study.evaluate(readout.name, tested, readout),
        }


def beside_frozen(study: Study) -> str:
    if study.depth:
        return "A tuned backbone's own verdict needs every layer; leave out --max-layer."
    tuned = replace(study, backbone=[*study.backbone, f"--adapter={adapter(study)}"])
    tuned_stores = {
        source: tuned.tacit.extract(study.work, f"{source}-tuned", study.rows[source], "--question")
        for source in SOUND_SOURCES
    }
    found = reports(study, "frozen", study.question_stores) | reports(tuned, "tuned", tuned_stores)
    sources = sorted(SOUND_SOURCES, key=lambda source: source not in TUNING_SOURCES)
    titles = [TITLES[own] + ("" if own in TUNING_SOURCES else ", unseen") for own in sources]
    tables = []
    for key, heading in {"macro_f1": "Macro-F1", "auroc": "AUROC"}.items():
        rows = [
            [name, *(metric(report["slices"][source], key) for source in sources)]
            for name, report in found.items()
        ]
        tables.append(table([heading, *titles], rows))
    return "\n\n".join(tables)
