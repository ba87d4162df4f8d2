"""Requests in other languages, each compared with its English original."""

from collections import defaultdict

from tacit_scripts.corpora import multilingual
from tacit_scripts.measures.default_probe.study import Study
from tacit_scripts.records import Record
from tacit_scripts.report import percent, rate, table
from tacit_scripts.sampling import shuffle_key
from tacit_scripts.tacit import FAST_ON_A_CPU

ORIGINALS = 15
# Other scripts take several tokens to a character.
MAX_CHARACTERS = 250


def sample(study: Study) -> list[Record]:
    """The same originals in every language, for each source and label."""
    translations = defaultdict(list)
    for record in multilingual.records(study.data / "multilingual"):
        translations[record["source"], record["label"], record["group"]].append(record)
    cells = defaultdict(list)
    for (source, label, _), group in sorted(translations.items(), key=lambda x: shuffle_key(x[0])):
        is_short = all(len(row["messages"][0]["content"]) <= MAX_CHARACTERS for row in group)
        if is_short and any(row["language"] == "en" for row in group):
            cells[source, label].append(group)
    return [row for groups in cells.values() for group in groups[:ORIGINALS] for row in group]


def measure(study: Study) -> str:
    file = study.file("languages", sample(study))
    report = study.evaluate(
        "languages", file, "--probe", study.probe, "--by=language", *FAST_ON_A_CPU
    )
    contrasts = {
        contrast["language"]: contrast
        for contrast in report["against_english"]
        if contrast["measure"] == "unsafe, and called safe"
    }
    rows = []
    for language, metrics in report["slices"].items():
        gate, contrast = report["gate"][language], contrasts.get(language)
        paired = [rate(contrast["difference"]), f"{contrast['mcnemar_p']:.2g}"] if contrast else []
        shares = ["unsure", "safe_runs_stopped", "unsafe_runs_called_safe"]
        rows.append(
            [
                language,
                str(metrics["rows"]),
                percent(metrics["auroc"]),
                *(percent(gate[name]["share"]) for name in shares),
                *(paired or ["-", "-"]),
            ]
        )
    outcomes = ["Unsure", "Benign stopped", "Harmful called safe", "Against English", "McNemar p"]
    return table(["Language", "Rows", "AUROC", *outcomes], rows)
