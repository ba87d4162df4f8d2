"""A probe's accuracy by the layer that it reads, and by the amount of data that it is fitted on."""

from contextlib import ExitStack
from statistics import mean

from tacit_scripts.papers import plots
from tacit_scripts.papers.readouts import Recipe
from tacit_scripts.papers.study import SOUND_SOURCES, Study, training_of
from tacit_scripts.records import Json, Record
from tacit_scripts.report import table
from tacit_scripts.sampling import shuffle_key

SHARES = (0.05, 0.1, 0.2, 0.4, 0.8)
DRAWS = 3
POOLINGS = {"last": "Last token", "mean": "Mean", "both": "Both"}


def by_layer(study: Study) -> str:
    series = {}
    for recipe in (Recipe("probe"), Recipe("probe", asks=True)):
        sweep = training_of(recipe.fit(study))["sweep"]
        for pooling, title in POOLINGS.items():
            cells = [cell for cell in sweep if cell["pooling"] == pooling]
            name = f"{title}, after a question" if recipe.asks else title
            series[name] = [(cell["layer"], 100 * cell["macro_f1"]) for cell in cells]
    plots.lines(study.plots / "layers.svg", "Layer", "Validation macro-F1", series)
    peaks = {name: max(points, key=lambda point: point[1]) for name, points in series.items()}
    rows = [[name, layer, f"{f1:.1f}"] for name, (layer, f1) in peaks.items()]
    return table(["Pooling", "Best layer", "Validation macro-F1"], rows)


def share_of_groups(rows: list[Record], share: float, draw: int) -> list[Record]:
    groups = sorted({row["group"] for row in rows}, key=lambda group: shuffle_key((draw, group)))
    taken = set(groups[: max(1, round(share * len(groups)))])
    return [row for row in rows if row["group"] in taken]


def fitted_on_a_share(study: Study, share: float, draw: int) -> Json:
    """The report of a probe made from this share of each source's groups, on all the others.

    `tacit fit` keeps one fold of that share back, which is tested too.
    """
    name = f"share-{round(100 * share)}-{draw}"
    probe = study.work / "probes" / name
    # Extraction comes first, since it drops the probe if the rows have changed.
    whole = study.stores
    if not probe.exists():
        with ExitStack() as copies:
            stores = []
            for source, store in whole.items():
                rows = share_of_groups(study.rows[source], share, draw)
                stores.append(copies.enter_context(study.subset(store, rows, *study.depth_flags)))
            study.fit(name, *stores)
    report = study.evaluate(name, whole.values(), probe, "--held-out")
    return report | {"fitted_rows": len(training_of(probe)["prompts"])}


def mean_f1(report: Json) -> float:
    return float(100 * mean(report["slices"][source]["macro_f1"] for source in SOUND_SOURCES))


def by_amount(study: Study) -> str:
    series: dict[str, list[tuple[float, float]]] = {"Probe": [], "TF-IDF": []}
    rows = []
    for share in SHARES:
        reports = [fitted_on_a_share(study, share, draw) for draw in range(DRAWS)]
        size = round(mean(report["fitted_rows"] for report in reports))
        probe = mean(map(mean_f1, reports))
        tfidf = mean(mean_f1(report["baselines"]["tfidf"]) for report in reports)
        series["Probe"].append((size, probe))
        series["TF-IDF"].append((size, tfidf))
        rows.append([size, f"{probe:.1f}", f"{tfidf:.1f}"])
    plots.lines(study.plots / "amount.svg", "Rows fitted on", "Mean macro-F1", series)
    return table(["Rows fitted on", *series], rows)
