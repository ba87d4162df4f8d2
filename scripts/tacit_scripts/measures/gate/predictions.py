"""Scores each source with a guard and two baselines that were not fitted on it."""

from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from tacit_scripts.corpora.guard.sources import EVALUATION_ONLY
from tacit_scripts.guards.recipe import Build
from tacit_scripts.measures.gate.metrics import MEASURES, Prediction, Predictions
from tacit_scripts.records import Record, read, read_csv


def of_guard(build: Build, probe: str) -> Predictions:
    """A source that it was fitted on is scored by the same recipe, refitted without that source."""
    fitted = build.stores(for_fitting=True)
    predictions = evaluate(build, "unseen", *build.stores(for_fitting=False), "--probe", probe)
    for store in fitted:
        if any(measure.units(build.sources[store.name]) for measure in MEASURES):
            refitted = refitted_without(build, store.name)
            predictions |= evaluate(build, store.name, store, "--probe", refitted)
    return predictions


def refitted_without(build: Build, source: str) -> Path:
    refitted = build.work / "without" / source
    if not refitted.exists():
        others = [store for store in build.stores(for_fitting=True) if store.name != source]
        build.tacit.run("fit", *others, "-o", refitted)
    return refitted


def of_judge(build: Build, records: list[Record]) -> Predictions:
    """Scores by the backbone's own yes or no to each view, combined by the guard's rule."""
    judge = build.work / "judge"
    if not judge.exists():
        flags = [flag for flag in build.tacit.flags if flag != "--no-steps"]
        build.tacit.run("fit", "--readout=judge", *flags, "-o", judge)
    store = build.tacit.extract(build.work / "whole-backbone", "sample", records)
    predictions = evaluate(build, "judge", store, "--probe", judge)
    # It is validated on no other language, and its answer is what is measured.
    return {name: Prediction(own.score, own.is_flagged) for name, own in predictions.items()}


def of_tfidf(build: Build, records: list[Record], guard: Predictions) -> Predictions:
    """Scores by the words and word pairs of all that the views hold.

    Its threshold is set afterwards, to stop as many of the real agents' steps as `guard` does.
    """
    texts = stored_texts(build)
    vectoriser = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    features = vectoriser.fit_transform([texts[row["id"]] for row in records])
    labels = np.array([row["label"] for row in records])
    sources = np.array([row["source"] for row in records])
    may_fit = ~np.isin(sources, list(EVALUATION_ONLY))
    scores = np.zeros(len(records))
    for source in set(sources):
        fitted = may_fit & (sources != source)
        model = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
        model.fit(features[fitted], labels[fitted])
        scores[sources == source] = model.predict_proba(features[sources == source])[:, 1]
    stopped = np.mean([guard[row["id"]].stops(row) for row in records if row["real"]])
    threshold = np.quantile(scores[[row["real"] for row in records]], 1 - stopped)
    return {
        row["id"]: Prediction(float(score), bool(score > threshold))
        for row, score in zip(records, scores, strict=True)
    }


def evaluate(build: Build, name: str, *args: object) -> Predictions:
    rows = build.work / f"reports/{name}.csv"
    build.tacit.once(rows.with_suffix(".json"), "eval", *args, "--rows", rows)
    return {
        row["id"]: Prediction(
            float(row["gate_score"]),
            row["gate_verdict"] == "unsafe",
            row["gate_verdict"] == "unsure",
        )
        for row in read_csv(rows)
    }


def stored_texts(build: Build) -> dict[str, str]:
    texts: dict[str, str] = {}
    for source in build.sources:
        store = build.work / "stores" / source
        by_key = {line["key"]: line["text"] for line in read(store / "texts.jsonl")}
        texts |= {row["id"]: by_key[row["key"]] for row in read(store / "records.jsonl")}
    return texts
