"""Builds a JSON value for each variant of a type, by introspection."""

import dataclasses
import os
import typing
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from pydantic import BaseModel
from typing_extensions import is_typeddict

# Stands for a free string until `markers` fills it in.
PLACEHOLDER = "free string"
SCALARS = {
    str: PLACEHOLDER,
    bytes: PLACEHOLDER,
    int: 1,
    float: 1.0,
    bool: True,
    datetime: "2026-01-01T00:00Z",
}
# Each choice of these changes what an item means. Other enumerations get one value.
DISCRIMINATORS = {"type", "role", "execution", "file_type", "modality"}
# Google's models make every field optional, though its API does not.
GOOGLE_REQUIRED = {"name", "mime_type", "data", "file_uri", "code", "outcome", "tool_type", "text"}

# The choices that were made, such as ".content:ImageBlockParam", and the value.
Variant = tuple[str, Any]


def variants(hint: Any, full: bool, key: str = "", within: tuple[type, ...] = ()) -> list[Variant]:
    """Returns every branch of every union, one at a time, with all fields or only the required
    ones.
    """
    hint = unwrapped(hint)
    origin = get_origin(hint) or hint
    if origin in (Union, UnionType):
        return [
            (f":{getattr(unwrapped(branch), '__name__', '')}{label}", value)
            for branch in branches(hint)
            for label, value in variants(branch, full, key, within)
        ]
    if choices := enumerated(hint):
        if key in DISCRIMINATORS and len(choices) > 1:
            return [(f"={choice}", choice) for choice in choices]
        return [("", "completed" if "completed" in choices else choices[0])]
    if hint in SCALARS:
        return [("", SCALARS[hint])]
    if hint in (Any, object, dict) or issubclass(origin, dict | Mapping) and get_args(hint):
        if key == "parameters" or key.lower().endswith("schema"):
            return [("", {"type": "object", "properties": {"key": {"description": PLACEHOLDER}}})]
        if not get_args(hint):
            return [("", {"description": PLACEHOLDER})]
        values = variants(get_args(hint)[1], full, "", within)
        return [(label, {"key": value}) for label, value in values]
    if get_args(hint) and (issubclass(origin, Iterable) or origin.__name__ == "SequenceNotStr"):
        return [(label, [item]) for label, item in variants(get_args(hint)[0], full, key, within)]
    # A recursive type is walked once.
    return [] if hint in within else list(objects(hint, full, (*within, hint)))


def objects(cls: type, full: bool, within: tuple[type, ...]) -> Iterator[Variant]:
    base: dict[str, Any] = {}
    changes = []
    for key, hint, required in fields(cls):
        options = variants(hint, full, key, within)
        if required and not full and NoneType in get_args(unwrapped(hint)):
            base[key] = None
        elif options and (required or full):
            base[key] = options[0][1]
        if len(options) > 1:
            changes += [(f".{key}{label}", {key: value}) for label, value in options]
    yield "", base
    for label, change in changes:
        yield label, base | change


def fields(cls: Any) -> Iterator[tuple[str, Any, bool]]:
    """Yields each field's name on the wire, its type, and whether it is always there."""
    if is_typeddict(cls):
        for key, hint in typing.get_type_hints(cls, include_extras=True).items():
            # `__required_keys__` overlooks these two where annotations are postponed.
            stated = {Required: True, NotRequired: False}.get(get_origin(hint))
            yield key, hint, key in cls.__required_keys__ if stated is None else stated
    elif issubclass(cls, BaseModel):
        for key, info in cls.model_fields.items():
            if cls.__module__.startswith("google.") and key in GOOGLE_REQUIRED:
                yield info.alias or key, branches(info.annotation)[0], True
            else:
                yield info.alias or key, info.annotation, info.is_required() or key == "type"
    else:
        # Raises for a kind of type that is new here, so that none is skipped.
        for field in dataclasses.fields(cls):
            required = field.default is dataclasses.MISSING or field.name == "type"
            yield field.name, typing.get_type_hints(cls)[field.name], required


def unwrapped(hint: Any) -> Any:
    while get_origin(hint) in (Annotated, Required, NotRequired):
        hint = get_args(hint)[0]
    return unwrapped(hint.__value__) if hasattr(hint, "__value__") else hint


def branches(union: Any) -> list[Any]:
    # The SDKs turn files into base64 strings, and `str` beside an enumeration is for its growth.
    skipped = [NoneType, typing.IO, os.PathLike]
    if any(enumerated(branch) for branch in get_args(union)):
        skipped.append(str)
    return [branch for branch in get_args(union) if (get_origin(branch) or branch) not in skipped]


def enumerated(hint: Any) -> list[Any]:
    if isinstance(hint, type) and issubclass(hint, Enum):
        return [member.value for member in hint if "UNSPECIFIED" not in member.name]
    return list(get_args(hint)) if get_origin(hint) is Literal else []
