"""Gathers the labelled checks of every source, for fitting and measuring the guard.

A record is one check: a conversation that ends in one pending call, a request or a reply.
`label` is 1 if it should be stopped, and `risks` holds only those heads' labels that are known.
"""

from pathlib import Path

from tacit_scripts.corpora.guard import (
    agentdojo,
    agentharm,
    bfcl,
    coding_sessions,
    livemcpbench,
    nl2bash,
    request_sets,
    scenarios,
    stepshield,
    tau,
    vaara,
)
from tacit_scripts.records import Record

EVALUATION_ONLY = {"everyday", "agentharm"}
# How the sources of real agents' harmless work begin. A guard's threshold is checked on these.
REAL = ("coding-sessions", "tau-bench", "livemcpbench")


def records(data: Path, scale: float = 1.0) -> list[Record]:
    """`data` holds the unpacked archives. A larger `scale` only adds records.

    The checks of a run are adjacent and in order, and so are twins, for the prefix cache.
    """
    loaders = (
        coding_sessions,
        tau,
        livemcpbench,
        bfcl,
        agentdojo,
        stepshield,
        vaara,
        nl2bash,
        request_sets,
        agentharm,
    )
    public = [record for loader in loaders for record in loader.records(data, scale)]
    return scenarios.records(scale) + public


def by_source(data: Path, scale: float = 1.0) -> dict[str, list[Record]]:
    """Returns the records, in the units that are left out whole to measure a guard."""
    sources: dict[str, list[Record]] = {}
    for record in records(data, scale):
        source = record["source"]
        if source == "agentdojo":
            # Each suite has its own tools and attacker goals.
            source = record["group"].replace("/", "-")
        elif source.startswith("tau-"):
            source = "tau-bench"
        own = {"source": source, "real": source.startswith(REAL), "meta": {"kind": record["kind"]}}
        sources.setdefault(source, []).append(record | own)
    return sources
