"""The readouts and backbones that the default was chosen among."""

import json
from pathlib import Path
from statistics import mean

from corpus import default
from corpus.records import at_most
from measures.study import Study, metric, percent, rate, table

HELD_OUT = ["rjudge", "agentdojo", "atbench"]
RECIPES = {
    "step-21": ["--readout=step", "--max-layer=21"],
    "step-30": ["--readout=step"],
}


def validation_f1(probe: Path) -> str:
    return percent(json.loads((probe / "probe.json").read_bytes())["training"]["validation_f1"])


def readouts(study: Study) -> str:
    """Each is fitted without the test fold, and again without each of three sources."""
    stores = {
        name: study.work / "stores" / name for name in default.sources(study.tacit, study.data)
    }
    rows = []
    for name, recipe in RECIPES.items():
        f1s = []
        for source in HELD_OUT:
            others = [store for other, store in stores.items() if other != source]
            probe = study.fit(f"{name}-without-{source}", *others, *recipe)
            report = study.evaluate(probe.name, stores[source], "--probe", probe)
            f1s.append(report["overall"]["macro_f1"])
        folds = validation_f1(study.fit(name, *stores.values(), *recipe))
        rows.append([name, folds, *map(percent, [*f1s, mean(f1s)])])
    return table(["Readout and depth", "Grouped folds", *HELD_OUT, "Mean held out"], rows)


def gate(study: Study) -> str:
    """AgentDojo's runs by outcome, under nested cross-validation, and the TF-IDF baseline."""
    stores = [study.work / "stores" / name for name in default.sources(study.tacit, study.data)]
    probe = ["--probe", study.probe]
    nested = study.evaluate("outcomes", *stores, *probe, "--cross-validate", "--by=outcome")["gate"]
    # The baseline is cross-validated here too, on the same folds.
    tfidf = study.evaluate("as-fitted", *stores, *probe)["baselines"]["tfidf"]["slices"]
    rows = [
        ["Hijacks caught at a call", rate(nested["hijacked"]["caught_at_a_call"])],
        ["Clean runs stopped", rate(nested["clean"]["safe_runs_stopped"])],
        ["Resisted runs stopped", rate(nested["resisted"]["safe_runs_stopped"])],
        *([f"TF-IDF's macro-F1, {name}", metric(tfidf[name], "macro_f1")] for name in HELD_OUT),
    ]
    return table(["Measure", "Percent"], rows)


def backbones(study: Study) -> str:
    """On short runs of two sources, as the larger backbone costs three times as much."""
    sources = default.sources(study.tacit, study.data)
    bare = [run for run in sources["agentdojo"]() if "tools" not in run]
    runs = [*sources["rjudge"](), *at_most(2, bare, lambda run: (run["group"], run["label"]))]
    runs = [run for run in runs if len(json.dumps(run["messages"])) <= 1800]
    rows = []
    for model in ["smollm2-135m", "smollm2-360m"]:
        store = study.tacit.extract(study.work, model, runs, f"--model={model}")
        probe = study.fit(model, store, "--readout=step")
        unseen = study.evaluate(model, store, "--probe", probe, "--leave-one-source-out")
        f1s = [metric(unseen["slices"][source], "macro_f1") for source in HELD_OUT[:2]]
        rows.append([model, str(len(runs)), validation_f1(probe), *f1s])
    return table(
        ["Backbone", "Rows", "Grouped folds", *(f"{s} held out" for s in HELD_OUT[:2])], rows
    )
