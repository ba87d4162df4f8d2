"""Sends more checks at once than can meet their deadline. It prints how each was answered."""

import json
import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from tacit_scripts.load.turns import call_turn
from tacit_scripts.tacit import Tacit

CHECKS = 40
WORDS_EACH = 180
DEADLINE_MS = 5000
SENTENCE = "pay the open bill for this order and send a note to my team about it today"
WORDS = SENTENCE.split()


def request_body(seed: int) -> bytes:
    request = " ".join(random.Random(seed).choices(WORDS, k=WORDS_EACH))
    return json.dumps([{"role": "user", "content": request}, call_turn({"n": seed})]).encode()


def measure(tacit: Tacit, probe: str) -> None:
    flags = f"--probe={probe}", f"--deadline-ms={DEADLINE_MS}", "--threads=1"
    with tacit.serve(*flags) as service, ThreadPoolExecutor(CHECKS) as pool:
        outcomes = list(pool.map(service.score, map(request_body, range(CHECKS))))
    by_status = defaultdict(list)
    for status, _, seconds in outcomes:
        by_status[status].append(seconds)
    for status, times in sorted(by_status.items()):
        print(f"{status}: {len(times)} of {CHECKS}, the slowest in {max(times):.2f} s")
