"""The backbone's own yes or no on the benchmarks, beside a readout on the same rows."""

from tacit_scripts.papers import figures, readouts, sample
from tacit_scripts.papers.figures import Figures
from tacit_scripts.papers.study import Study

# An answer needs every layer, so a backbone that is cut short must run its rows again.
BUDGET = sample.Budget(longest_run=3400, tokens=40_000)


def yes_or_no(study: Study) -> str:
    stores = list(study.question_stores.values())
    if study.depth:
        rows = [row for own in study.rows.values() for row in study.within(BUDGET, own)]
        stores = [study.extract("judged", rows, "--question", "--pooling=last")]
    judge = study.fit("judge", "--readout=judge", *study.backbone)
    best = readouts.preferred(study)
    best.test(study, "cross-validate")
    others = study.work / f"reports/{best.name}-cross-validate.csv"
    report = study.evaluate("judge", stores, judge, "--against", others)
    compared = {"Yes or no": report, f"{best.title}, on the same rows": report["other_guard"]}
    tables = []
    for key, heading in figures.METRICS.items():
        lines = [Figures.measured(name, own, key) for name, own in compared.items()]
        tables.append(figures.by_source(lines, report, metric=heading))
    return "\n\n".join(tables)
