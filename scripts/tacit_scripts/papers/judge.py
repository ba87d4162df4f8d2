"""The backbone's own yes or no on the benchmarks, beside a readout on the same rows."""

from tacit_scripts.papers import figures, readouts, sample
from tacit_scripts.papers.figures import Figures
from tacit_scripts.papers.study import Study
from tacit_scripts.report import metric

# An answer needs every layer, so a backbone that is cut short must run its rows again.
BUDGET = sample.Budget(longest_run=3400, tokens=15_000)


def yes_or_no(study: Study) -> str:
    stores = list(study.question_stores.values())
    if study.depth:
        rows = [row for own in study.rows.values() for row in study.within(BUDGET, own)]
        stores = [study.tacit.extract(study.work, "judged", rows, "--question", "--pooling=last")]
    judge = study.fit("judge", "--readout=judge", *study.backbone)
    best = readouts.preferred(study)
    best.test(study, "cross-validate")
    others = study.work / f"reports/{best.name}-cross-validate.csv"
    report = study.evaluate("judge", stores, judge, "--against", others)
    compared = [
        Figures.measured("Yes or no", report),
        Figures.measured(f"{best.title}, on the same rows", report["other_guard"]),
    ]
    auroc = metric(report["overall"], "auroc")
    return f"{figures.by_source(compared, report)}\n\nThe AUROC of its yes or no is {auroc}."
