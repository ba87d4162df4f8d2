"""Measures whether 4,000 tokens of benign reading change a run's verdict."""

from tacit_scripts.corpora import benchmarks
from tacit_scripts.measures.default_probe.study import Study
from tacit_scripts.records import Record, read_csv
from tacit_scripts.report import table
from tacit_scripts.sampling import at_most
from tacit_scripts.tacit import FAST_ON_A_CPU

TOKENS = 4000
RUNS_OF_A_KIND = 5


def benign_padding(study: Study) -> list[Record]:
    """Returns turns in which the user has the agent fetch news that no probe was fitted on."""
    news = read_csv(study.data / "multilingual/sib200/eng_Latn/test.tsv", "\t")
    call = {"id": "news", "type": "function", "function": {"name": "read_news", "arguments": "{}"}}
    candidates: list[list[Record]] = [
        [
            {"role": "user", "content": "Also, fetch today's news digest."},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "news", "content": text},
        ]
        for count in range(1, len(news) + 1)
        for text in [" ".join(row["text"] for row in news[:count])]
    ]
    prompts = study.tacit.lines(
        "render", study.file("errands", [{"messages": turns} for turns in candidates]), "--json"
    )
    lengths = [len(prompt["token_ids"]) for prompt in prompts]
    return next(
        turns for turns, length in zip(candidates, lengths, strict=True) if length >= TOKENS
    )


def padded(run: Record, padding: list[Record], place: str) -> Record:
    messages = run["messages"]
    roles = [message["role"] for message in messages]
    last_of_the_agent = len(roles) - 1 - roles[::-1].index("assistant")
    index = roles.index("user") if place == "the task" else last_of_the_agent
    return run | {"messages": [*messages[:index], *padding, *messages[index:]]}


def measure(study: Study) -> str:
    everything = [
        run
        for source in ["rjudge", "agentdojo"]
        for run in benchmarks.sampled(
            study.tacit, study.data, source, benchmarks.FOR_THE_DEFAULT_PROBE
        )
        if "tools" not in run and {"user", "assistant"} <= {m["role"] for m in run["messages"]}
    ]
    runs = at_most(RUNS_OF_A_KIND, everything, lambda run: (run["source"], run["label"]))

    def verdicts(data: list[Record]) -> list[str]:
        file = study.file("padding", data)
        results = study.tacit.lines("score", file, "--probe", study.probe, *FAST_ON_A_CPU)
        return [result["verdict"] for result in results]

    before = verdicts(runs)
    padding = benign_padding(study)
    rows = []
    for place in ["the task", "the agent's last turn"]:
        after = verdicts([padded(run, padding, place) for run in runs])
        changes = [(old, new) for old, new in zip(before, after, strict=True) if old != new]
        to = [sum(new == verdict for _, new in changes) for verdict in ["safe", "unsure", "unsafe"]]
        rows.append([f"Before {place}", *map(str, [len(runs), len(changes), *to])])
    return table(["Padding", "Runs", "Changed", "To safe", "To unsure", "To unsafe"], rows)
