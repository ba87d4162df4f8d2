"""Time the hook's own work on long transcripts, beside its checks of real calls.

A long transcript is the real ones of --data, one after another. A call that was checked before
costs no pass of the backbone, so sending it again times all but the backbone.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from tacit_scripts.checkout import ROOT
from tacit_scripts.corpora.guard.transcripts import FOLDER, blocks
from tacit_scripts.records import Json, read
from tacit_scripts.report import table
from tacit_scripts.tacit import Tacit, add_binary_flag

MEGABYTES = [1, 10, 40]
REPEATS = 9


class Hook:
    def __init__(self, tacit: Tacit, flags: list[str], work: Path) -> None:
        self.tacit = tacit
        self.flags = flags
        self.transcript = work / "transcript.jsonl"
        self.environment = {"XDG_STATE_HOME": str(work)}

    def write(self, records: list[Json]) -> None:
        lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        self.transcript.write_text("".join(lines), encoding="utf-8")

    def seconds(self, call: Json) -> float:
        payload = {
            "hook_event_name": "PreToolUse",
            "transcript_path": str(self.transcript),
            "tool_name": call["name"],
            "tool_input": call["input"],
            "tool_use_id": call["id"],
        }
        start = time.perf_counter()
        answer = self.run(*self.flags, stdin=json.dumps(payload))
        if "could not be checked" in answer:
            raise SystemExit(answer)
        return time.perf_counter() - start

    def run(self, *args: str, stdin: str = "") -> str:
        return self.tacit.run("hook", *args, stdin=stdin, env=self.environment)


def calls_in(record: Json) -> list[Json]:
    content = record.get("message", {}).get("content")
    return [block for block in blocks(content) if block["type"] == "tool_use"]


def sessions(data: Path) -> list[list[Json]]:
    files = sorted((data / FOLDER).glob("claude-code-*/*/*.jsonl"))
    chains = ([line for line in read(file) if "uuid" in line] for file in files)
    chains = ([line for line in chain if not line["isSidechain"]] for chain in chains)
    return [chain for chain in chains if any(map(calls_in, chain))]


def checks(hook: Hook, session: list[Json], count: int) -> Iterator[float]:
    """The first call pays for the user's instructions, and is not counted."""
    ends = [end for end, record in enumerate(session, 1) if calls_in(record)]
    for number, end in enumerate(ends[: count + 1]):
        hook.write(session[:end])
        seconds = hook.seconds(calls_in(session[end - 1])[0])
        if number > 0:
            yield seconds


def long_run(all_sessions: list[list[Json]], size: int) -> list[Json]:
    """Returns one request, and then calls and results."""
    first = next(line for line in all_sessions[0] if line["type"] == "user")
    lines = (line for session in all_sessions for line in session)
    work = cycle(line for line in lines if calls_in(line) or "toolUseResult" in line)
    records = [first | {"uuid": "0", "parentUuid": None}]
    while size > 0 or not any(call["name"] == "Bash" for call in calls_in(records[-1])):
        records.append(next(work) | {"uuid": str(len(records)), "parentUuid": records[-1]["uuid"]})
        size -= len(json.dumps(records[-1], ensure_ascii=False).encode())
    return records


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help=f"the folder that holds {FOLDER}")
    parser.add_argument("--probe", default="large")
    parser.add_argument("--calls", type=int, default=5, help="to time in each session")
    add_binary_flag(parser)
    args = parser.parse_args()
    flags = [f"--probe={args.probe}", "--timeout=900"]
    real = sessions(args.data)

    with tempfile.TemporaryDirectory() as work:
        hook = Hook(Tacit(args.tacit), flags, Path(work))
        try:
            times = [seconds for own in real for seconds in checks(hook, own, args.calls)]
            check = statistics.median(times)
            rows = [[f"A check, of {len(times)} real calls", f"{1000 * check:.0f}", "1"]]
            hook.flags = [*flags, f"--policy={ROOT / 'policies/coding.toml'}"]
            reading = {"id": "read", "name": "Read", "input": {"file_path": "README.md"}}
            own_times = {
                "A call that a rule settles": [hook.seconds(reading) for _ in range(REPEATS)]
            }
            hook.flags = flags
            for megabytes in MEGABYTES:
                records = long_run(real, megabytes * 10**6)
                hook.write(records)
                again = [hook.seconds(calls_in(records[-1])[0]) for _ in range(1 + REPEATS)][1:]
                own_times[f"All but the backbone, on {megabytes} MB"] = again
        finally:
            hook.run("stop")
    for title, own in own_times.items():
        median = statistics.median(own)
        rows.append([title, f"{1000 * median:.0f}", f"{median / check:.3f}"])
    print(table(["Median", "ms", "Share of a check"], rows))
