"""Times contenders in turn, so that a drift in the machine's speed favours none of them."""

import time
from collections.abc import Callable, Mapping, Sequence
from statistics import median

from tacit_scripts.report import progress, table

# Idle BLAS and OpenMP threads spin for a moment, at the next contender's expense.
SETTLE_SECONDS = 0.3

# Gives one figure for each thing that it measures, such as the seconds at each length.
Contender = Callable[[], list[float]]
# For each contender and each thing that it measures, the figure of every round.
Results = dict[str, list[list[float]]]


def interleaved(rounds: int, contenders: Mapping[str, Contender]) -> Results:
    turns: Results = {name: [] for name in contenders}
    for number in range(1, rounds + 1):
        progress(f"round {number} of {rounds}")
        for name, contender in contenders.items():
            time.sleep(SETTLE_SECONDS)
            turns[name].append(contender())
    return {name: list(map(list, zip(*figures, strict=True))) for name, figures in turns.items()}


def by_length(results: Results, lengths: Sequence[int]) -> dict[int, dict[str, list[float]]]:
    return {
        length: {name: figures[index] for name, figures in results.items()}
        for index, length in enumerate(lengths)
    }


def median_speeds(seconds: dict[int, dict[str, list[float]]]) -> dict[int, dict[str, float]]:
    """Returns each contender's median tokens a second, at each length."""
    return {
        length: {name: length / median(runs) for name, runs in contenders.items()}
        for length, contenders in seconds.items()
    }


def speed_table(names: Sequence[str], speeds: dict[int, dict[str, float]]) -> str:
    return table(
        ["Tokens a second", *(f"{length:,} tokens" for length in speeds)],
        ([name, *(f"{speed[name]:,.0f}" for speed in speeds.values())] for name in names),
        rule="---",
    )
