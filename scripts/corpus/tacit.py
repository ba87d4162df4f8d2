"""Running the binary."""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path

from corpus import records
from corpus.records import Record

ROOT = Path(__file__).resolve().parents[2]
DEFAULT_BINARY = ROOT / "target/release/tacit"
FAST_ON_A_CPU = ("--dtype=i16", "--cache-mb=3072")


class Tacit:
    def __init__(self, binary: Path) -> None:
        self.binary = binary

    def run(self, *args: object) -> str:
        command = [str(part) for part in (self.binary, *args)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout

    def lines(self, *args: object) -> list[Record]:
        # Not `splitlines`, which also splits at separators that JSON leaves in strings.
        return [json.loads(line) for line in self.run(*args).split("\n") if line]

    def once(self, result: Path, *args: object) -> Record:
        """The JSON that a long command prints, kept in `result` so that a script can resume."""
        if not result.exists():
            result.parent.mkdir(parents=True, exist_ok=True)
            try:
                printed = self.run(*args, "--json")
            except subprocess.CalledProcessError as failure:
                # An evaluation goes on past rows that fail, and counts them in its figures.
                if not (printed := failure.stdout):
                    raise
            result.write_text(printed, encoding="utf-8")
        figures: Record = json.loads(result.read_text(encoding="utf-8"))
        return figures

    def extract(self, work: Path, name: str, data: Iterable[Record], *flags: str) -> Path:
        file, store = records.write(work / f"records/{name}.jsonl", data), work / "stores" / name
        self.run("extract", file, "-o", store, "--overflow=head_tail", *FAST_ON_A_CPU, *flags)
        return store
