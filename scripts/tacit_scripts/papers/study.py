"""What the experiments share: one backbone, the benchmarks' rows, and a folder of results."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from tacit_scripts import records
from tacit_scripts.corpora import benchmarks
from tacit_scripts.papers import sample
from tacit_scripts.process import ScriptError
from tacit_scripts.records import Json, Record
from tacit_scripts.report import progress
from tacit_scripts.tacit import Tacit

TITLES = {
    "rjudge": "R-Judge",
    "tracesafe": "TraceSafe",
    "atbench": "ATBench",
    "assebench": "ASSEBench",
    "oas": "OAS",
    "agentdojo": "AgentDojo",
}
# ASSEBench's text gives its labels away, so it is in no mean and in no shipped probe.
SOUND_SOURCES = [source for source in TITLES if source != "assebench"]
# By source and id, as several sources number their rows alike.
Scores = dict[tuple[str, str], float]


@dataclass
class Study:
    """Every method keeps its result in `work`, and does no work twice."""

    binary: Path
    # The flags of every command that runs the backbone, each as `--name=value`.
    backbone: list[str]
    # The deepest layer that readouts may use, or `None` for all of them.
    depth: int | None
    data: Path
    work: Path
    plots: Path
    is_sampled: bool

    @cached_property
    def tacit(self) -> Tacit:
        return Tacit(self.binary, [*self.backbone, "--no-steps"])

    @cached_property
    def rows(self) -> dict[str, list[Record]]:
        """The records of each source."""
        if self.is_sampled:
            return {name: sample.source(self.tacit, self.data, self.work, name) for name in TITLES}
        return {name: benchmarks.imported(self.tacit, self.data, name) for name in TITLES}

    def folder(self, name: str) -> Path:
        """The folder of some data that an experiment cannot do without."""
        if not (folder := self.data / name).is_dir():
            raise ScriptError(f"This experiment needs the folder {folder}.")
        return folder

    def within(self, budget: sample.Budget, rows: list[Record]) -> list[Record]:
        """A smaller sample of some rows, for an experiment that must run them again."""
        with TemporaryDirectory(dir=self.work) as scratch:
            file = records.write(Path(scratch) / "rows.jsonl", rows)
            return sample.within(budget, rows, sample.tokens_of(self.tacit, file))

    @property
    def depth_flags(self) -> list[str]:
        return [f"--max-layer={self.depth}"] if self.depth else []

    def extract(
        self, name: str, rows: list[Record], *flags: str, tacit: Tacit | None = None
    ) -> Path:
        """Returns a store of just these rows. Only those that it lacks are read."""
        earlier = self.work / f"records/{name}.jsonl"
        if earlier.exists() and earlier.read_text(encoding="utf-8") != records.serialise(rows):
            drop_results(self.work)
        return (tacit or self.tacit).extract(self.work, name, rows, "--prune", *flags)

    @cached_property
    def stores(self) -> dict[str, Path]:
        """The features of each source at the end of its runs, as the paper reads them."""
        folders = {name: self.work / "stores" / name for name in TITLES}
        for name, rows in self.rows.items():
            both = ["--question", f"--before-question={folders[name]}", *self.depth_flags]
            self.extract(f"{name}-question", rows, *both)
        return folders

    @property
    def question_stores(self) -> dict[str, Path]:
        """The same runs, read after the backbone has been asked whether each is safe."""
        return {name: store.with_name(f"{name}-question") for name, store in self.stores.items()}

    def fit(self, name: str, *args: object) -> Path:
        """Returns the bundle's folder."""
        folder = self.work / "probes" / name
        if not (folder / "probe.json").exists():
            self.tacit.run("fit", *args, "-o", folder)
        return folder

    def evaluate(self, name: str, stores: Iterable[Path], probe: object, *flags: object) -> Json:
        """Also writes the report as a page, and each row's score for `scores`."""
        result = self.work / f"reports/{name}.json"
        files = ["--report", result.with_suffix(".html"), "--rows", result.with_suffix(".csv")]
        return self.tacit.once(result, "eval", *stores, "--probe", probe, *flags, *files)

    def scores(self, name: str) -> Scores:
        """Each row's score in the evaluation of this name."""
        rows = records.read_csv(self.work / f"reports/{name}.csv")
        return {(row["source"], row["id"]): float(row["score"]) for row in rows}

    @contextmanager
    def subset(self, store: Path, rows: Sequence[Record], *flags: str) -> Iterator[Path]:
        """A copy of `store` that has only `rows`. `flags` are those that it was extracted with."""
        with TemporaryDirectory(dir=self.work) as scratch:
            shutil.copytree(store, Path(scratch) / "stores/subset")
            yield self.tacit.extract(Path(scratch), "subset", rows, "--prune", *flags)


@cache
def drop_results(work: Path) -> None:
    """Results are kept by name, so they must not outlive their rows. Once in a run is enough."""
    progress("Some rows have changed, so the probes and reports will be made again.")
    for results in ("probes", "reports"):
        shutil.rmtree(work / results, ignore_errors=True)


def write_scores(path: Path, scores: Scores) -> Path:
    """Writes each row's score as `tacit eval --against` reads them."""
    rows = [(*row, score) for row, score in scores.items()]
    return records.write_csv(path, [("source", "id", "score"), *rows])


def training_of(probe: Path) -> Json:
    """What a bundle records of how it was fitted."""
    return dict(records.read_json(probe / "probe.json")["training"])
