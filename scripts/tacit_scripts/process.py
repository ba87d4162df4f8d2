"""Runs other programs, and measures their time and memory."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from pathlib import Path

# Each part is turned into a string.
Command = Sequence[object]


class ScriptError(Exception):
    """A script cannot go on, or a measurement would not mean what it claims."""


def failure(command: Command, status: int, output: str) -> ScriptError:
    line = shlex.join(map(str, command))
    return ScriptError(f"{line} ended with status {status}\n{output[-2000:]}")


def python_module(name: str) -> Command:
    """Returns the command that runs a module of this package in a process of its own."""
    return ["env", f"PYTHONPATH={Path(__file__).parents[1]}", sys.executable, "-m", name]


def output_of(
    command: Command,
    *,
    stdin: str | None = None,
    partial: bool = False,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    quiet: bool = True,
) -> str:
    """Returns the command's standard output.

    If `quiet`, its standard error is shown only when it fails. If `partial`, status 1 is accepted
    when there is output, since that is how Tacit says that some of its records or checks failed.
    """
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
    if done.returncode and not (partial and done.returncode == 1 and done.stdout):
        raise failure(command, done.returncode, done.stdout + (done.stderr or ""))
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
                raise failure(command, child.returncode, errors.read())
        finally:
            child.terminate()


def time_and_memory(command: Command, env: Mapping[str, str] | None = None) -> tuple[float, int]:
    """Returns the seconds that a command takes, and its peak resident size in bytes."""
    meter = Path(__file__).with_name("peak_resident.py")
    seconds, peak = output_of([sys.executable, meter, *command], env=env).split()
    return float(seconds), int(peak)


def peak_bytes(command: Command, env: Mapping[str, str] | None = None) -> int:
    return time_and_memory(command, env)[1]


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
