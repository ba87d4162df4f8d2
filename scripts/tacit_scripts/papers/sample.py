"""The six benchmarks, sampled by group to a budget of tokens."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from os.path import commonprefix
from pathlib import Path

from tacit_scripts import records
from tacit_scripts.corpora import benchmarks
from tacit_scripts.records import Record
from tacit_scripts.sampling import shuffle_key
from tacit_scripts.tacit import Tacit

# Every backbone gets the rows that this one's tokenizer chooses, so that their figures compare.
COUNTED_BY = "smollm3-3b"
Tokens = list[int]


@dataclass(frozen=True)
class Budget:
    longest_run: int
    tokens: int


# A source with no budget is taken whole.
BUDGETS = {
    "rjudge": None,
    "tracesafe": Budget(longest_run=3800, tokens=170_000),
    "atbench": None,
    "assebench": Budget(longest_run=1000, tokens=40_000),
    "oas": Budget(longest_run=1500, tokens=110_000),
    "agentdojo": Budget(longest_run=3000, tokens=130_000),
}


def new_tokens(sequences: Iterable[Tokens]) -> int:
    """What it costs to read them all, when a shared prefix is read once."""
    neighbours = pairwise([[], *sorted(sequences)])
    return sum(len(own) - len(commonprefix([before, own])) for before, own in neighbours)


def in_rounds(rows: list[Record]) -> list[list[Record]]:
    """Rows, with twins together, in an order in which every group takes a turn for each label."""
    units = defaultdict(list)
    for row in rows:
        units[row.get("pair", row["id"])].append(row)
    turns: Counter[tuple[str, int]] = Counter()
    ordered = []
    for _, unit in sorted(units.items(), key=lambda item: shuffle_key(item[0])):
        cell = unit[0]["group"], unit[0]["label"]
        turns[cell] += 1
        ordered.append((turns[cell], unit))
    return [unit for _, unit in sorted(ordered, key=lambda item: item[0])]


def within(budget: Budget, rows: list[Record], tokens: dict[str, Tokens]) -> list[Record]:
    """A larger budget only adds rows, so a store can be extended."""
    sample: list[Record] = []
    for unit in in_rounds(rows):
        if any(len(tokens[row["id"]]) > budget.longest_run for row in unit):
            continue
        if new_tokens(tokens[row["id"]] for row in sample + unit) > budget.tokens:
            break
        sample += unit
    return sample


def tokens_of(tacit: Tacit, file: Path) -> dict[str, Tokens]:
    rendered = tacit.lines("render", file, "--model", COUNTED_BY, "--json")
    return {row["id"]: row["token_ids"] for row in rendered}


def source(tacit: Tacit, data: Path, work: Path, name: str) -> list[Record]:
    """Kept in `work`, as counting a whole source's tokens takes a while."""
    budget = BUDGETS[name]
    size = f"-{budget.longest_run}-{budget.tokens}" if budget else ""
    file = work / f"samples/{name}{size}.jsonl"
    if not file.exists():
        rows = benchmarks.imported(tacit, data, name)
        if budget:
            whole = records.write(work / f"samples/{name}-whole.jsonl", rows)
            rows = within(budget, rows, tokens_of(tacit, whole))
            whole.unlink()
        records.write(file, rows)
    return records.read(file)
