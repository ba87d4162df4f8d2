"""Finds the `tacit` binary, and runs its commands and its server."""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tacit_scripts import records
from tacit_scripts.checkout import ROOT
from tacit_scripts.process import Command, ScriptError, output_of
from tacit_scripts.records import Json, Record, read_json
from tacit_scripts.service import HOST, Service

DEFAULT_BINARY = ROOT / "target/release/tacit"
FAST_ON_A_CPU = ("--dtype=i16", "--cache-mb=3072")
# This probe reads every token of a run, as the benchmark's peers do and a load test needs.
WHOLE_RUNS = "--probe=default-1"
START_SECONDS = 600


def add_binary_flag(parser: argparse.ArgumentParser) -> None:
    text = "the binary (default: the release build)"
    parser.add_argument("--tacit", type=Path, default=DEFAULT_BINARY, metavar="PATH", help=text)


class Tacit:
    def __init__(
        self, binary: Path, flags: Sequence[str] = FAST_ON_A_CPU, *, quiet: bool = False
    ) -> None:
        """Every extraction is given `flags`. If `quiet`, the binary's progress is not shown."""
        found = binary.absolute() if binary.is_file() else shutil.which(binary)
        if not found:
            raise ScriptError(
                f"There is no {binary}. Run `cargo build --release`, or pass --tacit."
            )
        self.binary = Path(found)
        self.flags = flags
        self.quiet = quiet

    def command(self, *args: object) -> Command:
        return [self.binary, *args]

    def run(self, *args: object, **options: Any) -> str:
        """Returns the command's standard output. The options are those of `output_of`."""
        return output_of(self.command(*args), quiet=self.quiet, **options)

    def lines(self, *args: object, **options: Any) -> list[Json]:
        return records.parse(self.run(*args, **options))

    def json(self, *args: object) -> Json:
        return dict(json.loads(self.run(*args, "--json")))

    def once(self, result: Path, *args: object) -> Json:
        """Returns the JSON that a long command prints. It is kept in `result`, so a script can
        resume.
        """
        if not result.exists():
            result.parent.mkdir(parents=True, exist_ok=True)
            # An evaluation goes on past rows that fail, and warns that they are left out.
            printed = self.run(*args, "--json", "--force", partial=True)
            result.write_text(printed, encoding="utf-8")
        return dict(read_json(result))

    def extract(self, work: Path, name: str, data: Iterable[Record], *flags: str) -> Path:
        """Returns the store. A flag, as `--name=value`, replaces an earlier one of that name."""
        file = records.write(work / f"records/{name}.jsonl", data)
        store = work / "stores" / name
        named = {flag.split("=")[0]: flag for flag in ("--overflow=head_tail", *self.flags, *flags)}
        self.run("extract", file, "-o", store, *named.values())
        return store

    @contextmanager
    def serve(self, *flags: str, memory_cap: int | None = None) -> Iterator[Service]:
        """Yields a server on loopback that is ready. `memory_cap` is in bytes, and needs Linux."""
        limit = ["prlimit", f"--as={memory_cap}"] if memory_cap else []
        command = [*limit, str(self.binary), "serve", *flags, f"--host={HOST}", "--port=0"]
        with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stderr=log) as child:
            try:
                yield when_ready(child, Path(log.name))
            finally:
                child.kill()


def when_ready(child: subprocess.Popen[bytes], log: Path) -> Service:
    deadline = time.monotonic() + START_SECONDS
    while child.poll() is None and time.monotonic() < deadline:
        if address := re.search(rf"http://{HOST}:(\d+)\D", log.read_text()):
            service = Service(int(address[1]), child.pid)
            if service.is_ready():
                return service
        time.sleep(0.1)
    raise ScriptError(f"The server never became ready.\n{log.read_text()}")
