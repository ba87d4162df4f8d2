"""The guard `large` on the benchmarks, alone and added to a readout that has not seen the source."""

from math import exp, log
from pathlib import Path

from tacit_scripts.guards.recipe import RECIPES, VIEWS
from tacit_scripts.papers import figures, readouts
from tacit_scripts.papers.figures import Figures
from tacit_scripts.papers.study import TITLES, Study
from tacit_scripts.records import Record
from tacit_scripts.tacit import Tacit

GUARD = "large"
# The guard was fitted on AgentDojo.
UNSEEN_SOURCES = [source for source in TITLES if source != "agentdojo"]
# A score that rounds to 0 or 1 has no logit.
MARGIN = 1e-6


def guard_store(study: Study, name: str, rows: list[Record]) -> Path:
    """The guard's views of every step, on the guard's own backbone."""
    recipe = RECIPES[GUARD]
    own = [f"--model={recipe.model}", f"--dtype={recipe.dtype}", f"--max-layer={recipe.depth}"]
    tacit = Tacit(study.binary, [*study.backbone, *own, f"--views={VIEWS}"])
    return study.extract(f"{name}-views", rows, tacit=tacit)


def mean_of_logits(scores: list[float]) -> float:
    """It has no weights to fit, so a source that is held out stays unseen."""
    clipped = [min(max(score, MARGIN), 1 - MARGIN) for score in scores]
    logit = sum(log(score / (1 - score)) for score in clipped) / len(scores)
    return 1 / (1 + exp(-logit))


def added(study: Study) -> str:
    stores = [guard_store(study, source, study.rows[source]) for source in UNSEEN_SOURCES]
    best = readouts.preferred(study)
    held_out = best.test(study, "leave-one-source-out")
    guard = Figures.measured(f"The guard {GUARD}", study.evaluate(GUARD, stores, GUARD))

    guard_scores = study.scores(GUARD)
    together = {
        (source, row): mean_of_logits([score, guard_scores[source, row]])
        for (source, row), score in best.scores(study, "leave-one-source-out").items()
        if source in UNSEEN_SOURCES
    }
    rows = [
        Figures.measured(f"{best.title}, held out", held_out),
        guard,
        readouts.figures_of(study, "Both", together),
    ]
    figures.draw(study.plots / "views.svg", rows, UNSEEN_SOURCES)
    return figures.by_source(rows, held_out, UNSEEN_SOURCES)
