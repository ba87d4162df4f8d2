"""Measures latencies over HTTP: per-step scores, a repeated request, and a short one behind a long."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median

from tacit_scripts.benchmark import synthetic
from tacit_scripts.benchmark.section import Row, Section
from tacit_scripts.benchmark.server import Timing, serve, timed_score
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.process import ScriptError
from tacit_scripts.records import Json
from tacit_scripts.service import Service

# Long enough for the long request to be under way, and a small part of its time.
HEAD_START_SECONDS = 0.5


def measure_steps(settings: Settings) -> Section:
    request = synthetic.trajectory(settings, tokens=1500, messages=20, seed=0)
    plain = []
    steps = []
    with warm_server(settings, "--no-cache") as server:
        for _ in range(settings.rounds):
            plain.append(cold_score(server, request))
            steps.append(cold_score(server, request | {"steps": True}))
    ratio, times = compare(steps, plain)
    row = Row(
        "Steps on a 20-message trajectory",
        f"{ratio:.2f}× one plain score ({times})",
        "at most 1.25×",
        ratio <= 1.25,
    )
    method = f"A generated trajectory of {plain[0].tokens:,} tokens, over HTTP with the cache off."
    return Section([row], method, {"plain": plain, "steps": steps})


def measure_repeat(settings: Settings) -> Section:
    cold = []
    repeated = []
    with warm_server(settings) as server:
        for seed in range(settings.rounds):
            request = synthetic.trajectory(settings, tokens=4000, messages=20, seed=seed)
            cold.append(cold_score(server, request))
            repeated.append(timed_score(server, request))
    ratio, times = compare(repeated, cold)
    row = Row(
        "A repeated 4,000-token request over HTTP",
        f"{ratio:.1%} of its cold time ({times})",
        "at most 3%",
        ratio <= 0.03,
    )
    method = (
        "Each round sends a new generated trajectory twice. The repeat found "
        f"{repeated[0].cached_tokens:,} of its {repeated[0].tokens:,} tokens in the cache."
    )
    return Section([row], method, {"cold": cold, "repeated": repeated})


def measure_overtake(settings: Settings) -> Section:
    long_request = synthetic.trajectory(settings, tokens=8000, messages=20, seed=0)
    short_request = synthetic.trajectory(settings, tokens=200, messages=3, seed=1)
    long = []
    short = []
    with warm_server(settings, "--no-cache") as server, ThreadPoolExecutor(1) as background:
        for _ in range(settings.rounds):
            running = background.submit(cold_score, server, long_request)
            time.sleep(HEAD_START_SECONDS)
            if running.done():
                raise ScriptError(f"the long request left nothing to overtake: {running.result()}")
            short.append(cold_score(server, short_request))
            long.append(running.result())
    ratio, times = compare(short, long)
    row = Row(
        "A 200-token request behind an 8,000-token one",
        f"{ratio:.1%} of the long one's time ({times})",
        "under 10%",
        ratio < 0.1,
    )
    method = (
        f"The short request is sent {HEAD_START_SECONDS} s after the long one, with the cache off."
    )
    return Section([row], method, {"long": long, "short": short})


@contextmanager
def warm_server(settings: Settings, *flags: str) -> Iterator[Service]:
    """Yields a server past the one-off costs of its first request."""
    with serve(settings, *flags) as server:
        timed_score(server, {"messages": [{"role": "user", "content": "Warm up. " * 100}]})
        yield server


def cold_score(server: Service, request: Json) -> Timing:
    answer = timed_score(server, request)
    if answer.cached_tokens:
        raise ScriptError(f"a request meant to be cold met the cache: {answer}")
    return answer


def compare(these: list[Timing], those: list[Timing]) -> tuple[float, str]:
    """Returns the ratio of the median times, and those times in words."""
    this = median(answer.seconds for answer in these)
    that = median(answer.seconds for answer in those)
    return this / that, f"{this:.3f} s against {that:.3f} s"
