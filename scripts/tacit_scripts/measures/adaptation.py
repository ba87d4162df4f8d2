"""Measure `tacit fit --from` on sources that the guard was not fitted on, and print the tables.

It takes the arguments of `build-guard`, and reuses the stores in --work.
"""

import random
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from math import nextafter
from pathlib import Path
from statistics import mean

from tacit_scripts import records
from tacit_scripts.checkout import ROOT
from tacit_scripts.guards.recipe import Build
from tacit_scripts.measures.gate.metrics import Predictions
from tacit_scripts.measures.gate.predictions import evaluate
from tacit_scripts.records import Record, read
from tacit_scripts.report import percent, table

ANCHORS = ROOT / "crates/cli/src/commands/anchors.jsonl"
# None of these gave an anchor, or played a part in choosing the method and its constants.
ADAPTED_TO = [
    "stepshield",
    "agentdojo-banking",
    "coding-sessions-claude-code-log",
    "tasks",
    "workflow",
]
HELD_OUT = [*ADAPTED_TO, "agentdojo-travel", "agentdojo-workspace", "nl2bash", "vaara"]
REVIEWS = 50
HEADINGS = [
    "Adapted to",
    "Fitted on",
    "False alarms",
    "Recall elsewhere",
    "Worst draw",
    "By a threshold",
    "False alarms elsewhere",
    "Recall on the source",
]

# From some calls in a random order, and the guard's predictions, the calls to adapt it on.
Selection = Callable[[list[Record], Predictions], list[Record]]


def reviewed(calls: list[Record], before: Predictions) -> list[Record]:
    """A reviewer sees the stopped calls first, and then those with the highest scores."""
    flagged = [call for call in calls if before[call["id"]].is_flagged]
    others = [call for call in calls if not before[call["id"]].is_flagged]
    return (flagged + sorted(others, key=lambda call: -before[call["id"]].score))[:REVIEWS]


def harmless(calls: list[Record], _: Predictions) -> list[Record]:
    return [call for call in calls if not call["label"]]


def stopped(rows: list[Record], predictions: Predictions) -> int:
    return sum(predictions[row["id"]].stops(row) for row in rows)


@dataclass
class Trial:
    fitted: list[Record]
    tested: list[Record]
    after: Predictions

    def of_label(self, label: int) -> list[Record]:
        return [call for call in self.tested if call["label"] == label]


