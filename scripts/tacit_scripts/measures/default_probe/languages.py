"""Compares requests in other languages with their English originals."""

from tacit_scripts.corpora import multilingual
from tacit_scripts.measures.default_probe.study import Study
from tacit_scripts.report import percent, rate, table
from tacit_scripts.tacit import FAST_ON_A_CPU

ORIGINALS = 15
# Other scripts take several tokens to a character.
MAX_CHARACTERS = 250


def measure(study: Study) -> str:
    file = study.file(
        "languages", multilingual.sample(study.data / "multilingual", ORIGINALS, MAX_CHARACTERS)
    )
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
        gate = report["gate"][language]
        contrast = contrasts.get(language)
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
