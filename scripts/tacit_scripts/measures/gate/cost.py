"""Measures the new tokens in one check, early and late in a run that the service has seen before."""

from statistics import median

from tacit_scripts.guards.recipe import Build
from tacit_scripts.messages import assistant, tool_call, tool_result
from tacit_scripts.records import Json, Record
from tacit_scripts.sampling import shuffle_key
from tacit_scripts.service import Service

CALLS = 21
# The first request about a run pays for its instructions, which is not what is measured.
MAX_INSTRUCTION_CHARACTERS = 1000


def median_new_tokens(build: Build, probe: str, records: list[Record], position: int) -> float:
    """Counts on real calls, each put at `position` with its own instructions and last result."""
    usable = sorted(filter(is_usable, records), key=lambda row: shuffle_key(row["id"]))
    with build.tacit.serve(f"--probe={probe}") as service:
        return median(new_tokens(service, record, position) for record in usable[:CALLS])


def is_usable(record: Record) -> bool:
    messages = record["messages"]
    roles = [message["role"] for message in messages[-3:]]
    return (
        record["real"]
        and roles == ["assistant", "tool", "assistant"]
        and "tool_calls" in messages[-1]
        and sum(len(turn["content"]) for turn in instructions(record)) <= MAX_INSTRUCTION_CHARACTERS
    )


def instructions(record: Record) -> list[Json]:
    return [turn for turn in record["messages"] if turn["role"] in ("system", "user")]


def new_tokens(service: Service, record: Record, position: int) -> int:
    listing = [assistant(None, [tool_call("ls", "list_files", {})]), tool_result("ls", "README.md")]
    messages = instructions(record) + listing * (position - 2) + record["messages"][-3:]
    for sent in (messages[:-1], messages):
        run = {"messages": sent, "tools": record.get("tools", [])}
        usage = service.score(run).body["usage"]
    return int(usage["tokens"] - usage["cached_tokens"])
