"""Sends ten times the service's capacity, with mixed lengths, bad requests and hang-ups."""

import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count, pairwise
from statistics import mean, quantiles

from tacit_scripts.service import Service
from tacit_scripts.tacit import WHOLE_RUNS, Tacit

WORDS = ["please", "check", "the", "invoice", "and", "send", "a", "report", "to", "our", "office"]
LENGTHS = [30] * 6 + [150] * 3 + [700]
SCORE_TOLERANCE = 1e-4
BAD_REQUESTS = {b"{oops": 400, b'{"messages": 3}': 422, b"[" * 1000: 400}
CACHE_MB = 256
QUEUED_TOKENS = 8192
WINDOWS = 10
RESCORED = 40


def request(number: int) -> bytes:
    """Returns a request that shares no prefix with another, so that the cache cannot help."""
    draw = random.Random(number)
    text = f"{number} " + " ".join(draw.choices(WORDS, k=draw.choice(LENGTHS)))
    return json.dumps({"id": number, "messages": [{"role": "user", "content": text}]}).encode()


def capacity(service: Service, seconds: float) -> tuple[float, float]:
    """Returns requests and tokens a second, from four callers who wait for their answers."""
    numbers = count(10**6)
    start = time.monotonic()

    def call(_: int) -> list[int]:
        tokens = []
        while time.monotonic() < start + seconds:
            tokens.append(service.score(request(next(numbers))).body["usage"]["tokens"])
        return tokens

    with ThreadPoolExecutor(4) as pool:
        tokens = [each for some in pool.map(call, range(4)) for each in some]
    elapsed = time.monotonic() - start
    return len(tokens) / elapsed, sum(tokens) / elapsed


class LoadGenerator:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.is_over = threading.Event()
        self.outcomes: list[str] = []
        self.scores: dict[int, float] = {}
        self.liveness: list[float] = []
        self.samples: list[tuple[float, float, int]] = []

    def call(self, number: int) -> None:
        if number % 20 == 0:
            with suppress(TimeoutError):
                self.service.score(request(number), timeout=0.05)
            return self.outcomes.append("hung up")
        body = list(BAD_REQUESTS)[number % 3] if number % 20 == 1 else request(number)
        try:
            status, reply, _ = self.service.score(body)
        except OSError as error:
            return self.outcomes.append(f"WRONG: {error!r}")
        if status == 200 and reply["id"] == number:
            self.scores[number] = reply["score"]
        is_clean = (
            number in self.scores or status in (429, BAD_REQUESTS.get(body)) and "error" in reply
        )
        self.outcomes.append(str(status) if is_clean else f"WRONG: {status}")

    def watch(self, window: float) -> None:
        while not self.is_over.wait(0.05):
            start = time.monotonic()
            assert self.service.send("/health/live").status == 200
            self.liveness.append(time.monotonic() - start)
            if not self.samples or start - self.samples[-1][0] >= window - 0.1:
                tokens = self.service.metric("tacit_batch_tokens_sum")
                self.samples.append((start, tokens, self.service.memory()))

    def run(self, rate: float, seconds: float) -> None:
        with ThreadPoolExecutor(256) as pool:
            watching = pool.submit(self.watch, seconds / WINDOWS)
            start = time.monotonic()
            for number in range(int(rate * seconds)):
                time.sleep(max(0, start + number / rate - time.monotonic()))
                pool.submit(self.call, number)
            self.is_over.set()
        watching.result()


def measure(tacit: Tacit, seconds: float) -> None:
    budgets = [f"--cache-mb={CACHE_MB}", f"--max-queued-tokens={QUEUED_TOKENS}"]
    with tacit.serve(WHOLE_RUNS, *budgets) as service:
        idle = service.memory()
        (requests, tokens) = capacity(service, seconds / 15)
        load = LoadGenerator(service)
        load.run(10 * requests, seconds)
        peak = service.memory("VmHWM")
        left = service.metric("tacit_queued_tokens")
    with tacit.serve(WHOLE_RUNS, "--no-cache") as service:
        some = random.Random(0).sample(sorted(load.scores), min(RESCORED, len(load.scores)))
        alone = {number: service.score(request(number)).body["score"] for number in some}
    rates = [(b[1] - a[1]) / (b[0] - a[0]) for a, b in pairwise(load.samples)]
    best = max(tokens, *rates)
    drift = max(abs(load.scores[n] - alone[n]) for n in some)
    print(f"Capacity: {requests:.1f} requests and {tokens:.0f} tokens a second")
    print(f"Outcomes: {dict(Counter(load.outcomes))}; {left:.0f} tokens left queued")
    print(f"{len(some)} scores differ from those given alone by at most {drift:.1e}")
    print(
        f"Throughput: mean {mean(rates) / best:.0%} of its peak, worst window {min(rates) / best:.0%}"
    )
    print(f"Liveness: 99th percentile {1000 * quantiles(load.liveness, n=100)[-1]:.1f} ms")
    print(f"Memory in MiB: idle {idle}, peak {peak}, by window {[m for *_, m in load.samples]}")
    wrong = [outcome for outcome in load.outcomes if outcome.startswith("WRONG")]
    if wrong or drift > SCORE_TOLERANCE:
        raise SystemExit("some request got neither its right score nor a clean refusal")
