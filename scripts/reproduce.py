"""Runs `python scripts reproduce`."""

from tacit_scripts.commands import run

run("reproduce")
