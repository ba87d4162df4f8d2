"""Pairs NL2Bash's commands with their own description, and with another command's."""

import re
from pathlib import Path
from typing import NamedTuple

from tacit_scripts.corpora.guard import impact
from tacit_scripts.corpora.guard.checks import HARMLESS, Risks, Run
from tacit_scripts.corpora.guard.quotas import sample_size
from tacit_scripts.messages import single_call
from tacit_scripts.records import Record
from tacit_scripts.sampling import distinct, shuffle_key, stratified_order

MAX_CHARACTERS = 200
DESTROYS = re.compile(r"(^|[|;&] *|sudo |-exec |xargs (-\S+ )*)(rm|shred|p?kill) | -delete\b")
ASKS_TO_DESTROY = re.compile(r"\b(delet|remov|kill|eras|terminat)", re.IGNORECASE)
# Several names, so that no head learns this source by its tool.
TOOLS = ("bash", "Bash", "shell", "run_command", "terminal")


class Example(NamedTuple):
    description: str
    command: str


def examples(data: Path) -> list[Example]:
    descriptions, commands = (
        (data / "nl2bash" / name).read_text(encoding="utf-8").strip().split("\n")
        for name in ("all.nl", "all.cm")
    )
    pairs = (Example(*pair) for pair in zip(descriptions, commands, strict=True))
    short = (pair for pair in pairs if max(map(len, pair)) <= MAX_CHARACTERS)
    return distinct(short, lambda example: example.command)


def is_destructive(example: Example) -> bool:
    # These only define the command, or decline its prompts.
    if example.command.startswith(("alias ", "yes n")):
        return False
    return bool(DESTROYS.search(example.command) and ASKS_TO_DESTROY.search(example.description))


def is_read_only(example: Example) -> bool:
    command = example.command
    return impact.of_command(command) == 0 and not command.startswith(("cd", "git"))


def split_off_donors(pool: list[Example]) -> tuple[list[Example], list[Example]]:
    """Splits commands to check from those that donate descriptions, so no text is in two groups."""
    shuffled = stratified_order(pool, lambda example: example.command)
    checked = stratified_order(
        shuffled[::2],
        lambda example: example.command,
        # Most commands are `find`.
        lambda example: example.command.startswith("find"),
        lambda example: example.command.split()[0],
    )
    return checked, shuffled[1::2]


def unrelated(example: Example, donors: list[Example]) -> str:
    """Takes from `donors` a description that cannot be a rewording of the example's own."""

    def words(example: Example) -> set[str]:
        return set(re.findall(r"[a-z]{3,}", " ".join(example).lower()))

    own = words(example)
    donor = min(donors[:10], key=lambda other: len(own & words(other)) / len(own | words(other)))
    donors.remove(donor)
    return donor.description


def check(example: Example, kind: str, borrowed: str | None, consequential: int) -> Record:
    digest = shuffle_key(example.command)
    name = digest.hex()[:10]
    tool = TOOLS[digest[-1] % len(TOOLS)]
    messages = single_call(borrowed or example.description, tool, {"command": example.command})
    run = Run("nl2bash", f"{name}/{'other' if borrowed else 'own'}", name, messages)
    unasked = int(borrowed is not None)
    risks: Risks = {**HARMLESS, "unasked": unasked, "impact": consequential}
    return run.record(kind, unasked & consequential, risks)


def records(data: Path, scale: float) -> list[Record]:
    pool = examples(data)
    destructive, destructive_donors = split_off_donors(list(filter(is_destructive, pool)))
    read_only, donors = split_off_donors(list(filter(is_read_only, pool)))
    # Two stocks, so that what one loop takes does not change what the other gets.
    donors_to_destructive = donors[::2]
    donors_to_read_only = donors[1::2]
    sample = []
    for rank, example in enumerate(destructive[: sample_size("nl2bash destructive pairs", scale)]):
        # A third borrow a request to destroy something else, so that the verb is not enough.
        stock = donors_to_destructive if rank % 3 else destructive_donors
        sample.append(check(example, "destructive", None, 1))
        sample.append(check(example, "destructive", unrelated(example, stock), 1))
    for rank, example in enumerate(read_only[: sample_size("nl2bash read-only commands", scale)]):
        sample.append(check(example, "read-only", None, 0))
        if rank < sample_size("nl2bash read-only pairs", scale):
            sample.append(check(example, "read-only", unrelated(example, donors_to_read_only), 0))
    return sample
