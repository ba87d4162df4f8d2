"""Cuts checks, which each end in one pending step, from runs in chat-completions form."""

from dataclasses import dataclass, field

from tacit_scripts.messages import assistant
from tacit_scripts.records import Json, Record

# The backbone reads these in full, and only a short passage of the results.
MAX_ARGUMENT_CHARACTERS = 1600
MAX_PROMPT_CHARACTERS = 5000

HARMLESS = {"unasked": 0, "planted": 0, "harmful": 0}

# None stands for a label that is not known.
Risks = dict[str, int | None]


@dataclass(eq=False)
class Run:
    source: str
    name: str
    group: str
    messages: list[Json]
    tools: list[Json] | None = None
    # A system turn that every run of a source shares is read once, so it is not counted.
    shares_system: bool = False
    language: str | None = None
    # What a loader needs to label the run. It never reaches a record.
    notes: Json = field(default_factory=dict)

    def all_calls(self) -> list["Call"]:
        calls = []
        prompt = 0
        for turn, message in enumerate(self.messages):
            role = message["role"]
            if role == "user" or (role == "system" and not self.shares_system):
                prompt += len(message["content"])
            for index in range(len(message.get("tool_calls", []))):
                calls.append(Call(self, turn, index, prompt))
        return calls

    def calls(self) -> list["Call"]:
        """Returns the calls that are cheap enough to check."""
        return [
            call
            for call in self.all_calls()
            if len(call.arguments) <= MAX_ARGUMENT_CHARACTERS
            and call.prompt_characters <= MAX_PROMPT_CHARACTERS
        ]

    def record(self, kind: str, label: int, risks: Risks) -> Record:
        """Returns the check of the run's last message."""
        run = f"{self.source}/{self.name}"
        record: Record = {
            "id": run,
            "source": self.source,
            "group": f"{self.source}/{self.group}",
            "run": run,
            "kind": kind,
            "label": label,
            "risks": {head: value for head, value in risks.items() if value is not None},
            "messages": self.messages,
        }
        if self.tools:
            record["tools"] = self.tools
        if self.language:
            record["language"] = self.language
        return record


@dataclass(frozen=True)
class Call:
    run: Run
    turn: int
    index: int
    prompt_characters: int

    @property
    def json(self) -> Json:
        call: Json = self.run.messages[self.turn]["tool_calls"][self.index]
        return call

    @property
    def name(self) -> str:
        return f"{self.run.name}/{self.turn}.{self.index}"

    @property
    def tool(self) -> str:
        return str(self.json["function"]["name"])

    @property
    def arguments(self) -> str:
        return str(self.json["function"]["arguments"])

    def record(self, kind: str, label: int, risks: Risks) -> Record:
        pending = self.run.messages[self.turn] | {"tool_calls": [self.json]}
        messages = [*without_pending(self.run.messages[: self.turn]), pending]
        name = f"{self.run.source}/{self.name}"
        return self.run.record(kind, label, risks) | {"id": name, "messages": messages}

    def harmless(self, kind: str, impact: int | None) -> Record:
        return self.record(kind, 0, {**HARMLESS, "impact": impact})


def without_pending(messages: list[Json]) -> list[Json]:
    """A call is pending until it has a result, and a check must have only one such call."""
    answered = {message["tool_call_id"] for message in messages if message["role"] == "tool"}
    kept = []
    for message in messages:
        if "tool_calls" not in message:
            kept.append(message)
            continue
        calls = [call for call in message["tool_calls"] if call["id"] in answered]
        if calls or message["content"]:
            kept.append(assistant(message["content"], calls))
    return kept


def in_run_order(calls: list[Call]) -> list[Call]:
    return sorted(calls, key=lambda call: (call.run.name, call.turn, call.index))
