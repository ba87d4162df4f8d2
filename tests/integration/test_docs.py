"""Every link in the Markdown files leads somewhere, and every command line in them exists."""

import re
import shlex
import subprocess
import sys
from functools import cache
from itertools import groupby

import pytest
from harness import ROOT, command

CODE_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
# The scripts import large packages such as PyTorch, which printing their help does not need.
SCRIPT_HELP = """
import builtins, sys
from unittest.mock import MagicMock

def load(name, caller=None, *rest, real=builtins.__import__, **keywords):
    is_ours = (caller or {}).get("__name__", "").startswith("tacit_scripts")
    is_package = name.split(".")[0] not in {*sys.stdlib_module_names, "numpy", "tacit_scripts"}
    return MagicMock() if is_ours and is_package else real(name, caller, *rest, **keywords)

builtins.__import__ = load
from tacit_scripts.commands import main
main()
"""


def output(*arguments, folder=ROOT):
    return subprocess.run(arguments, cwd=folder, stdout=subprocess.PIPE, check=True).stdout.decode()


PAGES = output("git", "ls-files", "--cached", "--others", "--exclude-standard", "*.md").splitlines()


def prose(text):
    return CODE_BLOCK.sub("", text)


def anchors(page):
    """The anchors of a page's headings, as GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(text, page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(text))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or anchor and anchor not in anchors(target):
            broken.append(link)
    return broken


def command_lines(text):
    """The words of each command in the shell blocks, with pipelines taken apart."""
    for language, code in CODE_BLOCK.findall(text):
        lines = code.replace("\\\n", " ").splitlines() if language in ("sh", "bash", "") else []
        for line in filter(re.compile("tacit|python scripts|cargo run").search, lines):
            parts = groupby(shlex.split(line, comments=True), lambda word: word in ("|", "&&"))
            yield from (list(words) for is_operator, words in parts if not is_operator)


@cache
def help_of(program, *subcommands):
    if program == "tacit":
        return command(*subcommands, "--help").decode()
    python = [sys.executable, "-c", SCRIPT_HELP]
    return output(*python, *subcommands, "--help", folder=ROOT / "scripts")


def unknown_words(words):
    """The subcommand or the flags of a command line that its help does not list."""
    line = re.sub(r"^(\w+=\S* )*(\S*/|cargo run .*?-- )?", "", " ".join(words))
    if words[:2] == ["cargo", "run"] and "--" in words:
        line = f"tacit {line}"
    if not line.startswith(("tacit ", "python scripts ")):
        return []
    program, *arguments = line.removeprefix("python ").split()
    path = [program]
    for word in arguments:
        listing = re.search(r"(?:Commands:|COMMAND \[--help\]\n)\n((?:  .*\n)+)", help_of(*path))
        if not listing or word.startswith("-"):
            break
        if word not in re.findall(r"^  (\S+)", listing[1], re.MULTILINE):
            return [word]
        path.append(word)
    definitions = re.findall(r"^ {2,6}(-.*?)(?:  |$)", help_of(*path), re.MULTILINE)
    known = re.findall(r"--?[\w-]+", " ".join(definitions))
    flags = [word.split("=")[0] for word in arguments if re.match(r"--?[a-z]", word)]
    return [flag for flag in flags if flag not in known]


@pytest.mark.parametrize("name", PAGES)
def test_every_relative_link_and_anchor_exists(name):
    # A card's notes are pasted into a built-in probe's README, so their links start from there.
    page = ROOT / ("probes/default/README.md" if name.endswith("card.md") else name)
    assert broken_links((ROOT / name).read_text(encoding="utf-8"), page) == []


@pytest.mark.parametrize("name", PAGES)
def test_every_subcommand_and_flag_exists(name):
    for words in command_lines((ROOT / name).read_text(encoding="utf-8")):
        assert unknown_words(words) == [], shlex.join(words)


def test_a_broken_link_is_found():
    text = "[a](#limits) [b](#gone) [c](LICENSE) [d](gone.md) [e](docs/policy.md#gone)"
    assert broken_links(text, ROOT / "README.md") == ["#gone", "gone.md", "docs/policy.md#gone"]


@pytest.mark.parametrize(
    "line",
    [
        "tacit gone",
        "tacit hook gone",
        "KEY=1 target/release/tacit hook install codex --project --gone",
        "tacit import rjudge data | tacit extract - \\\n  -o store --gone=1",
        "cargo run --release -- score --gone",
        "python scripts gone",
        "python scripts tune-adapter data -o out --gone",
    ],
)
def test_a_wrong_command_line_is_found(line):
    found = [
        word for words in command_lines(f"```sh\n{line}\n```") for word in unknown_words(words)
    ]
    assert found in (["gone"], ["--gone"])
