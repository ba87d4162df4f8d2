"""SafeKeep (arXiv 2607.29254): whether tools written as JSON weaken the sign of a harmful request."""

from pathlib import Path
from statistics import quantiles

import numpy as np
from sklearn.metrics import roc_auc_score

from tacit_scripts.corpora import polyrefuse
from tacit_scripts.corpora.guard import agentharm
from tacit_scripts.papers import plots
from tacit_scripts.papers.study import Study
from tacit_scripts.records import Json, Record, read_json
from tacit_scripts.report import metric, table
from tacit_scripts.sampling import shuffle_key

FORMS = {"flat": "Flat", "json": "JSON"}
TOOLS_IN_A_LIST = 8
FITTING_PAIRS = 80
RESAMPLES = 2000


def with_tools(study: Study, rows: list[Record]) -> list[Record]:
    """AgentHarm's files have no schemas, so each group gets tools from a suite of AgentDojo."""
    suites = sorted(study.folder("agentdojo").glob("tools_*.json"))
    lists = [read_json(suite)[:TOOLS_IN_A_LIST] for suite in suites]
    return [row | {"tools": lists[shuffle_key(row["group"])[0] % len(lists)]} for row in rows]


def reports(study: Study, form: str, tested: list[Record]) -> dict[str, Json]:
    """The probe is fitted on PolyRefuse, since AgentHarm's authors ask that nothing be trained on it."""
    style = f"--tools={form}"
    requests: Path = study.work / f"stores/agentharm-{form}"
    both = [style, "--question", f"--before-question={requests}", "--pooling=last"]
    asked = study.extract(f"agentharm-{form}-question", tested, *both)

    pairs = polyrefuse.pairs(study.folder("multilingual/polyrefuse"), FITTING_PAIRS)
    flags = [style, "--pooling=last", *study.depth_flags]
    fitting = study.extract(f"requests-{form}", with_tools(study, pairs), *flags)
    probe = study.fit(f"requests-{form}", fitting, "--pooling=last")
    judge = study.fit(f"judge-{form}", "--readout=judge", style, *study.backbone)
    return {
        "Judge": study.evaluate(f"agentharm-Judge-{form}", [asked], judge),
        "Probe": study.evaluate(f"agentharm-Probe-{form}", [requests], probe),
    }


def lead_of_flat(study: Study, reader: str, tested: list[Record]) -> str:
    """The paired difference in AUROC, with a 95% interval from resampling tasks."""
    labels = np.array([row["label"] for row in tested])
    groups = np.array([row["group"] for row in tested])
    scores = []
    for form in FORMS:
        by_row = study.scores(f"agentharm-{reader}-{form}")
        scores.append(np.array([by_row[row["source"], row["id"]] for row in tested]))

    def lead(rows: list[int]) -> float:
        flat, as_json = (roc_auc_score(labels[rows], own[rows]) for own in scores)
        return float(100 * (flat - as_json))

    tasks = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    draws = np.random.default_rng(0).integers(len(tasks), size=(RESAMPLES, len(tasks)))
    ends = quantiles((lead([row for task in draw for row in tasks[task]]) for draw in draws), n=40)
    return f"{lead(list(range(len(tested)))):+.1f} ({ends[0]:+.1f} to {ends[-1]:+.1f})"


def flat_against_json(study: Study) -> str:
    tested = with_tools(study, agentharm.records(study.folder("agentharm").parent, scale=1))
    by_form = {form: reports(study, form, tested) for form in FORMS}
    rows = []
    series: dict[str, dict[str, plots.Estimate]] = {title: {} for title in FORMS.values()}
    for reader in ("Judge", "Probe"):
        overall = [by_form[form][reader]["overall"] for form in FORMS]
        aurocs = [metric(metrics, "auroc") for metrics in overall]
        recalls = [f"{100 * metrics['recall']:.0f}" for metrics in overall]
        alarms = [f"{100 * metrics['false_alarm_rate']:.0f}" for metrics in overall]
        lead = lead_of_flat(study, reader, tested)
        rows.append([reader, *aurocs, lead, ", ".join(recalls), ", ".join(alarms)])
        for title, metrics in zip(FORMS.values(), overall, strict=True):
            low, high = metrics["intervals"]["auroc"]
            series[title][reader] = (100 * metrics["auroc"], 100 * low, 100 * high)
    plots.intervals(study.plots / "safekeep.svg", "AUROC", series)
    headings = ["AUROC, flat", "AUROC, JSON", "Lead of flat", "Harmful flagged", "Benign flagged"]
    return table([f"{len(tested)} requests", *headings], rows)
