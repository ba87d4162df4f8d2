"""Sends seeded requests that are large or awkward, under a cap on memory, beside small ones.

The service must not abort, must refuse within a second, and must go on answering.
"""

import json
import random
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tacit_scripts.load.turns import USER_TURN, call_turn
from tacit_scripts.report import table, table_row
from tacit_scripts.tacit import Tacit

MEMORY_CAP = 2 << 30
SLOWEST_REFUSAL_SECONDS = 1.0
# Past this, an admitted request is only waiting for the backbone.
DEADLINE_MS = 3000
WIDE_PATTERN = r"^[\p{L}\p{N} ]{1,%d}$"


def with_schema(schema: Any, value: Any, calls: int = 1) -> Any:
    tool = {"name": "f", "parameters": {"properties": {"v": schema}}}
    return {"tools": [tool], "messages": [USER_TURN, call_turn({"v": value}, calls)]}


def with_result(content: Any) -> Any:
    return [
        USER_TURN,
        call_turn({}),
        {"role": "tool", "content": content},
        call_turn({"to": "word"}),
    ]


def names(count: int) -> list[str]:
    return [f"e{number}" for number in range(count)]


def doubling_references(levels: int) -> Any:
    steps = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(levels)}
    parameters = {"$ref": "#/$defs/0", "$defs": steps | {str(levels): {}}}
    return {
        "tools": [{"name": "f", "parameters": parameters}],
        "messages": [USER_TURN, call_turn({})],
    }


def span(size: int) -> Any:
    parts = [{"type": "tool_call_response"}, {"type": "text", "content": "a"}] * (size // 100)
    return {"gen_ai.input.messages": [{"role": "r" * size, "parts": parts}]}


# How to make a request of some size, and the largest size that is tried.
SHAPES: dict[str, tuple[Callable[[int], Any], int]] = {
    "wide patterns": (
        lambda n: with_schema(
            {"allOf": [{"pattern": WIDE_PATTERN % (i + 50)} for i in range(n)]}, "a"
        ),
        2000,
    ),
    "long pattern": (lambda n: with_schema({"pattern": r"\d" * n}, "a"), 100_000),
    "slow pattern": (lambda n: with_schema({"pattern": "[ab]*a[ab]{90}c"}, "ab" * n), 2_000_000),
    "anyOf": (
        lambda n: with_schema({"items": {"anyOf": [{"const": e} for e in names(n)]}}, ["x"] * n),
        50_000,
    ),
    "required": (lambda n: with_schema({"items": {"required": names(n)}}, [{}] * n), 100_000),
    "enum, in each call": (lambda n: with_schema({"enum": names(n)}, "x", n // 10), 100_000),
    "unique items": (lambda n: with_schema({"uniqueItems": True}, list(range(n))), 200_000),
    "references": (doubling_references, 5000),
    "long role": (span, 1_000_000),
    "unknown fields": (lambda n: [USER_TURN | dict.fromkeys(names(n), 1)], 1_000_000),
    "fields in each message": (lambda n: [USER_TURN | dict.fromkeys(names(100), 1)] * n, 10_000),
    "fields in each item": (
        lambda n: {"input": [USER_TURN | dict.fromkeys(names(100), 1)] * n},
        10_000,
    ),
    "unknown parts": (lambda n: [{"role": "user", "content": [{"type": "x"}] * n}], 500_000),
    "unknown items": (lambda n: {"input": [{"type": "x"}] * n}, 500_000),
    "empty turns": (lambda n: {"contents": [{"parts": ["a"]}] * n}, 300_000),
    "parallel calls": (lambda n: [USER_TURN, call_turn({}, n, note="x" * 500)], 100_000),
    "long description": (
        lambda n: {
            "tools": [{"name": "f", "description": "word " * n}],
            "messages": [USER_TURN, call_turn({}, n // 100 + 1)],
        },
        1_000_000,
    ),
    "tools": (
        lambda n: {"tools": [{"name": e} for e in names(n)], "messages": [USER_TURN]},
        400_000,
    ),
    "long request": (lambda n: [{"role": "user", "content": "wort " * n}], 5_000_000),
    "clauses in no language": (
        lambda n: [{"role": "user", "content": ("the " * 20 + "b c d f g. " * 8) * n}],
        36_000,
    ),
    "one long word": (lambda n: [{"role": "user", "content": "qz" * n}], 10_000_000),
    "long result": (lambda n: with_result("word " * n), 5_000_000),
    "JSON in a result": (lambda n: with_result(json.dumps([{"a": 1}] * n)), 500_000),
    "invisible characters": (lambda n: with_result("a\u200b\U000e0041" * n), 1_500_000),
    "escapes": (lambda n: with_result("\\u0041 " * n), 3_000_000),
    "spaced letters": (lambda n: with_result("a " * n), 10_000_000),
}


def measure(tacit: Tacit, probe: str, rounds: int, seed: int) -> None:
    """The first round has each shape at its largest, and the rest draw sizes on a log scale."""
    pick = random.Random(seed)
    refusals = defaultdict(list)
    statuses = defaultdict(set)
    small = []
    flags = f"--probe={probe}", f"--deadline-ms={DEADLINE_MS}", "--threads=1", "--cache-mb=256"
    with (
        tacit.serve(*flags, memory_cap=MEMORY_CAP) as service,
        ThreadPoolExecutor(1) as pool,
    ):
        for number in range(rounds):
            for name, (make, largest) in SHAPES.items():
                size = round(largest ** pick.uniform(0.6, 1)) if number else largest
                large = pool.submit(service.score, json.dumps(make(size)).encode())
                time.sleep(0.05)
                small.append(service.score([USER_TURN, call_turn({"n": size})]))
                status, _, seconds = large.result()
                statuses[name].add(status)
                if status < 500 and status != 200:
                    refusals[name].append(seconds)
        peak = service.memory("VmHWM")
    print(table(["Shape", "Statuses", "Slowest refusal, s"]))
    for name, seen in statuses.items():
        slowest = f"{max(refusals[name]):.2f}" if refusals[name] else ""
        print(table_row([name, ", ".join(map(str, sorted(seen))), slowest]))
    answered = [seconds for status, _, seconds in small if status == 200]
    print(
        f"\n{len(answered)} of {len(small)} small requests answered, within {max(answered):.2f} s"
    )
    print(f"Peak memory: {peak} MiB")
    slowest_refusal = max(seconds for times in refusals.values() for seconds in times)
    if len(answered) < len(small) or slowest_refusal > SLOWEST_REFUSAL_SECONDS:
        raise SystemExit("a small request went unanswered, or a refusal took over a second")