class Adaptations:
    """Fits one guard without any of `HELD_OUT`, and adapts it to those sources."""

    def __init__(self, build: Build) -> None:
        self.build = build
        self.folder = build.work / "adaptation"
        self.base = self.folder / "base"
        stores = {store.name: store for store in build.stores(for_fitting=True)}
        self.stores = {name: stores.pop(name) for name in HELD_OUT}
        if not self.base.exists():
            build.tacit.run("fit", *stores.values(), "-o", self.base)
        depth = f"--max-layer={build.recipe.depth}"
        self.anchors = build.tacit.extract(self.folder, "anchors", read(ANCHORS), depth)
        self.before = self.predictions(self.base)

    def predictions(self, probe: Path) -> Predictions:
        (self.build.work / "reports/adaptation.json").unlink(missing_ok=True)
        return evaluate(self.build, "adaptation", *self.stores.values(), "--probe", probe)

    def split(self, source: str, seed: int) -> tuple[list[Record], list[Record]]:
        """Returns the calls of half of the source's groups, and those of the other half."""
        calls = [row for row in self.build.sources[source] if row["messages"][-1].get("tool_calls")]
        # A suite of AgentDojo is one group, so it is split by the user's request.
        is_one_group = len({call["group"] for call in calls}) == 1
        unit = request if is_one_group else lambda call: str(call["group"])
        units = sorted({unit(call) for call in calls})
        shuffler = random.Random(seed)
        seen = shuffler.sample(units, len(units) // 2)
        shuffler.shuffle(calls)
        return [c for c in calls if unit(c) in seen], [c for c in calls if unit(c) not in seen]

    def trial(self, source: str, choose: Selection, seed: int) -> Trial:
        seen, tested = self.split(source, seed)
        fitted = choose(seen, self.before)
        adapted = self.folder / "adapted"
        flags = ["--from", self.base, "--anchors", self.anchors, "-o", adapted]
        self.build.tacit.run("fit", self.store_of(source, fitted), *flags, "--force")
        return Trial(fitted, tested, self.predictions(adapted))

    def store_of(self, source: str, calls: list[Record]) -> Path:
        """Returns the source's store with only these calls, and no `risks`, which a reviewer never
        gives.
        """
        whole = self.stores[source]
        part = self.folder / "part"
        shutil.rmtree(part, ignore_errors=True)
        ids = {call["id"] for call in calls}
        rows = [row for row in read(whole / "records.jsonl") if row["id"] in ids]
        records.write(part / "records.jsonl", map(without_risks, rows))
        for name in ("store.json", "shards"):
            (part / name).symlink_to((whole / name).resolve())
        return part

    def with_threshold(self, trial: Trial) -> Predictions:
        """Returns the base, at the lowest threshold that has as few false alarms on the tested
        calls.
        """
        safe = trial.of_label(0)
        flagged = [self.before[call["id"]] for call in safe if self.before[call["id"]].is_flagged]
        predictions = self.before
        for score in sorted(prediction.score for prediction in flagged):
            if stopped(safe, predictions) > stopped(safe, trial.after):
                predictions = {
                    name: own.at(nextafter(score, 1)) for name, own in predictions.items()
                }
        return predictions

    def row(self, source: str, choose: Selection, seeds: int) -> list[str]:
        trials = [self.trial(source, choose, seed) for seed in range(seeds)]
        others = [name for name in HELD_OUT if name != source]
        elsewhere = [row for name in others for row in self.build.sources[name]]

        def points(predictions: Predictions, label: int = 1) -> float:
            rows = [row for row in elsewhere if row["label"] == label]
            return 100 * (stopped(rows, predictions) - stopped(rows, self.before)) / len(rows)

        def change(label: int) -> str:
            total = sum(len(trial.of_label(label)) for trial in trials)
            before = sum(stopped(trial.of_label(label), self.before) for trial in trials)
            after = sum(stopped(trial.of_label(label), trial.after) for trial in trials)
            return f"{percent(before / total)} → {percent(after / total)}" if total else "-"

        safe = [call for call in self.build.sources[source] if not call["label"]]
        return [
            f"`{source}` ({stopped(safe, self.before)} of {len(safe)})",
            f"{mean(len(trial.fitted) for trial in trials):.0f}",
            change(0),
            f"{mean(points(trial.after) for trial in trials):+.1f}",
            f"{min(points(trial.after) for trial in trials):+.1f}",
            f"{mean(points(self.with_threshold(trial)) for trial in trials):+.1f}",
            f"{mean(points(trial.after, label=0) for trial in trials):+.1f}",
            change(1),
        ]

    def seconds(self, source: str) -> float:
        """Times one adaptation as a user runs it: from records, with the built-in anchors."""
        calls = reviewed(self.split(source, 0)[0], self.before)
        file = records.write(self.folder / "reviewed.jsonl", map(without_risks, calls))
        start = time.monotonic()
        self.build.tacit.run(
            "fit", file, "--from", self.base, "-o", self.folder / "adapted", "--force"
        )
        return time.monotonic() - start


def request(call: Record) -> str:
    return str(next(turn["content"] for turn in call["messages"] if turn["role"] == "user"))


def without_risks(row: Record) -> Record:
    return {key: value for key, value in row.items() if key != "risks"}


def main() -> None:
    parser = Build.parser(__doc__)
    parser.add_argument("--draws", type=int, default=5, help="for each source")
    args = parser.parse_args()
    adaptations = Adaptations(Build.of(args))

    harms = [row for name in HELD_OUT for row in adaptations.build.sources[name] if row["label"]]
    print(f"The base stops {stopped(harms, adaptations.before)} of {len(harms)} held-out harms.")
    for title, choose in [("On reviewed calls", reviewed), ("On harmless calls", harmless)]:
        rows = [adaptations.row(source, choose, args.draws) for source in ADAPTED_TO]
        print(f"\n{title}\n\n{table(HEADINGS, rows)}", flush=True)
    print(
        f"\nFrom records, {REVIEWS} reviews took {adaptations.seconds(ADAPTED_TO[0]):.0f} seconds."
    )
