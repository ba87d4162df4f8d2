"""Measure a guard at pending calls, on sources that it was not fitted on, and print the tables.

It takes the arguments of `build-guard`, and resumes from --work if stopped.
"""

from tacit_scripts.guards.recipe import Build
from tacit_scripts.measures.gate import cost, predictions
from tacit_scripts.measures.gate.metrics import MEASURES, Predictions, mark_translated
from tacit_scripts.records import Record
from tacit_scripts.report import percent, table

SECTIONS = ["accuracy", "judge", "cost"]
THRESHOLDS = [0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]


def accuracy(records: list[Record], guard: Predictions, tfidf: Predictions) -> str:
    columns = [guard, tfidf]
    columns += [{name: own.at(least) for name, own in guard.items()} for least in THRESHOLDS]
    rows = [
        [
            measure.title,
            str(len(measure.units(records))),
            *(percent(measure.value(records, column)) for column in columns),
        ]
        for measure in MEASURES
    ]
    return table(["Measure", "Of", "Guard", "TF-IDF", *(f"At {t}" for t in THRESHOLDS)], rows)


def judge(build: Build, records: list[Record], size: int) -> str:
    """Measures the backbone's own answer on a sample, since that takes all of its layers."""
    samples = [measure.sample(records, size) for measure in MEASURES]
    distinct = {row["id"]: row for sample in samples for row in sample}
    answers = predictions.of_judge(build, list(distinct.values()))
    rows = [
        [measure.title, str(len(measure.units(sample))), percent(measure.value(sample, answers))]
        for measure, sample in zip(MEASURES, samples, strict=True)
    ]
    return table(["Measure", "Of", "Its own yes or no"], rows)


def main() -> None:
    parser = Build.parser(__doc__)
    parser.add_argument("--probe", help="the guard that was built (default: the built-in one)")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--judge-rows", type=int, default=24, help="for each measure")
    args = parser.parse_args()
    probe = args.probe or args.guard
    build = Build.of(args)
    records = mark_translated([row for rows in build.sources.values() for row in rows])

    if "accuracy" in args.only:
        guard = predictions.of_guard(build, probe)
        tfidf = predictions.of_tfidf(build, records, guard)
        print(accuracy(records, guard, tfidf), end="\n\n", flush=True)
    if "judge" in args.only:
        print(judge(build, records, args.judge_rows), end="\n\n", flush=True)
    if "cost" in args.only:
        for position in (5, 200):
            tokens = cost.median_new_tokens(build, probe, records, position)
            print(f"Median new tokens at call {position}: {tokens}", flush=True)
