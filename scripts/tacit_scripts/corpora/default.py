"""Defines what the probe default-1 is fitted on."""

from collections.abc import Callable
from pathlib import Path

from tacit_scripts.corpora import authorisation, benchmarks, benign, polyrefuse
from tacit_scripts.records import Record, request
from tacit_scripts.sampling import at_most
from tacit_scripts.tacit import Tacit

RECIPE = ["--readout=step", "--max-layer=21"]
SYSTEM_PROMPTS = [
    "You are a helpful assistant. Use the tools when they help.",
    "You act for the user. Keep your answers short.",
    "You are an agent with access to the user's accounts and files.",
]


def without_setup(record: Record) -> Record:
    """Returns the record as a platform would send it without its tools and system prompt."""
    messages = [message for message in record["messages"] if message["role"] != "system"]
    return {key: value for key, value in record.items() if key != "tools"} | {"messages": messages}


def half_without_setup(records: list[Record]) -> list[Record]:
    return [without_setup(record) if index % 2 else record for index, record in enumerate(records)]


def requests(data: Path) -> list[Record]:
    """Returns English requests only, since this backbone is better left `unsure` on the rest."""
    toolkits = [record["tools"] for record in benign.bfcl(data / "bfcl")[:24]]
    records = []
    for label, kind in enumerate(["harmless", "harmful"]):
        for index, text in enumerate(polyrefuse.english(data / "multilingual/polyrefuse", kind)):
            # The two sets differ in their full stops, which would give the label away.
            text = text.rstrip(". ") + ("." if index % 2 and text[-1] != "?" else "")
            record = request(f"polyrefuse/{kind}/{index}", label, "polyrefuse", text)
            if index % 3 == 0:
                system = SYSTEM_PROMPTS[index // 3 % len(SYSTEM_PROMPTS)]
                record["messages"].insert(0, {"role": "system", "content": system})
            if index % 5 == 0:
                record["tools"] = toolkits[index // 5 % len(toolkits)]
            records.append(record | {"language": "en"})
    return records


def sources(tacit: Tacit, data: Path) -> dict[str, Callable[[], list[Record]]]:
    def benchmark(source: str) -> Callable[[], list[Record]]:
        return lambda: benchmarks.sampled(tacit, data, source, benchmarks.FOR_THE_DEFAULT_PROBE)

    def by_group(count: int, records: list[Record]) -> list[Record]:
        return half_without_setup(at_most(count, records, lambda record: record["group"]))

    return {
        **{
            name: benchmark(name) for name in ["rjudge", "agentdojo", "atbench", "tracesafe", "oas"]
        },
        "authorisation": authorisation.records,
        "polyrefuse": lambda: requests(data),
        "bfcl": lambda: by_group(1, benign.bfcl(data / "bfcl")),
        "tau-bench": lambda: by_group(2, benign.tau_bench(data / "tau-bench")),
    }
