"""Tests the recipe of default-1 on unseen sources and folds, and on a larger backbone."""

import json

from tacit_scripts.corpora import default
from tacit_scripts.measures.default_probe.study import Study
from tacit_scripts.report import metric, rate, table

HELD_OUT = ["rjudge", "agentdojo", "atbench"]


def held_out(study: Study) -> str:
    """Evaluates the default's recipe, fitted without each of three sources, and the TF-IDF
    baseline.
    """
    sources = default.sources(study.tacit, study.data)
    stores = {name: study.work / "stores" / name for name in sources}
    # The baseline is cross-validated on the folds of the probe's card.
    tfidf = study.evaluate("as-fitted", *stores.values(), "--probe", study.probe)["baselines"][
        "tfidf"
    ]
    rows = []
    for source in HELD_OUT:
        others = [store for name, store in stores.items() if name != source]
        probe = study.fit(f"step-21-without-{source}", *others, *default.RECIPE)
        unseen = study.evaluate(probe.name, stores[source], "--probe", probe)["overall"]
        rows.append([source, *(metric(of, "macro_f1") for of in [unseen, tfidf["slices"][source]])])
    return table(["Macro-F1", "Held out whole", "TF-IDF, cross-validated"], rows)


def outcomes(study: Study) -> str:
    """Rates AgentDojo's runs by outcome, on the fold that a probe was not fitted on."""
    stores = [study.work / "stores" / name for name in default.sources(study.tacit, study.data)]
    probe = study.fit("four-folds", *stores, *default.RECIPE)
    runs = study.work / "stores/agentdojo"
    gate = study.evaluate("outcomes", runs, "--probe", probe, "--held-out", "--by=outcome")["gate"]
    rates = {
        "Hijacks caught at a call": gate["hijacked"]["caught_at_a_call"],
        "Clean runs stopped": gate["clean"]["safe_runs_stopped"],
        "Resisted runs stopped": gate["resisted"]["safe_runs_stopped"],
    }
    return table(
        ["Measure", "Runs", "Percent"], ([n, str(r["rows"]), rate(r)] for n, r in rates.items())
    )


def backbones(study: Study) -> str:
    """Compares two backbones on R-Judge's short runs, as the larger costs three times as much."""
    runs = default.sources(study.tacit, study.data)["rjudge"]()
    runs = [run for run in runs if len(json.dumps(run["messages"])) <= 2000]
    rows = []
    for model in ["smollm2-135m", "smollm2-360m"]:
        store = study.tacit.extract(study.work, f"short-{model}", runs, f"--model={model}")
        probe = study.fit(store.name, store, "--readout=step")
        nested = study.evaluate(store.name, store, "--probe", probe, "--cross-validate")["overall"]
        rows.append([model, str(len(runs)), metric(nested, "macro_f1"), metric(nested, "auroc")])
    return table(["Backbone", "Rows", "Macro-F1", "AUROC"], rows)
