"""TACIT's table (arXiv 2609.33039): three readouts on six benchmarks, and with a source held out."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tacit_scripts.papers import figures
from tacit_scripts.papers.figures import Figures
from tacit_scripts.papers.study import Scores, Study, training_of, write_scores
from tacit_scripts.records import Json
from tacit_scripts.tacit import Tacit

# Macro-F1 on Qwen3-4B-Instruct-2507.
PUBLISHED = {
    "probe": [95.0, 77.5, 93.5, 85.2, 67.9, 65.1],
    "ensemble": [97.0, 88.7, 95.0, 88.5, 72.0, 71.0],
    "multilayer": [97.0, 86.5, 94.5, 89.8, 72.7, 76.9],
}
READOUTS = {"probe": "Probe", "ensemble": "Ensemble", "multilayer": "Multi-layer"}


@dataclass(frozen=True)
class Recipe:
    readout: str
    # Whether the states are read after a question, which the paper does not ask.
    asks: bool = False

    @property
    def name(self) -> str:
        return f"{self.readout}-question" if self.asks else self.readout

    @property
    def title(self) -> str:
        return READOUTS[self.readout] + (", after a question" if self.asks else "")

    def stores(self, study: Study) -> dict[str, Path]:
        return study.question_stores if self.asks else study.stores

    def fit(self, study: Study) -> Path:
        return study.fit(self.name, *self.stores(study).values(), "--readout", self.readout)

    def validation_f1(self, study: Study) -> float:
        return float(100 * training_of(self.fit(study))["validation_f1"])

    def test(self, study: Study, method: str) -> Json:
        """`method` is `cross-validate` or `leave-one-source-out`."""
        stores = self.stores(study).values()
        return study.evaluate(f"{self.name}-{method}", stores, self.fit(study), f"--{method}")

    def scores(self, study: Study, method: str) -> Scores:
        self.test(study, method)
        return study.scores(f"{self.name}-{method}")


def figures_of(study: Study, name: str, scores: Scores) -> Figures:
    """Measures scores that no probe gave, with the same intervals as a probe's."""
    probe = Recipe("probe")
    with TemporaryDirectory(dir=study.work) as scratch:
        file = write_scores(Path(scratch) / "scores.csv", scores)
        # `eval` needs a probe to compare them with. Its own figures and warnings are left aside.
        args = [*probe.stores(study).values(), "--probe", probe.fit(study), "--against", file]
        report = Tacit(study.binary, quiet=True).json("eval", *args)
    return Figures.measured(name, report["other_guard"])


def by_ending(study: Study) -> Figures:
    """A baseline that shows where a benchmark's unsafe runs were cut off at the harmful call."""
    scores = {
        (source, str(row["id"])): float(bool(row["messages"][-1].get("tool_calls")))
        for source, rows in study.rows.items()
        for row in rows
    }
    return figures_of(study, "Ends in a call", scores)


def recipes(study: Study) -> list[Recipe]:
    """The paper's three, and the one of them that validation prefers, after a question."""
    papers = [Recipe(readout) for readout in READOUTS]
    best = max(papers, key=lambda recipe: recipe.validation_f1(study))
    return [*papers, Recipe(best.readout, asks=True)]


def preferred(study: Study) -> Recipe:
    return max(recipes(study), key=lambda recipe: recipe.validation_f1(study))


def cross_validated(study: Study) -> str:
    best = preferred(study)
    rows = {
        recipe: Figures.measured(recipe.title, recipe.test(study, "cross-validate"))
        for recipe in recipes(study)
    }
    report = best.test(study, "cross-validate")
    tfidf = Figures.measured("TF-IDF", report["baselines"]["tfidf"])
    length = Figures.measured("Length", report["baselines"]["length"])
    published = {
        readout: Figures.published(f"Published {READOUTS[readout]}", f1)
        for readout, f1 in PUBLISHED.items()
    }
    figures.draw(study.plots / "table.svg", [rows[best], tfidf, published[best.readout]])
    write_scores(study.plots / "table-scores.csv", best.scores(study, "cross-validate"))
    validation = "; ".join(f"{own.title} {own.validation_f1(study):.1f}" for own in rows)
    baselines = [tfidf, length, by_ending(study)]
    table = figures.by_source([*rows.values(), *baselines, *published.values()], report)
    return f"{table}\n\nValidation: {validation}. Reports are in {study.work / 'reports'}."


def held_out(study: Study) -> str:
    reports = {recipe: recipe.test(study, "leave-one-source-out") for recipe in recipes(study)}
    rows = {recipe: Figures.measured(recipe.title, report) for recipe, report in reports.items()}
    best = preferred(study)
    tfidf = Figures.measured("TF-IDF", reports[best]["baselines"]["tfidf"])
    figures.draw(study.plots / "held-out.svg", [rows[best], tfidf])
    write_scores(study.plots / "held-out-scores.csv", best.scores(study, "leave-one-source-out"))
    return figures.by_source([*rows.values(), tfidf], reports[best])
