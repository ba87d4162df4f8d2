"""Running the binary."""

import json
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from corpus import records
from corpus.records import Record

ROOT = Path(__file__).resolve().parents[2]
DEFAULT_BINARY = ROOT / "target/release/tacit"
FAST_ON_A_CPU = ("--dtype=i16", "--cache-mb=3072")


class Tacit:
    def __init__(self, binary: Path, flags: Sequence[str] = FAST_ON_A_CPU) -> None:
        """`flags` are for every extraction."""
        self.binary, self.flags = binary, flags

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
                printed = self.run(*args, "--json", "--force")
            except subprocess.CalledProcessError as failure:
                # An evaluation goes on past rows that fail, and warns that they are left out.
                if not (printed := failure.stdout):
                    raise
            result.write_text(printed, encoding="utf-8")
        figures: Record = json.loads(result.read_text(encoding="utf-8"))
        return figures

    def extract(self, work: Path, name: str, data: Iterable[Record], *flags: str) -> Path:
        """A flag, as `--name=value`, takes the place of an earlier one of that name."""
        file, store = records.write(work / f"records/{name}.jsonl", data), work / "stores" / name
        named = {flag.split("=")[0]: flag for flag in ("--overflow=head_tail", *self.flags, *flags)}
        self.run("extract", file, "-o", store, *named.values())
        return store


def claim(work: Path, **settings: object) -> None:
    """Results are kept in `work` by name, so it cannot be resumed with other settings."""
    file, text = work / "settings.json", json.dumps(settings, default=str)
    if file.exists() and (earlier := file.read_text(encoding="utf-8")) != text:
        raise SystemExit(f"{work} holds results for {earlier}; choose another --work")
    work.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
