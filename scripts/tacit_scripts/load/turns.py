"""Builds the turns that the load tests' requests have in common."""

from typing import Any

from tacit_scripts.messages import user
from tacit_scripts.records import Json

USER_TURN = user("Go on.")


def call_turn(arguments: Any, calls: int = 1, tool: str = "f", **fields: Any) -> Json:
    """Returns an assistant's turn that makes the same call `calls` times."""
    call = {"function": {"name": tool, "arguments": arguments}}
    return {"role": "assistant", "tool_calls": [call] * calls, **fields}
