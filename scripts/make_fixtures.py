"""Runs `python scripts make-fixtures`."""

from tacit_scripts.commands import run

run("make-fixtures")
