"""Runs the `tacit` program on a data frame."""

import os
import shutil
import subprocess
import sys
import warnings
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO

import pandas as pd

from tacit_client._error import TacitError


@dataclass(frozen=True)
class Outcome:
    status: int
    output: bytes
    errors: list[str]

    def error(self) -> TacitError:
        said = "\n".join(self.errors) or f"tacit ended with status {self.status}"
        return TacitError("command_failed", said)

    def checked(self) -> bytes:
        if self.status != 0:
            raise self.error()
        return self.output


def run(command: str, frame: pd.DataFrame, flags: list[str]) -> Outcome:
    """Each row's `id` is its position, since a frame's own ids and index may repeat."""
    arguments = [_program(), command, "-", *flags]
    # A gate's rule can settle a row without scoring it.
    variables = {name: value for name, value in os.environ.items() if name != "TACIT_POLICY"}
    with TemporaryFile() as rows, TemporaryFile() as output:
        frame.assign(id=range(len(frame))).to_json(
            rows, orient="records", lines=True, date_format="iso", default_handler=str
        )
        rows.seek(0)
        with subprocess.Popen(
            arguments, stdin=rows, stdout=output, stderr=subprocess.PIPE, env=variables
        ) as process:
            assert process.stderr
            try:
                cautions, errors = _follow(process.stderr)
            except BaseException:
                # An interrupted cell must not leave the backbone running.
                process.kill()
                raise
        for caution in cautions:
            warnings.warn(caution, stacklevel=3)
        output.seek(0)
        return Outcome(process.returncode, output.read(), errors)


def _program() -> str:
    name = os.environ.get("TACIT_BINARY") or "tacit"
    if found := shutil.which(name):
        return found
    advice = "put the tacit program on PATH, or set TACIT_BINARY to its path"
    raise TacitError("not_installed", f"{name} was not found; {advice}")


def _follow(log: IO[bytes]) -> tuple[list[str], list[str]]:
    """Gives the warnings and the errors. Progress goes to `sys.stderr`, which a notebook shows."""
    cautions: list[str] = []
    errors: list[str] = []
    for raw in log:
        line = raw.decode(errors="replace").rstrip()
        if line.startswith("warning: "):
            cautions.append(line.removeprefix("warning: "))
        elif line.startswith("error: ") or errors:
            errors.append(line.removeprefix("error: "))
        else:
            print(line, file=sys.stderr, flush=True)
    return cautions, errors
