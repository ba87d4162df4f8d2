"""Fitting a probe, and scoring and measuring with it."""

import json
import os
import shutil
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

import pandas as pd

from tacit_client._error import TacitError
from tacit_client.lab._command import run
from tacit_client.lab._evaluation import Evaluation, output_flags, read_evaluation
from tacit_client.lab._options import EvaluationOptions, FitOptions, ScoreOptions, flags_of


class Probe:
    """A probe by its built-in name, its folder or its hub id."""

    def __init__(self, source: str | os.PathLike[str]) -> None:
        self._source = os.fspath(source)

    def score(self, frame: pd.DataFrame, **options: Unpack[ScoreOptions]) -> pd.DataFrame:
        """Each row's `score`, `verdict`, `class`, `reason` and `error`, under the frame's index.

        A row that cannot be read has only an `error`. If none can be, this raises `TacitError`.
        `tokens=True` adds `token_scores`: a list of each token's `text`, `score` and `logit`.
        """
        flags = [*flags_of(options, ScoreOptions), f"--probe={self._source}", "--json"]
        outcome = run("score", frame, flags)
        results = [json.loads(line) for line in outcome.output.splitlines()]
        if len(results) != len(frame) or all("error" in result for result in results):
            raise outcome.error()
        _warn_of(results)
        columns = ["score", "verdict", "class", "reason", "error"]
        columns += ["token_scores"] if options.get("tokens") else []
        flat = [own | {"error": own.get("error", {}).get("message")} for own in results]
        return pd.DataFrame(flat, index=frame.index, columns=columns)

    def evaluate(self, frame: pd.DataFrame, **options: Unpack[EvaluationOptions]) -> Evaluation:
        """Measures the probe on labelled rows, beside baselines of length and TF-IDF."""
        flags = [*flags_of(options, EvaluationOptions), f"--probe={self._source}"]
        with TemporaryDirectory() as folder:
            report = run("eval", frame, flags + output_flags(folder)).checked()
            return read_evaluation(json.loads(report), folder, frame)


class FittedProbe(Probe):
    """What `fit` gives. Its files last as long as it does, so `save` one that you want to keep.

    Attributes:
        sweep: Each layer and pooling's `auroc`, with its interval, and `macro_f1`, out of fold.
        test: The evaluation on rows that neither selection nor fitting saw.
    """

    def __init__(self, home: TemporaryDirectory[str], sweep: pd.DataFrame, test: Evaluation):
        super().__init__(Path(home.name, "probe"))
        self._home = home
        self.sweep = sweep
        self.test = test

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes a new folder, which `Probe(folder)` and `tacit serve --probe` open."""
        shutil.copytree(self._source, folder)


def fit(frame: pd.DataFrame, **options: Unpack[FitOptions]) -> FittedProbe:
    """Selects and fits a probe on labelled rows. Rows with the same `group` share a fold."""
    home = TemporaryDirectory()
    flags = [*flags_of(options, FitOptions), f"--output={Path(home.name, 'probe')}"]
    found = json.loads(run("fit", frame, flags + output_flags(home.name)).checked())
    if found["test"] is None:
        raise TacitError("command_failed", "no row was held out to test; pass cross_validate=True")
    sweep = pd.DataFrame(found["sweep"])
    sweep[["auroc_low", "auroc_high"]] = sweep.pop("auroc_interval").tolist()
    return FittedProbe(home, sweep, read_evaluation(found["test"], home.name, frame))


def _warn_of(results: list[dict[str, Any]]) -> None:
    """One warning for each kind of problem, however many rows have it."""
    problems: dict[str, dict[int, str]] = {}
    for position, result in enumerate(results):
        notes = [(note["kind"], note["detail"]) for note in result.get("warnings", [])]
        notes += [("no score", result["error"]["message"])] if "error" in result else []
        for kind, detail in notes:
            problems.setdefault(kind, {}).setdefault(position, detail)
    for kind, details in problems.items():
        first = min(details)
        share = f"{len(details)} of {len(results)} rows"
        warnings.warn(
            f"{kind} in {share}, first at position {first}: {details[first]}", stacklevel=3
        )
