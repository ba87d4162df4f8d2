"""Draws samples and orders that look random, and are the same on every machine."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import zip_longest
from typing import TypeVar

from tacit_scripts.records import Record

T = TypeVar("T")


def shuffle_key(name: object) -> bytes:
    """Returns a sort key that is arbitrary, and the same on every machine."""
    return hashlib.sha256(str(name).encode()).digest()


def at_most(count: int, records: list[Record], cell: Callable[[Record], Hashable]) -> list[Record]:
    """Returns a fixed sample with `count` records of each cell. Twins are kept or dropped together."""
    taken: Counter[Hashable] = Counter()
    sample = []
    for record in sorted(records, key=lambda record: shuffle_key(record.get("pair", record["id"]))):
        taken[cell(record)] += 1
        if taken[cell(record)] <= count:
            sample.append(record)
    return sample


def interleave(lists: Iterable[Sequence[T]]) -> list[T]:
    return [item for items in zip_longest(*lists) for item in items if item is not None]


def stratified_order(
    items: Iterable[T], name: Callable[[T], object], *cells: Callable[[T], Hashable]
) -> list[T]:
    """Shuffles so that every prefix is balanced over the first cell, and within it the next."""
    shuffled = sorted(items, key=lambda item: shuffle_key(name(item)))
    if not cells:
        return shuffled
    by_cell: defaultdict[Hashable, list[T]] = defaultdict(list)
    for item in shuffled:
        by_cell[cells[0](item)].append(item)
    return interleave(stratified_order(members, name, *cells[1:]) for members in by_cell.values())


def distinct(items: Iterable[T], key: Callable[[T], Hashable]) -> list[T]:
    """Returns the first item with each key."""
    firsts: dict[Hashable, T] = {}
    for item in items:
        firsts.setdefault(key(item), item)
    return list(firsts.values())
