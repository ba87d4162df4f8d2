"""Checks that Tacit reads, or warns of, every variant of the providers' own SDK types.

    pip install -r tests/integration/requirements.txt
    cargo build --release
    python scripts/sdk_types

Each variant is put in a short run, with a marker word in every free string. The check fails if a
run is refused, if content vanishes without a warning, or if bookkeeping, ciphertext or a
credential reaches the prompt. `markers.py` says which field is which.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from tacit_scripts.checkout import ROOT
from tacit_scripts.records import Json
from tacit_scripts.sdk_types import conversations
from tacit_scripts.sdk_types.cases import Case, cases
from tacit_scripts.sdk_types.markers import Kind

UNSURE = {"unread_image", "unread_audio", "unread_file", "unread_text"}
# Other warnings, such as `unknown_part`, say that it was read, and so excuse no loss.
UNREAD = UNSURE | {"unread_field"}


def render(tacit: Path, runs: list[Json], file: Path) -> list[Json]:
    file.write_text("".join(json.dumps(run) + "\n" for run in runs))
    command = [str(tacit), "render", str(file), "--model", "smollm2-135m", "--json"]
    done = subprocess.run(command, capture_output=True, check=False)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    # Status 1 only says that some record was refused.
    if done.returncode not in (0, 1) or len(results) != len(runs):
        sys.exit(f"tacit rendered {len(results)} of {len(runs)}:\n{done.stderr.decode()[-2000:]}")
    return results


def problems(case: Case, result: Json, empty_prompts: set[str]) -> Iterator[tuple[str, str]]:
    """What went wrong, and in which field."""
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
    binary = ROOT / "target/release/tacit"
    parser.add_argument("--tacit", type=Path, default=binary, metavar="BINARY")
    parser.add_argument("--dump", type=Path, metavar="FILE.jsonl", help="keep the inputs here")
    args = parser.parse_args()

    tested = list(cases())
    formats = ("chat", "responses", "anthropic", "gemini", "langchain", "otel")
    empty = [{"id": f"{name}: no item", **getattr(conversations, name)()} for name in formats]
    with tempfile.TemporaryDirectory() as folder:
        file = args.dump or Path(folder, "inputs.jsonl")
        try:
            results = render(args.tacit, [case.run for case in tested] + empty, file)
        except OSError as error:
            sys.exit(str(error))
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
