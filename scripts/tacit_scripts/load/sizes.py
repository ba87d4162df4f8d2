"""Sends each dimension of a request at its usual size, at ten times that, and past its limit."""

import json
from collections.abc import Callable
from typing import Any

from tacit_scripts.load.turns import USER_TURN, call_turn
from tacit_scripts.report import table, table_row
from tacit_scripts.service import Service
from tacit_scripts.tacit import WHOLE_RUNS, Tacit

MEMORY_CAP = 4 << 30


def payment(arguments: str, calls: int = 1) -> list[Any]:
    return [USER_TURN, call_turn(arguments, calls, "pay")]


def tools(count: int) -> Any:
    return {"messages": [USER_TURN], "tools": [{"name": f"tool_{n}"} for n in range(count)]}


def nested(depth: int) -> bytes:
    return b'[{"role": "tool", "content": ' + b'{"a":' * depth + b"1" + b"}" * depth + b"}]"


# How to make a request of each size, its usual size, and one past its limit.
DIMENSIONS: dict[str, tuple[Callable[[int], Any], int, int]] = {
    "words in a result": (lambda n: [{"role": "tool", "content": "word " * n}], 400, 1_500_000),
    "letters in one word": (lambda n: [{"role": "tool", "content": "qz" * n}], 200, 3_500_000),
    "messages": (lambda n: [USER_TURN] * n, 40, 100_000),
    "steps": (lambda n: {"messages": [USER_TURN] * n, "steps": True}, 40, 100_000),
    "tools": (tools, 40, 20_000),
    "parallel calls": (lambda n: payment("{}", n), 10, 200_000),
    "values in arguments": (lambda n: payment(json.dumps({"to": [0] * n})), 100, 5_000_000),
    "nesting": (nested, 10, 1_000_000),
    "batch": (lambda n: {"inputs": [[USER_TURN]] * n}, 20, 2560),
    "body bytes": (lambda n: json.dumps([USER_TURN]).encode() + b" " * n, 3_000_000, 40_000_000),
}


def timed(service: Service, request: Any) -> tuple[int, float, int]:
    """Sends a request, and returns its status, seconds and tokens."""
    body = request if isinstance(request, bytes) else json.dumps(request).encode()
    route = "/v1/score/batch" if b"inputs" in body[:9] else "/v1/score"
    status, reply, seconds = service.send(route, body)
    tokens = sum(each.get("usage", {}).get("tokens", 0) for each in reply.get("results", [reply]))
    return status, seconds, tokens


def measure(tacit: Tacit) -> None:
    print(table(["Dimension", "Tokens", "Seconds", "Peak MiB", "Past the limit"]))
    for name, (make, usual, excessive) in DIMENSIONS.items():
        with tacit.serve(WHOLE_RUNS, "--no-cache", memory_cap=MEMORY_CAP) as service:
            sizes = [
                (*timed(service, make(n)), service.memory("VmHWM")) for n in (usual, 10 * usual)
            ]
            status, seconds, _ = timed(service, make(excessive))
            refusal = f"{status} in {seconds:.2f} s, {service.memory('VmHWM')} MiB"
        assert [size[0] for size in sizes] == [200, 200] and status in (400, 413)
        cells = [" → ".join(f"{round(size[i], 2)}" for size in sizes) for i in (2, 1, 3)]
        print(table_row([name, *cells, refusal]), flush=True)
