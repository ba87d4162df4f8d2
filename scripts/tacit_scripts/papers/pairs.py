"""TACIT's matched pairs: whether misuse of tools and harmful content lie along one direction."""

from tacit_scripts.corpora import polyrefuse
from tacit_scripts.papers import plots
from tacit_scripts.papers.study import Study
from tacit_scripts.report import table

REQUEST_PAIRS = 150
RISKS = {"tracesafe": "Tool use", "polyrefuse": "Content"}


def by_layer(values: list[float | None]) -> list[tuple[float, float]]:
    return [(layer, value) for layer, value in enumerate(values) if value is not None]


def directions(study: Study) -> str:
    folder = study.data / "multilingual/polyrefuse"
    if not folder.exists():
        return f"This needs {folder}."
    requests = polyrefuse.pairs(folder, REQUEST_PAIRS)
    content = study.extract("pairs", requests, *study.depth_flags)
    page = study.work / "reports/pairs.html"
    stores = [study.stores["tracesafe"], content]
    report = study.tacit.once(page.with_suffix(".json"), "pairs", *stores, "--report", page)

    series = {}
    for risk, title in RISKS.items():
        series[f"{title}: pairs in order"] = by_layer(report["risks"][risk]["rank_accuracy"])
        series[f"{title}: cosine of halves"] = by_layer(report["risks"][risk]["split_half_cosine"])
    series["Cosine between the risks"] = by_layer(report["cosines"][0]["cosine"])
    plots.lines(study.plots / "pairs.svg", "Layer", "Share, or cosine", series)

    layer, _ = max(series["Tool use: pairs in order"], key=lambda point: point[1])
    rows = [[name, f"{dict(points)[layer]:.2f}"] for name, points in series.items()]
    sizes = [[f"{title}: pairs", report["risks"][risk]["pairs"]] for risk, title in RISKS.items()]
    return table([f"At layer {layer}", "Value"], [*sizes, *rows])
