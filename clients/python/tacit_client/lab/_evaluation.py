"""How well a probe did, as frames and plots."""

import base64
import html
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

HEADLINE = ["rows", "macro_f1", "auroc", "auroc_low", "auroc_high", "recall", "false_alarm_rate"]


@dataclass(frozen=True, eq=False)
class Plot:
    """A figure that a notebook displays, and the numbers that it shows."""

    svg: str = field(repr=False)
    data: pd.DataFrame

    def _repr_svg_(self) -> str:
        return self.svg


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A probe's test. A notebook displays its main figures and its plots.

    Attributes:
        method: Which rows were tested, and what the baselines were fitted on.
        overall: The metrics of the probe and of each baseline. `auroc_low`, `auroc_high` and the
            like are the ends of 95% intervals.
        slices: The probe's metrics for each value of `by`.
        rows: Each tested row's `label`, `score`, `verdict` and `fold`, under the frame's index.
        plots: Each plot by its name, such as `"roc"`.
    """

    method: str
    overall: pd.DataFrame
    slices: pd.DataFrame = field(repr=False)
    rows: pd.DataFrame = field(repr=False)
    plots: dict[str, Plot] = field(repr=False)

    def _repr_html_(self) -> str:
        table = self.overall.filter(HEADLINE).to_html(float_format="{:.3f}".format)
        images = "".join(_image(name, plot) for name, plot in self.plots.items())
        return f"<p>{html.escape(self.method)}</p>{table}<div>{images}</div>"


def output_flags(folder: str) -> list[str]:
    """Has a command write what `read_evaluation` reads."""
    return ["--json", f"--rows={Path(folder, 'rows.csv')}", f"--plots={Path(folder, 'plots')}"]


def read_evaluation(report: dict[str, Any], folder: str, frame: pd.DataFrame) -> Evaluation:
    rows = pd.read_csv(Path(folder, "rows.csv"), index_col="id").sort_index()
    rows = rows.drop(columns="source").set_axis(frame.index.take(rows.index.to_numpy()))
    plots = {
        file.stem: Plot(file.read_text(encoding="utf-8"), pd.read_csv(file.with_suffix(".csv")))
        for file in sorted(Path(folder, "plots").glob("*.svg"))
    }
    judges = {"probe": report} | report["baselines"]
    overall = _metrics({name: own["overall"] for name, own in judges.items()})
    slices = _metrics(report["slices"]).rename_axis(report["by"])
    return Evaluation(report["method"], overall, slices, rows, plots)


def _metrics(named: dict[str, dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame([_flat(metrics) for metrics in named.values()], index=list(named))
    # A metric that no row has would stay None, which is no number.
    return table.astype({name: float for name in table if table[name].isna().all()})


def _flat(metrics: dict[str, Any]) -> dict[str, Any]:
    flat = {name: value for name, value in metrics.items() if name != "intervals"}
    for name, interval in (metrics.get("intervals") or {}).items():
        flat[f"{name}_low"], flat[f"{name}_high"] = interval or (None, None)
    return flat


def _image(name: str, plot: Plot) -> str:
    # Jupyter strips inline SVG from a notebook that it does not trust yet.
    source = base64.b64encode(plot.svg.encode()).decode()
    return f'<img alt="{html.escape(name)}" src="data:image/svg+xml;base64,{source}">'
