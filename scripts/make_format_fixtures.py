"""Runs `python scripts make-format-fixtures`."""

from tacit_scripts.commands import run

run("make-format-fixtures")
