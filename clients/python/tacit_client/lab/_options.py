"""The keywords that each function takes, and the flags that they become."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Literal, TypedDict

Pooling = Literal["last", "mean", "max", "both"]


class TextOptions(TypedDict, total=False):
    text_field: str
    model: str | PathLike[str]


class LabelOptions(TypedDict, total=False):
    label_field: str
    positive: str | int
    cross_validate: bool


class ActivationOptions(TextOptions, total=False):
    adapter: str | PathLike[str]
    layers: int | str | Iterable[int]
    pooling: Pooling | Iterable[Pooling]
    pool_over: str | int
    raw: bool


class FitOptions(ActivationOptions, LabelOptions, total=False):
    name: str
    seed: int
    false_alarm_rate: float


class ScoreOptions(TextOptions, total=False):
    tokens: bool
    threshold: float


class EvaluationOptions(TextOptions, LabelOptions, total=False):
    by: str
    held_out: bool


SWITCHES = {"cross_validate", "held_out", "raw", "tokens"}


def flags_of(options: Mapping[str, object], known: type) -> list[str]:
    flags = []
    for name, value in options.items():
        if name not in known.__annotations__:
            raise TypeError(f"unknown keyword {name!r}; use {', '.join(known.__annotations__)}")
        flag = "--" + name.replace("_", "-")
        if name in SWITCHES:
            flags += [flag] if value else []
        elif isinstance(value, Iterable) and not isinstance(value, str):
            flags.append(f"{flag}={','.join(map(str, value))}")
        elif value is not None:
            flags.append(f"{flag}={value}")
    return flags
