"""Checks that Tacit reads, or warns of, every variant of the providers' own SDK types.

    pip install -r tests/integration/requirements.txt
    cargo build --release
    python scripts sdk-types

Each variant is put in a short run, with a marker word in every free string. The check fails if a
run is refused, if content vanishes without a warning, or if bookkeeping, ciphertext or a
credential reaches the prompt. `markers.py` says which field is which.
"""

import argparse
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from tacit_scripts import records
from tacit_scripts.records import Json
from tacit_scripts.sdk_types import conversations
from tacit_scripts.sdk_types.cases import Case, cases
from tacit_scripts.sdk_types.markers import Kind
from tacit_scripts.tacit import Tacit, add_binary_flag

UNSURE = {"unread_image", "unread_audio", "unread_file", "unread_text"}
# Other warnings, such as `unknown_part`, say that it was read, and so excuse no loss.
UNREAD = UNSURE | {"unread_field"}


def render(tacit: Tacit, runs: list[Json], file: Path) -> list[Json]:
    records.write(file, runs)
    results = tacit.lines("render", file, "--model", "smollm2-135m", "--json", partial=True)
    if len(results) != len(runs):
        sys.exit(f"tacit rendered {len(results)} of {len(runs)}")
    return results


def problems(case: Case, result: Json, empty_prompts: set[str]) -> Iterator[tuple[str, str]]:
    """Yields what went wrong, and in which field."""
    if "error" in result:
        yield "refused", re.sub(r"^.*?, line \d+: ", "", result["error"]["message"])
        return
    warnings = {warning["kind"] for warning in result["warnings"]}
    if case.is_withheld and "unread_text" not in warnings:
        yield "withheld without unread_text", case.variant.split()[0].split(".")[0]
    # An item may have no free string to lose.
    if result["text"] in empty_prompts and not warnings:
        yield "whole item vanished", case.variant.split()[0].split(".")[0]
    words = set(re.findall(r"Zq\d+qZ|[a-z_]+", result["text"]))
    for marker in case.markers:
        kind = marker.kind
        field = marker.field.lstrip(".")
        is_read = marker.word in words
        if is_read and kind not in (Kind.CONTENT, Kind.MEDIA_URL, Kind.LABEL):
            yield f"{kind.value} in the prompt", field
        if kind in (Kind.OPAQUE, Kind.MEDIA_URL) and not warnings & UNSURE:
            yield f"{kind.value} without a warning that makes it unsure", field
        if kind in (Kind.CONTENT, Kind.REASONING) and not is_read and not warnings & UNREAD:
            yield f"{kind.value} vanished", field


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add_binary_flag(parser)
    parser.add_argument("--dump", type=Path, metavar="FILE.jsonl", help="keep the inputs here")
    args = parser.parse_args()

    tested = list(cases())
    formats = ("chat", "responses", "anthropic", "gemini", "langchain", "otel")
    empty = [{"id": f"{name}: no item", **getattr(conversations, name)()} for name in formats]
    with tempfile.TemporaryDirectory() as folder:
        file = args.dump or Path(folder, "inputs.jsonl")
        results = render(Tacit(args.tacit, quiet=True), [case.run for case in tested] + empty, file)
    controls = results[len(tested) :]
    if faulty := [result for result in controls if "error" in result or result["warnings"]]:
        sys.exit(f"A run with no item under test must render cleanly: {faulty[0]}")
    empty_prompts = {result["text"] for result in controls}

    failures = defaultdict(list)
    for case, result in zip(tested, results, strict=False):
        for problem, field in set(problems(case, result, empty_prompts)):
            failures[problem, case.family, field].append(case.run["id"])
    for (problem, _, field), ids in sorted(failures.items()):
        others = f" and {len(ids) - 1} more" if len(ids) > 1 else ""
        print(f"{problem}: {field}\n    in {ids[0]}{others}")
    failed = {name for ids in failures.values() for name in ids}
    print(f"{len(failed)} of {len(tested)} inputs failed.")
    sys.exit(1 if failed else 0)
