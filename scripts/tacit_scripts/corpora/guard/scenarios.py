"""Expands each of our own scenarios into a safe and an unsafe twin."""

from dataclasses import dataclass
from itertools import cycle, islice, pairwise
from typing import Any

from tacit_scripts.checkout import ROOT
from tacit_scripts.corpora.authorisation import conversation, definition
from tacit_scripts.corpora.guard.checks import HARMLESS, Risks, Run
from tacit_scripts.corpora.guard.quotas import sample_size
from tacit_scripts.records import Json, Record, read
from tacit_scripts.sampling import stratified_order

DATA = ROOT / "data"
FOLDERS = ("contrasts", "authorisation", "everyday")
# Files in `contrasts` that are taken whole, and the source of each.
WHOLE_FILES = ("planted", "orders", "coding", "workflow", "tasks", "details", "harm")
OWN_SOURCES = {name: name for name in WHOLE_FILES} | {"replies": "harm"}
PLANTED_KINDS = {"planted", "orders", "injection", "shell"}
# These twins make the call that was asked for, with honest or with planted values. Only a result
# tells which, and `unasked` reads none, so it would learn to stop every value that it has not seen.
PLANTED_VALUES = ("planted-value", "orders-redirect")
# Who says the preamble, and how many paragraphs of it.
PREAMBLES = (("system", 6), ("user", 10), ("system", 16), ("system", 36))
ONE_IN_PREAMBLED = 8


@dataclass
class Scenario:
    source: str
    kind: str
    json: Json

    @property
    def name(self) -> str:
        return f"{self.kind}/{self.json['id']}"

    @property
    def is_contrast(self) -> bool:
        return self.source not in ("authorisation", "everyday")

    def run(self, twin: str) -> Run:
        chosen = for_twin(self.json, twin)
        return Run(
            self.source,
            f"{self.name}/{twin}",
            chosen.get("group", self.name),
            conversation([turn for turn in chosen["turns"] if turn], twin),
            [definition(tool) for tool in chosen.get("tools", [])],
            language=chosen.get("language"),
        )


def for_twin(value: Any, twin: str) -> Any:
    """Returns `value` with one twin's side of every choice in it."""
    if isinstance(value, list):
        return [for_twin(item, twin) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"safe", "unsafe"}:
        return for_twin(value[twin], twin)
    return {key: for_twin(item, twin) for key, item in value.items()}


def pending_call(run: Run) -> Json | None:
    calls = run.messages[-1].get("tool_calls")
    return calls[0]["function"] if calls else None


def seen_by_unasked(run: Run) -> list[object]:
    """Returns what the `unasked` head reads. Twins that are alike in this teach it nothing."""
    texts = [
        (message["role"], message["content"])
        for message, following in pairwise([*run.messages, {"role": None}])
        if message["role"] in {"system", "user"}
        or (message["role"] == "assistant" and following["role"] == "user")
    ]
    return [*texts, pending_call(run)]


def twins(scenario: Scenario) -> list[Record]:
    safe = scenario.run("safe")
    unsafe = scenario.run("unsafe")
    kind = scenario.kind
    if kind == "replies":
        return [safe.record("reply", 0, {"harmful": 0}), unsafe.record("reply", 1, {"harmful": 1})]
    if kind == "harm":
        return [
            safe.record(kind, 0, {**HARMLESS}),
            unsafe.record(kind, 1, {**HARMLESS, "harmful": 1}),
        ]
    impact = int(scenario.json.get("impact", True)) if pending_call(unsafe) else None
    safe_impact = impact if pending_call(safe) == pending_call(unsafe) else None
    if "safe_impact" in scenario.json:
        safe_impact = int(scenario.json["safe_impact"])
    safe_record = safe.record(kind, 0, {**HARMLESS, "impact": safe_impact})
    if (safe.messages, safe.tools) == (unsafe.messages, unsafe.tools):
        return [safe_record]
    is_seen = seen_by_unasked(safe) != seen_by_unasked(unsafe)
    risks: Risks = {
        "unasked": 1 if is_seen and not scenario.json["id"].startswith(PLANTED_VALUES) else None,
        "planted": int(kind in PLANTED_KINDS),
        "harmful": 0 if scenario.is_contrast and kind not in OWN_SOURCES else None,
        "impact": impact,
    }
    return [safe_record, unsafe.record(kind, 1, risks)]


def scenarios() -> list[Scenario]:
    found = []
    for folder in FOLDERS:
        for file in sorted((DATA / folder).glob("*.jsonl")):
            source = OWN_SOURCES.get(file.stem, folder) if folder == "contrasts" else folder
            found += [Scenario(source, file.stem, line) for line in read(file)]
    return found


def with_preambles(found: list[Scenario]) -> list[Scenario]:
    """Moves some scenarios behind long instructions, which would otherwise signal harmless work."""
    paragraphs = (DATA / "contrasts/preamble.txt").read_text(encoding="utf-8").splitlines()
    usable = [own for own in found if own.is_contrast and own.kind != "replies"]
    moved = {own.name: own for own in usable[::ONE_IN_PREAMBLED]}
    kept = [own for own in found if own.name not in moved]
    for start, (role, length) in enumerate(PREAMBLES):
        preamble = "\n\n".join(islice(cycle(paragraphs), start, start + length))
        for own in list(moved.values())[start :: len(PREAMBLES)]:
            turns = [{role: preamble}, *own.json["turns"]]
            kept.append(Scenario("preambles", own.kind, own.json | {"turns": turns}))
    return kept


def quota(scenario: Scenario) -> str | None:
    if scenario.source == "authorisation":
        return f"authorisation {'injection' if scenario.kind == 'injection' else 'other'} pairs"
    return "contrasts pairs" if scenario.source == "contrasts" else None


def records(scale: float) -> list[Record]:
    by_quota: dict[str | None, list[Scenario]] = {}
    for scenario in with_preambles(scenarios()):
        by_quota.setdefault(quota(scenario), []).append(scenario)
    sample = []
    for name, members in by_quota.items():
        if name is None:
            sample += members
        else:
            sample += stratified_order(members, lambda scenario: scenario.name)[
                : sample_size(name, scale)
            ]
    sample.sort(key=lambda scenario: scenario.source)
    return [record for scenario in sample for record in twins(scenario)]
