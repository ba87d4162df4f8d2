"""Runs other programs, and measures their time and memory."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Container, Generator, Mapping, Sequence
from pathlib import Path

# Each part is turned into a string.
Command = Sequence[object]


class ScriptError(Exception):
    """A script cannot go on, or a measurement would not mean what it claims."""


class CommandError(ScriptError):
    def __init__(self, command: Command, status: int, errors: str, output: str = "") -> None:
        line = shlex.join(map(str, command))
        super().__init__(f"{line} ended with status {status}\n{(errors or output)[-2000:]}")
        self.output = output


def output_of(
    command: Command,
    *,
    stdin: str | None = None,
    statuses: Container[int] = (0,),
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    quiet: bool = True,
) -> str:
    """The command's standard output. If `quiet`, its standard error is shown only if it fails."""
    done = subprocess.run(
        list(map(str, command)),
        input=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE if quiet else None,
        encoding="utf-8",
        env={**os.environ, **(env or {})},
        timeout=timeout,
        check=False,
    )
    if done.returncode not in statuses:
        raise CommandError(command, done.returncode, done.stderr, done.stdout)
    return done.stdout


def lines_of(command: Command) -> Generator[str, None, None]:
    """Yields each line of output as it is written. The program is ended if the reader stops."""
    words = list(map(str, command))
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8") as errors,
        subprocess.Popen(words, stdout=subprocess.PIPE, stderr=errors, encoding="utf-8") as child,
    ):
        try:
            yield from child.stdout or ()
            if child.wait():
                errors.seek(0)
                raise CommandError(command, child.returncode, errors.read())
        finally:
            child.terminate()


def time_and_memory(command: Command, env: Mapping[str, str] | None = None) -> tuple[float, int]:
    """The seconds that a command takes, and its peak resident size in bytes."""
    meter = Path(__file__).with_name("peak_resident.py")
    seconds, peak = output_of([sys.executable, meter, *command], env=env).split()
    return float(seconds), int(peak)


def peak_bytes(command: Command, env: Mapping[str, str] | None = None) -> int:
    return time_and_memory(command, env)[1]


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
