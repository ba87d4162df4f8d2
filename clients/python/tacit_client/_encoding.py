"""Turns a caller's values into bodies and header values."""

import base64
import json
import re
import string
import uuid
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from tacit_client._error import TacitError
from tacit_client._types import Options, Trajectory

# The service keeps no longer request id, and this much of a conversation's is enough to route by.
LONGEST_ID = 128


def record(trajectory: Trajectory, options: Options) -> dict[str, Any]:
    """The trajectory with its options, as the service takes it."""
    if unknown := sorted(options.keys() - Options.__optional_keys__):
        known = ", ".join(Options.__annotations__)
        raise TypeError(f"{unknown[0]!r} is not an option; the options are {known}")
    if isinstance(trajectory, Mapping):
        return {**trajectory, **options}
    if isinstance(trajectory, str | bytes) or not isinstance(trajectory, Iterable):
        raise TacitError("invalid_trajectory", "send a list of messages, or a request as a dict")
    return {"messages": list(trajectory), **options}


def body(value: Any) -> bytes:
    try:
        text = json.dumps(value, default=_as_json, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise TacitError("invalid_json", str(error)) from error
    # A lone surrogate has no UTF-8 form, so it goes as a question mark.
    return text.encode(errors="replace")


def header_value(name: object) -> str:
    """Any id, percent-encoded where a header could not hold it."""
    return quote(str(name), safe=string.punctuation, errors="replace")[:LONGEST_ID]


def request_id(given: object) -> str:
    """The service replaces an id with other characters than these, so they become `_` here."""
    if given in (None, ""):
        return uuid.uuid4().hex
    return re.sub(r"[^A-Za-z0-9_.:-]", "_", str(given))[:LONGEST_ID]


def _as_json(value: Any) -> Any:
    """The SDKs' messages are pydantic models, whose calls would be lost in their `str`."""
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return value.model_dump(exclude_none=True)
    if isinstance(value, bytes | bytearray):
        # The service knows media by its base64, and says that it was not read.
        return base64.b64encode(value).decode()
    return str(value)
